"""Coarse fields and matrices on a device. csrc/site/coarse_args.h describes them."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from lqcd._runtime import core
from lqcd._runtime.lattice import Lattice, block_of, uploaded

Integers = NDArray[np.intp]


def table(lattice: Lattice, sites: Integers) -> core.Buffer:
    return uploaded(lattice, sites, np.int32)


class Coarse(NamedTuple):
    """`items` vectors of `length` complex numbers a site."""

    buffer: core.Buffer
    offset: int
    sites: int
    items: int
    length: int
    plane: int

    @classmethod
    def empty(cls, lattice: Lattice, sites: int, items: int, length: int) -> Self:
        buffer = core.Buffer(block_of(lattice).device, 8 * sites * items * length)
        return cls(buffer, 0, sites, items, length, items * length)

    @classmethod
    def zeros(cls, lattice: Lattice, sites: int, items: int, length: int) -> Self:
        field = cls.empty(lattice, sites, items, length)
        core.coarse_zero(block_of(lattice).core, field)
        return field

    @classmethod
    def from_array(cls, lattice: Lattice, array: NDArray[Any]) -> Self:
        """From an array of (site, item, number)."""
        sites, items, length = array.shape
        buffer = uploaded(lattice, np.stack([array.real, array.imag], axis=1), np.float32)
        return cls(buffer, 0, sites, items, length, items * length)

    def to_array(self, lattice: Lattice) -> NDArray[np.complex64]:
        """Only for a field with all of its items."""
        parts = np.empty((self.sites, 2, self.items, self.length), np.float32)
        core.copy(
            block_of(lattice).device, parts.ctypes.data, self.buffer.address + 4 * self.offset, parts.nbytes
        )
        array = np.empty(parts[:, 0].shape, np.complex64)
        array.real, array.imag = parts[:, 0], parts[:, 1]
        return array

    @property
    def nbytes(self) -> int:
        return 8 * self.sites * self.items * self.length

    def like(self, lattice: Lattice) -> Self:
        return self.empty(lattice, self.sites, self.items, self.length)

    def some_items(self, first: int, count: int) -> Self:
        return self._replace(offset=self.offset + first * self.length, items=count)

    def some_sites(self, part: int, parts: int) -> Self:
        """One of `parts` equal runs of sites, such as a parity."""
        sites = self.sites // parts
        return self._replace(offset=self.offset + part * sites * 2 * self.plane, sites=sites)


class Sources(NamedTuple):
    """The site that each matrix of a stencil acts on, by default its own. See csrc/multigrid/coarse.h."""

    sites: core.Buffer | None = None
    faces: core.Buffer | None = None
    face_sizes: tuple[int, ...] = (0, 0, 0, 0)


class Matrices(NamedTuple):
    """16-bit matrices for each site and point of a stencil, with the tables that say what they act on."""

    words: core.Buffer
    scales: core.Buffer
    sites: int
    points: int
    rows: int
    columns: int
    chiral: bool
    tile: int
    sources: Sources = Sources()

    @classmethod
    def empty(
        cls, lattice: Lattice, sites: int, points: int, rows: int, columns: int, chiral: bool = False
    ) -> Self:
        count, tile = sites * points * rows, core.row_tile(block_of(lattice).core, rows, chiral)
        words, scales = (core.Buffer(block_of(lattice).device, 4 * size) for size in (count * columns, count))
        return cls(words, scales, sites, points, rows, columns, chiral, tile)

    @classmethod
    def packed(cls, lattice: Lattice, *points: Coarse, chiral: bool = False, adjoint: bool = False) -> Self:
        """The matrices whose columns are each point's items, or their adjoints, which must be chiral."""
        _, _, sites, items, length, _ = points[0]
        rows, columns = (2 * items, length // 2) if adjoint else (length, items)
        matrices = cls.empty(lattice, sites, len(points), rows, columns, chiral)
        for number, point in enumerate(points):
            matrices.set_point(lattice, number, point, adjoint)
        return matrices

    def set_point(self, lattice: Lattice, point: int, columns: Coarse, adjoint: bool = False) -> None:
        core.coarse_pack(block_of(lattice).core, self, point, columns, adjoint)

    @property
    def nbytes(self) -> int:
        return 4 * self.sites * self.points * self.rows * (self.columns + 1)

    def times(self, lattice: Lattice, field: Coarse, out: Coarse | None = None, add: bool = False) -> Coarse:
        out = out or Coarse.empty(lattice, self.sites, field.items, self.rows)
        core.coarse_multiply(block_of(lattice).core, out, out if add else None, self, field)
        return out


class Blocking(NamedTuple):
    """For each of some blocks from `first` on, the numbers of some of its finer sites."""

    members: core.Buffer
    first: int
    blocks: int
    slots: int

    @classmethod
    def of(cls, lattice: Lattice, members: Integers) -> Self:
        return cls(table(lattice, members), 0, *members.shape)

    def some_blocks(self, part: int, parts: int) -> Self:
        """One of `parts` equal runs of blocks."""
        return self._replace(first=self.first + part * self.blocks // parts, blocks=self.blocks // parts)
