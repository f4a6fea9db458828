"""Fields that come in batches and form a vector space."""

import math
import numbers
from collections.abc import Iterator
from typing import Any, Self, TypeVar

import numpy as np

from lqcd._fields import storage as stored
from lqcd._fields.base import Field, check_compatible, empty_like, wrap
from lqcd._runtime import checks, core, kernels
from lqcd._runtime.lattice import BOTH, EVEN, ODD
from lqcd._runtime.ranks import global_sum

B = TypeVar("B", bound="BatchedField")


def checked_batch(batch: Any) -> tuple[int, ...]:
    return tuple(checks.integer("a batch's length", n, 0) for n in (batch if np.iterable(batch) else [batch]))


def common_batch(first: Field, second: Field) -> tuple[int, ...]:
    """The batch that two fields broadcast to, once it is clear that they can be combined."""
    check_compatible(first, second)
    if first._batch == second._batch:
        return first._batch
    try:
        return np.broadcast_shapes(first._batch, second._batch)
    except ValueError:
        raise ValueError(
            f"the batches {first._batch} and {second._batch} do not broadcast together"
        ) from None


class BatchedField(Field):
    """Batches index and broadcast as in NumPy, and indexing copies."""

    @property
    def batch(self) -> tuple[int, ...]:
        """The shape of the axes before the sites."""
        return self._batch

    def _details(self) -> list[str]:
        return [f"batch {self._batch}"] if self._batch else []

    def _item_numbers(self) -> np.ndarray:
        return np.arange(self._storage.items).reshape(self._batch)

    def _select(self, items: np.ndarray) -> Self:
        selected = empty_like(self, batch=items.shape)
        stored.copy_items(
            self._lattice, selected._storage, range(items.size), self._storage, items.ravel().tolist()
        )
        return selected

    def __getitem__(self, index: Any) -> Self:
        return self._select(np.asarray(self._item_numbers()[index]))

    def __iter__(self) -> Iterator[Self]:
        if not self._batch:
            raise TypeError(f"this {type(self).__name__} has no batch to iterate over")
        return (self[i] for i in range(self._batch[0]))

    def _spread(self, batch: tuple[int, ...]) -> core.Field:
        """Storage that a kernel over `batch` can read. Kernels repeat a single item by themselves."""
        if self._storage.items in (1, math.prod(batch)):
            return self._storage
        return self._select(np.broadcast_to(self._item_numbers(), batch))._storage

    def _plus(self, factor: complex, other: Any) -> Self:
        if type(other) is not type(self):
            return NotImplemented
        parity = self._storage.parity if self._storage.parity == other._storage.parity else BOTH
        return set_sum(empty_like(self, common_batch(self, other), parity=parity), 1, self, factor, other)

    def __add__(self, other: Self) -> Self:
        return self._plus(1, other)

    def __sub__(self, other: Self) -> Self:
        return self._plus(-1, other)

    def __mul__(self, factor: Any) -> Self:
        if not isinstance(factor, numbers.Complex):
            return NotImplemented
        return set_sum(empty_like(self), checks.number("a field's factor", factor), self)

    __rmul__ = __mul__

    def __truediv__(self, divisor: Any) -> Self:
        return self * (1 / complex(divisor)) if isinstance(divisor, numbers.Complex) else NotImplemented

    def __neg__(self) -> Self:
        return self * -1

    def norm2(self) -> float:
        """The sum of |z|^2 over the whole lattice and the whole batch."""
        return float(products(self, self)[..., 2].sum())


def view(field: B, batch: tuple[int, ...] | None = None, first: int = 0, parity: int | None = None) -> B:
    """A field in the same memory: items from `first` on, or one parity. It must not reach a user."""
    batch = field._batch if batch is None else batch
    return wrap(
        type(field), field._lattice, stored.part(field._storage, first, math.prod(batch), parity), batch
    )


def set_sum(result: B, a: complex, x: B, b: complex = 0, y: B | None = None) -> B:
    """result = a x + b y. A field of one parity is zero on the other."""
    terms = [(factor, term._spread(result._batch)) for factor, term in ((a, x), (b, y)) if term is not None]
    own = result._storage
    mixed = own.parity == BOTH and any(term.parity != BOTH for _, term in terms)
    for parity in (EVEN, ODD) if mixed else (own.parity,):
        out = stored.part(own, parity=parity) if mixed else own
        present = [term for term in terms if term[1].parity in (parity, BOTH)]
        if not present:
            out.set(None)
            continue
        (first_factor, first), (second_factor, second) = present[0], (*present, (0, None))[1]
        kernels.combine(
            result._lattice, own.items, parity, out=out, a=first_factor, x=first, b=second_factor, y=second
        )
    return result


def products(field: B, other: B) -> np.ndarray:
    """Re <field, other>, Im <field, other> and |other|^2 for each member, over the sites that both have."""
    batch, parities = common_batch(field, other), {field._storage.parity, other._storage.parity}
    if parities == {EVEN, ODD}:
        return np.zeros((*batch, 3))
    sums = kernels.products(
        field._lattice, math.prod(batch), min(parities), x=field._spread(batch), y=other._spread(batch)
    )
    return global_sum(field._lattice, sums).reshape(*batch, 3)
