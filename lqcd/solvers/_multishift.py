"""Many shifted systems for the price of one."""

from collections.abc import Iterable

import numpy as np

from lqcd._fields.base import zeros_like
from lqcd._fields.batched import view
from lqcd._fields.vector import VectorField
from lqcd._operators.operator import Operator
from lqcd._runtime import checks, core
from lqcd.solvers._attempts import Attempt
from lqcd.solvers._driver import Driver, Floats, System, solving
from lqcd.solvers._solution import Solution

# The shifted solutions get no reliable updates, so single precision takes them only this far.
SINGLE_REACHES = 1e-6


def _solve_column(
    driver: Driver, shifts: list[float], xs: list[VectorField], b: VectorField, norm: Floats
) -> Floats:
    """Solves for ascending shifts, then checks each solution and refines it if need be."""
    space, target = driver.space, driver.rtol * norm
    systems = [
        System(driver.op + shift if shift else driver.op, x, b, norm, target, True)
        for shift, x in zip(shifts, xs, strict=True)
    ]
    others = space.zeros(len(shifts) - 1, precision=b.precision)
    driver.iterate(
        systems[0]._replace(guessed=False),
        Attempt("multishift_cg", driver.sloppy),
        shifts=[shift - shifts[0] for shift in shifts[1:]],
        shifted_solutions=others,
    )
    for i, x in enumerate(xs[1:]):
        x[...] = view(others, b.batch, i * space.group)
    del others
    return np.concatenate([driver.converge(system, driver.attempts("cg")).residuals for system in systems])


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

    The solution's `x` is a list, in the order of `shifts`, and each member meets `rtol`. `sloppy="auto"`
    mixes precisions only for an `rtol` of 1e-6 or more, since a tighter one has each shift refined alone.
    """
    values = list(shifts)
    with solving(op, b, rtol, sloppy, maxiter, progress, {"shifts": values}) as driver:
        values = [checks.real("a shift", shift) for shift in values]
        checks.integer("the number of shifts", len(values), 1, core.MAX_SHIFTS + 1)
        if sloppy == "auto" and driver.sloppy != b.precision:
            driver.sloppy = "single" if driver.rtol >= SINGLE_REACHES else b.precision
        space, norms, order = driver.space, driver.source_norms(), np.argsort(values).tolist()
        xs = [zeros_like(driver.b) for _ in values]
        residuals, longest = np.zeros(norms.size), driver.history
        for column in np.flatnonzero(norms).tolist():
            driver.history = []
            source, *parts = (
                view(field, space.batch(), column * space.group)
                for field in (driver.b, *(xs[i] for i in order))
            )
            reached = _solve_column(driver, sorted(values), parts, source, norms[column : column + 1])
            residuals[column], longest = reached.max() / norms[column], max(longest, driver.history, key=len)
        driver.history = longest
        return driver.verdict(xs, residuals)
