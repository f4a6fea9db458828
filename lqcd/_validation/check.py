"""One number that has a known value, and where it is computed."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

from lqcd._runtime.decomposition import possible_grids
from lqcd._runtime.lattice import Lattice


class Check(NamedTuple):
    name: str
    value: float
    expected: float
    tolerance: float
    source: str

    @property
    def passed(self) -> bool:
        return bool(abs(self.value - self.expected) <= self.tolerance)


@dataclasses.dataclass(frozen=True)
class Setting:
    device: str = "auto"
    comm: Any = None

    def lattice(self, extents: Sequence[int]) -> Lattice:
        return Lattice(extents, device=self.device, comm=self.comm)

    def lattice_near(self, extents: tuple[int, ...]) -> Lattice:
        """These extents, with time made longer if the ranks cannot share them."""
        while not possible_grids(extents, self.comm.size if self.comm else 1):
            extents = (*extents[:3], extents[3] + 2)
        return self.lattice(extents)
