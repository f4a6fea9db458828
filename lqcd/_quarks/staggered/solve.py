"""Solving (2 m + D) x = b through the positive operator K = 4 m² - D² of one parity."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from lqcd._fields import storage as stored
from lqcd._fields.base import empty_like, storage_of, zeros_like
from lqcd._fields.batched import set_sum, view
from lqcd._fields.color import ColorField
from lqcd._fields.space import Space
from lqcd._fields.vector import VectorField
from lqcd._operators.operator import Operator
from lqcd._quarks.staggered.hops import NaiveHops
from lqcd._runtime import core
from lqcd._runtime.errors import ConvergenceError
from lqcd._runtime.lattice import EVEN, ODD
from lqcd.solvers._driver import Floats, Report, System
from lqcd.solvers._multishift import MARGIN, solve_shifted

SHALLOWEST = 0.1  # the least by which a pass reduces its residual


class NormalOperator(Operator):
    """K, which is M† M on the sites of one parity."""

    def __init__(self, hops: NaiveHops, mass: float, parity: str) -> None:
        self._act_on(Space(hops.U.lattice, ColorField, 1, parity), hops.U.precision)
        self._hops, self._mass = hops, mass

    def _compiled(self, precision: str) -> core.Operator:
        return self._hops.kernel(precision).form(-1, 4 * self._mass**2, True)

    def _act(self, psi: VectorField, dagger: bool, out: VectorField | None = None) -> VectorField:
        out = out or empty_like(psi)
        self._compiled(psi.precision).apply(storage_of(out), storage_of(psi), 1, dagger)
        return out


class EvenSiteSolver:
    """K x_even = (M† b)_even, and x_odd = (b - D x)_odd / 2 m.

    The residual of M is that of K over 2 m, and so holds the rounding of x_even times D² / 2 m. Where a light
    quark's target lies below that, further passes solve for what the true residual has left.
    """

    def __init__(self, hops: NaiveHops, mass: float) -> None:
        self._hops, self._diagonal = hops, 2 * mass
        self.op = NormalOperator(hops, mass, "even")

    def residuals(self, x: VectorField, b: VectorField) -> Iterator[VectorField]:
        r = self._hops.combine(empty_like(b), -1, x, -self._diagonal, x)
        yield set_sum(r, 1, r, 1, b)

    def _deepest(self, precision: str) -> float:
        """How far a pass gets before rounding shows. By the Ward identity, |x|² is about |b|² / 2 m."""
        return min(10 * stored.ROUNDING[precision] / abs(self._diagonal) ** 1.5, SHALLOWEST)

    def converge(self, converge_even: Callable[[System], Report], whole: System) -> Floats:
        """Improves whole.x until it meets its targets, or stops improving. Returns its true residuals."""
        _, x, b, norms, targets, guessed = whole
        diagonal, space = self._diagonal, Space(b.lattice, ColorField)
        r = next(self.residuals(x, b)) if guessed else b
        residuals = space.norms(r)
        while not (residuals <= targets).all():
            change, source = zeros_like(b), self._hops.combine(empty_like(b, parity=EVEN), -1, r, diagonal, r)
            even = view(change, parity=EVEN)
            aims = np.maximum(0.95 * targets, self._deepest(b.precision) * residuals)
            converge_even(System(self.op, even, source, abs(diagonal) * norms, abs(diagonal) * aims, False))
            self._hops.combine(view(change, parity=ODD), -1 / diagonal, even, 1 / diagonal, r)
            x += change
            r = next(self.residuals(x, b))
            before, residuals = residuals, space.norms(r)
            if not ((residuals <= targets) | (residuals < before / 2)).all():
                break
        return residuals


def multishift_guesses(
    hops: NaiveHops, b: ColorField, masses: Sequence[float], rtol: float, **options: Any
) -> tuple[list[ColorField], int]:
    """M† K⁻¹ b for each mass, whose true residuals are not checked, and the iterations that it took."""
    order, iterations = np.argsort(np.abs(masses)).tolist(), 0
    lightest = masses[order[0]]
    shifts = np.array([4 * (masses[i] ** 2 - lightest**2) for i in order])
    inverses = [ColorField.zeros(b.lattice, b.batch, precision=b.precision) for _ in masses]
    for parity in [b.parity] if b.parity else ["even", "odd"]:
        K, code = NormalOperator(hops, lightest, parity), stored.PARITIES[parity]
        for column in range(storage_of(b).items):
            try:
                solution = solve_shifted(
                    K,
                    view(b, (), column, code),
                    shifts,
                    np.full(shifts.size, MARGIN * rtol),
                    checked=False,
                    **options,
                )
            except ConvergenceError as error:  # each mass's own solve may still get there
                solution = error.solution
            iterations += solution.iterations
            for place, i in enumerate(order):
                view(inverses[i], (), column, code)[...] = view(solution.x, (), place)
    for i, mass in enumerate(masses):
        inverses[i] = hops.combine(empty_like(inverses[i]), -1, inverses[i], 2 * mass, inverses[i])
    return inverses, iterations
