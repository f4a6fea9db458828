"""What a set-up is going to do: its blocks and vectors, its other settings, and the memory for them."""

import dataclasses
import math
from typing import Any, NamedTuple

import numpy as np

from lqcd._multigrid.grids import Block, Grid, checked_block, default_block
from lqcd._runtime import checks
from lqcd._runtime.devices import available_bytes
from lqcd._runtime.lattice import Lattice, block_of, on_cpu
from lqcd._runtime.ranks import together

DEFAULT_VECTORS = (24, 32)
MAX_VECTORS = 128
VECTORS_AT_ONCE = 8  # that are worked on together, and to a multiple of which their number is rounded


@dataclasses.dataclass(frozen=True)
class Tuning:
    filter_degree: int = 40
    rough_hierarchies: int = 2  # that a set-up builds to improve its vectors
    inverse_iterations: int = 2  # with each of them, and with the old hierarchy in a refresh
    coarse_setup: tuple[int, int] = (3, 12)  # rounds and their iterations
    stale_distance: float = 0.15  # of the links from those of the vectors, beyond which these are refreshed
    lost_distance: float = 0.35  # beyond which they are made anew
    stale_plaquette: float = 1e-3  # the change beyond which coarse operators have the wrong critical mass
    restart: int = 12
    smoothing: tuple[int, int] = (12, 8)  # terms of the polynomial on each level but the coarsest
    middle: tuple[float, int] = (0.1, 16)  # the tolerance and most iterations on the middle level of three
    coarsest: tuple[float, int] = (0.05, 400)  # the same on the coarsest
    twist_factor: float = 1.5  # for mu on the coarsest level, if that is solved by iteration
    direct_size: int = 1536  # the largest coarsest even-odd operator that is inverted densely
    gathered_sites: int = 2048  # the most at which each GPU iterates on all of the coarsest level by itself


class Plan(NamedTuple):
    """How one grid is coarsened."""

    grid: Grid
    block: Block
    vectors: int
    whole: Grid | None = None  # the coarse sites of all ranks, if each is to have them all

    @property
    def operator_grid(self) -> Grid:
        """A rank's sites of the coarse operator."""
        return self.whole or self.grid.coarsened(self.block)

    @property
    def operator_rows(self) -> int:
        """A rank's rows of the coarse even-odd operator, for one flavour."""
        return self.operator_grid.sites // self.operator_grid.parities * 2 * self.vectors


def _per_level(name: str, value: Any, is_single: bool) -> list[Any]:
    """The values that were given for the first coarsening, and perhaps the second."""
    values = [value] if is_single else list(value)
    checks.integer(f"the number of levels that {name} is given for", len(values), 1, 2)
    return values


def _plan(grid: Grid, block: Any, vectors: int | None, default: int, numbers_a_site: int) -> Plan:
    edges = default_block(grid.extents) if block is None else checked_block(block, grid.extents)
    room = math.prod(edges) * numbers_a_site // VECTORS_AT_ONCE * VECTORS_AT_ONCE
    if vectors is None:
        vectors = max(min(default, room // 2 // VECTORS_AT_ONCE * VECTORS_AT_ONCE), 1)
    rounded = -(-checks.integer("vectors", vectors, 1, MAX_VECTORS) // VECTORS_AT_ONCE) * VECTORS_AT_ONCE
    if rounded > room:
        raise ValueError(f"a block of {edges} has room for {room} vectors, not {rounded}; use a larger one")
    return Plan(grid, edges, rounded)


def _coarsenings(
    lattice: Lattice, levels: int | None, block: Any, vectors: Any, anisotropy: float
) -> list[Plan]:
    blocks = _per_level("block", block, not np.iterable(block) or not any(map(np.iterable, block)))
    counts = _per_level("vectors", vectors, not np.iterable(vectors))
    if levels is not None and checks.integer("levels", levels, 2, 3) <= max(len(blocks), len(counts)):
        raise ValueError("two levels take one block and one number of vectors")
    fine = Grid(block_of(lattice).extents, coarse=False)
    edges = default_block(fine.extents, anisotropy) if blocks[0] is None else blocks[0]
    first = _plan(fine, edges, counts[0], DEFAULT_VECTORS[0], 6)
    grid = first.grid.coarsened(first.block)
    if levels is None and len(blocks) == len(counts) == 1:
        levels = 3 if math.prod(default_block(grid.extents)) >= 8 and grid.sites > 64 else 2
    if levels == 2:
        return [first]
    if grid.sites == 1:
        raise ValueError(
            f"blocks of {first.block} leave a rank one site, too few to coarsen again; use levels=2"
        )
    return [first, _plan(grid, (*blocks, None)[1], (*counts, None)[1], DEFAULT_VECTORS[1], first.vectors)]


def planned(
    lattice: Lattice, levels: int | None, block: Any, vectors: Any, tuning: Tuning, anisotropy: float
) -> list[Plan]:
    """The coarsenings for a user's options.

    A small coarsest level would do little but wait for messages, so each rank then solves all of it.
    """
    *finer, last = _coarsenings(lattice, levels, block, vectors, anisotropy)
    whole = Grid(tuple(np.multiply(last.operator_grid.extents, lattice.grid).tolist()))
    gathered = last._replace(whole=whole)
    is_small = gathered.operator_rows <= tuning.direct_size or (
        whole.sites <= tuning.gathered_sites and not on_cpu(lattice)
    )
    return [*finer, gathered if is_small and block_of(lattice).split else last]


def bytes_needed(plans: list[Plan], tuning: Tuning) -> int:
    """The most that a rank holds at once in a set-up, beside the quark operator's own fields."""
    total, numbers = 0, 12  # complex ones at a site of the finer grid
    for plan in plans:
        grid, vectors = plan.grid, plan.vectors
        # Bytes for each number of a vector: P on all sites, P and P† on the even ones, and what makes them.
        total += grid.sites * numbers * (vectors * ((8 if grid.coarse else 4) + 4 + 6) + 16 * VECTORS_AT_ONCE)
        numbers = 2 * vectors
        total += plan.operator_grid.sites * numbers**2 * (8 * 4 + 4 * 8)  # hops, and local terms
    rows = plans[-1].operator_rows
    if rows <= tuning.direct_size:
        return total + rows**2 * (2 * 8 + 4)
    return total + rows * 8 * VECTORS_AT_ONCE * tuning.coarsest[1]  # the basis of GMRES


def check_memory(lattice: Lattice, plans: list[Plan], tuning: Tuning) -> None:
    """Collective."""
    with together(lattice):
        needed, available = bytes_needed(plans, tuning), available_bytes(block_of(lattice).device)
        if needed > available:
            raise MemoryError(
                f"this multigrid set-up needs about {needed / 1e9:.3g} GB on each rank, but {lattice.device} "
                f"has only {available / 1e9:.3g} GB free; use fewer vectors, larger blocks or more ranks"
            )
