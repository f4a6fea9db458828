"""openQCD's exported configurations and DDalphaAMG's, which have one header and two orders of links.

openQCD keeps the odd sites, ordered (t, x, y, z), each with U_mu(x) and U_mu(x - mu) for mu = t, x, y, z.
DDalphaAMG keeps every site in rank order, with the directions t, z, y, x.
"""

import functools
import math
import struct
from typing import BinaryIO

import numpy as np

from lqcd._fields.foreign import locate, on_device
from lqcd._gauge.field import GaugeField
from lqcd._io import links
from lqcd._io.blocks import SiteArray, positions_of, slab_coordinates
from lqcd._io.checksums import Checksum
from lqcd._io.funnel import Sink, funnel
from lqcd._io.header import Extents, GaugeHeader, check_extents, describe
from lqcd._io.source import Source
from lqcd._runtime import kernels
from lqcd._runtime.lattice import ODD, Lattice, block_of
from lqcd._runtime.ranks import global_sum

_HEADER = "4id"  # Extents with time first, and the plaquette, 3 on unit links.
_HEADER_BYTES = 24
LARGEST_EXTENT = 4096  # With no magic number, only small extents mark these formats.
_DIRECTIONS = (3, 0, 1, 2)  # Ours for each of openQCD's.
_SITE_SHAPES = {"openqcd": (4, 2, 3, 3), "ddalphaamg": (4, 3, 3)}


def byte_order(start: bytes) -> str | None:
    """The byte order in which the first bytes of a file are a plausible header, if there is one."""
    if len(start) >= _HEADER_BYTES:
        for order in "<>":
            if all(0 < extent <= LARGEST_EXTENT for extent in struct.unpack_from(f"{order}4i", start)):
                return order
    return None


def read_headers(source: Source) -> list[GaugeHeader]:
    """The readings of a file that has a `byte_order`. Only the plaquette tells which is right."""
    start = source.read(0, _HEADER_BYTES)
    order = byte_order(start)
    lt, l1, l2, l3, plaquette = struct.unpack(f"{order}{_HEADER}", start)
    readings = ({"openqcd": (l1, l2, l3, lt)} if order == "<" else {}) | {"ddalphaamg": (l3, l2, l1, lt)}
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
            plaquette_remark=_boundary_remark(source, extents) if format == "openqcd" else "",
        )
        for format, extents in readings.items()
    ]


def _boundary_remark(source: Source, extents: Extents) -> str:
    """Why a whole file may disagree with its plaquette.

    With Schroedinger-functional (SF) boundaries, openQCD's plaquette takes in fixed links at t = Lt, which
    the file lacks. Unless that end is open, the spatial links at t = 0 are fixed and diagonal too.
    """
    sites = SiteArray(_HEADER_BYTES, np.dtype("<c16"), _SITE_SHAPES["openqcd"])
    spatial = sites.read(source, np.arange(min(math.prod(extents[:3]) // 2, 32)))[:, 1:]
    if (spatial == spatial[0]).all() and not spatial[..., ~np.eye(3, dtype=bool)].any():
        return (
            ", probably because it has Schrödinger-functional boundaries (its links at t = 0 are constant "
            "and diagonal), which lqcd does not support"
        )
    return (
        ", so it is damaged, or has a Schrödinger-functional boundary at its last time "
        "(openQCD's open-SF), which lqcd does not support"
    )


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
        widened = [
            part if part.size == extent else np.append(part, part[-1] + 1)
            for part, extent in zip([t, x, y, z[::2] // 2], shape, strict=True)
        ]
        stored = header.links.read(source, positions_of(widened, shape))
        places = _places_of_links((t.size, z.size, y.size, x.size), first % 2, stored.shape[:4])
        yield first, stored.reshape(-1, 3, 3).take(places, axis=0)


def _stored_shape(lattice: Lattice) -> tuple[int, ...]:
    lx, ly, lz, lt = lattice.extents
    return lt, lx, ly, lz // 2


@functools.lru_cache(maxsize=2)  # The slabs of a file alternate between two answers.
def _places_of_links(slab_shape: tuple[int, ...], parity: int, stored_shape: tuple[int, ...]) -> np.ndarray:
    """For each link (mu, t, z, y, x) of a slab that starts with `parity`, which stored matrix it is."""
    t, z, y, x = np.indices(slab_shape, sparse=True)
    is_even = (t + z + y + x + parity) % 2 == 0
    places = np.empty((4, *slab_shape), np.intp)
    for axis, mu in enumerate(_DIRECTIONS):
        *outer, odd_z = (part + is_even * (axis == other) for other, part in enumerate((t, x, y, z)))
        site = np.ravel_multi_index((*outer, odd_z // 2), stored_shape, mode="wrap")
        places[mu] = 8 * site + 2 * axis + is_even
    return places


def write(file: BinaryIO, U: GaugeField, format: str, precision: str) -> None:
    """Write either format. Collective."""
    lx, ly, lz, lt = U.lattice.extents
    extents = (lt, lx, ly, lz) if format == "openqcd" else (lt, lz, ly, lx)
    head = struct.pack(f"<{_HEADER}", *extents, _exact_plaquette(U))
    stored = SiteArray(_HEADER_BYTES, np.dtype("<c16"), _SITE_SHAPES[format])
    with funnel(file, U.lattice.comm) as sink:
        if U.lattice.rank == 0:
            file.write(head)
        if format == "openqcd":
            _write_odd_sites(sink, stored, U)
        else:
            links.write_sites(sink, stored, U, reverse=True)


def _exact_plaquette(U: GaugeField) -> float:
    """The mean Re tr, which openQCD checks to 3e-14. Unlike `U.plaquette()`, it is the same on every grid."""
    lattice = U.lattice
    digits = global_sum(lattice, kernels.exact_plaquette(lattice, 6, links=U))
    return math.fsum(digits.flat) / (6 * lattice.volume)


def _write_odd_sites(file: Sink, stored: SiteArray, U: GaugeField) -> None:
    """Not collective, once the plaquette has given the links their ghost zones."""
    lattice = U.lattice
    for first, (t, z, y, x) in slab_coordinates(lattice, stored.site_bytes // 2):
        positions = positions_of([t, x, y, z[::2] // 2], _stored_shape(lattice))
        sites = np.empty(positions.shape + stored.site_shape, np.complex128)
        with on_device(locate(sites), block_of(lattice).device, real=False, writing=True) as array:
            kernels.openqcd_links(
                lattice, 8, ODD, positions.size, links=U, array=array.address, first_slice=first
            )
        stored.write(file, positions, sites)
