"""Fields of 3x3 complex matrices."""

import enum
import math
from collections.abc import Iterable
from typing import Any, Self, overload

from lqcd import _checks, _core
from lqcd._fields import storage as stored
from lqcd._fields.batched import BatchedField, common_batch
from lqcd._fields.orders import MATRIX_ORDERS, Layout
from lqcd._fields.scalar import ScalarField
from lqcd._fields.spinor import SpinorField
from lqcd._lattice import Lattice
from lqcd._random import Random


class Map(enum.IntEnum):
    """The functions of the kernel map_matrices."""

    COPY = 0
    ADJOINT = 1
    ALGEBRA = 2
    EXPONENTIAL = 3
    REUNITARIZE = 4


def map_matrices(lattice: Lattice, function: Map, out: _core.Field, source: _core.Field) -> _core.Field:
    lattice._launch("map_matrices", out.items, out=out, map=function, source=source)
    return out


class MatrixField(BatchedField):
    """3x3 complex matrices of shape (*batch, t, z, y, x, 3, 3). Momenta and forces have batch (4,)."""

    _orders = MATRIX_ORDERS
    _matrix = (3, 3)

    @classmethod
    def from_array(
        cls, lattice: Lattice, array: Any, *, order: str = "lexicographic", precision: str = "double"
    ) -> Self:
        """Copies this rank's block in, from any array on the host or a GPU."""
        layout = Layout.of(_checks.instance("lattice", lattice, Lattice), cls._orders, order, cls._matrix)
        return cls._read(layout, array, None, precision)

    @classmethod
    def stack(cls, fields: Iterable[Self]) -> Self:
        """Joins fields of one batch along a new first axis."""
        members = [_checks.instance("each field", field, cls) for field in fields]
        if not members or any(member.batch != members[0].batch for member in members):
            raise ValueError(
                f"stack needs one or more fields of the same batch, not {[m.batch for m in members]}"
            )
        stacked = members[0]._like(batch=(len(members), *members[0].batch))
        for i, member in enumerate(members):
            stacked._check_compatible(member)
            items = member._storage.items
            stored.copy(stacked.lattice, stored.part(stacked._storage, i * items, items), member._storage)
        return stacked

    @classmethod
    def _gaussian(cls, lattice: Lattice, rng: Random | int, batch: tuple[int, ...]) -> Self:
        field = cls._empty(lattice, batch, "double")
        lattice._launch("gaussian", math.prod(batch), out=field._storage, key=lattice._random_key(rng))
        return field

    @classmethod
    def momenta(cls, lattice: Lattice, rng: Random | int, *, precision: str = "double") -> Self:
        """Traceless anti-Hermitian matrices of batch (4,), distributed as exp(sum tr P^2)."""
        return cls._gaussian(lattice, rng, (4,))._mapped(Map.ALGEBRA, precision)

    def _mapped(self, function: Map, precision: str | None = None) -> Self:
        out = self._like(precision=precision)
        map_matrices(self._lattice, function, out._storage, self._storage)
        return out

    @property
    def H(self) -> Self:
        """The adjoint of each matrix."""
        return self._mapped(Map.ADJOINT)

    def exp(self) -> Self:
        """The exponential of each matrix."""
        return self._mapped(Map.EXPONENTIAL)

    def traceless_antihermitian(self) -> Self:
        """(m - m†) / 2, less its trace."""
        return self._mapped(Map.ALGEBRA)

    def trace(self) -> ScalarField:
        """The trace of each matrix."""
        out = ScalarField._empty(self._lattice, self._batch, self.precision)
        self._lattice._launch("trace", out._storage.items, out=out._storage, source=self._storage)
        return out

    def shift(self, mu: int, steps: int = 1) -> Self:
        """The value at x + steps * mu."""
        return self._shifted(mu, steps)

    @overload
    def __matmul__(self, other: SpinorField) -> SpinorField: ...
    @overload
    def __matmul__(self, other: "MatrixField") -> "MatrixField": ...
    def __matmul__(self, other: Any) -> Any:
        """The product at each site. On a spinor, the matrices act on colour."""
        if not isinstance(other, MatrixField | SpinorField):
            return NotImplemented
        batch = common_batch(self, other)
        out = other._like(batch)
        kernel = "multiply_color" if isinstance(other, SpinorField) else "multiply_matrices"
        members = {"out": out._storage, "left": self._spread(batch), "right": other._spread(batch)}
        self._lattice._launch(kernel, out._storage.items, out._storage.parity, **members)
        return out
