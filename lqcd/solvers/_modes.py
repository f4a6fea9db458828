"""What the methods for eigenvalues share."""

import math
from typing import Any, NamedTuple

import numpy as np

from lqcd._fields import storage as stored
from lqcd._fields.vector import VectorField
from lqcd._operators.operator import Operator, act, precision_of, space_of
from lqcd._runtime.errors import ConvergenceError
from lqcd._runtime.long_work import LongWork
from lqcd._runtime.random import Random
from lqcd.solvers._driver import Floats
from lqcd.solvers._solution import Solution

NOISE = 100  # what rounding leaves of a residual, in roundings of the operator's norm


class Polynomial(NamedTuple):
    """T_degree((centre - x) / radius): at most 1 within the radius, and growing fast below it."""

    degree: int = 1
    centre: float = 0.0
    radius: float = 1.0

    @classmethod
    def damping(cls, cut: float, highest: float) -> "Polynomial":
        """The first of those that damp all from `cut` to `highest`."""
        return cls(1, (highest + cut) / 2, (highest - cut) / 2)

    def argument(self, x: Any) -> Any:
        return (self.centre - x) / self.radius

    def growth(self, x: Any) -> Any:
        """By how much each degree raises the logarithm of the polynomial at x."""
        return np.arccosh(np.maximum(self.argument(x), 1))

    def reaching(self, gain: float, x: float, most: int) -> "Polynomial":
        """With the degree that makes it cosh(gain) at x, but no more than `most`."""
        return self._replace(degree=math.ceil(gain / max(self.growth(x), gain / most)))


class ModeSearch:
    """The search for the k lowest modes of sign * op: what it asks for, and what it has spent."""

    def __init__(
        self, op: Operator, sign: int, k: int, rtol: float, maxiter: int, rng: Random, work: LongWork
    ) -> None:
        self.op, self.sign, self.k, self.rtol = op, sign, k, rtol
        self.space, self.precision = space_of(op), precision_of(op) or "double"
        self.noise = NOISE * stored.ROUNDING[self.precision]
        self._maxiter, self._rng, self._work, self._applications = maxiter, rng, work, 0

    def random_columns(self, count: int) -> VectorField:
        return self.space.gaussian(self._rng, count, precision=self.precision)

    def apply(self, v: VectorField) -> VectorField:
        """op v, in the precision of v."""
        self._applications += self.space.count(v)
        return act(self.op, v)

    def require_hermitian(self) -> None:
        x, y = self.random_columns(1), self.random_columns(1)
        x_image, y_image = self.op @ x, self.op @ y
        scale = math.sqrt(x_image.norm2())  # of <y, op x> for random y
        if not math.isfinite(scale):
            raise ValueError("op gives NaN or overflows")
        if abs(y.vdot(x_image) - y_image.vdot(x)) > math.sqrt(self.noise) * scale:
            raise ValueError("op is not Hermitian; for singular values, pass op.H @ op")

    def allowed(self, values: Floats, norm: float, columns: int) -> Floats:
        """The residuals that the wanted modes may have, if they are sums of that many columns."""
        return np.maximum(self.rtol * np.abs(values[: self.k]), self.noise * norm * columns**0.5)

    def go_on(self, values: Floats, residuals: Floats, allowed: Floats) -> None:
        """Shows the progress, or raises ConvergenceError if all applications are spent."""
        k = self.k
        if self._applications >= self._maxiter:
            worst = float((residuals[:k] / np.maximum(np.abs(values[:k]), allowed)).max())
            partial = Solution(None, self._applications, worst, math.nan, np.empty(0))
            message = f"the residual is {worst:.2e} after {partial.iterations} applications of op"
            raise ConvergenceError(f"{message}, but rtol is {self.rtol:.2e}; raise maxiter", partial)
        self._work.show(converged=f"{(residuals[:k] <= allowed).sum()}/{k}")
