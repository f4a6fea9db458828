"""Restriction and prolongation: the near-null vectors, cut into blocks and chiralities."""

from typing import Any

from lqcd._fields.base import storage_of
from lqcd._fields.spinor import SpinorField
from lqcd._multigrid.aggregation import Aggregation
from lqcd._multigrid.storage import Blocking, Coarse, Matrices
from lqcd._runtime import core
from lqcd._runtime.lattice import block_of


class Transfer:
    """The map P from a coarser grid. Its `columns` are spinors or a coarse field on all the finer sites.

    `restriction` and `prolongation` are P† and P for the even sites, which are all that a cycle needs.
    The vectors that P was made from are P `weights`.
    """

    def __init__(self, aggregation: Aggregation, vectors: Any) -> None:
        """Makes `vectors` into the columns, in place."""
        self.aggregation, self.lattice, self.columns = aggregation, aggregation.lattice, vectors
        self.count: int = vectors.batch[0] if isinstance(vectors, SpinorField) else vectors.items
        self.weights = self._orthonormalise()
        self.even = aggregation.parities[0]
        blocks = self.to_blocks(vectors, self.even)
        self.restriction = Matrices.packed(self.lattice, blocks, chiral=True, adjoint=True)
        self.prolongation = Matrices.packed(self.lattice, blocks, chiral=True)

    def _orthonormalise(self) -> Coarse:
        """Spinors go half at a time, which needs no more memory than one parity will."""
        everywhere = self.aggregation.everywhere
        weights = Coarse.empty(self.lattice, everywhere.blocks, self.count, 2 * self.count)
        parts = 2 if isinstance(self.columns, SpinorField) and everywhere.blocks % 2 == 0 else 1
        for part in range(parts):
            blocking = everywhere.some_blocks(part, parts)
            blocks = self.to_blocks(self.columns, blocking)
            core.orthonormalise_blocks(
                block_of(self.lattice).core, blocks, blocking, weights.some_sites(part, parts)
            )
            self.from_blocks(self.columns, blocking, blocks)
            del blocks
        return weights

    def to_blocks(self, field: SpinorField | Coarse, blocking: Blocking) -> Coarse:
        finer, length = (storage_of(field), 12) if isinstance(field, SpinorField) else (field, field.length)
        blocks = Coarse.empty(self.lattice, blocking.blocks, finer.items, length * blocking.slots)
        core.regroup(block_of(self.lattice).core, blocks, blocking, finer, 0)
        return blocks

    def from_blocks(self, field: SpinorField | Coarse, blocking: Blocking, blocks: Coarse) -> None:
        finer = storage_of(field) if isinstance(field, SpinorField) else field
        core.regroup(block_of(self.lattice).core, blocks, blocking, finer, core.BOTH_CHIRALITIES)

    def restriction_from(self, blocking: Blocking) -> Matrices:
        """P† for those sites."""
        if blocking is self.even:
            return self.restriction
        blocks = self.to_blocks(self.columns, blocking)
        return Matrices.packed(self.lattice, blocks, chiral=True, adjoint=True)

    def restrict(self, even: SpinorField | Coarse, out: Coarse | None = None) -> Coarse:
        """P† of a field on the even sites."""
        return self.restriction.times(self.lattice, self.to_blocks(even, self.even), out)

    def prolong(self, field: Coarse, even: SpinorField | Coarse) -> None:
        """even = P field, on the even sites."""
        self.from_blocks(even, self.even, self.prolongation.times(self.lattice, field))

    @property
    def nbytes(self) -> int:
        parts = self.columns, self.weights, self.restriction, self.prolongation
        return sum(part.nbytes for part in parts)
