import numpy as np
import pytest
from support import TOLERANCE, assert_close, dense, links_array, make_lattice, make_links, noise, upload

import lqcd


def laplacian(links, psi):
    """For colour vectors (..., t, z, y, x, 3)."""
    result = 6 * psi
    for mu in range(3):
        result = result - np.einsum("...ab,...b->...a", links[mu], np.roll(psi, -1, -2 - mu))
        result = result - np.roll(np.einsum("...ba,...b->...a", links[mu].conj(), psi), 1, -2 - mu)
    return result


@pytest.mark.split
@pytest.mark.parametrize(("precision", "columns"), [("double", 5), ("single", 1), ("half", 4)])
def test_the_laplacian_equals_its_formula(lattice, precision, columns):
    L, links = lqcd.Laplacian(make_links(lattice, precision=precision)), links_array(lattice.extents)
    vectors, tolerance = noise(columns, *lattice.shape, 3), TOLERANCE[precision]
    v = upload(lqcd.ColorField, lattice, vectors, precision=precision)
    assert_close(L @ v, laplacian(links, vectors), tolerance)
    assert_close(L @ v.even + L.H @ v.odd, L @ v, tolerance)
    spins = noise(4, *lattice.shape, 3)
    psi = upload(lqcd.SpinorField, lattice, np.moveaxis(spins, 0, -2), precision=precision)
    assert_close(L @ psi, np.moveaxis(laplacian(links, spins), 0, -2), tolerance)
    assert (L @ v[:0]).batch == (0,)


def test_the_laplacian_is_an_operator_like_any_other(U):
    for kind in lqcd.ColorField, lqcd.SpinorField:
        shifted, b = lqcd.Laplacian(U, kind=kind) + 1, kind.gaussian(U.lattice, 1)
        assert_close(shifted @ lqcd.solvers.cg(shifted, b, rtol=1e-10).x, b, 1e-10)
    with pytest.raises(TypeError, match="must be a ColorField"):
        lqcd.Laplacian(U).apply(U[0])


@pytest.mark.split
def test_smearing_with_a_momentum_gives_a_point_that_phase():
    lattice = make_lattice((8, 4, 4, 4))
    U, point = (
        make_links(lattice, reconstruct=12),
        lqcd.point_source(lattice, (3, 0, 0, 1), kind=lqcd.ColorField),
    )
    wave = lqcd.ScalarField.plane_wave(lattice, (0.7, 1, 0))
    expected = wave * lqcd.smear(wave.conj() * point, U, 0.1, 3)
    assert_close(lqcd.smear(point, U, 0.1, 3, momentum=(0.7, 1, 0)), expected)


def check_modes(links, k, **options):
    lattice = make_lattice(links.shape[4:0:-1])
    values, modes = lqcd.laplacian_modes(upload(lqcd.GaugeField, lattice, links), k, **options)
    assert values.shape == (k, lattice.shape[0]) and modes.batch == (k,)
    for t, exact in enumerate(values.T):
        matrix = dense(lambda v, t=t: laplacian(links[:, t : t + 1], v), (1, *lattice.shape[1:], 3))
        vectors = modes.time_slice(t).reshape(k, -1).T
        np.testing.assert_allclose(exact, np.linalg.eigvalsh(matrix)[:k], atol=1e-11)
        np.testing.assert_allclose(vectors.conj().T @ vectors, np.eye(k), atol=1e-12)
        residuals = np.linalg.norm(matrix @ vectors - exact * vectors, axis=0)
        assert (residuals <= np.maximum(options.get("rtol", 1e-8) * abs(exact), 2e-12)).all()


@pytest.mark.split
def test_modes_equal_the_dense_ones():
    check_modes(links_array((4, 4, 4, 4)), 30, rtol=1e-10)


@pytest.mark.parametrize("k", [1, 40, 48])
def test_modes_up_to_all(k):
    check_modes(links_array((2, 2, 4, 2)), k)


@pytest.mark.parametrize("width", [0, 1e-3])
def test_modes_of_nearly_free_links_whose_levels_cluster(width):
    check_modes(links_array((4, 4, 4, 4), width), 5)


def test_modes_of_unlike_slices_and_of_links_outside_su3():
    links = links_array((4, 4, 4, 4)).copy()
    links[:, 0], links[:, 1] = links_array((4, 4, 4, 4), 0.05)[:, 0], 1.3 * links[:, 1]
    check_modes(links, 8)


def test_modes_keep_the_precision_and_refuse_bad_input():
    U = make_links(make_lattice((2, 2, 2, 4)), precision="single")
    assert lqcd.laplacian_modes(U, 2)[1].precision == "single"
    for k in (0, 25):
        with pytest.raises(ValueError, match="k must be at"):
            lqcd.laplacian_modes(U, k)
    with pytest.raises(ValueError, match="rtol"):
        lqcd.laplacian_modes(U, 2, rtol=0)
