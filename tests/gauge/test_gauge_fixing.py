import formulas
import numpy as np
import pytest
from formulas import ahead, dagger
from support import TOLERANCE, assert_close, links_array, make_lattice, make_links, upload

import lqcd

pytestmark = pytest.mark.split


def violation(u, dimensions):
    d = formulas.traceless_antihermitian(sum(u[mu] - ahead(u[mu], mu, -1) for mu in range(dimensions)))
    return formulas.trace(dagger(d) @ d).real.mean() / 3


def test_transformation_equals_its_formula(U):
    u, g = links_array(), links_array(width=2.0, seed=5)[0]
    expected = np.stack([g @ u[mu] @ dagger(ahead(g, mu)) for mu in range(4)])
    rotation = upload(lqcd.MatrixField, U.lattice, g)
    assert_close(U.transformed(rotation), expected)
    packed = U.convert(precision="single", reconstruct=12).transformed(rotation.convert(precision="single"))
    assert (packed.precision, packed.reconstruct) == ("single", 12)
    assert_close(packed, expected, TOLERANCE["single"])


def test_bad_transformations_are_refused(U):
    with pytest.raises(ValueError, match="one matrix a site"):
        U.transformed(U[:2])
    with pytest.raises(TypeError, match="MatrixField"):
        U.transformed(U)
    with pytest.raises(ValueError, match="must be in SU"):
        U.convert(reconstruct=12).transformed(2 * U[0])


@pytest.mark.parametrize(("gauge", "dimensions"), [("landau", 4), ("coulomb", 3)])
def test_fixed_links_meet_the_condition(U, gauge, dimensions):
    scrambled = U.transformed(lqcd.GaugeField.random(U.lattice, 3)[0])
    fixed, g = scrambled.fix_gauge(gauge)
    assert violation(fixed.gather(), dimensions) < 1e-12
    assert_close(fixed, scrambled.transformed(g))
    assert_close(fixed.plaquette(), U.plaquette())
    assert_close(np.linalg.det(g.gather()), np.ones(U.lattice.shape))
    assert fixed[:dimensions].trace().sum().real > U[:dimensions].trace().sum().real


def test_a_pure_gauge_goes_back_to_unit_links(lattice):
    g = lqcd.GaugeField.random(lattice, 1, width=0.5)[0]
    unit = lqcd.GaugeField.unit(lattice)
    assert_close(unit.transformed(g).fix_gauge("landau", tol=1e-24)[0], unit, 1e-11)
    assert_close(unit.fix_gauge("coulomb")[1], unit[0], 0)


def test_over_relaxation_gains_on_plain_relaxation(lattice):
    pure = lqcd.GaugeField.unit(lattice).transformed(lqcd.GaugeField.random(lattice, 1, width=0.3)[0])

    def left_after_60_sweeps(omega):
        with pytest.raises(lqcd.ConvergenceError) as raised:
            pure.fix_gauge("landau", tol=1e-30, maxiter=60, omega=omega)
        return violation(raised.value.solution[0].gather(), 4)

    assert left_after_60_sweeps(1.4) < 0.01 * left_after_60_sweeps(1)


def test_single_precision_links_can_be_fixed():
    U = make_links(make_lattice((4, 4, 4, 4)), precision="single", reconstruct=12)
    fixed, g = U.fix_gauge("landau", tol=1e-11)
    assert (fixed.precision, fixed.reconstruct, g.precision) == ("single", 12, "single")
    assert violation(fixed.gather().astype(complex), 4) < 1.01e-11


def test_stopping_short_raises_with_what_was_reached(U):
    with pytest.raises(lqcd.ConvergenceError, match=r"in 3 sweeps.*raise maxiter") as raised:
        U.fix_gauge("landau", maxiter=3)
    partly, g = raised.value.solution
    assert_close(partly, U.transformed(g))
    assert f"{violation(partly.gather(), 4):.1e}" in str(raised.value)


@pytest.mark.parametrize("options", [{"gauge": "axial"}, {"tol": 0}, {"tol": np.nan}, {"omega": 2}])
def test_bad_options_are_refused(U, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        U.fix_gauge(**{"gauge": "landau"} | options)


def test_each_time_slice_meets_the_tolerance_of_coulomb_gauge():
    """Only one slice is away from the gauge, so the lattice's mean is a sixteenth of its violation."""
    extents = (4, 4, 4, 16)
    links = 0 * links_array(extents) + np.eye(3)
    links[:, 5] = links_array(extents)[:, 5]
    U = upload(lqcd.GaugeField, make_lattice(extents), links)
    for tol in (1e-9, 2 * violation(links, 3)):
        assert violation(U.fix_gauge("coulomb", tol=tol)[0].gather()[:, 5:6], 3) < tol
