"""The table of gauge formats, and how a file's first bytes choose among them."""

import struct
from collections.abc import Callable
from dataclasses import dataclass
from typing import BinaryIO

from lqcd._gauge.field import GaugeField
from lqcd._io import ildg, lime, links, milc, nersc, openqcd
from lqcd._io.checksums import Checksum
from lqcd._io.header import Extents, GaugeHeader, describe
from lqcd._io.source import Source
from lqcd._runtime import checks
from lqcd._runtime.errors import FileFormatError
from lqcd._runtime.lattice import Lattice


@dataclass(frozen=True)
class Format:
    """How the links of a format are written and read."""

    precisions: tuple[str, ...]  # The first is the default.
    write: Callable[[BinaryIO, GaugeField, str, str], None]
    read_slabs: Callable[[Source, GaugeHeader, Lattice, Checksum | None], links.Slabs] = links.read_slabs


FORMATS = {
    "ildg": Format(("double", "single"), ildg.write),
    "scidac": Format(("double", "single"), ildg.write),
    "nersc": Format(("double", "single"), nersc.write),
    "milc": Format(("single",), milc.write),
    "openqcd": Format(("double",), openqcd.write, openqcd.read_slabs),
    "ddalphaamg": Format(("double",), openqcd.write, openqcd.read_ddalphaamg_slabs),
}

_COMPRESSORS = {
    b"\x1f\x8b": "gzip",
    b"BZh": "bzip2",
    b"\xfd7zXZ": "xz",
    b"(\xb5/\xfd": "zstd",
    b"PK\3\4": "zip",
}


def format_named(name: str) -> Format:
    """The table's entry, or a ValueError that lists the names."""
    return FORMATS[checks.one_of("format", name, FORMATS)]


def possible_headers(source: Source, format: str | None, extents: Extents | None) -> list[GaugeHeader]:
    """The readings of a file that agree with `format` and `extents`: one, or openQCD's and DDalphaAMG's."""
    headers = _detect(source, extents)
    if format is not None:
        accepted = {"ildg", "scidac"} if format in ("ildg", "scidac") else {format}
        found = " or ".join(header.format for header in headers)
        headers = [header for header in headers if header.format in accepted]
        if not headers:
            raise FileFormatError(f"the file's format is {found}, not {format}; leave out format=")
    if extents is not None:
        found = describe(headers[0].extents)
        headers = [header for header in headers if header.extents == extents]
        if not headers:
            raise FileFormatError(
                f"the file's extents are {found}, not {describe(extents)}; leave out extents="
            )
    return headers


def _detect(source: Source, extents: Extents | None) -> list[GaugeHeader]:
    start = source.read(0, 32)
    if start.startswith(lime.MAGIC):
        return [ildg.read_header(source, extents)]
    if nersc.BEGIN.match(start):
        return [nersc.read_header(source)]
    if start.startswith(milc.MAGICS):
        return [milc.read_header(source)]
    _refuse_hirep(start)
    if openqcd.byte_order(start):
        return openqcd.read_headers(source)
    for magic, program in _COMPRESSORS.items():
        if start.startswith(magic):
            raise FileFormatError(f"the file is compressed with {program}; unpack it first")
    raise FileFormatError(
        f"this is no gauge file in a known format ({', '.join(FORMATS)}), or its start is damaged: "
        f"it begins with {start[:16]!r}"
    )


def _refuse_hirep(start: bytes) -> None:
    """HiRep begins with five big-endian integers: the number of colours, Lt, Lx, Ly and Lz.

    The first four would pass for DDalphaAMG's extents, but no plaquette begins like the fifth.
    """
    if len(start) < 20:
        return
    colours, lt, lx, ly, lz = struct.unpack_from(">5i", start)
    if all(0 < number <= openqcd.LARGEST_EXTENT for number in (colours, lt, lx, ly, lz)):
        raise FileFormatError(
            f"this looks like a HiRep file, of {colours} colours on {describe((lx, ly, lz, lt))} sites, and "
            f"lqcd does not read that format; it reads SU(3) links as {', '.join(FORMATS)}"
        )
