"""Many shifted systems for the price of one."""

from collections.abc import Iterable

import numpy as np

from lqcd import _checks
from lqcd._fields.spinor import SpinorField
from lqcd._operators import Operator
from lqcd.solvers._run import Attempt, Floats, Run
from lqcd.solvers._solution import Solution

MAX_SHIFTS = 65
# The shifted solutions get no reliable updates, so single precision takes them only this far.
SINGLE_REACHES = 1e-6


def _solve_column(
    run: Run, shifts: list[float], xs: list[SpinorField], b: SpinorField, norm: Floats
) -> Floats:
    """Solves for ascending shifts, then checks each solution and refines it if need be."""
    operators = [run.op + shift if shift else run.op for shift in shifts]
    others = SpinorField.zeros(b.lattice, (len(shifts) - 1, *b.batch), precision=b.precision, parity=b.parity)
    differences = [shift - shifts[0] for shift in shifts[1:]]
    target, attempt = run.rtol * norm, Attempt("multishift_cg", run.sloppy)
    run.iterate(
        operators[0],
        xs[0],
        b,
        attempt,
        norm,
        target,
        False,
        shifts=differences,
        shifted_solutions=others._storage,
    )
    for i, x in enumerate(xs[1:]):
        x[...] = others._view(b.batch, i * run.flavours)
    del others
    return np.concatenate(
        [
            run.converge(op, x, b, run.attempts("cg"), norm, target, True)
            for op, x in zip(operators, xs, strict=True)
        ]
    )


def multishift_cg(
    op: Operator,
    b: SpinorField,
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
    run = Run(op, b, rtol, sloppy, maxiter, progress)
    values = [_checks.real("a shift", shift) for shift in shifts]
    _checks.integer("the number of shifts", len(values), 1, MAX_SHIFTS)
    if sloppy == "auto" and run.sloppy != run.b.precision:
        run.sloppy = "single" if run.rtol >= SINGLE_REACHES else run.b.precision
    norms, order = run.source_norms(), np.argsort(values).tolist()
    xs = [run.starting_point(None, norms) for _ in values]
    residuals, longest, batch = np.zeros(norms.size), run.history, (2,) if op.doublet else ()
    with run.work:
        for column in np.flatnonzero(norms).tolist():
            run.history = []
            source, *parts = (
                field._view(batch, column * run.flavours) for field in (run.b, *(xs[i] for i in order))
            )
            reached = _solve_column(run, sorted(values), parts, source, norms[column : column + 1])
            residuals[column], longest = reached.max() / norms[column], max(longest, run.history, key=len)
    run.history = longest
    return run.verdict(xs, residuals)
