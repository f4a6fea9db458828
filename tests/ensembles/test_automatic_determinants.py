"""Determinants whose force comes by differentiation, against those whose force was derived by hand."""

import numpy as np
import pytest
from support import assert_close, make_lattice, make_links

import lqcd
from lqcd._runtime import generated
from lqcd._runtime.tracing import TracingError

pytestmark = pytest.mark.split

EXTENTS = (2, 2, 2, 4)
EXACT = {"solver": {"rtol": 1e-13}, "force_rtol": 1e-13}
CLOVER = {"kappa": 0.12, "csw": 1.2, "mu": 0.1}


def wilson(U, kappa=0.08):
    def apply(psi):
        hops = 0
        for mu, name in enumerate(["gx", "gy", "gz", "gt"]):
            ahead, behind = U[mu] @ psi.shift(mu), (U[mu].H @ psi).shift(mu, -1)
            hops += ahead + behind + (behind - ahead).gamma(name)
        return psi - kappa * hops

    return lqcd.Operator.from_function(apply, U.lattice)


@pytest.fixture
def U(monkeypatch):
    monkeypatch.setattr(generated, "c_compiler", lambda: None)  # NumPy is quicker than compiling, on a CPU
    return make_links(make_lattice(EXTENTS))


def assert_same(term, expected, U):
    V = U.evolved(lqcd.MatrixField.momenta(U.lattice, 2), 0.1)
    for each in term, expected:
        each.refresh(U, lqcd.Random(1))
    assert term.action(V) == pytest.approx(expected.action(V), rel=1e-11)
    assert_close(term.force(V), expected.force(V), 1e-11)


def test_field_algebra_needs_neither_adjoint_nor_force(U):
    class ByHand:
        def refresh(self, U, rng):
            self.phi = lqcd.Dirac(U, kappa=0.08).H @ lqcd.SpinorField.gaussian(U.lattice, rng)

        def action(self, U):
            return lqcd.Dirac(U, kappa=0.08).H.solve(self.phi, rtol=1e-13).x.norm2()

        def force(self, U):
            chi = (D := lqcd.Dirac(U, kappa=0.08)).H.solve(self.phi, rtol=1e-13).x
            return -2 * D.force(chi, D.solve(chi, rtol=1e-13).x)

    assert_same(lqcd.Determinant(wilson, **EXACT), ByHand(), U)


def test_fractional_ratio_of_ones_own_operator_and_ours(U):
    def ratio(operator):
        return lqcd.Determinant(operator, 0.5, over=lambda U: lqcd.Dirac(U, kappa=-0.01), **EXACT)

    whole = ratio(lambda U: 1 * lqcd.Dirac(U, kappa=0.02))
    assert_same(ratio(lambda U: wilson(U, 0.02)), whole, U)
    assert lqcd.check_force(whole, U) < 1e-7


def test_smeared_links_inside_the_operator(U):
    def smeared(**changes):
        return lambda U: lqcd.Dirac(U.stout(0.08, 2), **CLOVER | changes)

    expected = lqcd.Stout(lqcd.TwoFlavors(**CLOVER, over={"mu": 1}, **EXACT), 0.08, 2)
    assert_same(lqcd.Determinant(smeared(), over=smeared(mu=1), **EXACT), expected, U)


@pytest.mark.parametrize(
    "operator",
    [
        lambda U: lqcd.Dirac(U, kappa=0.1, csw=1 / U.plaquette().total ** 0.75),
        lambda U: lqcd.Dirac(lqcd.GaugeField.from_matrices(1.1 * U[:]), **CLOVER),
        lambda U: lqcd.Dirac(U, **CLOVER).schur() + 0.1j,
        lambda U: lqcd.Operator.from_function(
            lqcd.Dirac(U, **CLOVER).schur().apply, U.lattice, parity="even"
        ),
    ],
    ids=["tadpole", "outside SU(3)", "composite", "even sites"],
)
def test_no_dependence_on_the_links_is_missed(U, operator):
    assert lqcd.check_force(lqcd.Determinant(operator, force_rtol=1e-11), U) < 1e-7


def test_what_cannot_be_differentiated_is_refused(U):
    def through_numpy(U):
        return lqcd.Dirac(lqcd.GaugeField.from_array(U.lattice, np.array(U.to_array())), kappa=0.1)

    for operator, message in (
        (lambda _: lqcd.Dirac(U.stout(0.1), kappa=0.1), "does not depend"),
        (through_numpy, "to_array"),
    ):
        (term := lqcd.Determinant(operator)).refresh(U, 1)
        with pytest.raises(TracingError, match=message):
            term.force(U)
