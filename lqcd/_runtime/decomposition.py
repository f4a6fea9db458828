"""How a lattice is shared out over ranks."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from lqcd._runtime import checks

Four = tuple[int, ...]


def possible_grids(extents: Four, ranks: int) -> list[Four]:
    """The grids that leave even extents on every rank: least surface first, then splitting t first."""
    counts = [
        [n for n in range(1, min(ranks, extent) + 1) if ranks % n == 0 == extent % (2 * n)]
        for extent in extents
    ]
    grids = [grid for grid in itertools.product(*counts) if math.prod(grid) == ranks]

    def surface(grid: Four) -> int:
        block = math.prod(extents) // ranks
        return sum(block * n // extent for n, extent in zip(grid, extents, strict=True) if n > 1)

    return sorted(grids, key=lambda grid: (surface(grid), grid))


def choose_grid(extents: Four, ranks: int, grid: Sequence[int] | None) -> Four:
    grids = possible_grids(extents, ranks)
    if grid is not None:
        grid = tuple(checks.integer("a grid entry", n) for n in checks.four("grid", grid))
    if grids and (grid is None or grid in grids):
        return grid or grids[0]
    problem = "no grid splits" if grid is None else f"the grid {grid} does not split"
    problem += f" {extents} over {ranks} ranks into blocks of even extents"
    if grids:
        raise ValueError(f"{problem}; these do: {', '.join(map(str, grids[:8]))}")
    fewer = next(n for n in range(ranks, 0, -1) if possible_grids(extents, n))
    raise ValueError(f"{problem}; {fewer} would work, with the grid {possible_grids(extents, fewer)[0]}")


def own_place(grid: Four, rank: int, coords: Sequence[int] | None) -> Four:
    if coords is None:
        return tuple(int(c) for c in np.unravel_index(rank, grid))
    places = zip(checks.four("coords", coords), grid, strict=True)
    return tuple(checks.integer("an entry of coords", c, 0, n - 1) for c, n in places)


def neighbor_ranks(grid: Four, places: Sequence[Four], rank: int) -> list[tuple[int, int]]:
    """For each direction, the rank behind and the rank ahead."""
    rank_at = {place: rank for rank, place in enumerate(places)}
    if len(rank_at) < len(places):
        raise ValueError(f"two ranks were given the same coords: {list(places)}")

    def neighbor(mu: int, step: int) -> int:
        return rank_at[tuple((c + step * (nu == mu)) % grid[nu] for nu, c in enumerate(places[rank]))]

    return [(neighbor(mu, -1), neighbor(mu, +1)) for mu in range(4)]
