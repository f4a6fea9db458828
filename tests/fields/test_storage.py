"""Precisions, compressed links, and moves between devices."""

import itertools

import formulas
import numpy as np
import pytest
from support import (
    EXTENTS,
    TOLERANCE,
    assert_close,
    every_precision,
    links_array,
    make_lattice,
    make_links,
    needs_gpu,
    noise,
    spinor_array,
    upload,
)

import lqcd
from lqcd import CloverField, GaugeField, SpinorField

pytestmark = pytest.mark.split
every_compression = pytest.mark.parametrize("reconstruct", [12, 8])
ROUND_TRIP = {"double": 1e-14, "single": 3e-7, "half": 1e-4}
BYTES = {"double": 8, "single": 4, "half": 2}


def fields_of_every_kind(lattice, precision):
    U = make_links(lattice, precision=precision)
    psi = upload(SpinorField, lattice, spinor_array(batch=(2,)), precision=precision)
    clover = CloverField.from_gauge(U, 0.2)
    return [U, U.convert(reconstruct=8), U[:2], psi, psi.odd, clover, clover.squared()]


@pytest.mark.parametrize("start, end", [("double", "half"), ("half", "single"), ("single", "double")])
def test_every_field_converts_between_precisions(lattice, start, end):
    for field in fields_of_every_kind(lattice, start):
        converted = field.convert(precision=end)
        assert (type(converted), field.precision, converted.precision) == (type(field), start, end)
        assert_close(converted, field, max(ROUND_TRIP[start], ROUND_TRIP[end]))


@pytest.mark.parametrize("precision", ["double", "half"])
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
def test_every_field_moves_to_another_layout_or_device_and_back(device, precision):
    here, there = make_lattice(device="cpu"), make_lattice(device=device, force_halo="xz")
    for field in fields_of_every_kind(here, precision):
        moved = field.convert(lattice=there)
        assert (moved.lattice, moved.precision, moved.nbytes >= field.nbytes) == (there, precision, True)
        assert_close(moved, field, ROUND_TRIP[precision])
        assert_close(moved.convert(lattice=here), field, ROUND_TRIP[precision])
    with pytest.raises(ValueError, match="sites"):
        field.convert(lattice=lqcd.Lattice((2, 2, 2, 2)))


@every_precision
def test_fields_take_only_the_memory_of_their_numbers(precision):
    lattice = make_lattice((8, 8, 8, 8))
    sites, size = np.prod(lattice.local_shape), BYTES[precision]
    for reconstruct in (18, 12, 8):
        U = GaugeField.unit(lattice, precision=precision, reconstruct=reconstruct)
        assert U.nbytes == sites * 4 * reconstruct * size
    scale = 4 * (precision == "half")
    assert SpinorField.zeros(lattice, 3, precision=precision).nbytes <= sites * 3 * (24 * size + scale)
    assert CloverField.from_gauge(U, 0.1).nbytes <= sites * (56 * size + 2 * scale)


def test_half_precision_has_a_scale_for_each_site(lattice):
    scales = 10.0 ** np.random.default_rng(0).uniform(-30, 30, lattice.shape)[..., None, None]
    array = spinor_array() * scales
    array[0] = 0
    stored = upload(SpinorField, lattice, array, precision="half").gather()
    assert_close(stored / scales, array / scales, 3e-5)


def test_a_nan_survives_half_precision(lattice):
    infinite = SpinorField.gaussian(lattice, 0) * 1e300 * 1e300
    assert np.isnan((infinite - infinite).convert(precision="half").norm2())
    assert not np.isfinite(infinite.convert(precision="half").norm2())


def awkward_links():
    """Signed permutations and centre elements, alone and with close neighbours."""
    exact = [
        np.exp(2j * np.pi * k / 3) * np.diag(signs) @ np.eye(3)[list(order)]
        for k in range(3)
        for order in itertools.permutations(range(3))
        for signs in itertools.product([1, -1, 1j, -1j], repeat=3)
    ]
    exact = [matrix for matrix in exact if abs(np.linalg.det(matrix) - 1) < 1e-9]
    shape = (4, *EXTENTS[::-1], 3, 3)
    distances = np.random.default_rng(0).choice([0, 1e-14, 1e-8, 1e-5, 1e-2], (*shape[:-2], 1, 1))
    return formulas.exponential(distances * formulas.traceless_antihermitian(noise(*shape))) @ np.resize(
        exact, shape
    )


@every_compression
@every_precision
def test_compression_is_accurate_for_every_link(lattice, precision, reconstruct):
    for links in (awkward_links(), links_array(width=3.0)):
        U = upload(GaugeField, lattice, links, precision=precision, reconstruct=reconstruct)
        assert (U.precision, U.reconstruct) == (precision, reconstruct)
        assert abs(U.gather() - links).max() < TOLERANCE[precision]


def outside_su3(kind):
    links = links_array() * {"scaled": 1.1, "phase": np.exp(0.1j)}.get(kind, 1)
    links[3, -1] *= {"open": 0, "boundary sign": -1}.get(kind, 1)
    return links


@pytest.mark.parametrize("kind", ["scaled", "phase", "open", "boundary sign"])
def test_links_outside_su3_are_kept_at_18_reals_and_refused_at_fewer(lattice, kind):
    links = outside_su3(kind)
    for precision, tolerance in ROUND_TRIP.items():
        U = upload(GaugeField, lattice, links, precision=precision)
        assert_close(U, links, tolerance)
        for reconstruct in (12, 8):
            with pytest.raises(ValueError, match=r"must be in SU\(3\)"):
                U.convert(reconstruct=reconstruct)


@pytest.mark.parametrize("kind", ["scaled", "phase", "open", "boundary sign"])
def test_a_mixed_precision_solve_keeps_links_outside_su3(lattice, kind):
    links, b = outside_su3(kind), spinor_array()
    D = lqcd.Dirac(upload(GaugeField, lattice, links), kappa=0.11)
    mixed, plain = (D.solve(upload(SpinorField, lattice, b), sloppy=sloppy) for sloppy in ("half", None))
    assert_close(formulas.Dirac(links, 0.11).apply(mixed.x.gather()), b, 1e-10)
    assert mixed.iterations <= 1.3 * plain.iterations


def test_links_from_32_bit_numbers_compress_only_where_that_loses_nothing(lattice):
    U = upload(GaugeField, lattice, links_array().astype(np.complex64))
    with pytest.raises(ValueError, match="reunitarized"):
        U.convert(reconstruct=12)
    assert_close(U.convert(precision="single", reconstruct=12), links_array(), ROUND_TRIP["single"])
    assert_close(U.reunitarized().convert(reconstruct=8), links_array(), ROUND_TRIP["single"])


def test_unknown_formats_are_named(U):
    with pytest.raises(ValueError, match="'double', 'single', 'half'"):
        U.convert(precision="quarter")
    with pytest.raises(ValueError, match="18, 12, 8"):
        U.convert(reconstruct=9)
