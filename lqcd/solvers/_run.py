"""One solve from start to end: its arguments, its parts, its attempts and its verdict."""

import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lqcd import _checks, _core
from lqcd._devices import CPU
from lqcd._errors import ConvergenceError
from lqcd._fields import storage as stored
from lqcd._fields.spinor import SpinorField
from lqcd._long_work import long_work
from lqcd._operators import Operator
from lqcd.solvers._solution import Solution

Floats = NDArray[np.float64]

MAX_COLUMNS = 16
METHODS = {"cg": 0, "bicgstab": 1, "gcr": 2, "multishift_cg": 3}
DEFAULT_RTOL = {"double": 1e-10, "single": 1e-5}
SMALLEST_NORM = 1e-100
DIVERGED = 1e6  # a relative residual beyond the peaks of a sound iteration
LADDER = ("half", "single", "double")
# How far the residual falls between reliable updates.
UPDATE_FACTOR = {"half": 0.1, "single": 1e-3, "double": 0.0}
# Iterations without progress before the next attempt takes over. CG's residual can rest for long.
PATIENCE = {"cg": 2000, "bicgstab": 300, "gcr": 300}
# The sites of a rank from which mixing precisions repays its conversions and extra kernels.
MIXING_PAYS = {"cpu": 8**4, "cuda": 12**4}


class Attempt(NamedTuple):
    method: str
    sloppy: str
    patience: int = 0


def column_norms(field: SpinorField, flavours: int) -> Floats:
    return np.sqrt(field._products(field)[..., 2].reshape(-1, flavours).sum(axis=1))


class Run:
    """The state of a solve of op x = b."""

    def __init__(
        self,
        op: Operator,
        b: SpinorField,
        rtol: float | None,
        sloppy: str | None,
        maxiter: int,
        progress: bool,
    ) -> None:
        self.start = time.perf_counter()
        self.op, self.b = _checks.instance("op", op, Operator), op._check_argument("b", b)
        if op._result_parity(b.parity) != b.parity:
            self.b = b._on_parity(stored.PARITIES[None])
        if b.precision == "half":
            raise ValueError("b must be in double or single precision; sloppy='half' gives 16-bit iterations")
        self.rtol = DEFAULT_RTOL[b.precision] if rtol is None else _checks.positive("rtol", rtol)
        self.maxiter = min(_checks.integer("maxiter", maxiter, 0), 2**31 - 1)
        self.sloppy = self._chosen_precision(_checks.one_of("sloppy", sloppy, ("auto", None, *LADDER)))
        self.flavours = 1 + op._doublet
        self.work = long_work(b.lattice, "solve", progress)
        self.history: list[float] = []  # of the part in hand

    def _chosen_precision(self, sloppy: str | None) -> str:
        lattice, precision = self.b.lattice, self.b.precision
        if sloppy == "auto":
            device = "cpu" if lattice._device == CPU else "cuda"
            pays = self.op._has_sloppy_forms and math.prod(lattice.local_shape) >= MIXING_PAYS[device]
            sloppy = {"cpu": "single", "cuda": "half"}[device] if pays else None
        return min(sloppy or precision, precision, key=LADDER.index)

    def attempts(self, *methods: str) -> list[Attempt]:
        """The methods in turn, then the last in each higher precision. The final attempt never gives up."""
        higher = LADDER[LADDER.index(self.sloppy) + 1 : LADDER.index(self.b.precision) + 1]
        ladder = [(method, self.sloppy) for method in methods] + [(methods[-1], sloppy) for sloppy in higher]
        return [Attempt(method, sloppy, PATIENCE[method]) for method, sloppy in ladder[:-1]] + [
            Attempt(*ladder[-1])
        ]

    @property
    def iterations_left(self) -> int:
        return self.maxiter - len(self.history)

    def _observe(self, residuals: Floats) -> None:
        self.history += residuals.tolist()
        if residuals.size:
            self.work.show(residuals.size, residual=f"{residuals[-1]:.1e}")

    def compiled(self, op: Operator, precision: str, batch: tuple[int, ...]) -> _core.Operator:
        """`op` as the core takes it: in C if possible, or else through a callback."""
        lattice, outer = self.b.lattice, self.b.precision

        def act(out: _core.Field, source: _core.Field, dagger: bool) -> None:
            psi, result = (SpinorField._wrap(lattice, storage, batch) for storage in (source, out))
            if not op._has_sloppy_forms and psi.precision != outer:
                psi = psi.convert(precision=outer)
            try:
                image = op._act(psi, dagger, result if psi.precision == precision else None)
            except Exception as error:
                if lattice._transport is None:
                    raise
                lattice._transport.deferred = error
                return
            if image is not result:
                stored.copy(lattice, out, image._storage)

        return op._compiled(precision) or _core.Operator(lattice._core, act)

    def iterate(
        self,
        op: Operator,
        x: SpinorField,
        b: SpinorField,
        attempt: Attempt,
        norms: Floats,
        targets: Floats,
        guessed: bool,
        *,
        any_matrix: bool = False,
        preconditioner: Operator | None = None,
        **options: Any,
    ) -> Floats:
        """One call of the core, which improves x. Returns each column's true |b - op x|.

        With `any_matrix`, CG works on op op†, whose residual is that of op itself.
        """
        precise, sloppy = (
            self.compiled(op, precision, b.batch) for precision in (b.precision, attempt.sloppy)
        )
        normal = any_matrix and attempt.method == "cg"
        defaults: dict[str, Any] = {
            "restart": 16,
            "shifts": (),
            "shifted_solutions": None,
            "update_factor": UPDATE_FACTOR[attempt.sloppy],
        }
        return _core.solve(
            x=x._storage,
            b=b._storage,
            method=METHODS[attempt.method],
            precise=precise,
            sloppy=sloppy.adjoint().normal() if normal else sloppy,
            right_factor=precise.adjoint() if normal else None,
            preconditioner=self.compiled(preconditioner, attempt.sloppy, b.batch) if preconditioner else None,
            sloppy_precision=stored.PRECISIONS[attempt.sloppy],
            flavours=self.flavours,
            max_iterations=self.iterations_left,
            patience=attempt.patience,
            guessed=guessed,
            norms=norms,
            targets=targets,
            observe=self._observe,
            **defaults | options,
        )[1]

    def converge(
        self,
        op: Operator,
        x: SpinorField,
        b: SpinorField,
        attempts: list[Attempt],
        norms: Floats,
        targets: Floats,
        guessed: bool,
        **options: Any,
    ) -> Floats:
        """Makes attempts until one reaches the targets. Those that failed are taken off the list."""
        while True:
            residuals = self.iterate(op, x, b, attempts[0], norms, targets, guessed, **options)
            if (residuals <= targets).all() or len(attempts) == 1 or not self.iterations_left:
                return residuals
            attempts.pop(0)
            self.discard(x, ~(residuals < 2 * norms))
            guessed = True

    def discard(self, x: SpinorField, columns: NDArray[np.bool_]) -> None:
        for column in np.flatnonzero(columns).tolist():
            stored.part(x._storage, column * self.flavours, self.flavours).set(None)

    def source_norms(self) -> Floats:
        norms = column_norms(self.b, self.flavours)
        if not np.isfinite(norms).all():
            raise ValueError("b holds NaN or infinity, or numbers whose squares overflow")
        tiny = (norms < SMALLEST_NORM) & (self.b.precision == "double")
        if tiny.any() and column_norms(self.b / SMALLEST_NORM**2, self.flavours)[tiny].any():
            raise ValueError(
                f"a column of b has a norm below {SMALLEST_NORM:.0e} and is not zero, so the squares of "
                "its residuals would underflow; scale it up"
            )
        return norms

    def starting_point(self, guess: SpinorField | None, norms: Floats) -> SpinorField:
        if guess is None:
            return SpinorField.zeros(
                self.b.lattice, self.b.batch, precision=self.b.precision, parity=self.b.parity
            )
        self.op._check_like("guess", guess, self.b, self.b.parity)
        self.b._check_compatible(guess)
        if not math.isfinite(guess.norm2()):
            raise ValueError("guess holds NaN or infinity")
        x = guess.copy()
        self.discard(x, norms == 0)
        return x

    def in_parts(
        self, guess: SpinorField | None, solve: Callable[[SpinorField, SpinorField, Floats, bool], Floats]
    ) -> Solution:
        """Calls solve(x, b, norms, guessed), which gives true residuals, on as many columns as fit."""
        norms = self.source_norms()
        x, residuals, longest = self.starting_point(guess, norms), np.zeros_like(norms), self.history
        first, size, guessed = (
            0,
            math.ceil(norms.size / max(math.ceil(norms.size / MAX_COLUMNS), 1)),
            guess is not None,
        )
        with self.work:
            while first < norms.size:
                count, self.history = min(size, norms.size - first), []
                batch = x.batch if count == norms.size else (count, 2)[: self.flavours]
                x_part, b_part = (field._view(batch, first * self.flavours) for field in (x, self.b))
                try:
                    residuals[first : first + count] = solve(
                        x_part, b_part, norms[first : first + count], guessed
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
        solution = Solution(
            x, len(self.history), residual, time.perf_counter() - self.start, np.array(self.history)
        )
        if residual <= self.rtol:
            return solution
        if not math.isfinite(residual):
            advice = "the operator gave NaN or overflowed"
        elif residual > DIVERGED:
            advice = "it diverged: the operator may be singular or unfit for this method"
        elif not self.iterations_left:
            advice = "raise maxiter, or try another method"
        else:
            advice = (
                "it stalled: the operator may be singular or unfit for this method, "
                f"or rtol beyond {self.b.precision} precision"
            )
        message = (
            f"the residual is {residual:.2e} after {solution.iterations} iterations, "
            f"but rtol is {self.rtol:.2e}; {advice}"
        )
        raise ConvergenceError(message, solution)
