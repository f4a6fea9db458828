"""Dense algebra on a set of columns."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from lqcd._fields.spinor import SpinorField


class Basis:
    """The columns of a field, as those of a matrix V. A column is `flavours` members of the batch."""

    def __init__(self, field: SpinorField, flavours: int) -> None:
        self.field, self.flavours = field, flavours

    def __len__(self) -> int:
        return self.field._storage.items // self.flavours

    def columns(self, first: int, count: int) -> SpinorField:
        """Some columns, in the same memory."""
        return self.field._view((count, 2)[: self.flavours], first * self.flavours)

    def head(self, count: int) -> "Basis":
        return Basis(self.columns(0, count), self.flavours)

    def overlaps(self, psi: SpinorField) -> NDArray[np.complex128]:
        """V† psi, as (column of psi, column of V)."""
        lattice, source = psi.lattice, psi._storage
        sums = lattice._launch(
            "basis_overlaps",
            source.items // self.flavours * len(self),
            source.parity,
            basis=self.field._storage,
            source=source,
            count=len(self),
            flavours=self.flavours,
        )
        overlaps = lattice._sum(sums) @ np.array([1, 1j, 0])
        return overlaps.reshape(source.items // self.flavours, len(self))

    def add_to(self, psi: SpinorField, weights: NDArray[Any]) -> SpinorField:
        """psi += V weights, with weights as (column of psi, column of V)."""
        psi.lattice._launch(
            "add_from_basis",
            psi._storage.items,
            psi._storage.parity,
            out=psi._storage,
            basis=self.field._storage,
            weights=np.ascontiguousarray(weights, complex),
            count=len(self),
            flavours=self.flavours,
        )
        return psi

    def combinations(self, weights: NDArray[Any]) -> SpinorField:
        """V weights, as a new field."""
        result = self.field._like((len(weights), 2)[: self.flavours])
        result._storage.set(None)
        return self.add_to(result, weights)
