"""What every batched field does as NumPy would: shapes, sums, broadcasting, and reading sites."""

import importlib.util
import pickle

import numpy as np
import pytest
from support import GRID, TOLERANCE, assert_close, every_precision, links_array, noise, run_python, upload

import lqcd
from lqcd import ColorField, MatrixField, ScalarField, SpinorField

pytestmark = pytest.mark.split

SITE_SHAPES = {ScalarField: (), ColorField: (3,), SpinorField: (4, 3), MatrixField: (3, 3)}
every_kind = pytest.mark.parametrize("kind", SITE_SHAPES, ids=lambda kind: kind.__name__)


def sample(kind, lattice, *batch, seed=0, **options):
    array = noise(*batch, *lattice.shape, *SITE_SHAPES[kind], seed=seed)
    return upload(kind, lattice, array, **options), array


def over_batch(kind, array):
    return array.reshape(*array.shape, *[1] * (4 + len(SITE_SHAPES[kind])))


@every_kind
def test_batch_axes_behave_as_in_numpy(lattice, kind):
    field, array = sample(kind, lattice, 2, 3)
    assert (field.shape, field.dtype, len(field)) == (array.shape, array.dtype, 2)
    assert_close(field.conj(), array.conj())
    assert_close(field.reshape(3, -1), array.reshape(3, 2, *array.shape[2:]))
    assert_close(field.reshape((6,))[4], array[1, 1])
    assert_close(kind.stack([field[1], field[0]]), array[::-1])
    assert_close(field.sum(axis=0), array.sum(axis=0))
    assert_close(field.sum(-1), array.sum(axis=1))
    assert_close(field.sum((1, 0)), array.sum(axis=(0, 1)))
    assert_close(sum(field), array.sum(axis=0))
    assert field[:0].sum(0).norm2() == 0
    weights = noise(4, 1, 3, seed=1)
    assert_close(weights * field, over_batch(kind, weights) * array)
    assert_close(field / weights[0], array / over_batch(kind, weights[0]))
    assert_close(np.array(2.0) * field, 2 * array)


@pytest.mark.parametrize(
    "batches", [((3, 1), (4,)), ((2, 1, 3), (2, 1)), ((2, 3, 1), (2, 3, 2)), ((0, 1), (3,))]
)
def test_broadcasting_copies_nothing(lattice, batches):
    (psi, a), (chi, b) = (sample(ColorField, lattice, *batch, seed=i) for i, batch in enumerate(batches))
    (q, c), (m, d) = (sample(kind, lattice, *batches[0]) for kind in (ScalarField, MatrixField))
    even, odd = psi.even, chi.odd
    with lqcd.profile() as profile:
        results = [psi - chi, psi.inner(chi), q * chi, m @ chi, even + odd]
        product = psi.vdot(chi)
    halves = even.gather() + odd.gather()
    expected = [a - b, (a.conj() * b).sum(-1), c[..., None] * b, (d @ b[..., None])[..., 0], halves]
    for result, array in zip(results, expected, strict=True):
        assert np.allclose(result.gather(), array, rtol=0, atol=1e-13)
    assert product == pytest.approx((a.conj() * b).sum())
    assert "copy" not in [row.kernel for row in profile.kernels]


@every_kind
@every_precision
def test_sites_and_slices_reach_every_rank(lattice, kind, precision):
    field, array = sample(kind, lattice, 2, precision=precision)
    for x, y, z, t in [(0, 0, 0, 0), (3, 1, 6, 9), (2, 5, 7, 4)]:
        assert_close(field.at((x, y, z, t)), array[:, t, z, y, x], TOLERANCE[precision])
        assert_close(field.time_slice(t), array[:, t], TOLERANCE[precision])


def test_sites_and_slices_of_links_clover_terms_and_one_parity(lattice, U):
    clover = lqcd.CloverField.from_gauge(U, 0.2)
    assert_close(clover.at((1, 2, 3, 5)), clover.gather()[5, 3, 2, 1])
    assert_close(clover.time_slice(5), clover.gather()[5])
    assert_close(U.convert(reconstruct=12).at((1, 2, 3, 5)), links_array()[:, 5, 3, 2, 1])
    assert (U.shape, clover.shape) == (U.gather().shape, clover.gather().shape)
    psi = sample(SpinorField, lattice)[0].odd
    assert_close(psi.time_slice(7), psi.gather()[7])
    assert_close(psi.at((1, 0, 0, 0)), psi.gather()[0, 0, 0, 1])
    assert not psi.at((1, 1, 0, 0)).any()
    assert_close(SpinorField.stack([psi, psi.shift(0)]), np.stack([psi.gather(), psi.shift(0).gather()]))


def test_scalar_functions_equal_numpys(lattice):
    (q, a), (r, b) = sample(ScalarField, lattice, 2), sample(ScalarField, lattice, seed=1)
    psi, c = sample(ColorField, lattice)
    pairs = [(abs(q), abs(a)), (q.exp(), np.exp(a)), (q.log(), np.log(a)), (q.sqrt(), np.sqrt(a))]
    pairs += [(q**p, a**p) for p in (0, 1, 2, 5, -3, 0.5, 1 - 2j)]
    pairs += [(q / r, a / b), (2 / q, 2 / a), (psi / r, c / b[..., None]), (1 / (1e200 * r) * 1e200, 1 / b)]
    pairs += [(np.arange(2) - q, over_batch(ScalarField, np.arange(2)) - a)]
    pairs += [((-abs(r)).conj().sqrt(), 1j * np.sqrt(abs(b)))]
    for field, array in pairs:
        assert_close(field, array)
    for mu, array in enumerate(np.indices(lattice.shape)[::-1]):
        assert np.array_equal(ScalarField.coordinate(lattice, mu).gather(), array)
    x = ScalarField.coordinate(lattice, 0)
    assert_close(x**1.5, x.gather() ** 1.5)


def test_paths_are_products_of_links(U):
    links = links_array()
    site, product = np.array([3, 5, 0, 9]), np.eye(3)
    steps = (1, 4, -3, -3, 2, -1, 4)
    for step in steps:
        mu = abs(step) - 1
        site[mu] -= step < 0
        link = links[(mu, *(site % U.lattice.extents)[::-1])]
        product = product @ (link if step > 0 else link.conj().T)
        site[mu] += step > 0
    assert_close(U.path(steps).at((3, 5, 0, 9)), product)
    assert_close(U.path((-2, 2)), U.path(()))


def test_gamma_matrices_by_name():
    gammas = lqcd.gamma(["gx", "gy", "gz", "gt"])
    assert np.array_equal(np.linalg.multi_dot(gammas), lqcd.gamma("g5"))
    assert np.array_equal(lqcd.gamma(["gxgy", gammas[2]]), [gammas[0] @ gammas[1], gammas[2]])


def test_colour_sources(lattice):
    point = lqcd.point_source(lattice, (1, 2, 3, 4), kind=ColorField)
    assert np.array_equal(point.at((1, 2, 3, 4)), np.eye(3)) and point.norm2() == 3
    wall = lqcd.wall_source(lattice, 7, (1, 0, 0), kind=ColorField)
    assert_close(wall.at((1, 2, 3, 7)), 1j * np.eye(3))
    assert wall.norm2() == pytest.approx(3 * lattice.volume / 10)
    volume = lqcd.volume_source(lattice, (1, 0, 0, 0.5))
    assert_close(volume.at((1, 2, 3, 5)), -np.eye(12).reshape(4, 3, 4, 3))
    eta = lqcd.noise_source(lattice, 1, kind=ColorField)
    assert np.array_equal(eta.gather(), lqcd.noise_source(lattice, 1).gather()[..., 0, :])
    if not GRID:
        assert_close(pickle.loads(pickle.dumps(eta)), eta)


def test_mistakes_say_what_to_write(lattice, U):
    psi = SpinorField.zeros(lattice, (4, 3))
    for error, message, call in [
        (TypeError, "MatrixField.identity", lambda: U[0] + 1),
        (ValueError, "ScalarField.from_array", lambda: np.ones(lattice.shape) * psi),
        (ValueError, r"\(5,\) does not broadcast", lambda: psi * np.ones(5)),
        (ValueError, "finite", lambda: psi * np.array([1, np.nan, 1])),
        (ZeroDivisionError, "zero", lambda: psi / np.arange(3)),
        (ValueError, "axes of the batch", lambda: psi.sum(axis=2)),
        (ValueError, "axes of the batch", lambda: psi.sum(axis=(0, -2))),
        (ValueError, "new batch alone", lambda: psi.reshape(psi.shape)),
        (ValueError, "the site's y", lambda: psi.at((0, 6, 0, 0))),
        (ValueError, "time slice", lambda: psi.time_slice(10)),
        (ValueError, "steps out of", lambda: U.path((0, 1))),
        (TypeError, "kind must be", lambda: lqcd.point_source(lattice, kind=MatrixField)),
    ]:
        with pytest.raises(error, match=message):
            call()


@pytest.mark.parametrize("library", ["jax.numpy", "torch"])
def test_other_libraries_numbers_and_arrays_multiply_a_field(library):
    script = f"""
import {library} as other, lqcd, numpy as np
psi = lqcd.SpinorField.gaussian(lqcd.Lattice((2, 2, 2, 2), device="cpu"), 1, 2)
for factor in (0.5, [2.0, -1.0]):
    for product in (other.asarray(factor) * psi, psi * other.asarray(factor)):
        assert np.array_equal(product, (psi.gather().T * factor).T)
"""
    if not importlib.util.find_spec(library.split(".")[0]):
        pytest.skip(f"needs {library}")
    run_python("-c", script, JAX_PLATFORMS="cpu")
