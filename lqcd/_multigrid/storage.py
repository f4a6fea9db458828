"""Coarse fields and matrices on a device. csrc/site/coarse_args.h describes them."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from lqcd import _core
from lqcd._lattice import Lattice

Integers = NDArray[np.intp]


def _uploaded(lattice: Lattice, array: NDArray[Any], dtype: type) -> _core.Buffer:
    array = np.ascontiguousarray(array, dtype)
    buffer = _core.Buffer(lattice._device, array.nbytes)
    _core.copy(lattice._device, buffer.address, array.ctypes.data, array.nbytes)
    return buffer


def table(lattice: Lattice, sites: Integers) -> _core.Buffer:
    return _uploaded(lattice, sites, np.int32)


class Coarse(NamedTuple):
    """`items` vectors of `length` complex numbers a site."""

    buffer: _core.Buffer
    offset: int
    sites: int
    items: int
    length: int
    plane: int

    @classmethod
    def empty(cls, lattice: Lattice, sites: int, items: int, length: int) -> Self:
        buffer = _core.Buffer(lattice._device, 8 * sites * items * length)
        return cls(buffer, 0, sites, items, length, items * length)

    @classmethod
    def from_array(cls, lattice: Lattice, array: NDArray[Any]) -> Self:
        """From an array of (site, item, number)."""
        sites, items, length = array.shape
        buffer = _uploaded(lattice, np.stack([array.real, array.imag], axis=1), np.float32)
        return cls(buffer, 0, sites, items, length, items * length)

    def to_array(self, lattice: Lattice) -> NDArray[np.complex64]:
        """Only for a field with all of its items."""
        parts = np.empty((self.sites, 2, self.items, self.length), np.float32)
        _core.copy(lattice._device, parts.ctypes.data, self.buffer.address + 4 * self.offset, parts.nbytes)
        array = np.empty(parts[:, 0].shape, np.complex64)
        array.real, array.imag = parts[:, 0], parts[:, 1]
        return array

    def like(self, lattice: Lattice) -> Self:
        return self.empty(lattice, self.sites, self.items, self.length)

    def some_items(self, first: int, count: int) -> Self:
        return self._replace(offset=self.offset + first * self.length, items=count)

    def some_sites(self, part: int, parts: int) -> Self:
        """One of `parts` equal runs of sites, such as a parity."""
        sites = self.sites // parts
        return self._replace(offset=self.offset + part * sites * 2 * self.plane, sites=sites)


class Matrices(NamedTuple):
    """16-bit matrices for each site and term, with the tables that say what they act on."""

    words: _core.Buffer
    scales: _core.Buffer
    sites: int
    terms: int
    rows: int
    columns: int
    chiral: bool
    tile: int
    sources: _core.Buffer | None = None
    faces: _core.Buffer | None = None
    face_sizes: tuple[int, ...] = (0, 0, 0, 0)

    @classmethod
    def packed(cls, lattice: Lattice, *terms: Coarse, chiral: bool = False, adjoint: bool = False) -> Self:
        """The matrices whose columns are each term's items, or their adjoints, which must be chiral."""
        _, _, sites, items, length, _ = terms[0]
        rows, columns = (2 * items, length // 2) if adjoint else (length, items)
        count, tile = sites * len(terms) * rows, _core.row_tile(lattice._core, rows, chiral)
        words, scales = (_core.Buffer(lattice._device, 4 * size) for size in (count * columns, count))
        matrices = cls(words, scales, sites, len(terms), rows, columns, chiral, tile)
        for number, term in enumerate(terms):
            _core.coarse_pack(lattice._core, matrices, number, term, adjoint)
        return matrices

    @property
    def nbytes(self) -> int:
        return 4 * self.sites * self.terms * self.rows * (self.columns + 1)

    def times(self, lattice: Lattice, field: Coarse, out: Coarse | None = None) -> Coarse:
        out = out or Coarse.empty(lattice, self.sites, field.items, self.rows)
        _core.coarse_multiply(lattice._core, out, self, field)
        return out


class Blocking(NamedTuple):
    """For each block, the numbers of some of its finer sites."""

    members: _core.Buffer
    slots: int

    @classmethod
    def of(cls, lattice: Lattice, members: Integers) -> Self:
        return cls(table(lattice, members), members.shape[1])
