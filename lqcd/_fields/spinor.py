"""Quark fields."""

import numbers
import os
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from lqcd import _checks
from lqcd._fields import storage as stored
from lqcd._fields.base import Slabs
from lqcd._fields.batched import BatchedField, checked_batch, common_batch
from lqcd._fields.orders import SPINOR_ORDERS, Layout
from lqcd._fields.scalar import ScalarField
from lqcd._gamma import gamma_matrix
from lqcd._lattice import BOTH, EVEN, ODD, Lattice
from lqcd._random import Random


class SpinorField(BatchedField):
    """Spinors of shape (*batch, t, z, y, x, 4, 3), on all sites or on those of one parity.

    A doublet is a batch whose last axis, of length 2, is flavour. Unlike other fields, a SpinorField can be
    changed in place.
    """

    _orders = SPINOR_ORDERS
    _matrix = (4, 3)

    @classmethod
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
        lattice = _checks.instance("lattice", lattice, Lattice)
        layout = Layout.of(lattice, cls._orders, order, cls._matrix, stored.parity_code(parity))
        return cls._read(layout, array, None, precision)

    @classmethod
    def _from_slabs(
        cls, lattice: Lattice, batch: tuple[int, ...], slabs: Slabs, *, precision: str = "double"
    ) -> Self:
        return cls._read_slabs(lattice, batch, slabs, precision)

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
        field = cls._empty(lattice, checked_batch(batch), precision, stored.parity_code(parity))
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
        field = cls._empty(lattice, checked_batch(batch), precision, stored.parity_code(parity))
        own = field._storage
        lattice._launch("gaussian", own.items, own.parity, out=own, key=lattice._random_key(rng))
        return field

    @property
    def parity(self) -> str | None:
        """ "even" or "odd" for a field on those sites alone, else None."""
        return stored.PARITY_NAMES[self._storage.parity]

    def _details(self) -> list[str]:
        return super()._details() + ([f"{self.parity} sites"] if self.parity else [])

    def _on_parity(self, parity: int) -> Self:
        """A copy on those sites, zero where this field has none."""
        field = self._like(parity=parity)
        if self._storage.parity != BOTH and self._storage.parity != parity:
            return field._set_sum(1, self)
        stored.copy(self._lattice, field._storage, stored.part(self._storage, parity=parity))
        return field

    def _whole(self) -> Self:
        """This field, or if it has one parity a copy with zeros on the other."""
        return self._on_parity(BOTH) if self.parity else self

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
        self._storage = self._read(self._layout(order), array, self._batch, self.precision)._storage

    def write(self, path: str | os.PathLike[str]) -> None:
        """Saves the field as a SciDAC file, from which `read_spinor` restores batch, parity and precision.

        The file appears under its name only when it is whole. Collective: the first rank writes for all.
        """
        from lqcd._io.spinor import write_spinor

        write_spinor(self, path)

    def __setitem__(self, index: Any, value: Self) -> None:
        self._check_compatible(_checks.instance("what is assigned", value, SpinorField))
        if value.parity != self.parity:
            if self.parity:
                raise ValueError(f"a field on {self.parity} sites takes only such fields; use .{self.parity}")
            value = value._on_parity(BOTH)
        outs = np.asarray(self._item_numbers()[index])
        try:
            sources = np.broadcast_to(value._item_numbers(), outs.shape)
        except ValueError:
            raise ValueError(f"a batch of {value.batch} does not fit one of {outs.shape}") from None
        source = value.copy() if value is self else value
        stored.copy_items(
            self._lattice, self._storage, outs.ravel().tolist(), source._storage, sources.ravel().tolist()
        )

    def _add_in_place(self, factor: complex, other: Any) -> Self:
        if not isinstance(other, type(self)):
            return NotImplemented
        if common_batch(self, other) != self._batch:
            raise ValueError(f"a batch of {other.batch} cannot be added in place to one of {self._batch}")
        if self.parity not in (None, other.parity):
            self._storage = self._plus(factor, other)._storage
            return self
        return self._set_sum(1, self, factor, other)

    def __iadd__(self, other: Self) -> Self:
        return self._add_in_place(1, other)

    def __isub__(self, other: Self) -> Self:
        return self._add_in_place(-1, other)

    def __imul__(self, factor: Any) -> Self:
        if not isinstance(factor, numbers.Complex):
            return NotImplemented
        return self._set_sum(_checks.number("a field's factor", factor), self)

    def __itruediv__(self, divisor: Any) -> Self:
        return self.__imul__(1 / complex(divisor)) if isinstance(divisor, numbers.Complex) else NotImplemented

    def vdot(self, other: Self) -> complex:
        """The sum of conj(self) * other over the whole lattice and the whole batch."""
        sums = self._products(_checks.instance("other", other, type(self)))
        return complex(sums[..., 0].sum(), sums[..., 1].sum())

    def inner(self, other: Self) -> ScalarField:
        """The sum of conj(self) * other over spin and colour, for each site and member of the batch."""
        batch = common_batch(self, _checks.instance("other", other, type(self)))
        out = ScalarField._empty(self._lattice, batch, self.precision)
        left, right = self._whole()._spread(batch), other._whole()._spread(batch)
        self._lattice._launch("inner", out._storage.items, out=out._storage, left=left, right=right)
        return out

    def gamma(self, name: str | ArrayLike) -> Self:
        """Gamma psi, for "1", a product such as "g5" or "gtg5", or a 4x4 array."""
        own, out = self._storage, self._like()
        self._lattice._launch(
            "multiply_spin", own.items, own.parity, out=out._storage, matrix=gamma_matrix(name), source=own
        )
        return out

    def shift(self, mu: int, steps: int = 1, boundary: Sequence[complex] = (1, 1, 1, -1)) -> Self:
        """The value at x + steps * mu, where psi(x + L_mu) = boundary[mu] psi(x)."""
        return self._shifted(mu, steps, _checks.boundary(boundary)[_checks.integer("mu", mu, 0, 3)])
