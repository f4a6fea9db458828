"""Each check of lqcd.testing passes what is right and catches what is wrong."""

import numpy as np
import pytest
from support import make_lattice, make_links

import lqcd
from lqcd import Dirac, GaugeAction, Operator, SpinorField, testing

pytestmark = pytest.mark.split


@pytest.fixture
def U():
    return make_links(make_lattice((4, 4, 4, 4)))


@pytest.mark.parametrize("precision, tolerance", [("double", 1e-13), ("single", 2e-6), ("half", 5e-4)])
def test_the_tolerance_follows_the_lower_precision(U, precision, tolerance):
    psi = SpinorField.gaussian(U.lattice, 0)
    rounded = psi.convert(precision=precision)
    testing.assert_close(psi * (1 + tolerance / 2), rounded)
    with pytest.raises(AssertionError, match="not close"):
        testing.assert_close(rounded, psi.gather() * (1 + 2 * tolerance))


@pytest.mark.parametrize("actual, expected", [(np.nan, np.nan), (1e-30, 0), ([1, 1], 1), (1j, 1)])
def test_nan_zero_and_shapes_are_not_glossed_over(actual, expected):
    with pytest.raises(AssertionError):
        testing.assert_close(actual, expected, rtol=0.1)


def test_wrong_operators_are_caught(U):
    def wrap(function, **options):
        return Operator.from_function(function, U.lattice, **options)

    D = Dirac(U, kappa=0.1, csw=1)
    with pytest.raises(AssertionError, match="not linear"):
        testing.assert_linear(wrap(lambda psi: psi * psi.norm2()))
    with pytest.raises(AssertionError, match="not the adjoint"):
        testing.assert_adjoint(wrap(D.apply, adjoint=D.apply))
    with pytest.raises(AssertionError, match="not gauge covariant"):
        testing.assert_gauge_covariant(lambda links: wrap(lambda psi: links[0] @ psi), U)
    testing.assert_gauge_covariant(lambda links: wrap(lambda psi: links[0] @ psi.shift(0)), U)


class Altered:
    """The Wilson action, with a change to its action or to its force."""

    def __init__(self, extra=lambda U: 0, factor=lambda: 1):
        self.wilson, self.extra, self.factor = GaugeAction(5.0), extra, factor

    def refresh(self, U, rng):
        pass

    def action(self, U):
        return self.wilson.action(U) + self.extra(U)

    def force(self, U):
        return self.factor() * self.wilson.force(U)


@pytest.mark.parametrize("make", [Altered, lambda: lqcd.TwoFlavors(kappa=0.1, csw=1)], ids=["glue", "quarks"])
def test_right_terms_pass(U, make):
    for check in (testing.assert_force, testing.assert_gauge_invariant, testing.assert_reversible):
        check(make(), U)


def test_wrong_terms_are_caught(U):
    drifting = iter(np.arange(1, 2, 1e-4))
    with pytest.raises(AssertionError, match="derivative"):
        testing.assert_force(Altered(factor=lambda: 1.001), U)
    with pytest.raises(AssertionError, match="not gauge invariant"):
        testing.assert_gauge_invariant(Altered(extra=lambda links: links.link_trace()), U)
    with pytest.raises(AssertionError, match="not reversible"):
        testing.assert_reversible(lqcd.OMF2([Altered(factor=lambda: next(drifting))], steps=2), U)
