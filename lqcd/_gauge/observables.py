"""Loops of links, the energy and the topological charge."""

import itertools
import math
from typing import Any, NamedTuple

from lqcd._fields.base import empty
from lqcd._fields.batched import view
from lqcd._fields.matrix import MatrixField
from lqcd._fields.open_time import boundary_weight, loop_count, slice_weights
from lqcd._fields.scalar import ScalarField
from lqcd._fields.storage import working_precision
from lqcd._gauge import formulas
from lqcd._gauge.links import Links, as_matrices, field_strength_as
from lqcd._runtime import checks, core, kernels
from lqcd._runtime.lattice import BOTH
from lqcd._runtime.long_work import long_work
from lqcd._runtime.ranks import global_sum
from lqcd._runtime.tracing import traceable


class LoopWeights(NamedTuple):
    """Factors for loops that are 0, 1 and 2 time slices high, and one more for flat ones in a boundary."""

    flat: float = 1
    low: float = 1
    tall: float = 1
    boundary: float = 1


@traceable
def plaquette_traces(U: Links, boundary: float) -> list[float]:
    """The sums of Re tr over the spatial plaquettes and over the others."""
    return global_sum(U.lattice, kernels.plaquette(U.lattice, links=U, boundary=boundary))[0].tolist()


@traceable
def rectangle_traces(U: Links, weights: LoopWeights) -> float:
    return float(global_sum(U.lattice, kernels.rectangle(U.lattice, 4, links=U, weights=weights)).sum())


def plaquettes(U: Links, weighted: bool) -> list[float]:
    """The spatial and the temporal mean."""
    open_time = U.open_time and bool(weighted)
    count = 9 * loop_count(U.lattice, open_time, 1)
    return [traces / count for traces in plaquette_traces(U, boundary_weight(open_time))]


def rectangle_count(U: Links, weights: LoopWeights) -> float:
    """The weighted number of rectangles."""
    flat, low, tall = (loop_count(U.lattice, U.open_time, height, weights.boundary) for height in range(3))
    return 6 * weights.flat * flat + 3 * weights.low * low + 3 * weights.tall * tall


def rectangle(U: Links) -> float:
    weights = LoopWeights(boundary=boundary_weight(U.open_time))
    return rectangle_traces(U, weights) / (3 * rectangle_count(U, weights))


def plaquette_action(U: Links, weights: LoopWeights) -> float:
    """The weighted sum of 1 - Re tr / 3."""
    flat, low = (loop_count(U.lattice, U.open_time, height, weights.boundary) for height in range(2))
    spatial, temporal = plaquette_traces(U, weights.boundary)
    return weights.flat * (3 * flat - spatial / 3) + weights.low * (3 * low - temporal / 3)


def rectangle_action(U: Links, weights: LoopWeights) -> float:
    """The same for rectangles."""
    return rectangle_count(U, weights) - rectangle_traces(U, weights) / 3


def require_closed_time(U: Links) -> None:
    if U.open_time:
        raise ValueError("open links have no Polyakov loop, as nothing winds around their time")


def polyakov_loop(U: Links) -> complex:
    require_closed_time(U)
    lattice = U.lattice
    slices, *space = lattice.local_shape
    in_block = empty(MatrixField, lattice, (), "double")
    kernels.time_lines(lattice, 1, BOTH, math.prod(space) // 2, out=in_block, links=U)
    loop = in_block
    for _ in range(lattice.grid[3] - 1):
        loop = in_block @ loop.shift(3, slices)
    return loop.trace().sum() / (3 * lattice.volume)


def checked_loop(U: Links, r: int, t: int) -> tuple[int, int]:
    lattice = U.lattice
    width = checks.integer("the loop's width r", r, 1, min(lattice.extents[:3]))
    return width, checks.integer("the loop's duration t", t, 1, lattice.extents[3] - U.open_time)


def wilson_loop(U: Links, r: int, t: int) -> float:
    lattice = U.lattice
    with long_work(lattice, same={"r": r, "t": t}):
        r, t = checked_loop(U, r, t)
        links = as_matrices(U._for_updates())
        directions = [view(links, (), mu) for mu in range(4)]
        return formulas.wilson_loops(directions, r, t) / (9 * loop_count(lattice, U.open_time, t))


@traceable
def energy_and_charge(
    U: Links, energies: ScalarField | None = None, charges: ScalarField | None = None
) -> tuple[float, float]:
    lattice = U.lattice
    strength = field_strength_as(U, working_precision(U.precision), core.ALGEBRA_REALS)
    energy, charge = global_sum(
        lattice, kernels.energy_and_charge(lattice, strength=strength, energy=energies, charge=charges)
    )[0]
    return float(energy / lattice.volume), float(charge)


@traceable
def densities(U: Links) -> tuple[ScalarField, ScalarField]:
    energy, charge = (empty(ScalarField, U.lattice, (), U.precision) for _ in range(2))
    energy_and_charge(U, energy, charge)
    return energy, charge


def plaquette_energy_density(U: Any) -> Any:
    def deficit(mu: int, nu: int) -> Any:
        return 6 - 2 * U.path((mu, nu, -mu, -nu)).trace().real

    flat = sum(deficit(mu, nu) for mu, nu in itertools.combinations((1, 2, 3), 2))
    low: Any = sum(deficit(mu, 4) for mu in (1, 2, 3))
    if U.open_time:
        flat, low = (
            slice_weights(U.lattice, height, precision=U.precision) * e
            for height, e in enumerate((flat, low))
        )
    return flat + 0.5 * (low + low.shift(3, -1))
