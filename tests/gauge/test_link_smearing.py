import json

import formulas
import numpy as np
import pytest
import support
from formulas import ahead, dagger
from support import TOLERANCE, assert_close, links_array, make_lattice, make_links, upload

import lqcd

pytestmark = pytest.mark.split


def projected(m):
    left, _, right = np.linalg.svd(m)
    return left @ right / np.linalg.det(left @ right)[..., None, None] ** (1 / 3)


def staple_pair(sides, middle, mu, nu):
    forward = sides @ ahead(middle, nu) @ dagger(ahead(sides, mu))
    return forward + ahead(dagger(sides) @ middle @ ahead(sides, mu), nu, -1)


def spatial_staples(u):
    return np.stack([sum(staple_pair(u[j], u[i], i, j) for j in range(3) if j != i) for i in range(3)])


def hyp(u, alphas):
    """The definition as a recursion: a link is smeared in the directions that are not `excluded`."""

    def link(mu, excluded):
        free = set(range(4)) - excluded - {mu}
        if not free:
            return u[mu]
        alpha = alphas[len(excluded)]
        staples = sum(
            staple_pair(link(nu, excluded | {mu}), link(mu, excluded | {nu}), mu, nu) for nu in free
        )
        return projected((1 - alpha) * u[mu] + alpha / (2 * len(free)) * staples)

    return np.stack([link(mu, set()) for mu in range(4)])


@pytest.mark.parametrize("extents", support.LANE_EXTENTS)
def test_stout_and_ape_equal_the_formulas(extents):
    U, u = make_links(make_lattice(extents)), links_array(extents)
    assert_close(U.stout(0.12), formulas.stout(u, 0.12))
    assert_close(U.ape(0.55), formulas.ape(u, 0.55))


def test_smeared_plaquettes_equal_qudas(lattice):
    U = upload(lqcd.GaugeField, lattice, np.load(support.data_file("reference/links.npy")))
    quda = json.loads(support.data_file("reference/quda_values.json").read_text())["gauge"]
    assert_close(U.stout(0.1, 5).plaquette(), quda["plaquette_after_5_stout_0.1"])
    assert_close(U.ape(0.5, steps=5).plaquette(), quda["plaquette_after_5_ape_0.5"])


def test_hot_links_have_large_exponents_and_every_phase_of_the_determinant(lattice):
    U, u = make_links(lattice, width=3.0), links_array(width=3.0)
    assert_close(U.stout(0.9), formulas.stout(u, 0.9))
    assert_close(U.ape(0.9), formulas.ape(u, 0.9))


def test_spatial_smearing_leaves_time_out(U):
    stout, ape = links_array().copy(), links_array().copy()
    for _ in range(2):
        generator = formulas.traceless_antihermitian(spatial_staples(stout) @ dagger(stout[:3]))
        stout[:3] = formulas.exponential(0.1 * generator) @ stout[:3]
        ape[:3] = projected(0.4 * ape[:3] + 0.6 / 4 * spatial_staples(ape))
    assert_close(U.stout(0.1, 2, spatial=True), stout)
    assert_close(U.ape(0.6, 2, spatial=True), ape)
    assert_close(U.ape(0.6, 2, spatial=True)[3], U[3], 0)


def test_hyp_equals_its_definition():
    extents = (4, 6, 4, 8)
    U, u = make_links(make_lattice(extents)), links_array(extents)
    assert_close(U.hyp(), hyp(u, (0.75, 0.6, 0.3)))
    assert_close(U.hyp((0.5, 0, 0)), formulas.ape(u, 0.5))


@pytest.mark.parametrize(("precision", "reconstruct"), [("single", 12), ("half", 8)])
def test_smearing_keeps_the_format(U, precision, reconstruct):
    packed = U.convert(precision=precision, reconstruct=reconstruct)
    for smear in (lambda V: V.stout(0.1, 2), lambda V: V.ape(0.5, spatial=True), lambda V: V.hyp()):
        smeared = smear(packed)
        assert (smeared.precision, smeared.reconstruct) == (precision, reconstruct)
        assert_close(smeared, smear(U), TOLERANCE[precision])


def test_unit_links_and_zero_steps_change_nothing(U):
    unit = lqcd.GaugeField.unit(U.lattice)
    for smeared in (unit.stout(0.1), unit.ape(0.5), unit.hyp()):
        assert_close(smeared, unit)
    assert_close(U.stout(0.1, 0), U, 0)


def test_bad_smearing_is_refused(U):
    with pytest.raises(ValueError, match="steps must be at least 0"):
        U.stout(0.1, -1)
    with pytest.raises(ValueError, match="alpha must be finite"):
        U.ape(float("nan"))
    with pytest.raises(ValueError, match="three numbers"):
        U.hyp((0.75, 0.6))
    with pytest.raises(lqcd.SingularError, match="no projection"):
        upload(lqcd.GaugeField, U.lattice, 0 * links_array()).ape(0.5)
