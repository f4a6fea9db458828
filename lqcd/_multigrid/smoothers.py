"""Smoothers: polynomials p in K = 1 - S that approximate the inverse of an even-odd operator S.

Each is what GMRES would find for noise. Fixing it beforehand saves all sums and vector updates in the cycle.
"""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lqcd._fields.batched import set_sum
from lqcd._multigrid.storage import Coarse
from lqcd._operators.operator import Operator, act, space_of
from lqcd._runtime import core
from lqcd._runtime.errors import ConvergenceError
from lqcd._runtime.lattice import Lattice, block_of
from lqcd.solvers._basis import Basis

Polynomial = tuple[float, ...]  # the coefficients of 1, K, K², ...

ROUNDING = 1e-9  # squared and relative, in each step. Allowing for it keeps the coefficients small.


def check_finite(sums: Any) -> Any:
    if not np.isfinite(sums).all():
        raise ConvergenceError(
            "multigrid cannot be set up, as the operator gave NaN or overflowed; "
            "look for NaN in the links, and for a kappa or csw that is far too large"
        )
    return sums


def _best_polynomial(gram: NDArray[np.float64]) -> Polynomial:
    """From the real overlaps of the K^j r, of which r - S p(K) r is a sum whose weights add up to 1."""
    norms = np.sqrt(check_finite(gram).diagonal() + gram[0, 0])
    weights = np.linalg.solve(gram / np.outer(norms, norms) + ROUNDING * np.eye(len(gram)), 1 / norms) / norms
    return tuple((1 - np.cumsum(weights[:-1]) / weights.sum()).tolist())


def fine_smoother(S: Operator, terms: int) -> Polynomial:
    space = space_of(S)
    powers = Basis(space, space.zeros(terms + 1, precision="single"))
    set_sum(powers.columns(0, 1), 1, space.gaussian(0, 1, precision="single"))
    for j in range(terms):
        power = powers.columns(j, 1)
        set_sum(powers.columns(j + 1, 1), 1, power, -1, act(S, power))
    return _best_polynomial(powers.overlaps(powers.field).real)


def coarse_smoother(lattice: Lattice, level: core.Level, noise: Coarse, terms: int) -> Polynomial:
    """`noise` is one item on the level's even sites."""
    all_powers = Coarse.zeros(lattice, (terms + 1) * noise.sites, 1, noise.length)
    powers, block = [all_powers.some_sites(j, terms + 1) for j in range(terms + 1)], block_of(lattice).core
    image = noise.like(lattice)
    core.coarse_add(block, powers[0], 1, noise)
    for power, following in pairwise(powers):
        level.schur(image, power)
        core.coarse_add(block, following, 1, power)
        core.coarse_add(block, following, -1, image)
    gram = np.hstack([core.coarse_overlaps(block, all_powers, terms + 1, power) for power in powers])
    return _best_polynomial(gram.real)
