"""Every array order, against NumPy's own reshuffling."""

import formulas
import numpy as np
import pytest
from support import LANE_EXTENTS, assert_close, make_lattice, noise

from lqcd import CloverField, GaugeField, MatrixField, SpinorField

pytestmark = pytest.mark.split


def by_parity(array, inner=2):
    """(*batch, t, z, y, x, ...) becomes (2, *batch, half, ...)."""
    odd = np.indices(array.shape[-inner - 4 : -inner]).sum(axis=0) % 2
    return np.stack([array[(..., odd == parity, *[slice(None)] * inner)] for parity in (0, 1)])


LINK_ORDERS = {
    "lexicographic": lambda U: U,
    "ildg": lambda U: np.moveaxis(U, 0, 4),
    "even_odd": lambda U: np.einsum("pmhab->mphab", by_parity(U)),
    "milc": lambda U: np.einsum("pmhab->phmab", by_parity(U)),
    "cps": lambda U: np.einsum("pmhab->phmba", by_parity(U)),
    "tifr": lambda U: np.einsum("pmhab->mphba", by_parity(U)),
    "qdpjit": lambda U: np.einsum("rpmhab->mrabph", [by_parity(U).real, by_parity(U).imag]),
}
SPINOR_ORDERS = {
    "lexicographic": lambda psi: psi,
    "even_odd": by_parity,
    "qdp": lambda psi: by_parity(psi).swapaxes(-1, -2),
}


def assert_both_ways(kind, lattice, array, order, arranged):
    assert np.array_equal(kind.from_array(lattice, array).to_array(order), arranged)
    assert np.array_equal(
        kind.from_array(lattice, np.ascontiguousarray(arranged), order=order).to_array(), array
    )


@pytest.mark.parametrize("extents", LANE_EXTENTS)
@pytest.mark.parametrize("order", LINK_ORDERS)
def test_links_and_matrices(order, extents):
    lattice = make_lattice(extents)
    for kind, batch in ((GaugeField, 4), (MatrixField, 2)):
        array = noise(batch, *lattice.local_shape, 3, 3)
        assert_both_ways(kind, lattice, array, order, LINK_ORDERS[order](array))


@pytest.mark.parametrize("order", LINK_ORDERS)
def test_links_in_arrays_of_floats(lattice, order):
    array = noise(4, *lattice.local_shape, 3, 3).astype(np.complex64)
    arranged = np.ascontiguousarray(LINK_ORDERS[order](array))
    U = GaugeField.from_array(lattice, arranged, order=order, precision="single")
    assert np.array_equal(U.to_array(), array) and np.array_equal(U.to_array(order), arranged)


@pytest.mark.parametrize("extents", LANE_EXTENTS)
@pytest.mark.parametrize("order", SPINOR_ORDERS)
def test_spinors(order, extents):
    lattice = make_lattice(extents)
    for batch in ((), (3, 2)):
        array = noise(*batch, *lattice.local_shape, 4, 3)
        assert_both_ways(SpinorField, lattice, array, order, SPINOR_ORDERS[order](array))


@pytest.mark.parametrize("index, parity", [(0, "even"), (1, "odd")])
def test_a_spinor_on_one_parity(lattice, index, parity):
    array = noise(2, *lattice.local_shape, 4, 3)
    masked = array * formulas.parity_mask(lattice.local_shape, index)
    psi = SpinorField.from_array(lattice, array, parity=parity)
    assert psi.parity == parity and np.array_equal(psi.to_array(), masked)
    for order in ("even_odd", "qdp"):
        half = SPINOR_ORDERS[order](array)[index]
        assert np.array_equal(psi.to_array(order), half)
        assert np.array_equal(
            SpinorField.from_array(lattice, half, order=order, parity=parity).to_array(), masked
        )


@pytest.mark.parametrize("extents", LANE_EXTENTS[2:])
def test_packed_clover(extents):
    lattice = make_lattice(extents)
    blocks = noise(*lattice.local_shape, 2, 6, 6)
    blocks = blocks + formulas.dagger(blocks)
    lower = np.stack([blocks[..., row, column] for column in range(6) for row in range(column + 1, 6)], -1)
    packed = np.concatenate([np.einsum("...ii->...i", blocks).real, lower.view(float)], -1)
    assert_both_ways(CloverField, lattice, blocks, "packed", by_parity(packed))


def test_half_the_volume_may_be_four_axes_and_links_four_arrays(lattice):
    t, z, y, x = lattice.local_shape
    links, psi = noise(4, t, z, y, x, 3, 3), noise(t, z, y, x, 4, 3)
    split = LINK_ORDERS["even_odd"](links).reshape(4, 2, t, z, y, x // 2, 3, 3)
    for given, order in [(split, "even_odd"), (list(split), "even_odd"), (tuple(links), "lexicographic")]:
        assert np.array_equal(GaugeField.from_array(lattice, given, order=order).to_array(), links)
    split = by_parity(psi).reshape(2, t, z, y, x // 2, 4, 3)
    assert np.array_equal(SpinorField.from_array(lattice, split, order="even_odd").to_array(), psi)


def test_dtypes_follow_the_precision_or_the_request(lattice):
    array = noise(4, *lattice.local_shape, 3, 3)
    U = GaugeField.from_array(lattice, array)
    single = U.convert(precision="single")
    assert (U.to_array().dtype, U.to_array("qdpjit").dtype) == (np.complex128, np.float64)
    assert (single.to_array().dtype, single.to_array("qdpjit").dtype) == (np.complex64, np.float32)
    assert np.array_equal(U.to_array(dtype=np.complex64), array.astype(np.complex64))
    assert_close(single.to_array(dtype=">c16"), array, 1e-7)
    with pytest.raises(TypeError, match="complex numbers"):
        U.to_array(dtype=float)


def test_a_wrong_shape_or_order_is_named(lattice):
    array = noise(4, *lattice.local_shape, 3, 3)
    for kind, given, order, message in [
        (GaugeField, array[:3], "lexicographic", r"shape \(4, "),
        (GaugeField, array, "milc", r"'milc'.* shape \(2, "),
        (GaugeField, array, "grid", "'qdpjit'"),
        (SpinorField, array, "lexicographic", r"\*batch.* 4, 3\)"),
        (SpinorField, 1.0, "even_odd", r"not \(\)"),
        (CloverField, array, "packed", r"2, 36\)"),
    ]:
        with pytest.raises(ValueError, match=message):
            kind.from_array(lattice, given, order=order)


@pytest.mark.parametrize("precision, bad", [("double", np.nan), ("double", -1j * np.inf), ("half", 1e300)])
def test_one_number_that_is_not_finite_is_refused(lattice, precision, bad):
    for kind, batch, inner in [
        (GaugeField, (4,), (3, 3)),
        (SpinorField, (), (4, 3)),
        (CloverField, (), (2, 6, 6)),
    ]:
        array = np.zeros((*batch, *lattice.local_shape, *inner), complex)
        array.flat[-1] = bad
        with pytest.raises(ValueError, match="NaN or infinity"):
            kind.from_array(lattice, array, precision=precision)
