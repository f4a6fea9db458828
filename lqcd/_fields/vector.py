"""Fields that operators act on: vectors with any shape at a site."""

import math
import numbers
from collections.abc import Sequence
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from lqcd._fields import storage as stored
from lqcd._fields.base import check_compatible, empty, empty_like
from lqcd._fields.batched import BatchedField, checked_batch, products, set_sum, view
from lqcd._fields.boundary import checked_boundary
from lqcd._fields.broadcast import common_batch, launch
from lqcd._fields.conjugates import about_to_change, work_out
from lqcd._fields.orders import SPINOR_ORDERS, VECTOR_ORDERS, Layout
from lqcd._fields.scalar import ScalarField
from lqcd._fields.shifts import shifted
from lqcd._runtime import checks, kernels
from lqcd._runtime.lattice import BOTH, EVEN, ODD, Lattice
from lqcd._runtime.random import Random
from lqcd._runtime.ranks import random_key
from lqcd._runtime.tracing import traceable

V = TypeVar("V", bound="VectorField")


class VectorField(BatchedField):
    """Vectors of shape (*batch, t, z, y, x, *site shape), on all sites or on those of one parity.

    A kind of vector is a subclass that sets `_site_shape`, with one or two axes. Unlike other fields, a
    vector can be changed in place.
    """

    _site_shape: ClassVar[tuple[int, ...]]

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        *rows, columns = cls._site_shape
        cls._matrix = (math.prod(rows), columns)
        cls._orders = SPINOR_ORDERS if rows else VECTOR_ORDERS

    @classmethod
    @traceable
    def from_array(
        cls,
        lattice: Lattice,
        array: Any,
        *,
        order: str = "lexicographic",
        precision: str = "double",
        parity: str | None = None,
    ) -> Self:
        """Copies this rank's block in, from any array on the host or a GPU; with `parity`, those sites."""
        layout = Layout.of(lattice, cls._orders, order, cls._matrix, stored.parity_code(parity))
        return cls._read(layout, array, None, precision)

    @classmethod
    def zeros(
        cls,
        lattice: Lattice,
        batch: int | Sequence[int] = (),
        *,
        precision: str = "double",
        parity: str | None = None,
    ) -> Self:
        """A field of zeros."""
        field = empty(cls, lattice, checked_batch(batch), precision, stored.parity_code(parity))
        field._storage.set(None)
        return field

    @classmethod
    def gaussian(
        cls,
        lattice: Lattice,
        rng: Random | int,
        batch: int | Sequence[int] = (),
        *,
        precision: str = "double",
        parity: str | None = None,
    ) -> Self:
        """Noise distributed as exp(-|psi|^2), so that each complex component has mean |z|^2 = 1."""
        field = empty(cls, lattice, checked_batch(batch), precision, stored.parity_code(parity))
        own = field._storage
        kernels.gaussian(lattice, own.items, own.parity, out=own, key=random_key(lattice, rng))
        return field

    @property
    def parity(self) -> str | None:
        """ "even" or "odd" for a field on those sites alone, else None."""
        return stored.PARITY_NAMES[(self._source or self)._storage.parity]

    @classmethod
    def _kind(cls) -> type[Self]:
        """The class that gave the shape at a site."""
        return next(kind for kind in cls.__mro__ if "_site_shape" in vars(kind))

    def _pickled_options(self) -> dict[str, Any]:
        return {"parity": self.parity} if self.parity else {}

    def _details(self) -> list[str]:
        return super()._details() + ([f"{self.parity} sites"] if self.parity else [])

    def _on_parity(self, parity: int) -> Self:
        """A copy on those sites, zero where this field has none."""
        field = empty_like(self, parity=parity)
        if self._storage.parity != BOTH and self._storage.parity != parity:
            return set_sum(field, 1, self)
        stored.copy(self._lattice, field._storage, stored.part(self._storage, parity=parity))
        return field

    @property
    def even(self) -> Self:
        """A copy of the even sites."""
        return self._on_parity(EVEN)

    @property
    def odd(self) -> Self:
        """A copy of the odd sites."""
        return self._on_parity(ODD)

    def copy(self) -> Self:
        """An independent field with the same numbers."""
        return self._on_parity(self._storage.parity)

    def __copy__(self) -> Self:
        return self.copy()

    def assign(self, array: Any, order: str = "lexicographic") -> None:
        """Refills the field from an array of its own batch. A refused array leaves it unchanged."""
        work_out(self)
        self._storage = self._read(self._layout(order), array, self._batch, self.precision)._storage

    def __setitem__(self, index: Any, value: Self) -> None:
        check_compatible(self, checks.instance("what is assigned", value, self._kind()))
        if value.parity != self.parity:
            if self.parity:
                raise ValueError(f"a field on {self.parity} sites takes only such fields; use .{self.parity}")
            value = value._on_parity(BOTH)
        outs = np.asarray(self._item_numbers()[index])
        try:
            sources = np.broadcast_to(value._item_numbers(), outs.shape)
        except ValueError:
            raise ValueError(f"a batch of {value.batch} does not fit one of {outs.shape}") from None
        about_to_change(self)
        source = value.copy() if value is self else value
        stored.copy_items(
            self._lattice, self._storage, outs.ravel().tolist(), source._storage, sources.ravel().tolist()
        )

    def _add_in_place(self, factor: complex, other: object) -> Self:
        if not isinstance(other, type(self)):
            return NotImplemented
        if common_batch(self, other) != self._batch:
            raise ValueError(f"a batch of {other.batch} cannot be added in place to one of {self._batch}")
        if self.parity not in (None, other.parity):
            self._storage = self._plus(factor, other)._storage
            return self
        about_to_change(self)
        return set_sum(self, 1, self, factor, other)

    def __iadd__(self, other: object) -> Self:
        return self._add_in_place(1, other)

    def __isub__(self, other: object) -> Self:
        return self._add_in_place(-1, other)

    def __imul__(self, factor: object) -> Self:
        if not isinstance(factor, numbers.Complex):
            return NotImplemented
        about_to_change(self)
        return set_sum(self, checks.number("a field's factor", factor), self)

    def __itruediv__(self, divisor: object) -> Self:
        return self.__imul__(1 / complex(divisor)) if isinstance(divisor, numbers.Complex) else NotImplemented

    @traceable
    def vdot(self, other: Self) -> complex:
        """The sum of conj(self) * other over the whole lattice and the whole batch."""
        sums = products(self, checks.instance("other", other, type(self)))
        return complex(sums[..., 0].sum(), sums[..., 1].sum())

    @traceable
    def inner(self, other: Self) -> ScalarField:
        """The sum of conj(self) * other over spin and colour, for each site and member of the batch."""
        batch = common_batch(self, checks.instance("other", other, type(self)))
        out = empty(ScalarField, self._lattice, batch, self.precision)
        parities = {self._storage.parity, other._storage.parity}
        if parities != {BOTH}:
            out._storage.set(None)
        if parities != {EVEN, ODD}:
            launch(kernels.inner, view(out, parity=min(parities)), {"left": self, "right": other})
        return out

    def shift(self, mu: int, steps: int = 1, boundary: Sequence[complex] = (1, 1, 1, -1)) -> Self:
        """The value at x + steps * mu, where psi(x + L_mu) = boundary[mu] psi(x)."""
        return shifted(self, mu, steps, checked_boundary(boundary))
