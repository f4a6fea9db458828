"""The heatbath and over-relaxation, for the Wilson gauge action."""

import itertools
from typing import Any

from lqcd._fields.base import empty, storage_of
from lqcd._fields.matrix import MatrixField
from lqcd._fields.open_time import boundary_weight
from lqcd._fields.storage import working_precision
from lqcd._gauge.field import GaugeField
from lqcd._gauge.links import COMPRESSIBLE, in_format_of, is_compressible, reunitarized, su3_distance
from lqcd._gauge.observables import LoopWeights
from lqcd._runtime import checks, kernels
from lqcd._runtime.lattice import EVEN, ODD, on_cpu
from lqcd._runtime.long_work import long_work
from lqcd._runtime.random import Random, as_random, next_key

# No link of one direction and parity is in the staples of another, so they are updated together.
LINK_SETS = tuple(itertools.product(range(4), (EVEN, ODD)))


def require_su3(U: GaugeField, purpose: str) -> GaugeField:
    """Refuses links that are further from SU(3) than a 32-bit file leaves them."""
    if not is_compressible(checks.instance("U", U, GaugeField), "single"):
        raise ValueError(
            f"{purpose} needs links in SU(3), but these are up to {su3_distance(U):.1e} from it, "
            "where rounding "
            f"explains {COMPRESSIBLE['single']:.0e}; reunitarized() brings them there, unless some are zero, "
            "as at open boundaries, for which the links need open_time=True"
        )
    return U


def heatbath_sweep(links: GaugeField, beta: float, weights: LoopWeights, rng: Random) -> None:
    lattice, key = links.lattice, next_key(rng)
    common: dict[str, Any] = {"links": links, "weights": weights}
    for mu, parity in LINK_SETS:
        staples = None
        if on_cpu(lattice):
            staples = storage_of(empty(MatrixField, lattice, (), "double", parity))
            kernels.heatbath_staples(lattice, 1, parity, out=staples, mu=mu, **common)
        kernels.heatbath(
            lattice,
            1,
            parity,
            out=links,
            staples=staples,
            mu=mu,
            open_time=links.open_time,
            beta=beta,
            key=key,
            **common,
        )


def overrelaxation_sweep(links: GaugeField, weights: LoopWeights) -> None:
    for mu, parity in LINK_SETS:
        kernels.overrelax(
            links.lattice,
            1,
            parity,
            out=links,
            links=links,
            mu=mu,
            open_time=links.open_time,
            weights=weights,
        )


def working_copy(U: GaugeField) -> GaugeField:
    """Links of our own to update in place. Two rows of each are a third less to read."""
    return reunitarized(empty(type(U), U.lattice, (4,), working_precision(U.precision), reals=12), U)


def heatbath(
    U: GaugeField,
    beta: float,
    rng: Random | int,
    *,
    sweeps: int = 1,
    overrelax: int = 4,
    progress: bool = True,
    cG: float = 1,
    xi: float = 1,
) -> GaugeField:
    """New links, `sweeps` further along a Markov chain for `GaugeAction(beta, cG=cG, xi=xi)`.

    A sweep draws every link anew in its three SU(2) subgroups, and is followed by `overrelax` sweeps that
    move the links but keep the action. The result has the format of U, and does not depend on the ranks.
    Give one `Random` to all the calls of a chain: an integer seed starts the same numbers again.
    """
    lattice = checks.instance("U", U, GaugeField).lattice
    same = {"beta": beta, "rng": rng, "sweeps": sweeps, "overrelax": overrelax, "cG": cG, "xi": xi}
    with long_work(lattice, "heatbath", progress, total=sweeps, unit="sweep", same=same) as work:
        require_su3(U, "the heatbath")
        rng = as_random(rng)
        if not 0 <= checks.real("beta", beta) <= 1e100:
            raise ValueError(f"beta must be between 0 and 1e100, not {beta}")
        sweeps, overrelax = checks.integer("sweeps", sweeps, 0), checks.integer("overrelax", overrelax, 0)
        xi = checks.positive("xi", xi)
        weights = LoopWeights(1 / xi, xi, boundary=boundary_weight(U.open_time, checks.real("cG", cG)))
        links = working_copy(U)
        for _ in range(sweeps):
            heatbath_sweep(links, float(beta), weights, rng)
            for _ in range(overrelax):
                overrelaxation_sweep(links, weights)
            work.advance()
        return in_format_of(links, U)
