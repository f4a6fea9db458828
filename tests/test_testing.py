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
    testing.assert_linear(D)
    testing.assert_adjoint(D)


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


@pytest.fixture
def small():
    return make_links(make_lattice((2, 2, 4, 4)))


def daggered(U):
    return lqcd.GaugeField.from_matrices(U[:].H)


class Boson:
    """A user's own term, S = |M phi|², with ways to get it wrong."""

    def __init__(self, links=lambda U: U, noise=SpinorField.gaussian, kappa_of_refresh=0.1):
        self.links, self.noise, self.kappa_of_refresh = links, noise, kappa_of_refresh

    def refresh(self, U, rng):
        self.eta = self.noise(U.lattice, rng)
        self.phi = Dirac(self.links(U), kappa=self.kappa_of_refresh).solve(self.eta, rtol=1e-12).x

    def action(self, U):
        return (Dirac(self.links(U), kappa=0.1) @ self.phi).norm2()

    def force(self, U):
        D = Dirac(self.links(U), kappa=0.1)
        return 2 * D.force(D @ self.phi, self.phi)


class InClosure(Boson):
    def refresh(self, U, rng):
        boson = Boson(self.links, self.noise)
        boson.refresh(U, rng)
        self.action = lambda links: boson.action(links)


class AsArray(Boson):
    def refresh(self, U, rng):
        boson = Boson(self.links, self.noise)
        boson.refresh(U, rng)
        self.array = boson.phi.to_array()

    def action(self, U):
        phi = SpinorField.from_array(U.lattice, self.array.reshape(*U.lattice.local_shape, 4, 3))
        return (Dirac(self.links(U), kappa=0.1) @ phi).norm2()


class Hidden(AsArray):
    """Keeps its field in a form that no check knows."""

    def refresh(self, U, rng):
        super().refresh(U, rng)
        self.array = self.array.ravel()


class HiddenAndFixed(Hidden):
    def action(self, U):
        return super().action(U) + 100 * U.link_trace()


class NotCovariant(lqcd.TwoFlavors):
    def refresh(self, U, rng):
        super().refresh(daggered(U), rng)

    def action(self, U):
        return super().action(daggered(U))


class TooWide(lqcd.TwoFlavors):
    def refresh(self, U, rng):
        super().refresh(U, rng)
        self._phi *= 1.1


def scaled(factor):
    return lambda lattice, rng: factor * SpinorField.gaussian(lattice, rng)


def phases(lattice, rng):
    eta = SpinorField.gaussian(lattice, rng).to_array()
    return SpinorField.from_array(lattice, eta / abs(eta))


def slightly_wrong(U):
    return lqcd.GaugeField.from_matrices(U[:] + 1e-3 * U[:].H)


RIGHT = {
    "glue": lambda: GaugeAction(5),
    "ratio": lambda: lqcd.TwoFlavors(kappa=0.12, csw=1, mu=0.1, over={"mu": 0.5}),
    "one flavour": lambda: lqcd.OneFlavor(kappa=0.1),
    "stout": lambda: lqcd.Stout(lqcd.TwoFlavors(kappa=0.1), 0.1),
    "own": Boson,
    "closure": InClosure,
    "array": AsArray,
    "hidden": Hidden,
}


@pytest.mark.parametrize("make", RIGHT.values(), ids=RIGHT)
def test_right_terms_are_invariant_and_have_the_right_weight(small, make):
    testing.assert_gauge_invariant(make(), small)
    testing.assert_refresh(make(), small, samples=32)


@pytest.mark.parametrize(
    "make",
    [
        lambda: NotCovariant(kappa=0.12),
        lambda: lqcd.Stout(NotCovariant(kappa=0.12), 0.1),
        lambda: Boson(links=daggered),
        lambda: Boson(links=slightly_wrong),
        lambda: InClosure(links=daggered),
        lambda: AsArray(links=daggered),
        HiddenAndFixed,
    ],
    ids=["subclass", "stout", "own", "slight", "closure", "array", "hidden"],
)
def test_quark_terms_that_are_not_covariant_are_caught(small, make):
    with pytest.raises(AssertionError, match="not gauge invariant"):
        testing.assert_gauge_invariant(make(), small)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Boson(noise=scaled(1.03)), "mean action"),
        (lambda: Boson(kappa_of_refresh=0), "mean action"),
        (lambda: Boson(noise=phases), "variance"),
        (lambda: Boson(noise=lambda lattice, rng: SpinorField.gaussian(lattice, 1)), "response"),
        (lambda: Hidden(noise=scaled(2**0.5)), "response"),
        (lambda: TooWide(kappa=0.1), "on a copy"),
    ],
    ids=["scale", "operator", "not Gaussian", "not random", "hidden", "remembered action"],
)
def test_a_refresh_with_the_wrong_weight_is_caught(small, make, message):
    with pytest.raises(AssertionError, match=message):
        testing.assert_refresh(make(), small)
