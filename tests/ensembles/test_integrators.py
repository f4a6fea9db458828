import numpy as np
import pytest
from support import assert_close, make_lattice, make_links

import lqcd
from lqcd import testing

pytestmark = pytest.mark.split

SMALL = (2, 2, 4, 4)
ORDERS = {lqcd.Leapfrog: 2, lqcd.OMF2: 2, lqcd.OMF4: 4, lqcd.ForceGradient: 4}
every_scheme = pytest.mark.parametrize("scheme", ORDERS, ids=lambda scheme: scheme.__name__)
EXACT = {"solver": {"rtol": 1e-13}, "force_rtol": 1e-13}


class Counted(lqcd.GaugeAction):
    forces = 0

    def force(self, U):
        self.forces += 1
        return super().force(U)


@pytest.fixture
def U():
    return make_links(make_lattice(SMALL))


def delta_h(integrator, U, length=0.5):
    rng = lqcd.Random(1)
    momenta = lqcd.MatrixField.momenta(U.lattice, rng)
    for term in integrator.terms:
        term.refresh(U, rng)

    def energy(U, momenta):
        return momenta.norm2() + sum(term.action(U) for term in integrator.terms)

    return energy(*integrator.integrate(U, momenta, length)) - energy(U, momenta)


def order(integrator_of, U, steps=8):
    return np.log2(delta_h(integrator_of(steps), U) / delta_h(integrator_of(2 * steps), U))


@every_scheme
def test_delta_h_falls_at_the_order_of_the_scheme(U, scheme):
    found = order(lambda steps: scheme([lqcd.GaugeAction.iwasaki(2)], steps), U)
    assert found == pytest.approx(ORDERS[scheme], abs=0.15)


@every_scheme
def test_the_order_survives_nesting_with_quarks(U, scheme):
    def nested(steps):
        inner = lqcd.OMF4([lqcd.GaugeAction(4)], 1, inner=lqcd.OMF4([lqcd.GaugeAction(1)], 1))
        return scheme([lqcd.TwoFlavors(kappa=0.11, csw=1, mu=0.3, **EXACT)], steps, inner)

    assert order(nested, U, 4) == pytest.approx(ORDERS[scheme], abs=0.25)


@every_scheme
def test_nested_trajectories_reverse_to_rounding(U, scheme):
    quarks = lqcd.TwoFlavors(kappa=0.11, csw=1, over={"mu": 1})
    inner = lqcd.OMF2([lqcd.Stout(lqcd.GaugeAction(2), 0.1)], 1, inner=scheme([lqcd.GaugeAction(3)], 2))
    testing.assert_reversible(scheme([quarks], 2, inner), U, rtol=1e-12)


@pytest.mark.parametrize("kind", [lqcd.OneFlavor, lambda **common: lqcd.Doublet(**common, epsilon=0.2)])
def test_rational_terms_reverse_to_rounding(U, kind):
    testing.assert_reversible(kind(kappa=0.11, csw=1, mu=0.3), U, rtol=1e-12)


def test_falling_precision_reverses_to_the_tolerance_of_forces(U):
    term = lqcd.OneFlavor(kappa=0.11, csw=1, solver={"sloppy": "half"})
    testing.assert_reversible(term, U, rtol=1e-8)


def test_leapfrog_is_kick_drift_kick(U):
    term, momenta = lqcd.GaugeAction(5), lqcd.MatrixField.momenta(U.lattice, 1)
    halfway = momenta + 0.05 * term.force(U)
    moved = U.evolved(halfway, 0.1)
    end, final = lqcd.Leapfrog([term], 1).integrate(U, momenta, 0.1)
    assert_close(end, moved)
    assert_close(final, halfway + 0.05 * term.force(moved))


def test_an_inner_level_makes_all_its_steps_in_each_drift(U):
    term, momenta = lqcd.GaugeAction(5), lqcd.MatrixField.momenta(U.lattice, 1)
    nested = lqcd.OMF2([], 2, inner=lqcd.Leapfrog([], 1, inner=lqcd.OMF4([term], 2)))
    for actual, expected in zip(
        nested.integrate(U, momenta, 0.7), lqcd.OMF4([term], 8).integrate(U, momenta, 0.7), strict=True
    ):
        assert_close(actual, expected)


@pytest.mark.parametrize(
    ("scheme", "forces", "drifts"),
    [(lqcd.Leapfrog, 1, 1), (lqcd.OMF2, 2, 2), (lqcd.OMF4, 5, 5), (lqcd.ForceGradient, 3, 2)],
)
def test_no_force_is_computed_twice(U, scheme, forces, drifts):
    outer, inner = Counted(1), Counted(2)
    scheme([outer], 3, lqcd.Leapfrog([inner], 2)).integrate(U, lqcd.MatrixField.momenta(U.lattice, 1), 0.1)
    assert (outer.forces, inner.forces) == (3 * forces + 1, 3 * drifts * 2 + 1)


def test_a_scheme_of_the_users_own(U):
    class Yoshida(lqcd.Integrator):
        _w = 1 / (2 - 2 ** (1 / 3))
        kicks, drifts = (_w / 2, (1 - _w) / 2, (1 - _w) / 2, _w / 2), (_w, 1 - 2 * _w, _w)

    class Lopsided(lqcd.Integrator):
        kicks, drifts = (0.3, 0.7), (1.0,)

    assert order(lambda steps: Yoshida([lqcd.GaugeAction(5)], steps), U) == pytest.approx(4, abs=0.15)
    with pytest.raises(TypeError, match="backwards"):
        Lopsided([], 1)


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda term: lqcd.OMF2(term, 1), TypeError, "list of action terms"),
        (lambda term: lqcd.OMF2([term], 0), ValueError, "steps"),
        (lambda term: lqcd.OMF2([term], 1, inner=term), TypeError, "inner"),
        (lambda term: lqcd.OMF2([term], 1, lqcd.OMF4([lqcd.Stout(term, 0.1)], 1)), ValueError, "twice"),
    ],
)
def test_bad_integrators(make, error, message):
    with pytest.raises(error, match=message):
        make(lqcd.GaugeAction(6))
