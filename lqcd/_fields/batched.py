"""Fields that come in batches and form a vector space."""

import math
import numbers
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lqcd._fields import storage as stored
from lqcd._fields.base import Field, check_compatible, empty_like, wrap, zeros_like
from lqcd._fields.broadcast import common_batch, runs
from lqcd._fields.conjugates import lazy_conjugate, work_out
from lqcd._fields.factors import as_factor
from lqcd._fields.fourier import transformed
from lqcd._runtime import checks, core, kernels
from lqcd._runtime.fork_safe import cached_property
from lqcd._runtime.lattice import BOTH, EVEN, ODD
from lqcd._runtime.ranks import global_sum
from lqcd._runtime.tracing import traceable

B = TypeVar("B", bound="BatchedField")

WEIGHTED_ITEM = np.dtype([("weight", complex), ("item", np.int64)])


def checked_batch(batch: Any) -> tuple[int, ...]:
    return tuple(checks.integer("a batch's length", n, 0) for n in (batch if np.iterable(batch) else [batch]))


def checked_axes(batch: tuple[int, ...], axis: int | Sequence[int]) -> list[int]:
    count = len(batch)
    axes = [checks.integer("axis", a) for a in (axis if isinstance(axis, Iterable) else [axis])]
    if any(not -count <= a < count for a in axes) or len({a % count for a in axes}) < len(axes):
        raise ValueError(
            f"sum takes distinct axes of the batch {batch}, not {axis}; "
            "lqcd.contract sums over sites, and lqcd.einsum over spin and colour"
        )
    return [a % count for a in axes]


class BatchedField(Field):
    """Batches index and broadcast as in NumPy. Indexing copies, and broadcasting does not."""

    _adding_advice = "make it a field first, with from_array"
    _storage: core.Field = cast(Any, cached_property(work_out))  # only a conjugate is made without one

    @classmethod
    @traceable
    def stack(cls, fields: Iterable[Self]) -> Self:
        """Joins fields of one batch along a new first axis."""
        members = [checks.instance("each field", field, cls) for field in fields]
        if isinstance(fields, Iterator):  # which hides from `traceable` whether its members are traced
            return cls.stack(members)
        if not members or any(member.batch != members[0].batch for member in members):
            raise ValueError(
                f"stack needs one or more fields of the same batch, not {[m.batch for m in members]}"
            )
        parities = {member._storage.parity for member in members}
        batch, parity = members[0].batch, parities.pop() if len(parities) == 1 else BOTH
        stacked = empty_like(members[0], (len(members), *batch), parity=parity)
        for i, member in enumerate(members):
            check_compatible(stacked, member)
            place = view(stacked, batch, i * math.prod(batch))
            if member._storage.parity == parity:
                stored.copy(stacked.lattice, place._storage, member._storage)
            else:
                set_sum(place, 1, member)
        return stacked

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

    def __len__(self) -> int:
        if not self._batch:
            raise TypeError(f"this {type(self).__name__} has no batch, and so no len()")
        return self._batch[0]

    def __bool__(self) -> bool:
        return True  # and not by its length

    def reshape(self, *batch: int | Sequence[int]) -> Self:
        """A copy with another batch of the same size, in which one length may be -1."""
        try:
            return self._select(self._item_numbers().reshape(*batch))  # type: ignore[arg-type]
        except ValueError:
            raise ValueError(
                f"reshape takes the new batch alone, and {self._batch} cannot become "
                f"{batch[0] if len(batch) == 1 else batch}"
            ) from None

    def sum(self, axis: int | Sequence[int]) -> Self:
        """The sum over one or several axes of the batch. Negative ones count from the batch's end."""
        count, axes = len(self._batch), checked_axes(self._batch, axis)
        items = np.moveaxis(self._item_numbers(), axes, range(count - len(axes), count))
        kept, summed = items.shape[: count - len(axes)], items.shape[count - len(axes) :]
        return mixed(self, items.reshape(*kept, math.prod(summed)))

    def conj(self) -> Self:
        """The complex conjugate of every number. It takes no memory in `einsum` and `contract`."""
        return lazy_conjugate(self)

    def fft(self, directions: str = "xyzt") -> Self:
        """The sum over x of exp(-i p.x) field(x) along those directions, as `numpy.fft.fftn` has it.

        The result has p = 2 pi n / L at the site n.
        """
        return transformed(on_all_sites(self), directions, inverse=False)

    def ifft(self, directions: str = "xyzt") -> Self:
        """The inverse of `fft`: the mean over p of exp(+i p.x) field(p)."""
        return transformed(on_all_sites(self), directions, inverse=True)

    def _plus_number(self, value: Any) -> Self:
        """Only 0, with which `sum(fields)` starts."""
        if np.any(value):
            raise TypeError(f"a number cannot be added to a {type(self).__name__}; {self._adding_advice}")
        return self * np.ones(np.shape(value))

    def _plus(self, factor: complex, other: object) -> Self:
        if type(other) is not type(self):
            value = as_factor(other, self._lattice)
            return NotImplemented if value is None else self._plus_number(factor * value)
        parity = self._storage.parity if self._storage.parity == other._storage.parity else BOTH
        return set_sum(empty_like(self, common_batch(self, other), parity=parity), 1, self, factor, other)

    def __add__(self, other: object) -> Self:
        return self._plus(1, other)

    def __radd__(self, other: object) -> Self:
        return self._plus(1, other)

    def __sub__(self, other: object) -> Self:
        return self._plus(-1, other)

    def __rsub__(self, other: object) -> Self:
        return (-self)._plus(1, other)

    def __mul__(self, other: object) -> Self:
        factor = as_factor(other, self._lattice)
        if factor is None:
            return NotImplemented
        if isinstance(factor, complex):
            return set_sum(empty_like(self), factor, self)
        try:
            items, weights = np.broadcast_arrays(self._item_numbers(), factor)
        except ValueError:
            raise ValueError(
                f"an array multiplies a field over its batch, and {factor.shape} does not broadcast with "
                f"{self._batch}; lqcd.einsum reaches spin and colour"
            ) from None
        return mixed(self, items[..., None], weights[..., None])

    __rmul__ = __mul__

    def __truediv__(self, other: object) -> Self:
        if isinstance(other, numbers.Complex):
            return self * (1 / complex(other))
        divisor = as_factor(other, self._lattice)
        if divisor is not None and not np.all(divisor):
            raise ZeroDivisionError("a field is divided by zero")
        return NotImplemented if divisor is None else self * (1 / divisor)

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


def on_all_sites(field: B) -> B:
    """The field itself, or if it has one parity a copy with zeros on the other."""
    return field if field._storage.parity == BOTH else set_sum(empty_like(field, parity=BOTH), 1, field)


def mixed(field: B, items: NDArray[np.integer], weights: ArrayLike = 1) -> B:
    """The sums of weights * field[items] over the last axis of `items`, which counts through the batch."""
    if not items.size:
        return zeros_like(field, items.shape[:-1])
    out, table = empty_like(field, items.shape[:-1]), np.empty(items.shape, WEIGHTED_ITEM)
    own, table["item"], table["weight"] = out._storage, items, weights
    kernels.mix_items(
        field._lattice, own.items, own.parity, out=own, source=field, table=table, terms=items.shape[-1]
    )
    return out


def set_sum(result: B, a: complex, x: B, b: complex = 0, y: B | None = None) -> B:
    """result = a x + b y. A field of one parity is zero on the other."""
    for _, (own, *operands) in runs(result._batch, result, x, *([] if y is None else [y])):
        terms = list(zip((a, b), operands, strict=False))
        by_parity = own.parity == BOTH and any(operand.parity != BOTH for operand in operands)
        for parity in (EVEN, ODD) if by_parity else (own.parity,):
            out = stored.part(own, parity=parity) if by_parity else own
            present = [term for term in terms if term[1].parity in (parity, BOTH)]
            if not present:
                out.set(None)
                continue
            (alpha, first), (beta, second) = present[0], (*present, (0, None))[1]
            kernels.combine(result._lattice, own.items, parity, out=out, a=alpha, x=first, b=beta, y=second)
    return result


def products(field: B, other: B) -> np.ndarray:
    """Re <field, other>, Im <field, other> and |other|^2 for each member, over the sites that both have."""
    batch, parities = common_batch(field, other), {field._storage.parity, other._storage.parity}
    if parities == {EVEN, ODD}:
        return np.zeros((*batch, 3))
    sums = np.empty((math.prod(batch), 3))
    for items, (x, y) in runs(batch, field, other):
        sums[items] = kernels.products(field._lattice, len(sums[items]), min(parities), x=x, y=y)
    return global_sum(field._lattice, sums).reshape(*batch, 3)
