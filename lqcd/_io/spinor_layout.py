"""Which records of a LIME file are the columns of a spinor field: ours, tmLQCD's, USQCD's and Chroma's."""

import math
from dataclasses import dataclass

from lqcd._io import lime, markup, scidac
from lqcd._io.blocks import SiteArray
from lqcd._io.header import Extents, describe
from lqcd._io.scidac import StoredField
from lqcd._io.source import Source
from lqcd._runtime.errors import FileFormatError

PROPAGATOR_SITE = (4, 4, 3, 3)  # Sink spin, source spin, sink colour, source colour.

_VERSION = 1
_NOT_SPINORS = "the file holds links, not spinors; open it with read_gauge"


@dataclass(frozen=True)
class SpinorRecord:
    """A binary record whose sites are (columns, 4, 3) or a PROPAGATOR_SITE, and its stated checksum."""

    sites: SiteArray
    checksum: tuple[str, ...]

    @property
    def columns(self) -> int:
        return math.prod(self.sites.site_shape) // 12


@dataclass(frozen=True)
class SpinorLayout:
    """The records that hold a field's columns, in the order of its batch."""

    records: list[SpinorRecord]
    batch: tuple[int, ...]
    precision: str = "double"
    parity: str | None = None
    is_etmc: bool = False


def description(batch: tuple[int, ...], precision: str, parity: str | None) -> str:
    """The file record of a spinor file of ours."""
    body = markup.elements(
        version=_VERSION,
        batch=" ".join(map(str, batch)),
        precision=precision,
        parity=parity or "both",
        basis="DeGrand-Rossi",
    )
    return markup.document("lqcdSpinor", body)


def read_layout(source: Source, extents: Extents) -> SpinorLayout:
    """The layout of a spinor file on a lattice of `extents`. Sources stored beside solutions are left out."""
    if source.read(0, 4) != lime.MAGIC:
        raise FileFormatError(
            "this is not a LIME file, as spinor files are; gauge files open with read_gauge"
        )
    fields = scidac.read_fields(source)
    file_xml = fields[0].text("scidac-file-xml")
    if "<lqcdSpinor>" in file_xml:
        return _own_layout(fields, file_xml, extents)
    if any(field.is_etmc for field in fields):
        return _etmc_layout(fields, extents)
    return _usqcd_layout(fields, file_xml, extents)


def _own_layout(fields: list[StoredField], text: str, extents: Extents) -> SpinorLayout:
    scidac.check_own_version(text, _VERSION)
    words = (markup.value(text, "batch") or "").split(maxsplit=32)
    batch = tuple(markup.whole_number(word, "<batch>") for word in words)
    precision, parity = markup.value(text, "precision"), markup.value(text, "parity")
    if precision not in ("double", "single", "half") or parity not in ("even", "odd", "both"):
        raise FileFormatError("the header is damaged: it gives no valid precision and parity")
    records = [_record(field, extents) for field in fields]
    columns = sum(record.columns for record in records)
    if columns != math.prod(batch):
        raise FileFormatError(
            f"the file is truncated or damaged: it has {columns} columns for the batch {batch}"
        )
    return SpinorLayout(records, batch, precision, None if parity == "both" else parity)


def _etmc_layout(fields: list[StoredField], extents: Extents) -> SpinorLayout:
    has_solutions = any("etmc-propagator-format" in field.texts for field in fields)
    type = "etmc-propagator-format" if has_solutions else "etmc-source-format"
    fields = [field for field in fields if type in field.texts]
    for field in fields:
        lx, ly, lz, lt = (markup.integer(field.text(type), tag) for tag in ("lx", "ly", "lz", "lt"))
        if lz == lx:  # tmLQCD writes Lx for Lz, so the length of the data has to tell.
            site_bytes = 3 * markup.integer(field.text(type), "precision")
            lz = field.data.length // max(1, site_bytes * lx * ly * lt)
        _check_extents((lx, ly, lz, lt), extents)
    records = [_record(field, extents) for field in fields]
    columns = sum(record.columns for record in records)
    flavours = markup.integer(fields[0].text(type), "flavours", 1)
    if flavours not in (1, 2) or columns % flavours:
        raise FileFormatError(
            f"the file is truncated or damaged: it has {columns} columns of {flavours} flavours"
        )
    return SpinorLayout(records, _axis(columns // flavours) + _axis(flavours), is_etmc=True)


def _usqcd_layout(fields: list[StoredField], file_xml: str, extents: Extents) -> SpinorLayout:
    kind = (markup.value(file_xml, "type") or "") if "usqcdPropFile" in file_xml else ""
    if kind.endswith("Sink_Pairs"):
        if len(fields) % 2:
            raise FileFormatError("the file is truncated: its last source has no solution")
        fields = fields[1::2]
    elif kind.endswith("TwelveSink"):
        fields = fields[1:]
        if len(fields) != 12:
            raise FileFormatError(f"the file is truncated or damaged: it has {len(fields)} of 12 solutions")
    fields = [field for field in fields if field.covers_lattice]
    if not fields:
        raise FileFormatError("none of the file's fields covers the lattice")
    records = [_record(field, extents) for field in fields]
    if all(record.sites.site_shape == PROPAGATOR_SITE for record in records):
        return SpinorLayout(records, (*_axis(len(records)), 4, 3))
    columns = sum(record.columns for record in records)
    sources = [_source_index(field) for field in fields]
    if columns == 12 and sorted(sources) == list(range(12)):
        return SpinorLayout([records[sources.index(index)] for index in range(12)], (4, 3))
    return SpinorLayout(records, (4, 3) if kind.endswith("TwelveSink") else _axis(columns))


def _source_index(field: StoredField) -> int:
    """3 * spin + colour of a USQCD solution's source, or -1 if it is not given."""
    spin, colour = (markup.value(field.text("scidac-record-xml"), tag) or "" for tag in ("spin", "color"))
    return 3 * int(spin) + int(colour) if spin in ("0", "1", "2", "3") and colour in ("0", "1", "2") else -1


def _axis(length: int) -> tuple[int, ...]:
    return (length,) if length > 1 else ()


def _check_extents(stated: Extents, extents: Extents) -> None:
    if stated != extents:
        raise FileFormatError(
            f"the file's extents are {describe(stated)}, but the lattice has {describe(extents)}"
        )


def _record(field: StoredField, extents: Extents) -> SpinorRecord:
    volume = math.prod(extents)
    count, item_bytes = field.items or (1, field.data.length // volume)
    if item_bytes in (72, 144, 288, 576) and count * item_bytes in (288, 576):
        raise FileFormatError(_NOT_SPINORS)
    if field.text("ildg-format") and not field.items and not field.is_etmc:
        raise FileFormatError(_NOT_SPINORS)
    _check_extents(field.extents or extents, extents)
    for dtype in scidac.BIG_ENDIAN.values():
        shape = {12 * dtype.itemsize: (count, 4, 3), 144 * dtype.itemsize: PROPAGATOR_SITE}.get(item_bytes)
        if shape and 0 < field.data.length == volume * math.prod(shape) * dtype.itemsize:
            return SpinorRecord(SiteArray(field.data.offset, dtype, shape), field.checksum)
    raise FileFormatError(
        f"a record of {field.data.length} bytes is not a spinor field on a {describe(extents)} lattice"
    )
