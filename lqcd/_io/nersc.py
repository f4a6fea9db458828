"""NERSC archive files: lines of KEY = value, then two or three rows of each link."""

import math
import re
import string
from typing import BinaryIO
from urllib.parse import quote

import numpy as np

from lqcd._gauge.field import GaugeField
from lqcd._io.blocks import COMPLEX, SiteArray
from lqcd._io.checksums import NerscChecksum, Sums
from lqcd._io.header import (
    ENCODING_KEYS,
    NO_DATE,
    GaugeHeader,
    check_extents,
    describe,
    labels,
    stated_number,
)
from lqcd._io.links import write_framed
from lqcd._io.markup import whole_number
from lqcd._io.source import TEXT_LIMIT, Source
from lqcd._runtime.errors import FileFormatError

# An editor may have added a byte-order mark.
BEGIN = re.compile(rb"(\xef\xbb\xbf)?\s*BEGIN_HEADER", re.IGNORECASE)

_END = re.compile(rb"\n[ \t]*END_HEADER[ \t\r]*\n", re.IGNORECASE)
_ROWS = {"4D_SU3_GAUGE": 2, "4D_SU3_GAUGE_3X3": 3}
_LINE_LIMIT = 126  # QDP++ reads a line, its newline and a NUL into 128 bytes.
_PLAIN = string.punctuation.replace("=", " ")
_DEFAULT_LABELS = {
    **{f"BOUNDARY_{n}": "PERIODIC" for n in (1, 2, 3, 4)},
    "ENSEMBLE_ID": "unknown",
    "ENSEMBLE_LABEL": "unknown",
    "SEQUENCE_NUMBER": "0",
    "CREATOR": "lqcd",
    "CREATOR_HARDWARE": "unknown",
    "CREATION_DATE": NO_DATE,
    "ARCHIVE_DATE": NO_DATE,
}


def read_header(source: Source) -> GaugeHeader:
    """The header of a file that matches BEGIN. Of a repeated key the first counts, and all are kept."""
    entries, offset = _read_entries(source)
    first = {key: texts[0] for key, texts in entries.items()}
    extents = tuple(whole_number(first.get(f"DIMENSION_{n}"), f"DIMENSION_{n}") for n in (1, 2, 3, 4))
    check_extents(extents)
    datatype = first.get("DATATYPE", "")
    if datatype.upper() not in _ROWS:
        raise FileFormatError(
            f"the header's DATATYPE is {datatype[:40]!r}, not 4D_SU3_GAUGE or 4D_SU3_GAUGE_3x3"
        )
    layouts = [
        SiteArray(offset, dtype, (4, _ROWS[datatype.upper()], 3))
        for dtype in _possible_dtypes(first.get("FLOATING_POINT") or "IEEE32BIG")
    ]
    size = offset + math.prod(extents) * layouts[0].site_bytes
    source.expect_size(size, f"a NERSC file of {describe(extents)} sites in {layouts[0].precision} precision")
    links = min(layouts, key=lambda links: _distance_from_unit_rows(source, links))
    if (
        source.size > size
        and source.read(offset, 1).isspace()
        and _distance_from_unit_rows(source, links) > 1
    ):
        raise FileFormatError("the file is too long: blank space follows END_HEADER, where the links belong")
    return GaugeHeader(
        format="nersc",
        extents=extents,
        links=links,
        metadata={key: "\n".join(texts) for key, texts in entries.items()},
        checksum_type=NerscChecksum if first.get("CHECKSUM") else None,
        checksum=(first.get("CHECKSUM", ""),),
        plaquette=stated_number(first.get("PLAQUETTE")),
        link_trace=stated_number(first.get("LINK_TRACE")),
    )


def _read_entries(source: Source) -> tuple[dict[str, list[str]], int]:
    """The values of each key, with the standard keys in capitals, and the offset of the links."""
    end = _END.search(source.read(0, 4096)) or _END.search(source.read(0, TEXT_LIMIT))
    if not end:
        where = "it is truncated or damaged" if source.size <= TEXT_LIMIT else "a header's limit is 16 MB"
        raise FileFormatError(f"the NERSC header has no END_HEADER line: {where}")
    entries: dict[str, list[str]] = {}
    for line in end.string[: end.start()].decode(errors="replace").split("\n"):
        key, equals, text = line.partition("=")
        if equals:
            entries.setdefault(key.strip(), []).append(text.strip())
    for key in list(entries):  # Other programs' own keys keep their spelling.
        if key.upper() in {*ENCODING_KEYS, *_DEFAULT_LABELS} and key.upper() not in entries:
            entries[key.upper()] = entries.pop(key)
    return entries, end.end()


def _possible_dtypes(floating_point: str) -> list[np.dtype]:
    """A bare IEEE32 or IEEE64 is big-endian to some writers and little-endian to others."""
    match = re.fullmatch(r"IEEE(32|64)(BIG|LITTLE|)", floating_point.upper())
    if not match:
        raise FileFormatError(
            f"the header's FLOATING_POINT is {floating_point[:40]!r}, not IEEE32 or IEEE64, BIG or LITTLE"
        )
    orders = {"BIG": ">", "LITTLE": "<", "": "><"}[match[2]]
    return [np.dtype(f"{order}c{int(match[1]) // 4}") for order in orders]


def _distance_from_unit_rows(source: Source, links: SiteArray) -> float:
    """Small only in the right byte order. Unlike the checksum, this also tells it in a damaged file."""
    with np.errstate(all="ignore"):
        norms = np.linalg.norm(links.read(source, np.arange(4)), axis=-1)
        return float(np.fmin(abs(norms - 1), 1).sum())


def write(file: BinaryIO, U: GaugeField, format: str, precision: str) -> None:
    """Write all three rows, big-endian, under the short and regular lines that other readers need."""
    dtype = COMPLEX[precision].newbyteorder(">")
    carried = {
        key: text
        for key, text in labels(U.metadata).items()
        if text and re.fullmatch(r"[\w.]{1,64}", key, re.ASCII) and "_HEADER" not in key.upper()
    }
    if not re.fullmatch("[0-9]{1,9}", carried.get("SEQUENCE_NUMBER", "0")):  # Grid parses it.
        carried["SEQUENCE_LABEL"] = carried.pop("SEQUENCE_NUMBER")
    entries = {
        "HDR_VERSION": "1.0",
        "DATATYPE": "4D_SU3_GAUGE_3x3",
        "STORAGE_FORMAT": "1.0",
        **{f"DIMENSION_{n}": str(extent) for n, extent in enumerate(U.lattice.extents, 1)},
        "FLOATING_POINT": f"IEEE{4 * dtype.itemsize}BIG",
        "LINK_TRACE": f"{U.link_trace():z.10f}",
        "PLAQUETTE": f"{U.plaquette().total:z.10f}",
        **_DEFAULT_LABELS,
        **carried,
    }
    lines = "".join(_line(key, text) for key, text in entries.items())

    def frame(sums: Sums) -> tuple[bytes, bytes]:
        return f"BEGIN_HEADER\n{lines}CHECKSUM = {sums[0]:08x}\nEND_HEADER\n".encode(), b""

    write_framed(file, U, dtype, NerscChecksum, frame)


def _line(key: str, text: str) -> str:
    """One line of ASCII. What a reader would take for structure is percent-encoded."""
    plain = quote(text, _PLAIN, errors="replace").replace("_HEADER", "%5FHEADER")
    return f"{key} = {plain}"[:_LINE_LIMIT] + "\n"
