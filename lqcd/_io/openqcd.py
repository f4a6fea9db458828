"""openQCD's exported configurations and DDalphaAMG's, which have one header and two orders of links.

openQCD keeps the odd sites, ordered (t, x, y, z), each with U_mu(x) and U_mu(x - mu) for mu = t, x, y, z.
DDalphaAMG keeps every site in rank order, with the directions t, z, y, x.
"""

import math
import struct
from typing import BinaryIO

import numpy as np

from lqcd._comm import together
from lqcd._fields.gauge import GaugeField
from lqcd._io import links
from lqcd._io.blocks import SiteArray, positions_of, slab_coordinates
from lqcd._io.checksums import Checksum
from lqcd._io.header import GaugeHeader, check_extents, describe
from lqcd._io.neighbours import Neighbours, exact_plaquette
from lqcd._io.source import Source
from lqcd._lattice import Lattice

_HEADER = "4id"  # Extents with time first, and the plaquette, 3 on unit links.
_HEADER_BYTES = 24
_LARGEST_EXTENT = 4096  # With no magic number, only small extents mark these formats.
_DIRECTIONS = (3, 0, 1, 2)  # Ours for each of openQCD's.
_SITE_SHAPES = {"openqcd": (4, 2, 3, 3), "ddalphaamg": (4, 3, 3)}


def byte_order(start: bytes) -> str | None:
    """The byte order in which the first bytes of a file are a plausible header, if there is one."""
    if len(start) >= _HEADER_BYTES:
        for order in "<>":
            if all(0 < extent <= _LARGEST_EXTENT for extent in struct.unpack_from(f"{order}4i", start)):
                return order
    return None


def read_headers(source: Source) -> list[GaugeHeader]:
    """The readings of a file that has a `byte_order`. Only the plaquette tells which is right."""
    start = source.read(0, _HEADER_BYTES)
    order = byte_order(start)
    lt, l1, l2, l3, plaquette = struct.unpack(f"{order}{_HEADER}", start)
    readings = {"ddalphaamg": (l3, l2, l1, lt)} | ({"openqcd": (l1, l2, l3, lt)} if order == "<" else {})
    size = _HEADER_BYTES + 576 * math.prod((l1, l2, l3, lt))
    source.expect_size(size, f"an openQCD or DDalphaAMG file of {describe((l1, l2, l3, lt))} sites")
    check_extents((l1, l2, l3, lt))
    return [
        GaugeHeader(
            format=format,
            extents=extents,
            links=SiteArray(_HEADER_BYTES, np.dtype(f"{order}c16"), _SITE_SHAPES[format]),
            metadata={"plaquette": repr(plaquette)},
            plaquette=plaquette / 3,
            tolerance=1e-10,
        )
        for format, extents in readings.items()
    ]


def read_ddalphaamg_slabs(
    source: Source, header: GaugeHeader, lattice: Lattice, checksum: Checksum | None
) -> links.Slabs:
    """As `links.read_slabs`."""
    return ((first, slab[::-1]) for first, slab in links.read_slabs(source, header, lattice, checksum))


def read_slabs(
    source: Source, header: GaugeHeader, lattice: Lattice, checksum: Checksum | None
) -> links.Slabs:
    """As `links.read_slabs`. An even site's links lie with the odd sites ahead, so one more layer is read."""
    shape = _stored_shape(lattice)
    for first, (t, z, y, x) in slab_coordinates(lattice, header.links.site_bytes // 2):
        own = [t, x, y, z[::2] // 2]
        widened = [
            part if part.size == extent else np.append(part, part[-1] + 1)
            for part, extent in zip(own, shape, strict=True)
        ]
        stored = header.links.read(source, positions_of(widened, shape))
        inside = tuple(slice(part.size) for part in own)
        starts_odd = _starts_odd(t, x, y)
        slab = np.empty((4, t.size, x.size, y.size, z.size, 3, 3), np.complex128)
        for axis, mu in enumerate(_DIRECTIONS):
            odd, backward = stored[inside][..., axis, 0, :, :], stored[..., axis, 1, :, :]
            even = np.roll(backward, -1, axis)[inside]
            if mu == 2:  # In a row that starts even, the odd site ahead in z belongs to the same pair.
                even = np.where(starts_odd, even, backward[inside])
            slab[mu, :, :, :, 0::2] = np.where(starts_odd, odd, even)
            slab[mu, :, :, :, 1::2] = np.where(starts_odd, even, odd)
        yield first, slab.swapaxes(2, 4)


def _stored_shape(lattice: Lattice) -> tuple[int, ...]:
    lx, ly, lz, lt = lattice.extents
    return lt, lx, ly, lz // 2


def _starts_odd(t: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Whether the site at z = 0 is odd, shaped to select among matrices at (t, x, y, z)."""
    return np.asarray(sum(np.ix_(t, x, y)))[..., None, None, None] % 2 == 1


def write(file: BinaryIO, U: GaugeField, format: str, precision: str) -> None:
    """Write either format. openQCD wants the plaquette of exactly these links, to 3e-14. Collective."""
    lx, ly, lz, lt = U.lattice.extents
    extents = (lt, lx, ly, lz) if format == "openqcd" else (lt, lz, ly, lx)
    head = struct.pack(f"<{_HEADER}", *extents, exact_plaquette(U))
    stored = SiteArray(_HEADER_BYTES, np.dtype("<c16"), _SITE_SHAPES[format])
    behind = Neighbours(U, -1) if format == "openqcd" else None
    with together(U.lattice.comm):
        if U.lattice.rank == 0:
            file.write(head)
        if behind:
            _write_odd_sites(file, stored, behind, U.lattice)
        else:
            links.write_sites(file, stored, U, reverse=True)


def _write_odd_sites(file: BinaryIO, stored: SiteArray, behind: Neighbours, lattice: Lattice) -> None:
    times, z, y, x = (np.arange(part.start, part.stop) for part in lattice.local_slices)
    for local_time, t in enumerate(times[:, None]):
        here, before = behind.at(local_time)
        positions = positions_of([t, x, y, z[::2] // 2], _stored_shape(lattice))[0]
        starts_odd = _starts_odd(t, x, y)[0]
        sites = np.empty(positions.shape + stored.site_shape, np.complex128)
        for axis, mu in enumerate(_DIRECTIONS):
            for side, neighbour in enumerate((here, before[mu])):
                link = neighbour[..., mu, :, :].swapaxes(0, 2)
                sites[..., axis, side, :, :] = np.where(starts_odd, link[:, :, 0::2], link[:, :, 1::2])
        stored.write(file, positions, sites)
