"""The coarse operator P† M P. It leaves out mu and epsilon, which pass through P unchanged."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from lqcd import _core
from lqcd._fields.spinor import SpinorField
from lqcd._gamma import gamma_matrix
from lqcd._lattice import Lattice
from lqcd._multigrid.grids import DIRECTIONS, Grid
from lqcd._multigrid.storage import Blocking, Coarse, Matrices, table
from lqcd._multigrid.transfer import Transfer
from lqcd.solvers._even_odd import LOCAL, ONE

if TYPE_CHECKING:
    from lqcd._dirac import Dirac

VECTORS_AT_ONCE = 8
CHIRAL_PROJECTORS = np.diag([1, 1, 0, 0]), np.diag([0, 0, 1, 1])


class FineOperator:
    """M without its twist, in single precision."""

    def __init__(self, D: "Dirac") -> None:
        self.kappa, self.boundary = D.kappa, D._boundary
        self.links = list(D.U._sloppy("single"))
        links, clover = D.U._sloppy("single")._storage, D._clover_storage("single", False)
        self.kernel = _core.Dirac(links, clover, None, D.kappa, 0, 0, 1, D._boundary)

    def images(self, columns: SpinorField, first: int, term: int | None) -> Iterator[SpinorField]:
        """For each chirality of some columns, the operator's result, or that of one of its hops."""
        psi = columns._view((VECTORS_AT_ONCE,), first)
        if term is None:
            for projector in CHIRAL_PROJECTORS:
                part, out = psi.gamma(projector)._storage, psi._like()
                self.kernel.hop(out._storage, -self.kappa, ONE, part, 1, LOCAL, part, False, 0)
                yield out
            return
        mu, step = DIRECTIONS[term]
        if step > 0:
            psi = self.links[mu] @ psi.shift(mu, 1, self.boundary)
        else:
            psi = (self.links[mu].H @ psi).shift(mu, -1, self.boundary)
        spin = -self.kappa * (np.eye(4) - step * gamma_matrix("g" + "xyzt"[mu]))
        for projector in CHIRAL_PROJECTORS:
            yield psi.gamma(spin @ projector)


class CoarseOperator:
    """X + Y: a local term, kept on the host as (site, column, row), and hops in all eight directions."""

    def __init__(self, finer: "FineOperator | CoarseOperator", transfer: Transfer) -> None:
        self.lattice: Lattice = transfer.lattice
        self.grid: Grid = transfer.coarse
        lattice, grid = self.lattice, self.grid
        local, *hops = (_project(finer, transfer, term) for term in (None, *range(len(DIRECTIONS))))
        for hop in hops:
            _core.coarse_add(lattice._core, local, -1, hop)
        self.local, self.packed_local = local.to_array(lattice), Matrices.packed(lattice, local)
        split = [
            n > 1 or letter in lattice._force_halo for n, letter in zip(lattice.grid, "xyzt", strict=True)
        ]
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

    def hop(self, field: Coarse, term: int | None = None) -> Coarse:
        """Y field, or one of its terms."""
        out, parities = field.like(self.lattice), self.grid.parities
        for parity, hops in enumerate(self.hops):
            if term is not None:
                sources = np.where(np.arange(len(DIRECTIONS)) == term, self.sources[parity], -1)
                hops = hops._replace(sources=table(self.lattice, sources))
            hops.times(
                self.lattice,
                field.some_sites(parities - 1 - parity, parities),
                out.some_sites(parity, parities),
            )
        return out

    def apply(self, field: Coarse) -> Coarse:
        out = self.hop(field)
        _core.coarse_add(self.lattice._core, out, 1, self.packed_local.times(self.lattice, field))
        return out

    def images(self, columns: Coarse, first: int, term: int | None) -> Iterator[Coarse]:
        """As FineOperator.images."""
        some = columns.some_items(first, VECTORS_AT_ONCE)
        part, single_sites = (
            some.like(self.lattice),
            Blocking.of(self.lattice, np.arange(some.sites)[:, None]),
        )
        for chirality in range(2):
            _core.regroup(self.lattice._core, some, single_sites, part, 1 << chirality)
            yield self.apply(part) if term is None else self.hop(part, term)


def _project(finer: Any, transfer: Transfer, term: int | None) -> Coarse:
    """The columns of P† M P summed over a site's neighbours, or of its hop from one of them."""
    lattice, count = transfer.lattice, transfer.count
    blocking = transfer.blocking(term is None or transfer.grid.face(transfer.block, *DIRECTIONS[term]))
    restriction = transfer.restriction_from(blocking)
    matrices = Coarse.empty(lattice, transfer.coarse.sites, 2 * count, 2 * count)
    for first in range(0, count, VECTORS_AT_ONCE):
        for chirality, image in enumerate(finer.images(transfer.columns, first, term)):
            out = matrices.some_items(chirality * count + first, VECTORS_AT_ONCE)
            restriction.times(lattice, transfer.to_blocks(image, blocking), out)
    return matrices
