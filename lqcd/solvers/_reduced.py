"""Solving op x = b through a smaller system, such as that of the even sites."""

import functools
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Protocol

import numpy as np

from lqcd._fields.vector import VectorField
from lqcd._operators.operator import Operator
from lqcd._runtime.errors import ConvergenceError
from lqcd.solvers._attempts import Attempt
from lqcd.solvers._deflation import Deflation, Eigenpairs
from lqcd.solvers._driver import Driver, Floats, Report, Solve, System
from lqcd.solvers._slices import ResidualParts, SliceRefinement
from lqcd.solvers._solution import Solution

MARGIN = 0.95  # the smaller system's residual is only about that of the whole
PRECONDITIONED_PATIENCE = 60


class Reduction(Protocol):
    """The way to the smaller system `op`, and back."""

    op: Operator

    def prepare(self, x: VectorField, b: VectorField) -> tuple[VectorField, VectorField]:
        """The smaller system's solution, as a view of x, and its source. The rest of x is overwritten."""

    def reconstruct(self, x: VectorField, b: VectorField) -> None:
        """Fills in the rest of x."""

    def residuals(self, x: VectorField, b: VectorField) -> Iterator[VectorField]:
        """The whole system's residual, in parts on disjoint sites to save memory."""


class Preconditioning:
    """A `method` that preconditions GCR on the smaller system."""

    def _solving(self, op: Operator, progress: bool) -> AbstractContextManager[dict[str, Any]]:
        """The options of Driver.iterate, for one solve of the whole system `op`."""
        raise NotImplementedError


def _converge_whole(
    driver: Driver, reduction: Reduction, converge: Callable[[System], Report], whole: System
) -> Floats:
    """Tightens the smaller system's targets until the whole meets its own. Returns its true residuals."""
    x, source = reduction.prepare(whole.x, whole.b)
    system = whole._replace(op=reduction.op, x=x, b=source, targets=MARGIN * whole.targets)
    while True:
        report = converge(system)
        reduction.reconstruct(whole.x, whole.b)
        residuals = np.hypot.reduce(list(map(driver.space.norms, reduction.residuals(whole.x, whole.b))))
        short = ~(residuals <= whole.targets)
        if not short.any() or not report.converged or not report.residuals[short].all():
            return residuals
        system.targets[short] = 0.7 * report.residuals[short] * whole.targets[short] / residuals[short]
        system = system._replace(guessed=True)


def solve_reduced(
    driver: Driver,
    reduction: Reduction,
    methods: tuple[str, ...] | Preconditioning,
    guess: VectorField | None,
    deflation: Eigenpairs | None,
    slice_rtol: float | None,
    progress: bool,
) -> Solution:
    """Tries the methods in turn. With `slice_rtol`, each time slice of x is that accurate."""
    solver = driver if deflation is None else Deflation(driver, reduction.op, deflation, True)
    context: AbstractContextManager[dict[str, Any]] = nullcontext({})
    if isinstance(methods, Preconditioning):
        context = methods._solving(driver.op, progress)
        # A correction is up to 1 / mass times its residual, which is more than 16 bits can bear.
        inner = "single" if driver.may_mix else driver.b.precision
        plan = [Attempt("gcr", inner, PRECONDITIONED_PATIENCE), *driver.attempts("cg")]
    else:
        plan = driver.attempts(*methods)

    def new_solve() -> Solve:
        converge = functools.partial(solver.converge, attempts=list(plan), any_matrix=True, **options)
        return functools.partial(_converge_whole, driver, reduction, converge)

    with context as options:
        return settled_solution(driver, new_solve, reduction.residuals, guess, slice_rtol)


def settled_solution(
    driver: Driver,
    new_solve: Callable[[], Solve],
    residual_parts: ResidualParts,
    guess: VectorField | None,
    slice_rtol: float | None,
) -> Solution:
    """Solves each part of the batch with a `new_solve()`, and then refines its time slices."""
    unsettled: list[int] = []

    def solve_part(whole: System) -> Floats:
        solve = new_solve()
        residuals = solve(whole)
        if slice_rtol is None or not (residuals <= whole.targets).all():
            return residuals
        refinement = SliceRefinement(driver, whole, residual_parts, slice_rtol)
        unsettled.extend(refinement.settle(solve))
        return refinement.column_residuals()

    solution = driver.in_parts(guess, solve_part)
    if unsettled:
        raise ConvergenceError(
            f"rtol is met, but after {solution.iterations} iterations {len(set(unsettled))} time slices, "
            f"such as t = {unsettled[0]}, are not right to slice_rtol = {slice_rtol:.2e}; "
            f"{driver.advice()}. slice_rtol=None asks only for rtol",
            solution,
        )
    return solution
