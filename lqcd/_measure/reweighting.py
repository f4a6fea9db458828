"""The factor that takes the twisted-mass regulator out of an ensemble's weight (arXiv:0810.0946)."""

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lqcd._fields.batched import products
from lqcd._fields.open_time import clear_boundaries
from lqcd._fields.spinor import SpinorField
from lqcd._quarks.base import determinant_form
from lqcd._quarks.wilson.dirac import Dirac
from lqcd._quarks.wilson.regulated import is_gamma5_hermitian, regulated
from lqcd._runtime import checks
from lqcd._runtime.long_work import long_work
from lqcd._runtime.random import Random, as_random
from lqcd.solvers._krylov import cg

SOURCES_AT_ONCE = 4


class Estimate(NamedTuple):
    """A mean and its standard error."""

    mean: float
    error: float


def _inverse(D: Dirac, eta: SpinorField, mu: float, options: dict[str, Any]) -> SpinorField:
    """(X + mu²)⁻¹ eta, where X is N† N / (2 kappa)² if eta is on the even sites, and else has M for N."""
    if eta.parity is None:
        twisted = D.replace(mu=mu)
        x = twisted.solve(twisted.H.solve(eta, **options).x, **options).x
    elif mu and options.keys() <= {"rtol", "sloppy", "maxiter", "progress"}:  # One CG solve will do.
        x = cg(determinant_form(regulated(D, mu)).positive, eta, **options).x
    else:
        root = regulated(D, mu)
        x = root.solve(root.H.solve(eta, **options).x.even, **options).x.even
    return (2 * D.kappa) ** 2 * x


def exponents(
    D: Dirac, eta: SpinorField, low: float, high: float, kind: int, **options: Any
) -> NDArray[np.float64]:
    """eta† (R - 1) eta for each source, where R takes the twisted mass from `low` to `high`."""
    a, b, u = low**2, high**2, _inverse(D, eta, low, options)
    if kind == 1:
        return (b - a) * products(eta, u)[..., 0]
    # R - 1 = (b - a) [share / (X + a)² + (a + b - share) / ((X + a) (X + 2 b))], and nothing cancels.
    overlaps, share = products(_inverse(D, eta, math.sqrt(2) * high, options), u), a * (b - a) / (2 * b - a)
    return (b - a) * (share * overlaps[..., 2] + (a + b - share) * overlaps[..., 0])


def _checked_masses(mu: Any) -> list[float]:
    masses = [0, *(checks.positive("mu", mass) for mass in (mu if np.iterable(mu) else [mu]))]
    if len(masses) == 1 or not all(low < high for low, high in itertools.pairwise(masses)):
        raise ValueError(f"mu must be the regulator, or a list of masses that rises to it, not {mu!r}")
    return masses


def reweighting_factor(
    D: Dirac,
    mu: float | Sequence[float],
    rng: Random | int,
    *,
    kind: int = 2,
    even_odd: bool = True,
    sources: int = 24,
    progress: bool = True,
    **solve_options: Any,
) -> Estimate:
    """The factor W for two flavours of D that were simulated with the regulator `mu`, as (mean, error).

    With X = N† N / (2 kappa)², W is det X / (X + mu²) for `kind` 1, and det X (X + 2 mu²) / (X + mu²)² for
    `kind` 2. N is the even-odd operator, as in TwoFlavors' `regulator`, or without `even_odd` M itself.

    W is a mean over Gaussian `sources`. If it is far from 1, give a list of masses that rises to the
    regulator: each step then gets a factor of its own, from that many sources. The other options are those of
    `D.solve`, such as a Multigrid for the `method`.
    """
    lattice = checks.instance("D", D, Dirac).lattice
    same = {"mu": mu, "rng": rng, "kind": kind, "even_odd": even_odd, "sources": sources}
    with long_work(lattice, "reweighting", progress, unit="solve", same=same) as work:
        if not is_gamma5_hermitian(D):
            raise ValueError(
                "D must have no twist of its own, which is mu or epsilon, and no chemical potential"
            )
        masses, rng, kind = _checked_masses(mu), as_random(rng), checks.one_of("kind", kind, (1, 2))
        sources, parity = checks.integer("sources", sources, 2), "even" if even_odd else None
        mean, square = 1.0, 0.0  # of the relative error
        for low, high in itertools.pairwise(masses):
            values: list[float] = []
            while count := min(sources - len(values), SOURCES_AT_ONCE):
                eta = SpinorField.gaussian(lattice, rng, count, precision=D.U.precision, parity=parity)
                eta = clear_boundaries(eta) if D.U.open_time else eta
                values.extend(exponents(D, eta, low, high, kind, progress=False, **solve_options))
                work.advance()
            samples = np.exp(min(values) - np.array(values))
            mean *= math.exp(-min(values)) * samples.mean()
            square += samples.var(ddof=1) / (sources * samples.mean() ** 2)
        return Estimate(float(mean), float(mean * math.sqrt(square)))
