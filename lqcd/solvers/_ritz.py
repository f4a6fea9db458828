"""What the coefficients of a multi-shift solve tell of an operator's spectrum."""

from lqcd._runtime.fork_safe import fork_waits
from lqcd.solvers._driver import Floats


def extreme_ritz_values(rows: Floats) -> tuple[float, float]:
    """The least and the greatest eigenvalue of the operator within the Krylov space of a solve.

    `rows` has the diagonal entry of Lanczos's tridiagonal matrix, and the one beside it, for each iteration.
    Beyond these two values the residual's polynomial only grows, so what the source has there is below the
    final residual.
    """
    with fork_waits:
        from scipy.linalg import eigvalsh_tridiagonal

    diagonal, beside = rows[:, 0], rows[:-1, 1]
    if not beside.size:
        return float(diagonal[0]), float(diagonal[0])
    least, greatest = (
        float(eigvalsh_tridiagonal(diagonal, beside, select="i", select_range=(i, i))[0])
        for i in (0, beside.size)
    )
    return least, greatest
