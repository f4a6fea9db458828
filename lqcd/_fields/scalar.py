"""Fields of one complex number a site."""

from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from lqcd._fields.base import Field, empty, empty_like
from lqcd._fields.batched import BatchedField, set_sum
from lqcd._fields.broadcast import common_batch, launch
from lqcd._fields.factors import as_factor
from lqcd._fields.orders import SCALAR_ORDERS, Layout
from lqcd._fields.shifts import shifted
from lqcd._fields.slices import slice_sums
from lqcd._runtime import checks, core, kernels
from lqcd._runtime.lattice import Lattice
from lqcd._runtime.tracing import traceable

MULTIPLIED_POWERS = 100  # whole exponents up to this are products, which keep a real field real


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

    Arithmetic with numbers and other ScalarFields, `abs` and `**` act site by site. A product with spinors,
    matrices or links scales all the numbers of each site, and for links gives a MatrixField.
    """

    _orders = SCALAR_ORDERS
    _matrix = (1, 1)

    @classmethod
    @traceable
    def from_array(
        cls, lattice: Lattice, array: Any, *, order: str = "lexicographic", precision: str = "double"
    ) -> Self:
        """Copies this rank's block in, from any array on the host or a complex one on a GPU."""
        layout = Layout.of(lattice, cls._orders, order, cls._matrix)
        return cls._read(layout, array, None, precision)

    @classmethod
    def plane_wave(
        cls, lattice: Lattice, momentum: Sequence[float], t: int | None = None, *, precision: str = "double"
    ) -> Self:
        """exp(+i p.x) with p = 2 pi momentum / L along (x, y, z) or (x, y, z, t); zero off slice `t`."""
        where, components = checked_slice(lattice, t), checked_momentum(momentum, (3, 4))
        turns = [n * np.arange(L) / L for n, L in zip(components, lattice.extents, strict=True)]
        phases = [np.exp(2j * np.pi * (each - np.rint(each))) for each in turns]
        if where != core.ALL_SLICES:
            phases[3] *= np.arange(lattice.extents[3]) == where
        wave = empty(cls, lattice, (), precision)
        kernels.plane_wave(lattice, out=wave, phases=np.concatenate(phases))
        return wave

    @classmethod
    def coordinate(cls, lattice: Lattice, mu: int, *, precision: str = "double") -> Self:
        """Each site's x, y, z or t, for `mu` from 0 to 3. It counts from 0 over the whole lattice."""
        field = empty(cls, lattice, (), precision)
        kernels.coordinates(lattice, out=field, mu=checks.integer("mu", mu, 0, 3))
        return field

    def _constant(self, value: complex) -> Self:
        field = empty_like(self, batch=())
        kernels.fill(self._lattice, out=field, numbers=np.array([value], complex))
        return field

    def _plus_number(self, value: Any) -> Self:
        return self + (self._constant(1) * value if np.ndim(value) else self._constant(value))

    def __mul__(self, other: Any) -> Any:
        if isinstance(other, Field):
            other = other._in_products()
        if not isinstance(other, BatchedField):
            return super().__mul__(other)
        out = empty_like(other, common_batch(self, other))
        launch(kernels.scale_sites, out, {"factor": self, "source": other})
        return out

    __rmul__ = __mul__

    def __truediv__(self, other: Any) -> Self:
        return other.__rtruediv__(self) if isinstance(other, ScalarField) else super().__truediv__(other)

    def __rtruediv__(self, other: Any) -> Any:
        return self._mapped(core.SCALAR_RECIPROCAL).__mul__(other)

    def _mapped(self, function: int, exponent: complex = 0) -> Self:
        out = empty_like(self)
        launch(kernels.map_scalars, out, {"source": self}, function=function, exponent=exponent)
        return out

    def __abs__(self) -> Self:
        return self._mapped(core.SCALAR_ABS)

    def __pow__(self, other: Any) -> Self:
        exponent = as_factor(other, self._lattice)
        if not isinstance(exponent, complex):
            return NotImplemented
        if exponent not in range(-MULTIPLIED_POWERS, MULTIPLIED_POWERS + 1):
            return self._mapped(core.SCALAR_POWER, exponent)
        if not exponent:
            return self._constant(1) * np.ones(self._batch)
        power = base = self if exponent.real > 0 else self._mapped(core.SCALAR_RECIPROCAL)
        for bit in f"{int(abs(exponent)):b}"[1:]:
            power = power * power * base if bit == "1" else power * power
        return power

    def exp(self) -> Self:
        """The exponential at each site."""
        return self._mapped(core.SCALAR_EXP)

    def log(self) -> Self:
        """The natural logarithm at each site, with an imaginary part in (-pi, pi]."""
        return self._mapped(core.SCALAR_LOG)

    def sqrt(self) -> Self:
        """The square root at each site, with a real part that is not negative."""
        return self._mapped(core.SCALAR_SQRT)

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

    def sum(self, axis: int | Sequence[int] | None = None) -> Any:
        """The sum over the whole lattice and the whole batch, or as a field over some axes of the batch.

        `slice_sums().sum(-1)` sums over the lattice and keeps the batch.
        """
        return complex(self.slice_sums().sum()) if axis is None else super().sum(axis)
