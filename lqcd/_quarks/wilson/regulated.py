"""The twisted-mass regulator as an operator: Wilson quarks with a twist on the even sites alone.

Its even-odd operator is N + i m gamma5. As gamma5 N is Hermitian, the square of that is N† N + m².
"""

from typing import Any

from lqcd._fields.batched import view
from lqcd._fields.boundary import mirrored
from lqcd._fields.vector import VectorField
from lqcd._operators.operator import space_of
from lqcd._quarks.base import QuarkOperator
from lqcd._quarks.determinants import EvenOddForm
from lqcd._quarks.even_odd import Summand
from lqcd._quarks.wilson.derivative import WilsonDerivative
from lqcd._quarks.wilson.dirac import Dirac, solve_mirrored
from lqcd._runtime.lattice import EVEN, ODD
from lqcd.solvers._solution import Solution


def is_gamma5_hermitian(D: Dirac) -> bool:
    return not D.mu and not D.doublet and mirrored(D.boundary) == D.boundary


class Regulated(QuarkOperator):
    """For a gamma5-Hermitian D, with m = 2 kappa mu."""

    def __init__(self, D: Dirac, twisted: Dirac) -> None:
        super().__init__(D.U, space_of(D), D.kappa)
        self._plain, self._twisted, self._wilson = D, twisted, D._wilson

    def _combine(
        self,
        out: VectorField,
        hopped: Summand | None = None,
        local: Summand | None = None,
        dagger: bool = False,
    ) -> VectorField:
        for name, parity, D in ("even", EVEN, self._twisted), ("odd", ODD, self._plain):
            if out.parity in (name, None):
                D._combine(view(out, parity=parity), hopped, local, dagger)
        return out

    def log_det_local(self) -> tuple[float, float]:
        return self._twisted.log_det_local()[0], self._plain.log_det_local()[1]

    def _methods(self) -> tuple[str, ...]:
        return self._twisted._methods()

    def _derivative(self, projected: bool) -> WilsonDerivative:
        return self._plain._derivative(projected)

    def _determinant(self) -> EvenOddForm:
        form, N = EvenOddForm(self), self._plain.schur(symmetric=False)
        form.positive = N.H @ N + (2 * self._kappa * self._twisted.mu) ** 2  # the same, but all in C
        return form

    def _stand_in(self) -> QuarkOperator:
        """Low modes lie on both parities alike, so they feel half the twist."""
        return self._plain.replace(mu=self._twisted.mu / 2)

    def _solve_adjoint(self, b: Any, **options: Any) -> Solution:
        return solve_mirrored(
            Regulated(self._plain, self._twisted.replace(mu=-self._twisted.mu)), b, **options
        )


def regulated(D: Dirac, mu: float) -> QuarkOperator:
    return Regulated(D, D.replace(mu=mu)) if mu else D
