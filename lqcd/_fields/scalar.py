"""Fields of one complex number a site."""

import numbers
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from lqcd._fields.base import Field, empty, empty_like
from lqcd._fields.batched import BatchedField, common_batch, set_sum
from lqcd._fields.orders import SCALAR_ORDERS, Layout
from lqcd._fields.shifts import shifted
from lqcd._fields.slices import slice_sums
from lqcd._runtime import checks, core, kernels
from lqcd._runtime.lattice import Lattice


def checked_slice(lattice: Lattice, t: int | None) -> int:
    extents = checks.instance("lattice", lattice, Lattice).extents
    return core.ALL_SLICES if t is None else checks.integer("the time slice t", t, 0, extents[3] - 1)


def checked_momentum(momentum: Any, lengths: tuple[int, ...] = (3,)) -> list[float]:
    """Four components, in units of 2 pi / L."""
    components = list(momentum) if isinstance(momentum, Iterable) else []
    if len(components) not in lengths:
        raise ValueError(
            f"momentum must be {' or '.join(map(str, lengths))} numbers n, with p = 2 pi n / L, "
            f"such as (1, 0, 0), not {momentum!r}"
        )
    return [checks.real("a component of momentum", n) for n in [*components, 0][:4]]


class ScalarField(BatchedField):
    """One complex number a site, of shape (*batch, t, z, y, x).

    Sums and products with numbers and other ScalarFields act site by site. A product with spinors, matrices
    or links scales all the numbers of each site, and for links gives a MatrixField.
    """

    _orders = SCALAR_ORDERS
    _matrix = (1, 1)

    @classmethod
    def from_array(
        cls, lattice: Lattice, array: Any, *, order: str = "lexicographic", precision: str = "double"
    ) -> Self:
        """Copies this rank's block in, from any array on the host or a complex one on a GPU."""
        layout = Layout.of(checks.instance("lattice", lattice, Lattice), cls._orders, order, cls._matrix)
        return cls._read(layout, array, None, precision)

    @classmethod
    def plane_wave(
        cls, lattice: Lattice, momentum: Sequence[float], t: int | None = None, *, precision: str = "double"
    ) -> Self:
        """exp(+i p.x) with p = 2 pi momentum / L along (x, y, z) or (x, y, z, t); zero off slice `t`."""
        where, components = checked_slice(lattice, t), checked_momentum(momentum, (3, 4))
        wave = empty(cls, lattice, (), precision)
        kernels.plane_wave(lattice, out=wave, momentum=components, t=where)
        return wave

    def _plus(self, factor: complex, other: Any) -> Self:
        if isinstance(other, numbers.Complex):
            value, other = checks.number("what is added to a field", other), empty_like(self, batch=())
            kernels.fill(self._lattice, out=other, numbers=np.array([value]))
        return super()._plus(factor, other)

    def __radd__(self, other: complex) -> Self:
        return self._plus(1, other)

    def __rsub__(self, other: complex) -> Self:
        return (-self)._plus(1, other)

    def __mul__(self, other: Any) -> Any:
        if isinstance(other, Field):
            other = other._in_products()
        if not isinstance(other, BatchedField):
            return super().__mul__(other)
        batch = common_batch(self, other)
        out = empty_like(other, batch)
        own = out._storage
        kernels.scale_sites(
            self._lattice,
            own.items,
            own.parity,
            out=own,
            factor=self._spread(batch),
            source=other._spread(batch),
        )
        return out

    __rmul__ = __mul__

    def conj(self) -> Self:
        """The complex conjugate."""
        out = empty_like(self)
        kernels.conjugate(self._lattice, out._storage.items, out=out, source=self)
        return out

    @property
    def real(self) -> Self:
        """The real part."""
        return set_sum(empty_like(self), 0.5, self, 0.5, self.conj())

    @property
    def imag(self) -> Self:
        """The imaginary part."""
        return set_sum(empty_like(self), -0.5j, self, 0.5j, self.conj())

    def shift(self, mu: int, steps: int = 1) -> Self:
        """The value at x + steps * mu."""
        return shifted(self, mu, steps)

    def slice_sums(self) -> NDArray[np.complex128]:
        """The sum over each time slice, of shape (*batch, global t), on every rank."""
        sums = slice_sums(self)
        return sums[..., 0] + 1j * sums[..., 1]

    def sum(self) -> complex:
        """The sum over the whole lattice and the whole batch. `slice_sums().sum(-1)` keeps the batch."""
        return complex(self.slice_sums().sum())
