"""The clover term."""

import math
from typing import Any, Self

import numpy as np

from lqcd import _checks, _core
from lqcd._errors import SingularError
from lqcd._fields import storage as stored
from lqcd._fields.base import Field
from lqcd._fields.gauge import GaugeField
from lqcd._fields.orders import CLOVER_ORDERS, SCALAR_ORDERS, Layout
from lqcd._fields.spinor import SpinorField
from lqcd._lattice import Lattice

BLOCK_REALS, PAULI_REALS = 36, 28  # for one chirality: any Hermitian block, and one made from links


class CloverField(Field):
    """Two Hermitian 6x6 blocks a site, for spins 0, 1 and spins 2, 3, indexed by 3 * spin + colour."""

    _orders = CLOVER_ORDERS
    _matrix = (6, 6)

    @classmethod
    def _layout_on(cls, lattice: Lattice, order: str) -> Layout:
        return Layout.of(
            lattice, cls._orders, order, (1, BLOCK_REALS // 2) if order == "packed" else cls._matrix
        )

    @classmethod
    def from_array(
        cls, lattice: Lattice, array: Any, *, order: str = "lexicographic", precision: str = "double"
    ) -> Self:
        """Copies this rank's block in, from any array on the host or a GPU. Blocks must be Hermitian."""
        layout = cls._layout_on(_checks.instance("lattice", lattice, Lattice), order)
        if order == "packed":
            return cls._read(layout, array, (2,), precision)
        field = cls._empty(lattice, (2,), precision, reals=BLOCK_REALS)
        full = cls._read(layout, array, (2,), "double" if precision == "double" else "single")
        maxima = lattice._max(lattice._launch("fold_clover", 2, out=field._storage, source=full._storage))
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
        _checks.instance("U", U, GaugeField)
        coefficient = _checks.real("coefficient", coefficient)
        field = cls._empty(U.lattice, (2,), U.precision, reals=PAULI_REALS)
        strength = U._field_strength("double" if U.precision == "double" else "single", 10)
        U.lattice._launch(
            "make_clover", 2, out=field._storage, strength=strength._storage, coefficient=coefficient
        )
        return field

    def _blocks(
        self, kernel: str, shift: float | None, precision: str | None = None, **members: Any
    ) -> tuple[Self, np.ndarray]:
        """Runs a kernel on C, or on C^2 + shift. Returns its output, and its sums over the lattice."""
        lattice = self._lattice
        out = self._empty(lattice, (2,), precision or self.precision, reals=BLOCK_REALS)
        members |= {"source": self._storage, "squared": shift is not None, "shift": shift or 0.0}
        return out, lattice._launch(kernel, 2, out=out._storage, **members)

    def _export(self, order: str) -> tuple[Layout, _core.Field]:
        layout, precision = (
            self._layout_on(self._lattice, order),
            "single" if self.precision == "half" else self.precision,
        )
        if order == "packed":
            return layout, self._blocks("square_clover", None, precision)[0]._storage
        full = self._empty(self._lattice, (2,), precision)._storage
        self._lattice._launch("unfold_clover", 2, out=full, source=self._storage)
        return layout, full

    def squared(self, shift: float = 0) -> Self:
        """C^2 + shift."""
        return self._blocks("square_clover", _checks.real("shift", shift))[0]

    def _first_marked_site(self, marks: _core.Field) -> tuple[int, ...]:
        lattice, local = self._lattice, np.empty((2, *self._lattice.local_shape), complex)
        Layout.of(lattice, SCALAR_ORDERS, "lexicographic", (1, 1)).write(marks, local, (2,))
        found = np.argwhere(local.real.any(axis=0))[:1] + lattice._origin[::-1]
        first = np.ravel_multi_index(tuple(found[0]), lattice.shape) if found.size else math.inf
        index = int(-lattice._max(np.array([-first], float))[0])
        return tuple(int(c) for c in np.unravel_index(index, lattice.shape)[::-1])

    def _invert(self, shift: float | None = None) -> tuple[Self, tuple[float, float]]:
        """The inverse of C, or of C^2 + shift, with the sums of log |det| over even and odd sites."""
        lattice = self._lattice
        inverse, sums = self._blocks("invert_clover", shift)
        even, odd, unsafe = lattice._sum(sums).sum(axis=0)
        if unsafe:
            marks = self._empty(lattice, (2,), "single", reals=2)._storage
            rounding = 2 * stored.ROUNDING[self.precision]
            inverse, sums = self._blocks("invert_any_clover", shift, singular=marks, rounding=rounding)
            even, odd, singular = lattice._sum(sums).sum(axis=0)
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
        self._check_compatible(psi)
        out, own = psi._like(), psi._storage
        self._lattice._launch(
            "multiply_clover", own.items, own.parity, out=out._storage, clover=self._storage, source=own
        )
        return out
