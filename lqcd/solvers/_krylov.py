"""Krylov methods on an operator as it is given."""

from typing import Any

from lqcd._fields.vector import VectorField
from lqcd._operators.operator import FromFunction, Operator, result_parity, space_of
from lqcd._runtime import checks, core
from lqcd.solvers._deflation import Deflation, Eigenpairs
from lqcd.solvers._driver import Driver, solving
from lqcd.solvers._solution import Solution


def _solve(
    driver: Driver,
    method: str,
    guess: VectorField | None,
    deflation: Eigenpairs | None = None,
    **options: Any,
) -> Solution:
    solver = driver if deflation is None else Deflation(driver, driver.op, deflation, False)
    return driver.in_parts(
        guess, lambda system: solver.converge(system, driver.attempts(method), **options).residuals
    )


def cg(
    op: Operator,
    b: VectorField,
    *,
    rtol: float | None = None,
    sloppy: str | None = "auto",
    maxiter: int = 10000,
    guess: VectorField | None = None,
    deflation: Eigenpairs | None = None,
    progress: bool = True,
) -> Solution:
    """Solves op x = b by conjugate gradients, for a Hermitian positive `op` such as `S.H @ S`.

    `deflation` is what `eigsh(op, k)` returns. The other options are those of `Dirac.solve`.
    """
    with solving(
        op, b, rtol, sloppy, maxiter, progress, {"guess": guess, "deflation": deflation is not None}
    ) as driver:
        return _solve(driver, "cg", guess, deflation)


def preconditioned_cg(
    op: Operator,
    b: VectorField,
    preconditioner: Operator | None,
    *,
    rtol: float,
    sloppy: str | None = "auto",
    maxiter: int = 10000,
    progress: bool = True,
) -> Solution:
    """`cg` with a Hermitian positive approximation to the inverse of `op`, which is not checked."""
    with solving(op, b, rtol, sloppy, maxiter, progress) as driver:
        return _solve(driver, "cg", None, preconditioner=preconditioner)


def craig(
    op: Operator,
    b: VectorField,
    *,
    rtol: float,
    sloppy: str | None = "auto",
    maxiter: int = 10000,
    progress: bool = True,
) -> Solution:
    """`cg` for any operator that has an adjoint."""
    with solving(op, b, rtol, sloppy, maxiter, progress) as driver:
        return _solve(driver, "cg", None, any_matrix=True)


def bicgstab(
    op: Operator,
    b: VectorField,
    *,
    rtol: float | None = None,
    sloppy: str | None = "auto",
    maxiter: int = 10000,
    guess: VectorField | None = None,
    progress: bool = True,
) -> Solution:
    """Solves op x = b by BiCGStab. The options are those of `Dirac.solve`."""
    with solving(op, b, rtol, sloppy, maxiter, progress, {"guess": guess}) as driver:
        return _solve(driver, "bicgstab", guess)


def _checked_preconditioner(driver: Driver, preconditioner: Any) -> Operator:
    if callable(preconditioner):
        return FromFunction(preconditioner, None, space_of(driver.op))
    its, ours = space_of(checks.instance("preconditioner", preconditioner, Operator)), driver.space
    parities = its.parity or ours.parity, result_parity(preconditioner, ours.parity)
    if (
        (its.lattice, its.kind) != (ours.lattice, ours.kind)
        or its.group not in (1, ours.group)
        or set(parities) != {ours.parity}
    ):
        raise ValueError(
            f"the preconditioner must act on the same fields as op, {driver.op}, but is {preconditioner}"
        )
    return preconditioner


def gcr(
    op: Operator,
    b: VectorField,
    preconditioner: Operator | None = None,
    *,
    restart: int = 16,
    rtol: float | None = None,
    sloppy: str | None = "auto",
    maxiter: int = 10000,
    guess: VectorField | None = None,
    progress: bool = True,
) -> Solution:
    """Solves op x = b by GCR, which starts afresh after `restart` directions, 32 at most.

    `preconditioner` approximates the inverse of `op`. It is an Operator or a function of a SpinorField, and
    need not be linear. The other options are those of `Dirac.solve`.
    """
    same = {"guess": guess, "restart": restart, "preconditioner": preconditioner is not None}
    with solving(op, b, rtol, sloppy, maxiter, progress, same) as driver:
        if preconditioner is not None:
            preconditioner = _checked_preconditioner(driver, preconditioner)
        restart = checks.integer("restart", restart, 1, core.MAX_RESTART)
        return _solve(driver, "gcr", guess, preconditioner=preconditioner, restart=restart)
