"""The heatbath and over-relaxation, for the Wilson gauge action."""

import itertools

from lqcd._fields.base import empty, storage_of
from lqcd._fields.matrix import Map, MatrixField, map_matrices
from lqcd._fields.storage import working_precision
from lqcd._gauge.field import GaugeField
from lqcd._gauge.links import COMPRESSIBLE, in_format_of, is_compressible, su3_distance
from lqcd._runtime import checks, core, kernels
from lqcd._runtime.lattice import EVEN, ODD, Lattice, on_cpu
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
            "as at open boundaries, which are not supported"
        )
    return U


def heatbath_sweep(lattice: Lattice, links: core.Field, beta: float, rng: Random) -> None:
    key = next_key(rng)
    for mu, parity in LINK_SETS:
        staples = None
        if on_cpu(lattice):
            staples = storage_of(empty(MatrixField, lattice, (), "double", parity))
            kernels.heatbath_staples(lattice, 1, parity, out=staples, links=links, mu=mu)
        kernels.heatbath(
            lattice, 1, parity, out=links, links=links, staples=staples, mu=mu, beta=beta, key=key
        )


def overrelaxation_sweep(lattice: Lattice, links: core.Field) -> None:
    for mu, parity in LINK_SETS:
        kernels.overrelax(lattice, 1, parity, out=links, links=links, mu=mu)


def working_copy(U: GaugeField) -> GaugeField:
    """Links of our own to update in place. Two rows of each are a third less to read."""
    links = empty(GaugeField, U.lattice, (4,), working_precision(U.precision), reals=12)
    map_matrices(U.lattice, Map.REUNITARIZE, storage_of(links), storage_of(U))
    return links


def heatbath(
    U: GaugeField,
    beta: float,
    rng: Random | int,
    *,
    sweeps: int = 1,
    overrelax: int = 4,
    progress: bool = True,
) -> GaugeField:
    """New links, `sweeps` further along a Markov chain for the Wilson gauge action at `beta`.

    A sweep draws every link anew in its three SU(2) subgroups, and is followed by `overrelax` sweeps that
    move the links but keep the action. The result has the format of U, and does not depend on the ranks.
    Give one `Random` to all the calls of a chain: an integer seed starts the same numbers again.
    """
    lattice = checks.instance("U", U, GaugeField).lattice
    same = {"beta": beta, "rng": rng, "sweeps": sweeps, "overrelax": overrelax}
    with long_work(lattice, "heatbath", progress, total=sweeps, unit="sweep", same=same) as work:
        require_su3(U, "the heatbath")
        rng = as_random(rng)
        if not 0 <= checks.real("beta", beta) <= 1e100:
            raise ValueError(f"beta must be between 0 and 1e100, not {beta}")
        sweeps, overrelax = checks.integer("sweeps", sweeps, 0), checks.integer("overrelax", overrelax, 0)
        links = working_copy(U)
        for _ in range(sweeps):
            heatbath_sweep(lattice, storage_of(links), float(beta), rng)
            for _ in range(overrelax):
                overrelaxation_sweep(lattice, storage_of(links))
            work.advance()
        return in_format_of(links, U)
