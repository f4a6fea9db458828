"""Many shifted systems for the price of one."""

import math
from collections.abc import Callable, Iterable

import numpy as np

from lqcd._fields.base import zeros_like
from lqcd._fields.batched import view
from lqcd._fields.vector import VectorField
from lqcd._operators.operator import Operator
from lqcd._runtime import checks, core
from lqcd.solvers._driver import Driver, Floats, System, solving
from lqcd.solvers._ritz import extreme_ritz_values
from lqcd.solvers._solution import Solution

MARGIN = 0.5  # of a running residual, so that the true one seldom needs refining


def _refined(
    driver: Driver, shifts: Floats, xs: VectorField, b: VectorField, norm: Floats, rtols: Floats
) -> Floats:
    """Checks each column of xs, and goes on by CG where it is not good enough. Returns the true residuals."""
    residuals = []
    for i, (shift, rtol) in enumerate(zip(shifts.tolist(), rtols, strict=True)):
        x = view(xs, b.batch, i * driver.space.group)
        system = System(driver.op + shift if shift else driver.op, x, b, norm, rtol * norm, True)
        residuals.append(driver.converge(system, driver.attempts("cg")).residuals)
    return np.concatenate(residuals) / norm


def multishift_cg(
    op: Operator,
    b: VectorField,
    shifts: Iterable[float],
    *,
    rtol: float | None = None,
    sloppy: str | None = "auto",
    maxiter: int = 10000,
    progress: bool = True,
) -> Solution:
    """Solves (op + shift) x = b for up to 65 real shifts. Each op + shift must be Hermitian and positive.

    The solution's `x` is a list, in the order of `shifts`, and each member meets `rtol`. The iterations start
    in the precision of b, and as the residuals fall they go on in lower ones, down to `sloppy`.
    """
    values = list(shifts)
    with solving(op, b, rtol, sloppy, maxiter, progress, {"shifts": values}) as driver:
        values = [checks.real("a shift", shift) for shift in values]
        checks.integer("the number of shifts", len(values), 1, core.MAX_SHIFTS)
        space, norms, order = driver.space, driver.source_norms(), np.argsort(values).tolist()
        least, ascending, rtols = min(values), np.sort(values), np.full(len(values), driver.rtol)
        xs = [zeros_like(driver.b) for _ in values]
        residuals, longest = np.zeros(norms.size), driver.history
        for column in np.flatnonzero(norms).tolist():
            driver.history = []
            source, norm = view(driver.b, space.batch(), column * space.group), norms[column : column + 1]
            found, _ = driver.iterate_shifted(
                op + least if least else op, source, norms[column], ascending - least, MARGIN * rtols
            )
            residuals[column] = _refined(driver, ascending, found, source, norm, rtols).max()
            longest = max(longest, driver.history, key=len)
            for place, i in enumerate(order):
                space.columns(xs[i], column, 1)[...] = space.columns(found, place, 1)
        driver.history = longest
        return driver.verdict(xs, residuals)


def solve_shifted(
    op: Operator,
    b: VectorField,
    shifts: Floats,
    rtols: Floats,
    *,
    checked: bool,
    see_spectrum: Callable[[float, float], None] | None = None,
    sloppy: str | None = "auto",
    maxiter: int = 10000,
    progress: bool = True,
) -> Solution:
    """multishift_cg for one column, a positive `op`, and ascending shifts from 0 up that each have an rtol.

    The solution's `x` has a column for each shift. Unless they are `checked`, only the running residuals are
    known to meet `rtols`. `see_spectrum` is told the least and the greatest eigenvalue of `op` that b has
    shown, even by a solve that then fails.
    """
    with solving(op, b, rtols.min(), sloppy, maxiter, progress) as driver:
        norm = driver.source_norms()
        if not norm[0]:
            return driver.verdict(driver.space.zeros(shifts.size, precision=b.precision), norm)
        xs, rows = driver.iterate_shifted(op, b, norm[0], shifts, MARGIN * rtols if checked else rtols)
        if see_spectrum and rows.size:
            see_spectrum(*extreme_ritz_values(rows))
        if not checked and not driver.failures:
            return Solution(xs, len(driver.history), driver.history[-1], math.nan, np.array(driver.history))
        residuals = _refined(driver, shifts, xs, b, norm, rtols)
        driver.rtol = float(rtols[worst := np.argmax(residuals / rtols)])
        return driver.verdict(xs, residuals[worst : worst + 1])
