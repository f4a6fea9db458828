"""The coarse operator P† M P. It leaves out mu and epsilon, which pass through P unchanged."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from lqcd._fields.batched import view
from lqcd._fields.spinor import SpinorField
from lqcd._multigrid.grids import DIRECTIONS, Grid
from lqcd._multigrid.storage import Blocking, Coarse, Matrices, table
from lqcd._multigrid.transfer import Transfer
from lqcd._quarks.base import QuarkOperator, coarsening_of
from lqcd._runtime import core
from lqcd._runtime.lattice import Lattice, block_of

VECTORS_AT_ONCE = 8


class FineOperator:
    """A quark operator without its twist, in single precision."""

    def __init__(self, D: QuarkOperator) -> None:
        self._coarsening = coarsening_of(D)

    def images(self, columns: SpinorField, first: int, point: int | None) -> Iterator[SpinorField]:
        """For each chirality of some columns, the operator's result, or that of one of its hops."""
        return self._coarsening.images(
            view(columns, (VECTORS_AT_ONCE,), first), None if point is None else DIRECTIONS[point]
        )


class CoarseOperator:
    """X + Y: a local term, kept on the host as (site, column, row), and hops in all eight directions."""

    def __init__(self, finer: "FineOperator | CoarseOperator", transfer: Transfer) -> None:
        self.lattice: Lattice = transfer.lattice
        self.grid: Grid = transfer.coarse
        lattice, grid = self.lattice, self.grid
        local, *hops = (_project(finer, transfer, point) for point in (None, *range(len(DIRECTIONS))))
        for hop in hops:
            core.coarse_add(block_of(lattice).core, local, -1, hop)
        self.local, self.packed_local = local.to_array(lattice), Matrices.packed(lattice, local)
        split = [letter in block_of(lattice).split for letter in "xyzt"]
        self.hops, self.sources = [], []
        for parity in range(grid.parities):
            sources, faces, sizes = grid.neighbors(parity, split)
            packed = Matrices.packed(lattice, *(hop.some_sites(parity, grid.parities) for hop in hops))
            self.sources.append(sources)
            self.hops.append(
                packed._replace(
                    sources=table(lattice, sources), faces=table(lattice, faces), face_sizes=sizes
                )
            )

    @property
    def nbytes(self) -> int:
        return sum(matrices.nbytes for matrices in (self.packed_local, *self.hops))

    def hop(self, field: Coarse, point: int | None = None) -> Coarse:
        """Y field, or one of its hops."""
        out, parities = field.like(self.lattice), self.grid.parities
        for parity, hops in enumerate(self.hops):
            if point is not None:
                sources = np.where(np.arange(len(DIRECTIONS)) == point, self.sources[parity], -1)
                hops = hops._replace(sources=table(self.lattice, sources))
            hops.times(
                self.lattice,
                field.some_sites(parities - 1 - parity, parities),
                out.some_sites(parity, parities),
            )
        return out

    def apply(self, field: Coarse) -> Coarse:
        out = self.hop(field)
        core.coarse_add(block_of(self.lattice).core, out, 1, self.packed_local.times(self.lattice, field))
        return out

    def images(self, columns: Coarse, first: int, point: int | None) -> Iterator[Coarse]:
        """As FineOperator.images."""
        some = columns.some_items(first, VECTORS_AT_ONCE)
        part, single_sites = (
            some.like(self.lattice),
            Blocking.of(self.lattice, np.arange(some.sites)[:, None]),
        )
        for chirality in range(2):
            core.regroup(block_of(self.lattice).core, some, single_sites, part, 1 << chirality)
            yield self.apply(part) if point is None else self.hop(part, point)


def _project(finer: Any, transfer: Transfer, point: int | None) -> Coarse:
    """The columns of P† M P summed over a site's neighbours, or of its hop from one of them."""
    lattice, count = transfer.lattice, transfer.count
    blocking = transfer.blocking(point is None or transfer.grid.face(transfer.block, *DIRECTIONS[point]))
    restriction = transfer.restriction_from(blocking)
    matrices = Coarse.empty(lattice, transfer.coarse.sites, 2 * count, 2 * count)
    for first in range(0, count, VECTORS_AT_ONCE):
        for chirality, image in enumerate(finer.images(transfer.columns, first, point)):
            out = matrices.some_items(chirality * count + first, VECTORS_AT_ONCE)
            restriction.times(lattice, transfer.to_blocks(image, blocking), out)
    return matrices
