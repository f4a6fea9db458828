"""Krylov methods on an operator as it is given."""

from typing import Any

from lqcd import _checks
from lqcd._fields.spinor import SpinorField
from lqcd._operators import Operator
from lqcd.solvers._deflation import Deflation, Eigenpairs
from lqcd.solvers._run import Floats, Run
from lqcd.solvers._solution import Solution

MAX_RESTART = 32


def _solve(
    run: Run, method: str, guess: SpinorField | None, deflation: Eigenpairs | None = None, **options: Any
) -> Solution:
    converge = (run if deflation is None else Deflation(run, run.op, deflation, False)).converge

    def solve(x: SpinorField, b: SpinorField, norms: Floats, guessed: bool) -> Floats:
        return converge(run.op, x, b, run.attempts(method), norms, run.rtol * norms, guessed, **options)

    return run.in_parts(guess, solve)


def cg(
    op: Operator,
    b: SpinorField,
    *,
    rtol: float | None = None,
    sloppy: str | None = "auto",
    maxiter: int = 10000,
    guess: SpinorField | None = None,
    deflation: Eigenpairs | None = None,
    progress: bool = True,
) -> Solution:
    """Solves op x = b by conjugate gradients, for a Hermitian positive `op` such as `S.H @ S`.

    `deflation` is what `eigsh(op, k)` returns. The other options are those of `Dirac.solve`.
    """
    return _solve(Run(op, b, rtol, sloppy, maxiter, progress), "cg", guess, deflation)


def bicgstab(
    op: Operator,
    b: SpinorField,
    *,
    rtol: float | None = None,
    sloppy: str | None = "auto",
    maxiter: int = 10000,
    guess: SpinorField | None = None,
    progress: bool = True,
) -> Solution:
    """Solves op x = b by BiCGStab. The options are those of `Dirac.solve`."""
    return _solve(Run(op, b, rtol, sloppy, maxiter, progress), "bicgstab", guess)


def gcr(
    op: Operator,
    b: SpinorField,
    preconditioner: Operator | None = None,
    *,
    restart: int = 16,
    rtol: float | None = None,
    sloppy: str | None = "auto",
    maxiter: int = 10000,
    guess: SpinorField | None = None,
    progress: bool = True,
) -> Solution:
    """Solves op x = b by GCR, which starts afresh after `restart` directions, 32 at most.

    `preconditioner` approximates the inverse of `op`. It is an Operator or a function of a SpinorField, and
    need not be linear. The other options are those of `Dirac.solve`.
    """
    run = Run(op, b, rtol, sloppy, maxiter, progress)
    if callable(preconditioner):
        preconditioner = Operator.from_function(
            preconditioner, op.lattice, parity=op.parity, doublet=op.doublet
        )
    if preconditioner is not None:
        _checks.instance("preconditioner", preconditioner, Operator)
        parities = preconditioner.parity or run.b.parity, preconditioner._result_parity(run.b.parity)
        if (
            preconditioner.lattice != op.lattice
            or set(parities) != {run.b.parity}
            or preconditioner.doublet > op.doublet
        ):
            raise ValueError(
                f"the preconditioner must act on the same fields as op, {op}, but is {preconditioner}"
            )
    restart = _checks.integer("restart", restart, 1, MAX_RESTART)
    return _solve(run, "gcr", guess, preconditioner=preconditioner, restart=restart)
