"""Dense algebra on a set of columns."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lqcd._fields.base import storage_of, zeros_like
from lqcd._fields.slice_algebra import slice_combinations, slice_overlaps
from lqcd._fields.space import Space
from lqcd._fields.vector import VectorField
from lqcd._runtime import core, kernels
from lqcd._runtime.ranks import global_sum

TILES_PAY = 8  # columns on either side, from which a product is taken in tiles


class Basis:
    """The columns of a field, as those of a matrix V."""

    def __init__(self, space: Space, field: VectorField) -> None:
        self.space, self.field = space, field

    def __len__(self) -> int:
        return self.space.count(self.field)

    def columns(self, first: int, count: int) -> VectorField:
        """Some columns, in the same memory."""
        return self.space.columns(self.field, first, count)

    def head(self, count: int) -> "Basis":
        return Basis(self.space, self.columns(0, count))

    def _suits_tiles(self, count: int, precision: str) -> bool:
        in_double = precision == self.field.precision == "double"
        return in_double and self.space.group == 1 and min(len(self), count) >= TILES_PAY

    def overlaps(self, psi: VectorField) -> NDArray[np.complex128]:
        """V† psi, as (column of psi, column of V)."""
        count, runs = self.space.count(psi), math.ceil(len(self) / core.COLUMNS_AT_ONCE)
        if self._suits_tiles(count, psi.precision):
            return slice_overlaps(self.field, psi).sum(axis=2).T
        sums = kernels.basis_overlaps(
            psi.lattice,
            count * runs,
            storage_of(psi).parity,
            basis=self.field,
            source=psi,
            columns=len(self),
            group=self.space.group,
        )
        pairs = global_sum(psi.lattice, sums).reshape(count, runs * core.COLUMNS_AT_ONCE, 2)
        return pairs[:, : len(self)] @ np.array([1, 1j])

    def add_to(self, psi: VectorField, weights: NDArray[Any]) -> VectorField:
        """psi += V weights, with weights as (column of psi, column of V)."""
        kernels.add_from_basis(
            psi.lattice,
            storage_of(psi).items,
            storage_of(psi).parity,
            out=psi,
            basis=self.field,
            weights=np.ascontiguousarray(weights, complex),
            columns=len(self),
            group=self.space.group,
        )
        return psi

    def combinations(self, weights: NDArray[Any]) -> Any:
        """V weights, as a new field."""
        if self._suits_tiles(len(weights), self.field.precision):
            slices = self.space.lattice.shape[0]
            return slice_combinations(
                self.field, np.broadcast_to(weights.T[..., None], (*weights.T.shape, slices))
            )
        return self.add_to(zeros_like(self.field, self.space.batch(len(weights))), weights)
