"""What multigrid needs of a Wilson operator."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from lqcd._fields.base import empty_like, storage_of
from lqcd._fields.gamma import gamma_matrix
from lqcd._fields.matrix import MatrixField
from lqcd._fields.spinor import SpinorField
from lqcd._gauge.links import sloppy_links
from lqcd._quarks.protocols import Mass
from lqcd._quarks.wilson.matrix import WilsonMatrix
from lqcd._runtime import core
from lqcd._runtime.fork_safe import cached_property

CHIRAL_PROJECTORS = np.diag([1, 1, 0, 0]), np.diag([0, 0, 1, 1])


class WilsonCoarsening:
    """A Coarsening."""

    def __init__(self, D: Any) -> None:
        self._D = D
        self._matrix: WilsonMatrix = D._wilson

    @cached_property
    def _links(self) -> list[MatrixField]:
        return list(sloppy_links(self._D.U, "single"))

    @cached_property
    def _kernel(self) -> core.Wilson:
        return self._matrix.without_twist().kernel("single", inverse=False)

    def images(self, psi: SpinorField, hop: tuple[int, int] | None) -> Iterator[SpinorField]:
        if hop is None:
            for projector in CHIRAL_PROJECTORS:
                out = empty_like(psi)
                self._kernel.whole().apply(storage_of(out), storage_of(psi.gamma(projector)), 1, False)
                yield out
            return
        (mu, step), boundary = hop, self._matrix.boundary
        if step > 0:
            psi = self._links[mu] @ psi.shift(mu, 1, boundary)
        else:
            psi = (self._links[mu].H @ psi).shift(mu, -1, boundary)
        spin = -self._matrix.kappa * (np.eye(4) - step * gamma_matrix("g" + "xyzt"[mu]))
        for projector in CHIRAL_PROJECTORS:
            yield psi.gamma(spin @ projector)

    def mass_over(self, base: Any) -> Mass | None:
        own, other = self._matrix, base._wilson
        if (
            own.local.U is not other.local.U
            or own.boundary != other.boundary
            or (own.kappa and not other.kappa)
        ):
            return None
        scale = 1 if own.kappa == other.kappa else own.kappa / other.kappa
        if not own.local.is_scaled(other.local, scale):
            return None
        return Mass(scale, own.local.twist, own.local.flip, own.local.flavours)

    def one_flavour(self) -> Any:
        return self._D.replace(epsilon=None) if self._D.doublet else self._D
