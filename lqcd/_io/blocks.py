"""Move one rank's block of the lattice to and from a file, a few time slices at once."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from lqcd._io.checksums import Checksum
from lqcd._io.funnel import Sink
from lqcd._io.source import Source
from lqcd._runtime.lattice import Lattice

_SLAB_BYTES = 4 * 2**20
_PIECE_BYTES = 2**19

Run = tuple[int, np.ndarray]  # Sites that are consecutive in a file: the first's position, and their bytes.

COMPLEX: dict[str, np.dtype] = {"single": np.dtype(np.complex64), "double": np.dtype(np.complex128)}


@dataclass(frozen=True)
class SiteArray:
    """Sites that lie one after another from `offset` in a file, each `site_shape` numbers of `dtype`."""

    offset: int
    dtype: np.dtype
    site_shape: tuple[int, ...]

    @property
    def site_bytes(self) -> int:
        return math.prod(self.site_shape) * self.dtype.itemsize

    @property
    def precision(self) -> str:
        return "double" if self.dtype.itemsize == 16 else "single"

    def read(self, source: Source, positions: np.ndarray, checksum: Checksum | None = None) -> np.ndarray:
        """The sites at `positions`, in native byte order, with shape (*positions.shape, *site_shape)."""
        raw = np.empty((positions.size, self.site_bytes), np.uint8)
        for piece, runs in _pieces(positions, raw):
            for position, run in runs:
                source.fill(self.offset + position * self.site_bytes, run)
                if checksum:
                    checksum.add(position, run)
            self._swap_bytes(piece)
        return raw.view(self.dtype.newbyteorder("=")).reshape(positions.shape + self.site_shape)

    def write(
        self, file: Sink, positions: np.ndarray, sites: np.ndarray, checksum: Checksum | None = None
    ) -> None:
        """Store `sites` at `positions`. The array is used as scratch space."""
        numbers = np.ascontiguousarray(sites, self.dtype.newbyteorder("=")).reshape(positions.size, -1)
        for piece, runs in _pieces(positions, numbers.view(np.uint8)):
            if not np.isfinite(piece.view(numbers.real.dtype)).all():
                raise ValueError(f"the field holds NaN, or numbers too large for {self.precision} precision")
            self._swap_bytes(piece)
            for position, run in runs:
                file.seek(self.offset + position * self.site_bytes)
                file.write(run.data)
                if checksum:
                    checksum.add(position, run)

    def _swap_bytes(self, rows: np.ndarray) -> None:
        if not self.dtype.isnative:
            word = np.dtype(f"u{self.dtype.itemsize // 2}")
            words = rows.reshape(-1).view(word)
            words[:] = words.view(word.newbyteorder())


def _pieces(positions: np.ndarray, rows: np.ndarray) -> Iterator[tuple[np.ndarray, list[Run]]]:
    """Cut `rows` into pieces that stay in the cache, and each of those where `positions` jump."""
    length = max(1, _PIECE_BYTES // rows.shape[1])
    for first in range(0, len(rows), length):
        piece, places = rows[first : first + length], positions.ravel()[first : first + length]
        cuts = [0, *(np.flatnonzero(np.diff(places) != 1) + 1).tolist(), len(places)]
        yield piece, [(int(places[start]), piece[start:stop]) for start, stop in pairwise(cuts)]


def positions_of(coordinates: Sequence[np.ndarray], shape: Sequence[int]) -> np.ndarray:
    """The places in a C-ordered array of `shape` of the product of `coordinates`, which wrap around."""
    return np.asarray(np.ravel_multi_index(np.ix_(*coordinates), tuple(shape), mode="wrap"))


def slab_coordinates(lattice: Lattice, site_bytes: int) -> Iterator[tuple[int, list[np.ndarray]]]:
    """Cut this rank's block into slabs: the first local time and the global (t, z, y, x) ranges of each."""
    t, z, y, x = (np.arange(part.start, part.stop) for part in lattice.local_slices)
    thickness = max(1, _SLAB_BYTES // (site_bytes * z.size * y.size * x.size))
    for first in range(0, t.size, thickness):
        yield first, [t[first : first + thickness], z, y, x]


def slab_ranks(lattice: Lattice, site_bytes: int) -> Iterator[tuple[int, np.ndarray]]:
    """As `slab_coordinates`, with each site's rank x + Lx (y + Ly (z + Lz t))."""
    for first, coordinates in slab_coordinates(lattice, site_bytes):
        yield first, positions_of(coordinates, lattice.shape)
