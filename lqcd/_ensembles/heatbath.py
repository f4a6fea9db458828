"""The heatbath and over-relaxation, for the Wilson gauge action."""

import itertools

from lqcd import _checks, _core
from lqcd._devices import CPU
from lqcd._fields.gauge import COMPRESSIBLE, GaugeField
from lqcd._fields.matrix import Map, MatrixField, map_matrices
from lqcd._lattice import EVEN, ODD, Lattice
from lqcd._long_work import long_work
from lqcd._random import Random, as_random

# No link of one direction and parity is in the staples of another, so they are updated together.
LINK_SETS = tuple(itertools.product(range(4), (EVEN, ODD)))


def require_su3(U: GaugeField, purpose: str) -> GaugeField:
    """Refuses links that are further from SU(3) than a 32-bit file leaves them."""
    if not _checks.instance("U", U, GaugeField)._is_compressible("single"):
        raise ValueError(
            f"{purpose} needs links in SU(3), but these are up to {U._defect():.1e} from it, where rounding "
            f"explains {COMPRESSIBLE['single']:.0e}; reunitarized() brings them there, unless some are zero, "
            "as at open boundaries, which are not supported"
        )
    return U


def heatbath_sweep(lattice: Lattice, links: _core.Field, beta: float, rng: Random) -> None:
    key = rng._draw()
    for mu, parity in LINK_SETS:
        staples = None
        if lattice._device == CPU:
            staples = MatrixField._empty(lattice, (), "double", parity)._storage
            lattice._launch("heatbath_staples", 1, parity, out=staples, links=links, mu=mu)
        lattice._launch(
            "heatbath", 1, parity, out=links, links=links, staples=staples, mu=mu, beta=beta, key=key
        )


def overrelaxation_sweep(lattice: Lattice, links: _core.Field) -> None:
    for mu, parity in LINK_SETS:
        lattice._launch("overrelax", 1, parity, out=links, links=links, mu=mu)


def working_copy(U: GaugeField) -> GaugeField:
    """Links of our own to update in place. Two rows of each are a third less to read."""
    links = GaugeField._empty(U.lattice, (4,), "double" if U.precision == "double" else "single", reals=12)
    map_matrices(U.lattice, Map.REUNITARIZE, links._storage, U._storage)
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
    lattice = _checks.instance("U", U, GaugeField).lattice
    same = {"beta": beta, "rng": rng, "sweeps": sweeps, "overrelax": overrelax}
    with long_work(lattice, "heatbath", progress, total=sweeps, unit="sweep", same=same) as work:
        require_su3(U, "the heatbath")
        rng = as_random(rng)
        if not 0 <= _checks.real("beta", beta) <= 1e100:
            raise ValueError(f"beta must be between 0 and 1e100, not {beta}")
        sweeps, overrelax = _checks.integer("sweeps", sweeps, 0), _checks.integer("overrelax", overrelax, 0)
        links = working_copy(U)
        for _ in range(sweeps):
            heatbath_sweep(lattice, links._storage, float(beta), rng)
            for _ in range(overrelax):
                overrelaxation_sweep(lattice, links._storage)
            work.advance()
        return links._in_format_of(U)
