"""What the coefficients of conjugate gradients tell of an operator's spectrum."""

import numpy as np

from lqcd._runtime.fork_safe import fork_waits
from lqcd.solvers._driver import Floats


def extreme_ritz_values(steps: Floats) -> tuple[float, float]:
    """The least and the greatest eigenvalue of the operator within the Krylov space of a solve.

    `steps` has alpha and beta for each iteration, which make up Lanczos's tridiagonal matrix. Beyond these
    two values the residual's polynomial only grows, so what the source has there is below the final residual.
    """
    with fork_waits:
        from scipy.linalg import eigvalsh_tridiagonal

    alpha, beta = steps.T
    diagonal, beside = 1 / alpha + np.append(0, (beta / alpha)[:-1]), (np.sqrt(beta) / alpha)[:-1]
    if not beside.size:
        return float(diagonal[0]), float(diagonal[0])
    least, greatest = (
        float(eigvalsh_tridiagonal(diagonal, beside, select="i", select_range=(i, i))[0])
        for i in (0, beside.size)
    )
    return least, greatest
