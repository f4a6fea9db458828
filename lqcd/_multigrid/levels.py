"""The coarse levels for one quark mass, as the cycle takes them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lqcd import _core
from lqcd._errors import SingularError
from lqcd._lattice import Lattice
from lqcd._multigrid.galerkin import CoarseOperator
from lqcd._multigrid.storage import Blocking, Coarse, Matrices, table
from lqcd._multigrid.transfer import Transfer


class Mass(NamedTuple):
    """The operator scale M + 1 - scale + i twist gamma5 tau3 - flip tau1, for an M without a twist."""

    scale: float = 1.0
    twist: float = 0.0
    flip: float = 0.0
    flavours: int = 1

    def local_term(self, untwisted: NDArray[np.complex64]) -> NDArray[np.complex64]:
        size = untwisted.shape[-1]
        twist = np.diag(np.repeat([1j, -1j], size // 2) * self.twist).astype(np.complex64)
        unit = np.eye(size, dtype=np.float32)
        local = self.scale * untwisted + (1 - self.scale) * unit
        if self.flavours == 1:
            return local + twist
        flip = np.broadcast_to(-self.flip * unit, local.shape)
        return np.block([[local + twist, flip], [flip, local - twist]])


class Descent(NamedTuple):
    level: _core.Level
    blocking: Blocking
    restriction: Matrices
    prolongation: Matrices
    smoothing: int

    @classmethod
    def to(cls, level: _core.Level, transfer: Transfer, smoothing: int) -> "Descent":
        return cls(level, transfer.even, transfer.restriction, transfer.prolongation, smoothing)


def _inverse(lattice: Lattice, matrices: NDArray[Any]) -> NDArray[Any]:
    with lattice._together():
        try:
            return np.linalg.inv(matrices)
        except np.linalg.LinAlgError:
            raise SingularError("a coarse operator is singular; change the mass, or the block") from None


class LevelParts:
    """All that a level needs, but for the way to solve it."""

    def __init__(self, operator: CoarseOperator, mass: Mass) -> None:
        self.lattice, parities = operator.lattice, operator.grid.parities
        local = mass.local_term(operator.local)
        inverse = Coarse.from_array(self.lattice, _inverse(self.lattice, local))
        inverses = [Matrices.packed(self.lattice, inverse.some_sites(p, parities)) for p in range(parities)]
        self.local = Matrices.packed(
            self.lattice, Coarse.from_array(self.lattice, local[: len(local) // parities])
        )
        self.hops, self.inverses, self.scale = (*operator.hops, None)[:2], (*inverses, None)[:2], mass.scale

    def level(
        self,
        tolerance: float = 0,
        iterations: int = 0,
        descent: Descent | None = None,
        direct: Matrices | None = None,
    ) -> _core.Level:
        return _core.Level(
            self.lattice._core,
            self.hops,
            self.inverses,
            self.local,
            direct,
            self.scale,
            tolerance,
            iterations,
            descent,
        )

    def direct_level(self) -> _core.Level:
        """One that is solved by the dense inverse of its even-odd operator."""
        lattice, sites, length = self.lattice, self.local.sites, self.local.rows
        size = sites * length
        unit = np.eye(size, dtype=np.complex64).reshape(size, sites, length).swapaxes(0, 1)
        images = Coarse.empty(lattice, sites, size, length)
        self.level().schur(images, Coarse.from_array(lattice, unit))
        columns = _inverse(lattice, images.to_array(lattice).swapaxes(0, 1).reshape(size, size))
        inverse = Coarse.from_array(lattice, columns.reshape(size, sites, length).swapaxes(0, 1))
        matrices = Matrices.packed(lattice, *(inverse.some_items(s * length, length) for s in range(sites)))
        return self.level(direct=matrices._replace(sources=table(lattice, np.tile(np.arange(sites), sites))))
