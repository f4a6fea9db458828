"""Eigenvalues at one end of a Hermitian operator's spectrum."""

from typing import Any

import numpy as np

from lqcd._operators.operator import Operator, precision_of, space_of
from lqcd._runtime import checks
from lqcd._runtime.long_work import long_work
from lqcd._runtime.random import Random, as_random
from lqcd.solvers._attempts import inner_precision
from lqcd.solvers._driver import Floats
from lqcd.solvers._lanczos import lanczos_modes
from lqcd.solvers._modes import ModeSearch
from lqcd.solvers._subspace import subspace_modes

DEFAULT_RTOL = {"double": 1e-8, "single": 1e-3}
BATCHES_PAY = 16  # from this many modes on, where mixing precisions pays too


def eigsh(
    op: Operator,
    k: int,
    which: str = "smallest",
    *,
    rtol: float | None = None,
    maxiter: int = 200000,
    seed: Random | int = 0,
    progress: bool = True,
) -> tuple[Floats, Any]:
    """The k "smallest" or "largest" eigenvalues of a Hermitian `op`, ascending, and their eigenvectors.

    The vectors are orthonormal, with batch (k,), or (k, 2) for a doublet. Each has |op v - value v| at most
    rtol |value|, or else at the level of rounding; `rtol` is by default 1e-8 in double and 1e-3 in single.
    After `maxiter` applications of `op` this raises ConvergenceError. It holds about 4 k + 30 vectors.
    """
    same = {"k": k, "which": which, "rtol": rtol, "maxiter": maxiter}
    with long_work(checks.instance("op", op, Operator).lattice, "eigsh", progress, same=same) as work:
        sign = 1 if checks.one_of("which", which, ("smallest", "largest")) == "smallest" else -1
        k = checks.integer("k", k, 1, space_of(op).dimension // 4)
        if (precision := precision_of(op) or "double") == "half":
            raise ValueError("eigsh needs an operator in double or single precision; convert its links")
        rtol = DEFAULT_RTOL[precision] if rtol is None else checks.positive("rtol", rtol)
        search = ModeSearch(op, sign, k, rtol, checks.integer("maxiter", maxiter, 0), as_random(seed), work)
        search.require_hermitian()
        sloppy = inner_precision(op, precision, "auto")
        in_batches = k >= BATCHES_PAY and precision == "double" != sloppy
        values, vectors = (subspace_modes(search, sloppy) if in_batches else None) or lanczos_modes(search)
    order = np.argsort(sign * values)
    return sign * values[order], vectors[order]
