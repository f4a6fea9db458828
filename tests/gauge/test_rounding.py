"""Long chains of link updates stay in SU(3), and links that never were in it are left outside."""

import formulas
import numpy as np
import pytest
from support import TOLERANCE, assert_close, links_array, make_lattice, make_links, upload

import lqcd

pytestmark = pytest.mark.split
EXTENTS = (4, 4, 4, 4)
FORMATS = [("single", 18), ("single", 12), ("single", 8), ("half", 18), ("half", 12), ("double", 12)]
FEW_ROUNDINGS = {"double": 2e-15, "single": 1e-6, "half": 2e-4}


def distance_from_su3(U):
    u = U.gather().astype(complex)
    return max(abs(u @ formulas.dagger(u) - np.eye(3)).max(), abs(np.linalg.det(u) - 1).max())


def updates(lattice, precision):
    momenta = lqcd.MatrixField.momenta(lattice, 1, precision=precision)
    g = lqcd.GaugeField.random(lattice, 2)[0].convert(precision=precision)
    return {
        "stout": lambda U: U.stout(0.01),
        "flow": lambda U: lqcd.flow(U, 0.01, step=0.01).U,
        "evolved": lambda U: U.evolved(momenta, 0.3),
        "transformed": lambda U: U.transformed(g),
        "ape": lambda U: U.ape(0.05),
        "heatbath": lambda U: lqcd.heatbath(U, 6.0, 1, overrelax=0),
    }


@pytest.mark.parametrize("precision, reconstruct", FORMATS)
def test_chains_stay_in_su3(precision, reconstruct):
    start = make_links(make_lattice(EXTENTS), precision=precision, reconstruct=reconstruct)
    for name, update in updates(start.lattice, precision).items():
        U = start
        for _ in range(60):
            U = update(U)
        assert distance_from_su3(U) < 2 * FEW_ROUNDINGS[precision], name


@pytest.mark.parametrize("coarse, fine", [("single", "double"), ("half", "single")])
def test_links_compressed_into_a_finer_precision_can_be_updated(coarse, fine):
    U = make_links(make_lattice(EXTENTS), precision=coarse).convert(precision=fine, reconstruct=12)
    left = FEW_ROUNDINGS[coarse] ** 2 + FEW_ROUNDINGS[fine]  # An update mends to first order.
    for name, update in updates(U.lattice, fine).items():
        assert distance_from_su3(update(U)) < left, name


def test_a_long_flow_in_single_precision_follows_double():
    U = make_links(make_lattice(EXTENTS))
    double, single = (lqcd.flow(U.convert(precision=p), 4.0, step=0.01) for p in ("double", "single"))
    assert single.plaquette[-1] == pytest.approx(double.plaquette[-1], abs=3e-7)
    assert single.U.convert(reconstruct=12).reconstruct == 12


@pytest.mark.parametrize("precision", ["single", "half"])
@pytest.mark.parametrize("factor", [1.1, np.exp(0.1j), -1, 0])
def test_links_outside_su3_are_left_outside(precision, factor):
    lattice, links = make_lattice(EXTENTS), links_array(EXTENTS).copy()
    links[3, -1] *= factor
    exact, rounded = (upload(lqcd.GaugeField, lattice, links, precision=p) for p in ("double", precision))
    for name in ("stout", "flow", "evolved", "transformed"):
        expected = updates(lattice, "double")[name](exact)
        assert_close(updates(lattice, precision)[name](rounded), expected, TOLERANCE[precision])


@pytest.mark.parametrize("precision, tolerance", [("double", 1e-10), ("single", 1e-2)])
def test_a_negative_determinant_is_projected_covariantly(precision, tolerance):
    """At alpha3 = 1, HYP first projects sums of two SU(3) matrices. A wrong root is off by about 1."""
    U = make_links(make_lattice(EXTENTS), width=0.5, precision=precision)
    u = links_array(EXTENTS, 0.5)
    assert np.linalg.det(formulas.path(u, [2, 1, -2]) + formulas.path(u, [-2, 1, 2])).real.min() < 0
    g = lqcd.GaugeField.random(U.lattice, 4)[0].convert(precision=precision)
    before, after = U.transformed(g).hyp((1, 1, 1)), U.hyp((1, 1, 1)).transformed(g)
    assert abs(before.gather() - after.gather()).max() < tolerance


def test_a_determinant_of_minus_one_takes_the_upper_root():
    U = make_links(make_lattice(EXTENTS))
    negated = lqcd.GaugeField.from_matrices(-U[:])
    assert_close(negated.ape(0), -np.exp(-1j * np.pi / 3) * links_array(EXTENTS))


def test_a_sum_that_is_singular_but_for_rounding_is_refused():
    lattice = make_lattice(EXTENTS)
    links = links_array(EXTENTS) @ np.diag([1, 1, 0]) @ links_array(EXTENTS, seed=1)
    with pytest.raises(lqcd.SingularError, match="no projection"):
        upload(lqcd.GaugeField, lattice, links).ape(0)
