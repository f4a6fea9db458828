"""The clover term."""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from lqcd._fields import storage as stored
from lqcd._fields.base import Field, check_compatible, empty, empty_like, storage_of, wrap
from lqcd._fields.open_time import clear_boundaries
from lqcd._fields.orders import CLOVER_ORDERS, SCALAR_ORDERS, Layout
from lqcd._fields.spinor import SpinorField
from lqcd._fields.storage import working_precision
from lqcd._gauge.field import GaugeField
from lqcd._gauge.links import field_strength_as
from lqcd._runtime import checks, core, kernels
from lqcd._runtime.errors import SingularError
from lqcd._runtime.lattice import Lattice, block_of
from lqcd._runtime.ranks import global_max, global_sum


class Recipe(NamedTuple):
    """C = d + K, or if `exponential` d exp(K), with K = -sum_{mu<nu} c gamma_mu gamma_nu F_mu_nu.

    c is `spatial` or `temporal`, by the plane. d is `diagonal` next to open boundaries, and elsewhere 1.
    """

    spatial: float = 0
    temporal: float = 0
    diagonal: float = 1
    exponential: bool = False

    @property
    def coefficient(self) -> float:
        """The scale of K, which is 0 only if K is."""
        return self.spatial or self.temporal

    @property
    def weights(self) -> dict[str, Any]:
        """The two c in units of that."""
        unit = self.coefficient or 1
        return {"spatial": self.spatial / unit, "temporal": self.temporal / unit}


class CloverField(Field):
    """Two Hermitian 6x6 blocks a site, for spins 0, 1 and spins 2, 3, indexed by 3 * spin + colour."""

    _orders = CLOVER_ORDERS
    _matrix = (6, 6)

    @classmethod
    def _layout_on(cls, lattice: Lattice, order: str) -> Layout:
        return Layout.of(
            lattice, cls._orders, order, (1, core.BLOCK_REALS // 2) if order == "packed" else cls._matrix
        )

    @classmethod
    def from_array(
        cls, lattice: Lattice, array: Any, *, order: str = "lexicographic", precision: str = "double"
    ) -> Self:
        """Copies this rank's block in, from any array on the host or a GPU. Blocks must be Hermitian."""
        layout = cls._layout_on(checks.instance("lattice", lattice, Lattice), order)
        if order == "packed":
            return cls._read(layout, array, (2,), precision)
        field = empty(cls, lattice, (2,), precision, reals=core.BLOCK_REALS)
        full = cls._read(layout, array, (2,), working_precision(precision))
        maxima = global_max(lattice, kernels.fold_clover(lattice, 2, out=field, source=full))
        asymmetry, size = np.sqrt(maxima.max(axis=0))
        if asymmetry > 1e-5 * size:
            raise ValueError(
                f"clover blocks must be Hermitian, but C - C† has an entry of {asymmetry:.1e}; "
                "a twist belongs in Dirac's mu"
            )
        return field

    @classmethod
    def from_gauge(cls, U: GaugeField, coefficient: float) -> Self:
        """C = 1 - coefficient * sum_{mu<nu} gamma_mu gamma_nu F_mu_nu, with coefficient = kappa * csw."""
        checks.instance("U", U, GaugeField)
        coefficient = checks.real("coefficient", coefficient)
        return wrap(cls, U.lattice, storage_of(made_clover(U, Recipe(coefficient, coefficient))), (2,))

    def _new_blocks(self, precision: str | None = None) -> Self:
        return empty(type(self), self._lattice, (2,), precision or self.precision, reals=core.BLOCK_REALS)

    def _export(self, order: str) -> tuple[Layout, core.Field]:
        layout, precision = (self._layout_on(self._lattice, order), working_precision(self.precision))
        if order == "packed":
            packed = self._new_blocks(precision)
            kernels.square_clover(self._lattice, 2, out=packed, source=self, squared=False, shift=0)
            return layout, storage_of(packed)
        full = storage_of(empty(type(self), self._lattice, (2,), precision))
        kernels.unfold_clover(self._lattice, 2, out=full, source=self)
        return layout, full

    def squared(self, shift: float = 0) -> Self:
        """C^2 + shift."""
        square = self._new_blocks()
        kernels.square_clover(
            self._lattice, 2, out=square, source=self, squared=True, shift=checks.real("shift", shift)
        )
        return square

    def _first_marked_site(self, marks: core.Field) -> tuple[int, ...]:
        lattice, local = self._lattice, np.empty((2, *self._lattice.local_shape), complex)
        Layout.of(lattice, SCALAR_ORDERS, "lexicographic", (1, 1)).write(marks, local, (2,))
        found = np.argwhere(local.real.any(axis=0))[:1] + block_of(lattice).origin[::-1]
        first = np.ravel_multi_index(tuple(found[0]), lattice.shape) if found.size else math.inf
        index = int(-global_max(lattice, np.array([-first], float))[0])
        return tuple(int(c) for c in np.unravel_index(index, lattice.shape)[::-1])

    def _invert(
        self, shift: float | None = None, open_time: bool = False
    ) -> tuple[Self, tuple[float, float]]:
        """The inverse of C, or of C^2 + shift, with the sums of log |det| over even and odd sites.

        With `open_time`, the boundaries get no shift.
        """
        lattice, inverse = self._lattice, self._new_blocks()
        common: dict[str, Any] = {"out": inverse, "source": self, "squared": shift is not None}
        common |= {"shift": shift or 0, "boundary_shift": 0 if open_time else shift or 0}
        sums = kernels.invert_clover(lattice, 2, **common)
        even, odd, unsafe = global_sum(lattice, sums).sum(axis=0)
        if unsafe:
            marks = storage_of(empty(type(self), lattice, (2,), "single", reals=2))
            rounding = 2 * stored.ROUNDING[self.precision]
            sums = kernels.invert_any_clover(lattice, 2, singular=marks, rounding=rounding, **common)
            even, odd, singular = global_sum(lattice, sums).sum(axis=0)
            if singular:
                term = "the clover term" if shift is None else f"C^2 + s, with s = {shift:.6g},"
                raise SingularError(
                    f"{term} is singular at (x, y, z, t) = {self._first_marked_site(marks)} "
                    f"({singular:.0f} blocks in all); change kappa, csw or the twist"
                )
        return inverse, (float(even), float(odd))

    def inverse(self) -> Self:
        """The inverse of each block. Raises SingularError, naming a site, if one has none."""
        return self._invert()[0]

    def log_det(self) -> tuple[float, float]:
        """The sums of log |det C| over even and over odd sites."""
        return self._invert()[1]

    def __matmul__(self, psi: SpinorField) -> SpinorField:
        if not isinstance(psi, SpinorField):
            return NotImplemented
        check_compatible(self, psi)
        out, own = empty_like(psi), storage_of(psi)
        kernels.multiply_clover(self._lattice, own.items, own.parity, out=out, clover=self, source=own)
        return out


def linear_clover(U: GaugeField, recipe: Recipe, precision: str) -> CloverField:
    """d + K."""
    field = empty(CloverField, U.lattice, (2,), precision, reals=core.PAULI_REALS)
    strength = field_strength_as(U, working_precision(U.precision), core.ALGEBRA_REALS)
    factors = {"coefficient": recipe.coefficient, "diagonal": recipe.diagonal} | recipe.weights
    kernels.make_clover(U.lattice, 2, out=field, strength=strength, **factors)
    return field


def made_clover(U: GaugeField, recipe: Recipe) -> CloverField:
    if not recipe.exponential:
        return linear_clover(U, recipe, U.precision)
    linear = linear_clover(U, recipe, working_precision(U.precision))
    field = linear._new_blocks(U.precision)
    kernels.exponentiate_clover(U.lattice, 2, out=field, linear=linear)
    return field


def one_on_boundaries(clover: CloverField) -> CloverField:
    copy = empty_like(clover)
    storage_of(copy).set(storage_of(clover))
    return clear_boundaries(copy, ones=1 if storage_of(copy).reals == core.PAULI_REALS else 6)
