"""Solving M x = b through the even-odd operator."""

from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

import numpy as np

from lqcd import _checks
from lqcd._fields.spinor import SpinorField
from lqcd._lattice import EVEN, ODD
from lqcd.solvers._deflation import Deflation, Eigenpairs
from lqcd.solvers._rehearsal import compile_ahead
from lqcd.solvers._run import Attempt, Floats, Run, column_norms
from lqcd.solvers._solution import Solution

if TYPE_CHECKING:
    from lqcd._dirac import Dirac

ONE, LOCAL, INVERSE = 1, 2, 3  # the Dirac kernel's P and Q: 1, A and A^-1
MARGIN = 0.95  # the even-odd residual is A^-1 times the true one

MULTIGRID_PATIENCE = 60


class Preconditioning:
    """A `method` that preconditions GCR on the even-odd operator: the base of Multigrid."""

    def _solving(self, D: "Dirac", progress: bool) -> AbstractContextManager[dict[str, Any]]:
        """The options of Run.iterate, for one solve."""
        raise NotImplementedError


def _true_residuals(D: "Dirac", x: SpinorField, b: SpinorField, flavours: int) -> Floats:
    """|b - M x| for each column, a parity at a time to save memory."""
    squares = []
    for parity in (EVEN, ODD):
        r = D._hop(b._like(parity=parity), (D.kappa, ONE, x), (-1, LOCAL, x))
        squares.append(column_norms(r._set_sum(1, r, 1, b), flavours) ** 2)
    return np.sqrt(squares[0] + squares[1])


def _solve_columns(
    run: Run,
    solver: Run | Deflation,
    D: "Dirac",
    attempts: list[Attempt],
    x: SpinorField,
    b: SpinorField,
    norms: Floats,
    guessed: bool,
    **options: Any,
) -> Floats:
    even, odd = x._view(parity=EVEN), x._view(parity=ODD)
    source = D._hop(even._like(), (D.kappa, INVERSE, D._hop(odd, local=(1, INVERSE, b))), (1, INVERSE, b))
    wanted = run.rtol * norms
    targets = MARGIN * wanted
    while True:
        reached = solver.converge(
            D.schur(), even, source, attempts, norms, targets, guessed, any_matrix=True, **options
        )
        D._hop(odd, (D.kappa, INVERSE, even), (1, INVERSE, b))
        residuals = _true_residuals(D, x, b, run.flavours)
        short = ~(residuals <= wanted)
        if not short.any() or not (reached <= targets).all() or not reached[short].all():
            return residuals
        targets[short] = 0.7 * reached[short] * wanted[short] / residuals[short]
        guessed = True


def solve_dirac(
    D: "Dirac",
    b: SpinorField,
    rtol: float | None,
    method: Any,
    sloppy: str | None,
    maxiter: int,
    guess: SpinorField | None,
    deflation: Eigenpairs | None,
    progress: bool,
) -> Solution:
    run = Run(D, b, rtol, sloppy, maxiter, progress)
    solver = run if deflation is None else Deflation(run, D.schur(), deflation, True)
    if isinstance(method, Preconditioning):
        # A correction is up to 1 / mass times its residual, which is more than 16 bits can bear.
        first = Attempt(
            "gcr", run.b.precision if sloppy in (None, "double") else "single", MULTIGRID_PATIENCE
        )
        with method._solving(D, progress) as options:
            return run.in_parts(
                guess,
                lambda *part: _solve_columns(run, solver, D, [first, *run.attempts("cg")], *part, **options),
            )
    methods = [_checks.one_of("method", method, ("auto", "cg", "bicgstab", "gcr"))]
    if method == "auto":  # a twist spreads the spectrum along the imaginary axis, where BiCGStab fails
        methods = ["cg"] if D._twist or deflation is not None else ["bicgstab", "cg"]
    compile_ahead(run, D, methods[0])
    return run.in_parts(guess, lambda *part: _solve_columns(run, solver, D, run.attempts(*methods), *part))
