"""The coarse levels for one quark mass, as the cycle takes them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lqcd._multigrid.galerkin import CoarseOperator
from lqcd._multigrid.storage import Blocking, Coarse, Matrices, table
from lqcd._multigrid.transfer import Transfer
from lqcd._quarks.protocols import Mass
from lqcd._runtime import core
from lqcd._runtime.errors import SingularError
from lqcd._runtime.lattice import Lattice, block_of
from lqcd._runtime.ranks import together


def local_term(mass: Mass, untwisted: NDArray[np.complex64]) -> NDArray[np.complex64]:
    size = untwisted.shape[-1]
    twist = np.diag(np.repeat([1j, -1j], size // 2) * mass.twist).astype(np.complex64)
    unit = np.eye(size, dtype=np.float32)
    local = mass.scale * untwisted + (1 - mass.scale) * unit
    if mass.flavours == 1:
        return local + twist
    flip = np.broadcast_to(-mass.flip * unit, local.shape)
    return np.block([[local + twist, flip], [flip, local - twist]])


class Descent(NamedTuple):
    level: core.Level
    blocking: Blocking
    restriction: Matrices
    prolongation: Matrices
    smoothing: int

    @classmethod
    def to(cls, level: core.Level, transfer: Transfer, smoothing: int) -> "Descent":
        return cls(level, transfer.even, transfer.restriction, transfer.prolongation, smoothing)


def _inverse(lattice: Lattice, matrices: NDArray[Any]) -> NDArray[Any]:
    with together(lattice):
        try:
            return np.linalg.inv(matrices)
        except np.linalg.LinAlgError:
            raise SingularError("a coarse operator is singular; change the mass, or the block") from None


class LevelParts:
    """All that a level needs, but for the way to solve it."""

    def __init__(self, operator: CoarseOperator, mass: Mass) -> None:
        self.lattice, parities = operator.lattice, operator.grid.parities
        local = local_term(mass, operator.local)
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
    ) -> core.Level:
        return core.Level(
            block_of(self.lattice).core,
            self.hops,
            self.inverses,
            self.local,
            direct,
            self.scale,
            tolerance,
            iterations,
            descent,
        )

    def direct_level(self) -> core.Level:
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
