"""The index tables of one coarsening. They depend on the extents alone, so they are made once."""

from typing import NamedTuple, Self

import numpy as np

from lqcd._multigrid.grids import DIRECTIONS, Grid
from lqcd._multigrid.plans import Plan
from lqcd._multigrid.storage import Blocking, Coarse, Sources, table
from lqcd._runtime import core
from lqcd._runtime.lattice import Lattice, block_of, slices_of_rank


class Neighborhood:
    """How the sites of a coarse grid are joined, to each other and to those of the lattice's other ranks."""

    def __init__(self, lattice: Lattice, grid: Grid) -> None:
        self.lattice, self.grid = lattice, grid
        self.single_sites = Blocking.of(lattice, np.arange(grid.sites)[:, None])

        # By the parity of the result: where all eight hops come from, and where each alone does.
        self.all_hops: list[Sources] = []
        self.one_hop: list[list[Sources]] = []
        split, points = [letter in block_of(lattice).split for letter in "xyzt"], np.arange(len(DIRECTIONS))
        for parity in range(grid.parities):
            sites, faces, sizes = grid.neighbors(parity, split)
            every = Sources(table(lattice, sites), table(lattice, faces), sizes)
            self.all_hops.append(every)
            self.one_hop.append(
                [every._replace(sites=table(lattice, np.where(points == p, sites, -1))) for p in points]
            )


class Gathering(NamedTuple):
    """Between the ranks' parts of a coarse grid, and the whole of it. See csrc/multigrid/coarse.h."""

    order: Blocking
    own: Blocking

    @classmethod
    def of(cls, lattice: Lattice, part: Grid, whole: Grid) -> Self:
        by_rank = []  # the number in the whole of each site of a part
        for rank in range(whole.sites // part.sites):
            place = (fine.start // (fine.stop - fine.start) for fine in slices_of_rank(lattice, rank))
            box = (slice(c * n, (c + 1) * n) for c, n in zip(place, part.extents[::-1], strict=True))
            by_rank.append(whole.numbers[tuple(box)].ravel()[part.places])
        order, own = np.argsort(np.concatenate(by_rank)), by_rank[lattice.rank]
        return cls(Blocking.of(lattice, order[:, None]), Blocking.of(lattice, own[:, None]))


class Aggregation:
    """How a rank's sites of `grid` make up those of `coarse`. The coarse operator acts in `neighborhood`."""

    def __init__(self, lattice: Lattice, plan: Plan) -> None:
        grid, block = plan.grid, plan.block
        self.lattice, self.grid, self.block, self.coarse = lattice, grid, block, grid.coarsened(block)
        self.everywhere = Blocking.of(lattice, grid.members(block))
        self.parities = [Blocking.of(lattice, grid.members(block, parity=p)) for p in range(grid.parities)]
        self.faces = [Blocking.of(lattice, grid.members(block, face=way)) for way in DIRECTIONS]
        self.gathering = Gathering.of(lattice, self.coarse, plan.whole) if plan.whole else None
        alone = Lattice((2, 2, 2, 2), device=lattice.device)  # coarse fields use only its device and ranks
        self.neighborhood = Neighborhood(alone if plan.whole else lattice, plan.operator_grid)

    def gathered(self, field: Coarse) -> Coarse:
        """A field on `coarse`, as the coarse operator takes it. Collective."""
        if self.gathering is None:
            return field
        whole = Coarse.empty(self.lattice, self.neighborhood.grid.sites, field.items, field.length)
        core.coarse_gather(block_of(self.lattice).core, whole, self.gathering, field)
        return whole
