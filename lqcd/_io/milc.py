"""MILC's own format, versions 5 to 7: 32-bit links in the writer's byte order."""

import math
import struct
from typing import BinaryIO

import numpy as np

from lqcd._gauge.field import GaugeField
from lqcd._io.blocks import SiteArray
from lqcd._io.checksums import MilcChecksum, Sums
from lqcd._io.header import NO_DATE, GaugeHeader, check_extents, describe
from lqcd._io.links import write_framed
from lqcd._io.source import Source
from lqcd._runtime.errors import FileFormatError

_MAGIC, _OLDER_MAGICS = 20103, (59354, 53546)
_BYTE_ORDERS = {
    struct.pack(f"{order}i", magic): order for magic in (_MAGIC, *_OLDER_MAGICS) for order in "<>"
}
MAGICS = tuple(_BYTE_ORDERS)

_HEADER = "5i64si"  # Magic number, extents, date, site order.
_HEADER_BYTES, _SUMS_BYTES = 88, 8
_RANK_ORDER, _CHECKPOINT = 0, 1


def read_header(source: Source) -> GaugeHeader:
    """The header of a file that begins with one of MAGICS."""
    start = source.read(0, _HEADER_BYTES)
    if len(start) < _HEADER_BYTES:
        raise FileFormatError("the file is truncated in its MILC header")
    order = _BYTE_ORDERS[start[:4]]
    magic, lx, ly, lz, lt, date, site_order = struct.unpack(order + _HEADER, start)
    if magic != _MAGIC:
        raise FileFormatError("the file has a layout from before MILC version 5; save it again with MILC")
    if site_order not in (_RANK_ORDER, _CHECKPOINT):
        raise FileFormatError(f"the MILC header is damaged: its site order is {site_order}, not 0 or 1")
    extents = (lx, ly, lz, lt)
    check_extents(extents)
    volume = math.prod(extents)
    sums_offset = _HEADER_BYTES + (4 * volume if site_order == _CHECKPOINT else 0)
    links = SiteArray(sums_offset + _SUMS_BYTES, np.dtype(f"{order}c8"), (4, 3, 3))
    source.expect_size(links.offset + volume * links.site_bytes, f"a MILC file of {describe(extents)} sites")
    sums = struct.unpack(f"{order}2I", source.read(sums_offset, _SUMS_BYTES))
    return GaugeHeader(
        format="milc",
        extents=extents,
        links=links,
        metadata={"time_stamp": date.partition(b"\0")[0].decode(errors="replace")},
        checksum_type=MilcChecksum,
        checksum=tuple(f"{value:08x}" for value in sums),
        site_positions=_site_positions(source, order, volume) if site_order == _CHECKPOINT else None,
    )


def _site_positions(source: Source, order: str, volume: int) -> np.ndarray:
    """Invert a checkpoint's list, which gives the rank of each stored site."""
    ranks = np.empty(volume, f"{order}i4")
    source.fill(_HEADER_BYTES, ranks)
    positions = np.argsort(ranks)
    if not np.array_equal(ranks[positions], np.arange(volume)):
        raise FileFormatError("the checkpoint's site list is damaged: it does not name each site once")
    return positions


def write(file: BinaryIO, U: GaugeField, format: str, precision: str) -> None:
    """Write little-endian links in rank order. Collective."""
    date = U.metadata.get("time_stamp", NO_DATE).encode("ascii", "replace")[:63]
    head = struct.pack(f"<{_HEADER}", _MAGIC, *U.lattice.extents, date, _RANK_ORDER)

    def frame(sums: Sums) -> tuple[bytes, bytes]:
        return head + struct.pack("<2I", *sums), b""

    write_framed(file, U, np.dtype("<c8"), MilcChecksum, frame)
