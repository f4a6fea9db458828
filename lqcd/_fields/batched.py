"""Fields that come in batches and form a vector space."""

import math
import numbers
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from lqcd import _checks, _core
from lqcd._fields import storage as stored
from lqcd._fields.base import Field
from lqcd._lattice import BOTH, EVEN, ODD


def _phase_power(phase: complex, exponent: int) -> complex:
    """Exact for 1, -1, i and -i, and of modulus 1 however large the exponent.

    Python multiplies only up to an exponent of 100, and beyond that goes through a rounded angle.
    """
    if exponent <= 100 or not phase:
        return phase ** min(exponent, 100)
    power: complex = 1
    for bit in f"{exponent:b}":
        power *= power * phase if bit == "1" else power
        power /= abs(power)
    return power


def checked_batch(batch: Any) -> tuple[int, ...]:
    return tuple(
        _checks.integer("a batch's length", n, 0) for n in (batch if np.iterable(batch) else [batch])
    )


def common_batch(first: Field, second: Field) -> tuple[int, ...]:
    """The batch that two fields broadcast to, once it is clear that they can be combined."""
    first._check_compatible(second)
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
        selected = self._like(batch=items.shape)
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

    def _view(self, batch: tuple[int, ...] | None = None, first: int = 0, parity: int | None = None) -> Self:
        """A field in the same memory: items from `first` on, or one parity. It must not reach a user."""
        batch = self._batch if batch is None else batch
        return self._wrap(self._lattice, stored.part(self._storage, first, math.prod(batch), parity), batch)

    def _spread(self, batch: tuple[int, ...]) -> _core.Field:
        """Storage that a kernel over `batch` can read. Kernels repeat a single item by themselves."""
        if self._storage.items in (1, math.prod(batch)):
            return self._storage
        return self._select(np.broadcast_to(self._item_numbers(), batch))._storage

    def _set_sum(self, a: complex, x: Self, b: complex = 0, y: Self | None = None) -> Self:
        """self = a x + b y. A field of one parity is zero on the other."""
        terms = [(factor, term._spread(self._batch)) for factor, term in ((a, x), (b, y)) if term is not None]
        own = self._storage
        mixed = own.parity == BOTH and any(term.parity != BOTH for _, term in terms)
        for parity in (EVEN, ODD) if mixed else (own.parity,):
            out = stored.part(own, parity=parity) if mixed else own
            present = [term for term in terms if term[1].parity in (parity, BOTH)]
            if not present:
                out.set(None)
                continue
            members = dict(zip("axby", (value for term in present for value in term), strict=False))
            self._lattice._launch("combine", own.items, parity, out=out, **members)
        return self

    def _plus(self, factor: complex, other: Any) -> Self:
        if type(other) is not type(self):
            return NotImplemented
        parity = self._storage.parity if self._storage.parity == other._storage.parity else BOTH
        return self._like(common_batch(self, other), parity=parity)._set_sum(1, self, factor, other)

    def __add__(self, other: Self) -> Self:
        return self._plus(1, other)

    def __sub__(self, other: Self) -> Self:
        return self._plus(-1, other)

    def __mul__(self, factor: Any) -> Self:
        if not isinstance(factor, numbers.Complex):
            return NotImplemented
        return self._like()._set_sum(_checks.number("a field's factor", factor), self)

    __rmul__ = __mul__

    def __truediv__(self, divisor: Any) -> Self:
        return self * (1 / complex(divisor)) if isinstance(divisor, numbers.Complex) else NotImplemented

    def __neg__(self) -> Self:
        return self * -1

    def _products(self, other: Self) -> np.ndarray:
        """Re <self, other>, Im <self, other> and |other|^2 for each member, over the sites that both have."""
        batch, parities = common_batch(self, other), {self._storage.parity, other._storage.parity}
        if parities == {EVEN, ODD}:
            return np.zeros((*batch, 3))
        sums = self._lattice._launch(
            "products", math.prod(batch), min(parities), x=self._spread(batch), y=other._spread(batch)
        )
        return self._lattice._sum(sums).reshape(*batch, 3)

    def norm2(self) -> float:
        """The sum of |z|^2 over the whole lattice and the whole batch."""
        return float(self._products(self)[..., 2].sum())

    def _slice_sums(self) -> np.ndarray:
        """For each member and global t, the sums of its first number (re, im) and of all its |z|^2."""
        lattice, own = self._lattice, self._storage
        slices, *space = lattice.local_shape
        local = lattice._launch(
            "slice_sums", own.items * slices, own.parity, math.prod(space) // 2, source=own
        )
        sums = np.zeros((*self._batch, lattice.shape[0], 3))
        sums[..., lattice.local_slices[0], :] = local.reshape(*self._batch, slices, 3)
        return lattice._sum(sums)

    def _shifted(self, mu: int, steps: int, phase: complex = 1) -> Self:
        """The value at x + steps * mu, where going once around the lattice gives `phase`."""
        lattice, mu = self._lattice, _checks.integer("mu", mu, 0, 3)
        if lattice._grid[mu] > 1:  # along other directions the ranks need not wait for each other
            lattice._require_same(mu=mu, steps=steps, boundary=phase)
        steps, extent = _checks.integer("steps", steps), lattice.extents[mu]
        step, (windings, remaining) = 1 if steps > 0 else -1, divmod(abs(steps), extent)
        phase = phase if step > 0 else complex(phase).conjugate()
        outer = lattice._origin[mu] == (extent - lattice._local[mu] if step > 0 else 0)
        field = self * _phase_power(phase, windings) if windings or not remaining else self
        for _ in range(remaining):
            own = field._storage
            field = self._like(parity=own.parity if own.parity == BOTH else 1 - own.parity)
            members = {
                "out": field._storage,
                "source": stored.part(own),
                "mu": mu,
                "step": step,
                "phase": complex(phase if outer else 1),
            }
            _core.launch(lattice._core, "shift", own.items, field._storage.parity, 0, 1 << mu, **members)
        return field
