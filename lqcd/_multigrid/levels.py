"""The coarse levels for one quark mass, as the cycle takes them."""

from typing import NamedTuple

import numpy as np

from lqcd._multigrid.aggregation import Gathering
from lqcd._multigrid.galerkin import CoarseOperator
from lqcd._multigrid.smoothers import Polynomial
from lqcd._multigrid.storage import Blocking, Coarse, Matrices, Sources, table
from lqcd._multigrid.transfer import Transfer
from lqcd._quarks.protocols import Mass
from lqcd._runtime import core
from lqcd._runtime.errors import SingularError
from lqcd._runtime.lattice import Lattice, block_of


class Descent(NamedTuple):
    """The way to the next level, and back."""

    level: core.Level
    lattice: core.Lattice
    blocking: Blocking
    restriction: Matrices
    prolongation: Matrices
    gathering: Gathering | None

    @classmethod
    def to(cls, level: core.Level, transfer: Transfer) -> "Descent":
        lattice, gathering = block_of(transfer.lattice).core, transfer.aggregation.gathering
        return cls(level, lattice, transfer.even, transfer.restriction, transfer.prolongation, gathering)


def inverted(lattice: Lattice, matrices: Coarse) -> Coarse:
    """The inverses of square matrices whose columns are the items. It overwrites them. Collective."""
    inverses = matrices.like(lattice)
    if not core.coarse_invert(block_of(lattice).core, inverses, matrices):
        raise SingularError(
            "a coarse operator of multigrid is singular; change the mass or the block, or give a small mu"
        )
    return inverses


class LevelParts:
    """All that a level needs, but for the way to solve it."""

    def __init__(self, operator: CoarseOperator, mass: Mass) -> None:
        lattice, parities, size = operator.lattice, operator.grid.parities, operator.local.length
        local = Coarse.empty(lattice, operator.grid.sites, size * mass.flavours, size * mass.flavours)
        core.coarse_local_term(block_of(lattice).core, local, operator.local, *mass[:3])
        self.lattice, self.local = lattice, Matrices.packed(lattice, local.some_sites(0, parities))
        inverse = inverted(lattice, local)
        inverses = [Matrices.packed(lattice, inverse.some_sites(p, parities)) for p in range(parities)]
        self.hops, self.inverses, self.scale = (*operator.hops, None)[:2], (*inverses, None)[:2], mass.scale

    def level(
        self,
        tolerance: float = 0,
        iterations: int = 0,
        descent: Descent | None = None,
        smoother: Polynomial | None = None,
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
            smoother,
        )

    def direct_level(self) -> core.Level:
        """One that is solved by the dense inverse of its even-odd operator."""
        lattice, sites, length = self.lattice, self.local.sites, self.local.rows
        matrix = Coarse.empty(lattice, sites, sites * length, length)
        core.coarse_local_term(block_of(lattice).core, matrix, None, 0, 0, 0)
        self.level().schur(matrix, matrix)
        inverse = inverted(lattice, matrix)
        matrices = Matrices.packed(lattice, *(inverse.some_items(s * length, length) for s in range(sites)))
        every_site = Sources(table(lattice, np.tile(np.arange(sites), sites)))
        return self.level(direct=matrices._replace(sources=every_site))
