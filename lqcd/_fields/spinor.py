"""Quark fields."""

import os
from typing import Self

from numpy.typing import ArrayLike

from lqcd._fields.base import empty_like, write_field
from lqcd._fields.gamma import gamma_matrix
from lqcd._fields.vector import VectorField
from lqcd._runtime import kernels
from lqcd._runtime.tracing import traceable


class SpinorField(VectorField):
    """Spinors of shape (*batch, t, z, y, x, 4, 3), on all sites or on those of one parity.

    A doublet is a batch whose last axis, of length 2, is flavour. Unlike other fields, a SpinorField can be
    changed in place.
    """

    _site_shape = (4, 3)

    def write(self, path: str | os.PathLike[str]) -> None:
        """Saves the field as a SciDAC file, from which `read_spinor` restores batch, parity and precision.

        The file appears under its name only when it is whole. Collective: the first rank writes for all.
        """
        write_field(self, path)

    @traceable
    def gamma(self, name: str | ArrayLike) -> Self:
        """Gamma psi, for "1", a product such as "g5" or "gtg5", or a 4x4 array."""
        own, out = self._storage, empty_like(self)
        kernels.multiply_spin(
            self._lattice, own.items, own.parity, out=out, matrix=gamma_matrix(name), source=own
        )
        return out
