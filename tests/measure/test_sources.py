import numpy as np
import pytest
import support
from formulas import ahead
from support import assert_close, links_array, make_lattice, make_links, on_parity, spinor_array, upload

import lqcd

pytestmark = pytest.mark.split


def diagonal(profile, doublet):
    """The source that has this profile in every column."""
    source = np.einsum("sS,cC,tzyx->sctzyxSC", np.eye(4), np.eye(3), profile)
    return np.einsum("fF,sc...->fscF...", np.eye(2), source) if doublet else source


@pytest.mark.parametrize("doublet", [False, True])
def test_point_and_wall_sources(lattice, doublet):
    t, z, y, x = np.indices(lattice.shape)
    point = (x == 3) & (y == 0) & (z == 5) & (t == 7)
    assert_close(lqcd.point_source(lattice, (3, 0, 5, 7), doublet=doublet), diagonal(point, doublet), 0)
    wave = (t == 6) * np.exp(2j * np.pi * (x / 4 - 2 * y / 6 + 3 * z / 8))
    assert_close(lqcd.wall_source(lattice, 6, (1, -2, 3), doublet=doublet), diagonal(wave, doublet))


def test_noise_is_z2_by_z2_and_uncorrelated(lattice):
    eta = lqcd.noise_source(lattice, 5, batch=2).gather()
    signs = np.sqrt(2) * np.moveaxis(eta, 0, -3).reshape(lattice.volume, 24).view(float)
    assert_close(abs(signs), np.ones_like(signs))
    limit = 5 / np.sqrt(lattice.volume)
    assert abs(signs.mean(axis=0)).max() < limit
    assert abs(signs.T @ signs / lattice.volume - np.eye(48)).max() < limit
    assert abs((signs[1:] * signs[:-1]).mean(axis=0)).max() < limit


def test_noise_follows_the_seed_alone(lattice):
    rng = lqcd.Random(5)
    first, second = (lqcd.noise_source(lattice, rng).gather() for _ in range(2))
    assert (first != second).any()
    assert_close(lqcd.noise_source(lqcd.Lattice(lattice.extents, device="cpu"), 5), first, 0)
    first[np.arange(10) != 7] = 0
    assert_close(lqcd.noise_source(lattice, 5, t=7), first, 0)


def test_sources_outside_the_lattice_are_refused(lattice):
    with pytest.raises(ValueError, match="site's y must be at most 5"):
        lqcd.point_source(lattice, (0, 6, 0, 0))
    with pytest.raises(ValueError, match="t must be at most 9"):
        lqcd.wall_source(lattice, 10)
    with pytest.raises(ValueError, match="t must be at least 0"):
        lqcd.noise_source(lattice, 0, t=-1)
    with pytest.raises(TypeError, match="t must be an integer"):
        lqcd.wall_source(lattice, None)


@pytest.mark.parametrize("extents", support.LANE_EXTENTS[1:])
def test_gaussian_smearing_equals_its_formula(extents):
    lattice, u, psi = make_lattice(extents), links_array(extents), spinor_array(extents, (2,))
    smeared = lqcd.smear(upload(lqcd.SpinorField, lattice, psi), make_links(lattice), 0.1, 3)
    for _ in range(3):
        hops = sum(ahead(psi, i) @ u[i].swapaxes(-1, -2) + ahead(psi @ u[i].conj(), i, -1) for i in range(3))
        psi = psi + 0.1 * (hops - 6 * psi)
    assert_close(smeared, psi)


def test_smearing_sees_changes_made_in_place_and_returns_a_new_field(U):
    psi = lqcd.SpinorField.gaussian(U.lattice, 1)
    before = lqcd.smear(psi, U, 0.1, 1)
    psi *= 2
    assert_close(lqcd.smear(psi.even, U, 0.1, 1) + lqcd.smear(psi.odd, U, 0.1, 1), 2 * before)
    assert_close(lqcd.smear(psi, U, 0.1, 1), 2 * before)
    assert lqcd.smear(psi, U, 0.1, 0) is not psi


def test_dilution_keeps_each_number_in_one_part():
    lattice = make_lattice((4, 4, 4, 8))
    source = lqcd.noise_source(lattice, 1, batch=2)
    whole, parts = source.gather(), lqcd.dilute(source, spin=True, color=True, time=3, parity=True)
    assert parts.batch == (4, 3, 3, 2, 2)
    assert_close(parts.sum((0, 1, 2, 3)), whole)
    assert parts.norm2() == pytest.approx(source.norm2())
    expected = np.zeros_like(whole)
    expected[:, 1::3, ..., 3, 2] = on_parity(1, whole)[:, 1::3, ..., 3, 2]
    assert_close(parts[3, 2, 1, 1], expected)
    with pytest.raises(ValueError, match="time must be at most 8"):
        lqcd.dilute(source, time=9)
