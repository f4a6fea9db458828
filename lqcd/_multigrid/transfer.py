"""Restriction and prolongation: the near-null vectors, cut into blocks and chiralities."""

from typing import Any

import numpy as np

from lqcd._fields.base import storage_of
from lqcd._fields.spinor import SpinorField
from lqcd._multigrid.grids import Block, Grid
from lqcd._multigrid.storage import Blocking, Coarse, Matrices
from lqcd._runtime import core
from lqcd._runtime.errors import SingularError
from lqcd._runtime.lattice import Lattice, block_of
from lqcd._runtime.ranks import together

ORTHONORMAL = 1e-4  # the error that 16 bits leave in an overlap
MAX_PASSES = 6


class Transfer:
    """The map P from a coarser grid. Its `columns` are spinors or a coarse field on all the finer sites."""

    def __init__(self, lattice: Lattice, grid: Grid, block: Block, vectors: Any) -> None:
        """Makes `vectors` into the columns, in place."""
        self.lattice, self.grid, self.block, self.coarse = lattice, grid, block, grid.coarsened(block)
        self.columns, everywhere = vectors, self.blocking()
        blocks = self.to_blocks(vectors, everywhere)
        self.count = blocks.items
        with together(lattice):
            self._orthonormalise(blocks)
        self.from_blocks(vectors, everywhere, blocks)
        del blocks
        self.even = self.blocking(grid.even)
        self.restriction = self.restriction_from(self.even)
        self.prolongation = Matrices.packed(lattice, self.to_blocks(vectors, self.even), chiral=True)

    def blocking(self, wanted: Any = True) -> Blocking:
        return Blocking.of(self.lattice, self.grid.members(self.block, wanted))

    def to_blocks(self, field: SpinorField | Coarse, blocking: Blocking) -> Coarse:
        finer, length = (storage_of(field), 12) if isinstance(field, SpinorField) else (field, field.length)
        blocks = Coarse.empty(self.lattice, self.coarse.sites, finer.items, length * blocking.slots)
        core.regroup(block_of(self.lattice).core, blocks, blocking, finer, 0)
        return blocks

    def from_blocks(self, field: SpinorField | Coarse, blocking: Blocking, blocks: Coarse) -> None:
        finer = storage_of(field) if isinstance(field, SpinorField) else field
        core.regroup(block_of(self.lattice).core, blocks, blocking, finer, core.BOTH_CHIRALITIES)

    def restriction_from(self, blocking: Blocking) -> Matrices:
        """P† for those sites."""
        return Matrices.packed(
            self.lattice, self.to_blocks(self.columns, blocking), chiral=True, adjoint=True
        )

    def restricted(self, field: SpinorField | Coarse) -> Coarse:
        """P† field."""
        everywhere = self.blocking()
        return self.restriction_from(everywhere).times(self.lattice, self.to_blocks(field, everywhere))

    def _orthonormalise(self, blocks: Coarse) -> None:
        """Cholesky QR. A small shift lets it pass over dependent vectors, which later passes set right."""
        lattice, count, unit = self.lattice, self.count, np.eye(self.count)
        for _ in range(MAX_PASSES):
            overlaps = Matrices.packed(lattice, blocks, chiral=True, adjoint=True).times(lattice, blocks)
            gram = overlaps.to_array(lattice).reshape(-1, count, 2, count).transpose(0, 2, 3, 1)
            error = np.abs(gram - unit).max()
            if error <= ORTHONORMAL:
                return
            if not np.isfinite(error):
                break
            norms = np.sqrt(np.abs(gram.diagonal(axis1=2, axis2=3)))[..., None, :] + np.float64(1e-30)
            shift = 1e-3 / (blocks.length / 2) ** 0.5 if error * count > 0.5 else 0
            factor = np.linalg.inv(np.linalg.cholesky(gram / norms / norms.mT + shift * unit)).conj() / norms
            weights = Coarse.from_array(lattice, factor.transpose(0, 2, 1, 3).reshape(-1, count, 2 * count))
            Matrices.packed(lattice, blocks, chiral=True).times(lattice, weights, blocks)
        raise SingularError("the near-null vectors do not span a block; use larger blocks or fewer vectors")

    @property
    def nbytes(self) -> int:
        columns = self.columns
        own = columns.nbytes if isinstance(columns, SpinorField) else 8 * columns.sites * columns.plane
        return own + self.restriction.nbytes + self.prolongation.nbytes
