"""Fields of 3x3 complex matrices."""

import enum
import math
from typing import Any, Self, TypeVar, overload

import numpy as np

from lqcd._fields.base import empty, empty_like, wrap
from lqcd._fields.batched import BatchedField
from lqcd._fields.broadcast import common_batch, launch
from lqcd._fields.orders import MATRIX_ORDERS, Layout
from lqcd._fields.scalar import ScalarField
from lqcd._fields.shifts import shifted
from lqcd._fields.vector import V, VectorField
from lqcd._runtime import core, kernels
from lqcd._runtime.lattice import Lattice
from lqcd._runtime.random import Random
from lqcd._runtime.ranks import random_key
from lqcd._runtime.tracing import traceable

M = TypeVar("M", bound="MatrixField")


class Map(enum.IntEnum):
    """The functions of the kernel map_matrices."""

    COPY = core.MAP_COPY
    ADJOINT = core.MAP_ADJOINT
    ALGEBRA = core.MAP_ALGEBRA
    EXPONENTIAL = core.MAP_EXPONENTIAL
    REUNITARIZE = core.MAP_REUNITARIZE


def map_matrices(lattice: Lattice, function: Map, out: core.Field, source: core.Field) -> core.Field:
    kernels.map_matrices(lattice, out.items, out=out, map=function, source=source)
    return out


class MatrixField(BatchedField):
    """3x3 complex matrices of shape (*batch, t, z, y, x, 3, 3). Momenta and forces have batch (4,)."""

    _orders = MATRIX_ORDERS
    _matrix = (3, 3)
    _adding_advice = "for a multiple of the unit matrix, add number * MatrixField.identity(lattice)"

    @classmethod
    @traceable
    def from_array(
        cls, lattice: Lattice, array: Any, *, order: str = "lexicographic", precision: str = "double"
    ) -> Self:
        """Copies this rank's block in, from any array on the host or a GPU."""
        layout = Layout.of(lattice, cls._orders, order, cls._matrix)
        return cls._read(layout, array, None, precision)

    @classmethod
    def identity(cls, lattice: Lattice, *, precision: str = "double") -> Self:
        """The unit matrix at every site."""
        field = empty(cls, lattice, (), precision)
        kernels.fill(lattice, out=field, numbers=np.eye(3, dtype=complex))
        return field

    @classmethod
    def momenta(cls, lattice: Lattice, rng: Random | int, *, precision: str = "double") -> Self:
        """Traceless anti-Hermitian matrices of batch (4,), distributed as exp(sum tr P^2)."""
        return mapped(
            wrap(cls, lattice, gaussian_matrices(lattice, rng, (4,))._storage, (4,)), Map.ALGEBRA, precision
        )

    @property
    def H(self) -> Self:
        """The adjoint of each matrix."""
        return mapped(self, Map.ADJOINT)

    def exp(self) -> Self:
        """The exponential of each matrix."""
        return mapped(self, Map.EXPONENTIAL)

    def traceless_antihermitian(self) -> Self:
        """(m - m†) / 2, less its trace."""
        return mapped(self, Map.ALGEBRA)

    def trace(self) -> ScalarField:
        """The trace of each matrix."""
        out = empty(ScalarField, self._lattice, self._batch, self.precision)
        kernels.trace(self._lattice, out._storage.items, out=out, source=self)
        return out

    def shift(self, mu: int, steps: int = 1) -> Self:
        """The value at x + steps * mu."""
        return shifted(self, mu, steps)

    @overload
    def __matmul__(self, other: V) -> V: ...
    @overload
    def __matmul__(self, other: "MatrixField") -> "MatrixField": ...
    def __matmul__(self, other: Any) -> Any:
        """The product at each site. On a spinor or another vector, the matrices act on colour."""
        is_vector = isinstance(other, VectorField) and other._site_shape[-1] == 3
        if not is_vector and not isinstance(other, MatrixField):
            return NotImplemented
        out = empty_like(other, common_batch(self, other))
        multiply = kernels.multiply_color if is_vector else kernels.multiply_matrices
        launch(multiply, out, {"left": self, "right": other})
        return out


def gaussian_matrices(lattice: Lattice, rng: Random | int, batch: tuple[int, ...]) -> MatrixField:
    field = empty(MatrixField, lattice, batch, "double")
    kernels.gaussian(lattice, math.prod(batch), out=field, key=random_key(lattice, rng))
    return field


def mapped(field: M, function: Map, precision: str | None = None) -> M:
    out = empty_like(field, precision=precision)
    map_matrices(field._lattice, function, out._storage, field._storage)
    return out
