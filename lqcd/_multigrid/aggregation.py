"""The index tables of one coarsening. They depend on the extents alone, so they are made once."""

import numpy as np

from lqcd._multigrid.grids import DIRECTIONS, Block, Grid
from lqcd._multigrid.storage import Blocking, Sources, table
from lqcd._runtime.lattice import Lattice, block_of


class Aggregation:
    """How the sites of `grid` make up those of `coarse`, and how the latter are joined."""

    def __init__(self, lattice: Lattice, grid: Grid, block: Block) -> None:
        self.lattice, self.grid, self.block, self.coarse = lattice, grid, block, grid.coarsened(block)
        self.everywhere = Blocking.of(lattice, grid.members(block))
        self.parities = [Blocking.of(lattice, grid.members(block, parity=p)) for p in range(grid.parities)]
        self.faces = [Blocking.of(lattice, grid.members(block, face=way)) for way in DIRECTIONS]
        self.single_sites = Blocking.of(lattice, np.arange(self.coarse.sites)[:, None])

        # By the parity of the result: where all eight hops come from, and where each alone does.
        self.neighbors: list[Sources] = []
        self.neighbor: list[list[Sources]] = []
        split, points = [letter in block_of(lattice).split for letter in "xyzt"], np.arange(len(DIRECTIONS))
        for parity in range(self.coarse.parities):
            sites, faces, sizes = self.coarse.neighbors(parity, split)
            every = Sources(table(lattice, sites), table(lattice, faces), sizes)
            self.neighbors.append(every)
            self.neighbor.append(
                [every._replace(sites=table(lattice, np.where(points == p, sites, -1))) for p in points]
            )
