"""What multigrid needs of a Wilson operator."""

from typing import Any

import numpy as np

from lqcd._fields.base import empty_like, storage_of
from lqcd._fields.spinor import SpinorField
from lqcd._quarks.protocols import Face, Mass
from lqcd._quarks.wilson.matrix import WilsonMatrix
from lqcd._runtime import core, kernels
from lqcd._runtime.fork_safe import cached_property
from lqcd._runtime.lattice import EVEN

CHIRAL_PROJECTORS = np.diag([1, 1, 0, 0]), np.diag([0, 0, 1, 1])


class WilsonCoarsening:
    """A Coarsening."""

    def __init__(self, D: Any) -> None:
        self._D = D
        self._matrix: WilsonMatrix = D._wilson

    @cached_property
    def _kernel(self) -> core.Wilson:
        return self._matrix.without_twist().kernel("single", inverse=False)

    def image(self, psi: SpinorField, chirality: int) -> SpinorField:
        out, part = empty_like(psi), psi.gamma(CHIRAL_PROJECTORS[chirality])
        self._kernel.whole().apply(storage_of(out), storage_of(part), 1, False)
        return out

    def hop_into_blocks(self, out: core.Buffer, psi: SpinorField, face: Face) -> None:
        kernels.hop_into_blocks(
            psi.lattice,
            storage_of(psi).items,
            EVEN,
            face.blocks * face.slots,
            psi=psi,
            links=self._matrix.links("single"),
            blocks=out.address,
            members=face.members.address,
            slots=face.slots,
            mu=face.mu,
            step=face.step,
            factor=-self._matrix.kappa * (self._matrix.spatial_weight if face.mu < 3 else 1),
            boundary=self._matrix.boundary,
            ghost_directions=1 << face.mu,
        )

    def smoother(self, coefficients: tuple[float, ...], precision: str) -> core.Operator:
        return self._matrix.kernel(precision).smoother(coefficients)

    def mass_over(self, base: Any) -> Mass | None:
        own, other = self._matrix, base._wilson
        hops, others = ((m.boundary, m.spatial_weight, m.local.U.open_time) for m in (own, other))
        if hops != others or (own.kappa and not other.kappa):
            return None
        scale = 1 if own.kappa == other.kappa else own.kappa / other.kappa
        if not own.local.is_scaled(other.local, scale):
            return None
        return Mass(scale, own.local.twist, own.local.flip, own.local.flavours)

    def anisotropy(self) -> float:
        return 1 / self._matrix.spatial_weight

    def one_flavour(self) -> Any:
        return self._D.replace(epsilon=None) if self._D.doublet else self._D
