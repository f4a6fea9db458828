"""The coarse operator P† M P. It leaves out mu and epsilon, which pass through P unchanged."""

from collections.abc import Iterator

from lqcd._fields.batched import view
from lqcd._fields.spinor import SpinorField
from lqcd._multigrid.grids import DIRECTIONS
from lqcd._multigrid.plans import VECTORS_AT_ONCE
from lqcd._multigrid.storage import Coarse, Matrices
from lqcd._multigrid.transfer import Transfer
from lqcd._quarks.base import QuarkOperator, coarsening_of
from lqcd._quarks.protocols import Face
from lqcd._runtime import core
from lqcd._runtime.lattice import block_of


class FineOperator:
    """A quark operator without its twist, in single precision.

    P has a column for each vector in the upper chirality, and then for each in the lower. Both methods yield
    images of some of these, after the number of the first.
    """

    def __init__(self, D: QuarkOperator) -> None:
        self._coarsening = coarsening_of(D)

    def images(self, transfer: Transfer) -> Iterator[tuple[int, SpinorField]]:
        """M P. These are on all sites, so half as many as usual go together."""
        at_once = VECTORS_AT_ONCE // 2
        for first in range(0, transfer.count, at_once):
            some = view(transfer.columns, (at_once,), first).convert(precision="single")
            for chirality in range(2):
                yield chirality * transfer.count + first, self._coarsening.image(some, chirality)

    def hop_images(self, transfer: Transfer, point: int) -> Iterator[tuple[int, Coarse]]:
        """One hop of M P, in the blocks of the faces that it crosses."""
        face = transfer.aggregation.faces[point]
        blocks = Coarse.empty(transfer.lattice, face.blocks, 2 * VECTORS_AT_ONCE, 12 * face.slots)
        for first in range(0, transfer.count, VECTORS_AT_ONCE):
            self._coarsening.hop_into_blocks(
                blocks.buffer,
                view(transfer.columns, (VECTORS_AT_ONCE,), first),
                Face(*DIRECTIONS[point], face.members, face.blocks, face.slots),
            )
            for chirality in range(2):
                image = blocks.some_items(chirality * VECTORS_AT_ONCE, VECTORS_AT_ONCE)
                yield chirality * transfer.count + first, image


class CoarseOperator:
    """X + Y: a local term, whose columns are the items of `local`, and hops in all eight directions."""

    def __init__(self, finer: "FineOperator | CoarseOperator", transfer: Transfer) -> None:
        aggregation, size = transfer.aggregation, 2 * transfer.count
        self._neighborhood = neighborhood = aggregation.neighborhood
        lattice = self.lattice = neighborhood.lattice
        self.grid = neighborhood.grid
        sites, parities = self.grid.sites, self.grid.parities
        self.hops = [
            Matrices.empty(lattice, sites // parities, len(DIRECTIONS), size, size)._replace(sources=sources)
            for sources in neighborhood.all_hops
        ]
        self.local = aggregation.gathered(_sum_over_points(finer, transfer))
        for point in range(len(DIRECTIONS)):
            hop = aggregation.gathered(_one_hop(finer, transfer, point))
            core.coarse_add(block_of(lattice).core, self.local, -1, hop)
            for parity, hops in enumerate(self.hops):
                hops.set_point(lattice, point, hop.some_sites(parity, parities))
            del hop

    @property
    def nbytes(self) -> int:
        return self.local.nbytes + sum(hops.nbytes for hops in self.hops)

    def hop(self, field: Coarse, point: int | None = None) -> Coarse:
        """Y field, or one of its hops."""
        out, parities = field.like(self.lattice), self.grid.parities
        for parity, hops in enumerate(self.hops):
            if point is not None:
                hops = hops._replace(sources=self._neighborhood.one_hop[parity][point])
            source = field.some_sites(parities - 1 - parity, parities)
            hops.times(self.lattice, source, out.some_sites(parity, parities))
        return out

    def apply(self, field: Coarse) -> Coarse:
        return Matrices.packed(self.lattice, self.local).times(self.lattice, field, self.hop(field), add=True)

    def _chiral_columns(self, transfer: Transfer) -> Iterator[tuple[int, Coarse]]:
        part, single_sites = transfer.columns.like(self.lattice), self._neighborhood.single_sites
        for chirality in range(2):
            core.regroup(block_of(self.lattice).core, transfer.columns, single_sites, part, 1 << chirality)
            yield chirality * transfer.count, part

    def images(self, transfer: Transfer) -> Iterator[tuple[int, Coarse]]:
        """As FineOperator's."""
        for first, columns in self._chiral_columns(transfer):
            yield first, self.apply(columns)

    def hop_images(self, transfer: Transfer, point: int) -> Iterator[tuple[int, Coarse]]:
        """As FineOperator's."""
        for first, columns in self._chiral_columns(transfer):
            yield first, transfer.to_blocks(self.hop(columns, point), transfer.aggregation.faces[point])


def _one_hop(finer: FineOperator | CoarseOperator, transfer: Transfer, point: int) -> Coarse:
    """The columns of P† M P that join each site to one of its neighbours."""
    lattice, size = transfer.lattice, 2 * transfer.count
    restriction = transfer.restriction_from(transfer.aggregation.faces[point])
    hop = Coarse.empty(lattice, restriction.sites, size, size)
    for first, blocks in finer.hop_images(transfer, point):
        restriction.times(lattice, blocks, hop.some_items(first, blocks.items))
    return hop


def _sum_over_points(finer: FineOperator | CoarseOperator, transfer: Transfer) -> Coarse:
    """The columns of P† M P, summed over each site and its neighbours."""
    lattice, size, parities = transfer.lattice, 2 * transfer.count, transfer.aggregation.parities
    restrictions = [transfer.restriction_from(blocking) for blocking in parities]
    total = Coarse.empty(lattice, transfer.aggregation.coarse.sites, size, size)
    for first, image in finer.images(transfer):
        for parity, restriction in enumerate(restrictions):
            blocks = transfer.to_blocks(image, parities[parity])
            restriction.times(lattice, blocks, total.some_items(first, blocks.items), add=parity > 0)
            del blocks
        del image
    return total
