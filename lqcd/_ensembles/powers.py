"""Powers of a Hermitian positive operator, by rational approximations whose range follows its spectrum."""

import math
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from lqcd._ensembles.approximation import Floats, Fractions, Rational, power
from lqcd._ensembles.term_solves import Solves
from lqcd._fields.batched import view
from lqcd._fields.vector import V, VectorField
from lqcd._quarks.determinants import Form
from lqcd._runtime.errors import SingularError
from lqcd.solvers._basis import Basis

T = TypeVar("T")
Range = tuple[float, ...]  # its two ends, or nothing before the first solve

# Factors from the ends of the spectrum that a solve has shown: to what the range must cover, and to where it
# then moves.
NEEDED, GRANTED = (0.7, 1.05), (0.3, 1.3)
# The error of phi† R phi is the square of its solve's, so this reaches rounding. No mode hides from it.
EXPECTATION_RTOL = 1e-8
FIRST_LOOK_RTOL = 1e-5  # of the solve that finds the first range
WIDEST_RANGE = 1e12


def _rounded(end: float) -> float:
    """An end of the range to half a percent, so that it is the same on other devices and ranks."""
    return 2 ** (round(128 * math.log2(end)) / 128)


class Powers:
    """Of a form's K, or with a `shift` of K / (K + shift). Exponents are from -1 to 1, but for K^1.

    The solves of every refresh and action show the spectrum that their source sees. If the range does not
    cover it, the range is widened and the work done again. So the weight is right on whatever links it is
    asked for. Forces use the range as they find it, which keeps a trajectory reversible; a spectrum that
    leaves it on the way only costs acceptance.
    """

    def __init__(self, form: Form, solves: Solves, covered: Range, shift: float = 0) -> None:
        self.form, self.range, self._solves, self._shift = form, covered, solves, shift

    def _cover(self, lowest: float, highest: float) -> None:
        if not lowest * WIDEST_RANGE > highest:
            raise SingularError(
                f"the operator of {self._solves.term} is singular on these links: the eigenvalues of its "
                f"square run from {lowest:.1e} to {highest:.1e}; take a heavier quark, or thermalise with "
                "one first"
            )
        low, high = self.range or (math.inf, 0)
        self.range = (
            low if low <= NEEDED[0] * lowest else _rounded(GRANTED[0] * lowest),
            high if high >= NEEDED[1] * highest else _rounded(GRANTED[1] * highest),
        )

    def rational(self, exponent: float, error: float) -> Rational:
        if not (shift := self._shift):
            return power(exponent, *self.range, error)
        if abs(exponent) == 1:
            inverse = Rational(1, np.array([shift]), np.zeros(1))
            return inverse if exponent < 0 else inverse.reciprocal()
        return power(exponent, *(end / (end + shift) for end in self.range), error).of_ratio(shift)

    def _fractions(self, exponent: float, error: float) -> Fractions:
        if exponent == -1 and not self._shift:
            return Fractions(0, np.ones(1), np.zeros(1))
        return self.rational(exponent, error).fractions()

    def solutions(self, b: V, shifts: Floats, loosest: float = 0) -> V:
        """(K + shift)⁻¹ b for each shift. It may widen the range."""
        return self._solves.shifted(self.form, b, shifts, max(self._solves.rtol, loosest), self._cover)

    def within_range(self, b: VectorField, work: Callable[[], T]) -> T:
        """What `work` gives once its solves do not widen the range."""
        if not self.range:
            self.solutions(b, np.zeros(1), FIRST_LOOK_RTOL)
        while True:
            covered, result = self.range, work()
            if self.range == covered:
                return result

    def summed(self, fractions: Fractions, b: V, xs: V) -> V:
        """R b, from the solutions for its poles."""
        total = fractions.constant * b
        Basis(self.form.space, xs).add_to(total, fractions.weights[None])
        return total

    def times(self, exponent: float, b: V) -> V:
        def work() -> V:
            fractions = self._fractions(exponent, self._solves.rtol)
            return self.summed(fractions, b, self.solutions(b, fractions.poles))

        return self.within_range(b, work)

    def expectation(self, exponent: float, b: VectorField) -> float:
        """b† R b. As b† B⁻¹ b is the maximum of 2 Re b† x - x† B x, the error of x counts only squared."""

        def work() -> float:
            constant, weights, poles = self._fractions(exponent, self._solves.rtol)
            xs, total = self.solutions(b, poles, EXPECTATION_RTOL), constant * b.norm2()
            for i, (weight, pole) in enumerate(zip(weights, poles, strict=True)):
                x = view(xs, b.batch, i * self.form.space.group)
                total += weight * (2 * b.vdot(x).real - self.form.expectation(x) - pole * x.norm2())
            return float(total)

        return self.within_range(b, work)

    def for_force(self, exponent: float, b: V) -> tuple[Fractions, V]:
        """A coarser approximation, and each pole's solution as well as its weight needs it."""
        rtol = self._solves.force_rtol
        fractions = self._fractions(exponent, rtol)
        rtols = rtol / np.clip(2 * fractions.shares(*self.range), math.sqrt(rtol), 1)
        return fractions, self._solves.shifted_for_force(self.form, b, fractions.poles, rtols)
