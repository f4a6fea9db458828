"""One solve from start to end: its arguments, its calls of the core, and its verdict."""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lqcd._fields import storage as stored
from lqcd._fields.base import check_compatible, storage_of, wrap, zeros_like
from lqcd._fields.batched import on_all_sites
from lqcd._fields.vector import VectorField
from lqcd._operators.operator import (
    Operator,
    act,
    check_like,
    check_operand,
    compiled,
    has_sloppy_forms,
    result_parity,
    space_of,
)
from lqcd._runtime import checks, core, kernels
from lqcd._runtime.errors import ConvergenceError
from lqcd._runtime.lattice import block_of
from lqcd._runtime.long_work import LongWork, long_work
from lqcd._runtime.ranks import global_sum
from lqcd._runtime.services import announce
from lqcd.solvers._attempts import LADDER, Attempt, escalation, inner_precision
from lqcd.solvers._solution import Solution

Floats = NDArray[np.float64]

METHODS = {"cg": core.CG, "bicgstab": core.BICGSTAB, "gcr": core.GCR}
DEFAULT_RTOL = {"double": 1e-10, "single": 1e-5}
SMALLEST_NORM = 1e-100
# What to tell the user, with the gravest outcome first.
ADVICE = {
    core.NOT_FINITE: "the operator gave NaN or overflowed",
    core.DIVERGED: "it diverged: the operator may be singular or unfit for this method",
    core.RUNNING: "raise maxiter, or try another method",
    core.STALLED: (
        "it stalled: the operator may be singular or unfit for this method, or rtol beyond {} precision"
    ),
}


class System(NamedTuple):
    """Some columns of op x = b. x is improved in place, until each |b - op x| meets its target."""

    op: Operator
    x: VectorField
    b: VectorField
    norms: Floats  # of the user's source, which the history is relative to
    targets: Floats
    guessed: bool  # x is not zero


Solve = Callable[[System], Floats]  # improves the system's x, and returns its true residuals


class Report(NamedTuple):
    """For each column, how its iterations ended, and its true |b - op x|."""

    outcomes: NDArray[np.intc]
    residuals: Floats

    @property
    def converged(self) -> bool:
        return bool((self.outcomes == core.CONVERGED).all())


class Driver:
    """The state of a solve of op x = b. `solving` makes one."""

    def __init__(
        self,
        op: Operator,
        b: VectorField,
        rtol: float | None,
        sloppy: str | None,
        maxiter: int,
        work: LongWork,
    ) -> None:
        self.start = time.perf_counter()
        self.op, self.b = op, check_operand(op, "b", b)
        if result_parity(op, b.parity) != b.parity:
            self.b = on_all_sites(b)
        if b.precision == "half":
            raise ValueError("b must be in double or single precision; sloppy='half' gives 16-bit iterations")
        self.space = space_of(op).on(self.b.parity)
        self.rtol = DEFAULT_RTOL[b.precision] if rtol is None else checks.positive("rtol", rtol)
        self.maxiter = min(checks.integer("maxiter", maxiter, 0), 2**31 - 1)
        self.sloppy = inner_precision(op, b.precision, sloppy)
        columns = "one column" if storage_of(self.b).items == self.space.group else "several columns"
        announce(op.lattice, f"iterations on {columns} in {self.sloppy} precision")
        self.may_mix = sloppy not in (None, "double")
        self.work = work
        self.history: list[float] = []  # of the part in hand
        self.failures: set[int] = set()  # the outcomes of columns that were given up

    def attempts(self, *methods: str) -> list[Attempt]:
        return escalation(methods, self.sloppy, self.b.precision)

    @property
    def iterations_left(self) -> int:
        return self.maxiter - len(self.history)

    def _observe(self, residuals: Floats) -> None:
        self.history += residuals.tolist()
        if residuals.size:
            self.work.show(residuals.size, residual=f"{residuals[-1]:.1e}")

    def _for_core(self, op: Operator, precision: str, batch: tuple[int, ...]) -> core.Operator:
        """`op` as the core takes it: in C if possible, or else through a callback."""
        lattice, outer = self.space.lattice, self.b.precision

        def apply(out: core.Field, source: core.Field, dagger: bool) -> None:
            psi, result = (wrap(self.space.kind, lattice, storage, batch) for storage in (source, out))
            if not has_sloppy_forms(op) and psi.precision != outer:
                psi = psi.convert(precision=outer)
            image = act(op, psi, dagger, result if psi.precision == precision else None)
            if image is not result:
                stored.copy(lattice, out, storage_of(image))

        return compiled(op, precision) or core.Operator(block_of(lattice).core, apply)

    def iterate(
        self,
        system: System,
        attempt: Attempt,
        *,
        any_matrix: bool = False,
        preconditioner: Operator | None = None,
        restart: int = 16,
    ) -> Report:
        """One call of the core. With `any_matrix`, CG is Craig's method, which takes no preconditioner."""
        op, x, b, norms, targets, guessed = system
        precise, sloppy = (
            self._for_core(op, precision, b.batch) for precision in (b.precision, attempt.sloppy)
        )
        outcomes, residuals = core.solve(
            x=storage_of(x),
            b=storage_of(b),
            method=core.CRAIG if any_matrix and attempt.method == "cg" else METHODS[attempt.method],
            precise=precise,
            sloppy=sloppy,
            preconditioner=self._for_core(preconditioner, attempt.sloppy, b.batch)
            if preconditioner
            else None,
            sloppy_precision=stored.PRECISIONS[attempt.sloppy],
            group=self.space.group,
            max_iterations=self.iterations_left,
            restart=restart,
            patience=attempt.patience,
            update_factors=attempt.update_factors,
            guessed=guessed,
            norms=norms,
            targets=targets,
            observe=self._observe,
        )
        return Report(outcomes, residuals)

    def iterate_shifted(
        self, op: Operator, b: VectorField, norm: float, shifts: Floats, rtols: Floats
    ) -> tuple[VectorField, Floats]:
        """Multi-shift CG on one column: a solution for each shift, and the rows of Lanczos's matrix."""
        allowed = LADDER[LADDER.index(self.sloppy) : LADDER.index(b.precision) + 1]
        xs = self.space.zeros(shifts.size, precision=b.precision)
        outcome, rows = core.multishift(
            x=storage_of(xs),
            b=storage_of(b),
            norm=norm,
            operators=tuple(self._for_core(op, p, b.batch) if p in allowed else None for p in LADDER[::-1]),
            shifts=shifts,
            rtols=rtols,
            max_iterations=self.iterations_left,
            observe=self._observe,
        )
        self.failures |= {outcome} - {core.CONVERGED}
        return xs, rows

    def converge(self, system: System, attempts: list[Attempt], **options: Any) -> Report:
        """Makes attempts until one reaches the targets. Those that failed are taken off the list."""
        while not (report := self.iterate(system, attempts[0], **options)).converged:
            if len(attempts) == 1 or not self.iterations_left:
                self.failures |= set(report.outcomes.tolist())
                break
            attempts.pop(0)
            self._discard(system.x, ~(report.residuals < 2 * system.norms))
            system = system._replace(guessed=True)
        return report

    def _discard(self, x: VectorField, columns: NDArray[np.bool_]) -> None:
        for column in np.flatnonzero(columns).tolist():
            storage_of(self.space.columns(x, column, 1)).set(None)

    def source_norms(self) -> Floats:
        norms, b = self.space.norms(self.b), self.b
        if not np.isfinite(norms).all():
            raise ValueError("b holds NaN or infinity, or numbers whose squares overflow")
        if (tiny := norms < SMALLEST_NORM).any():
            nonzero = kernels.count_nonzero(b.lattice, storage_of(b).items, storage_of(b).parity, source=b)
            if global_sum(b.lattice, nonzero).reshape(norms.size, -1)[tiny].any():
                raise ValueError(
                    "a column of b is not zero, but so small that its residuals would underflow in "
                    f"{b.precision} precision (a norm below {SMALLEST_NORM:.0e}, or only subnormal numbers); "
                    "scale it up"
                )
        return norms

    def starting_point(self, guess: VectorField | None, norms: Floats) -> VectorField:
        if guess is None:
            return zeros_like(self.b)
        check_like(self.op, "guess", guess, self.b, self.b.parity)
        check_compatible(self.b, guess)
        if not math.isfinite(guess.norm2()):
            raise ValueError("guess holds NaN or infinity")
        x = guess.copy()
        self._discard(x, norms == 0)
        return x

    def in_parts(self, guess: VectorField | None, solve: Solve) -> Solution:
        """Calls `solve` on as many columns at a time as fit."""
        norms = self.source_norms()
        x, residuals, longest = self.starting_point(guess, norms), np.zeros_like(norms), self.history
        parts = max(math.ceil(norms.size / core.MAX_COLUMNS), 1)
        first, size, guessed = 0, math.ceil(norms.size / parts), guess is not None
        while first < norms.size:
            count, self.history = min(size, norms.size - first), []
            x_part, b_part = (
                field if count == norms.size else self.space.columns(field, first, count)
                for field in (x, self.b)
            )
            own = slice(first, first + count)
            try:
                residuals[own] = solve(
                    System(self.op, x_part, b_part, norms[own], self.rtol * norms[own], guessed)
                )
            except MemoryError:
                if count == 1 or self.b.lattice.comm is not None:
                    raise
                size, guessed = (count + 1) // 2, True
                continue
            first, longest = first + count, max(longest, self.history, key=len)
        self.history = longest
        return self.verdict(x, residuals / np.where(norms > 0, norms, 1))

    def verdict(self, x: Any, relative_residuals: Floats) -> Solution:
        residual = float(relative_residuals.max(initial=0))
        seconds = time.perf_counter() - self.start
        solution = Solution(x, len(self.history), residual, seconds, np.array(self.history))
        if residual <= self.rtol:
            return solution
        reached = f"the residual is {residual:.2e} after {solution.iterations} iterations"
        raise ConvergenceError(f"{reached}, but rtol is {self.rtol:.2e}; {self.advice()}", solution)

    def advice(self) -> str:
        """For a solve that has failed. If every iteration met its target, then rounding is to blame."""
        outcome = next((outcome for outcome in ADVICE if outcome in self.failures), core.STALLED)
        return ADVICE[outcome].format(self.b.precision)


@contextmanager
def solving(
    op: Operator,
    b: VectorField,
    rtol: float | None,
    sloppy: str | None,
    maxiter: int,
    progress: bool,
    others: Mapping[str, object] = MappingProxyType({}),
) -> Iterator[Driver]:
    """The context of a solve. Its arguments, and the `others`, must be the same on every rank."""
    lattice = checks.instance("op", op, Operator).lattice
    source = [getattr(b, name, None) for name in ("batch", "precision", "parity")]
    same = {
        "rtol": rtol,
        "sloppy": sloppy,
        "maxiter": maxiter,
        "the batch, precision and parity of b": source,
    }
    with long_work(lattice, "solve", progress, same={**same, **others}) as work:
        yield Driver(op, b, rtol, sloppy, maxiter, work)
