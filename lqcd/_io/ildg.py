"""ILDG and SciDAC gauge files. They differ only in which LIME records describe the links."""

import math
import re
from typing import BinaryIO
from xml.sax.saxutils import unescape

from lqcd._gauge.field import GaugeField
from lqcd._io import lime, markup, scidac
from lqcd._io.blocks import COMPLEX, SiteArray
from lqcd._io.checksums import ScidacChecksum
from lqcd._io.header import Extents, GaugeHeader, check_extents, describe, labels, stated_number
from lqcd._io.links import write_framed
from lqcd._io.scidac import StoredField
from lqcd._io.source import Source
from lqcd._runtime.errors import FileFormatError

_LABELS_VERSION = 1
_SPINOR_BYTES = {96, 192, 1152, 2304}  # One column or a whole propagator, in either precision.
_NOT_LINKS = "the file holds spinors, not links; open it with read_spinor"
_NAMESPACE = (
    ' xmlns="http://www.lqcd.org/ildg" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"'
    ' xsi:schemaLocation="http://www.lqcd.org/ildg/filefmt.xsd"'
)


def read_header(source: Source, given_extents: Extents | None) -> GaugeHeader:
    """The header of a LIME file that holds one gauge field. `given_extents` stand in for missing ones."""
    field = _find_links(scidac.read_fields(source))
    extents = _stated_extents(field) or given_extents
    if extents is None:
        raise FileFormatError("the file does not state its extents; pass extents=(x, y, z, t)")
    check_extents(extents)
    plaquette, link_trace = _stated_observables(field)
    return GaugeHeader(
        format="ildg" if field.data.type == "ildg-binary-data" else "scidac",
        extents=extents,
        links=_links(field, extents),
        metadata=_metadata(field),
        checksum_type=ScidacChecksum if field.checksum else None,
        checksum=field.checksum,
        plaquette=plaquette,
        link_trace=link_trace,
    )


def _find_links(fields: list[StoredField]) -> StoredField:
    found = [field for field in fields if _may_be_links(field)]
    if len(found) > 1:
        raise FileFormatError(f"the file holds {len(found)} fields, and lqcd reads files of one gauge field")
    if found:
        return found[0]
    if any(field.is_etmc or (field.items and field.items[1] in _SPINOR_BYTES) for field in fields):
        raise FileFormatError(_NOT_LINKS)
    raise FileFormatError("none of the file's fields has four SU(3) links at each site")


def _may_be_links(field: StoredField) -> bool:
    if field.is_etmc or not field.covers_lattice:
        return False
    if field.text("ildg-format") and field.data.type == "ildg-binary-data":
        return (markup.value(field.text("ildg-format"), "field") or "su3gauge").lower() == "su3gauge"
    return field.items is None or (
        math.prod(field.items) in (288, 576) and field.items[1] not in _SPINOR_BYTES
    )


def _stated_extents(field: StoredField) -> Extents | None:
    text = field.text("ildg-format")
    if not text:
        return field.extents
    extents = tuple(markup.integer(text, tag) for tag in ("lx", "ly", "lz", "lt"))
    if field.extents and field.extents != extents:
        raise FileFormatError(
            f"the header is damaged: its extents are both {describe(field.extents)} and {describe(extents)}"
        )
    return extents


def _links(field: StoredField, extents: Extents) -> SiteArray:
    """The layout whose length is the record's, among those that the header allows."""
    text, volume = field.text("ildg-format"), math.prod(extents)
    rows = markup.integer(text, "rows", 3)
    if rows not in (2, 3):
        raise FileFormatError(f"the header's <rows> is {rows}, not 2 or 3")
    for bits, dtype in scidac.BIG_ENDIAN.items():
        links = SiteArray(field.data.offset, dtype, (4, rows, 3))
        if links.site_bytes * volume == field.data.length and markup.integer(text, "precision", bits) == bits:
            return links
    if not text and field.extents and field.data.length / volume in _SPINOR_BYTES:
        raise FileFormatError(_NOT_LINKS)
    advice = "the header is damaged" if text or field.extents else "check extents="
    raise FileFormatError(
        f"{field.data.length} bytes of data are not the links of a {describe(extents)} lattice"
        f"{' in the stated precision' if text else ''}; {advice}"
    )


def _stated_observables(field: StoredField) -> tuple[float | None, float | None]:
    """The plaquette and link trace in USQCD's or tmLQCD's record. Writers that measured none put 0."""
    user, xlf = field.text("scidac-record-xml"), field.text("xlf-info")
    usqcd = user if "<usqcdinfo" in user.lower() else ""
    in_words = re.search(r"\bplaquette\s*=\s*([+-]?\d+,\d[^\s,<]*|[^\s,<]+)", xlf, re.IGNORECASE)
    plaquette = markup.value(usqcd, "plaq") or (in_words[1] if in_words else markup.value(xlf, "plaquette"))
    return stated_number(plaquette) or None, stated_number(markup.value(usqcd, "linktr")) or None


def _metadata(field: StoredField) -> dict[str, str]:
    """The text records by type. In a file of ours, the labels that it carries replace their wrapping."""
    metadata = dict(field.texts)
    text = field.text("scidac-file-xml")
    if "<lqcdGauge>" in text:
        scidac.check_own_version(text, _LABELS_VERSION)
        del metadata["scidac-file-xml"]
        metadata.pop("scidac-record-xml", None)
        pairs = zip(markup.values(text, "key"), markup.values(text, "text"), strict=False)
        metadata.update((unescape(key), unescape(content)) for key, content in pairs)
    return metadata


def write(file: BinaryIO, U: GaugeField, format: str, precision: str) -> None:
    """Write the records that QIO writes, which satisfy every known reader. Collective."""
    extents, dtype = U.lattice.extents, COMPLEX[precision].newbyteorder(">")
    carried = labels(U.metadata)
    logical_name = carried.pop("ildg-data-lfn", "lfn://unknown") if format == "ildg" else None
    body = "".join(f"<label>{markup.elements(key=key, text=text)}</label>" for key, text in carried.items())
    head = scidac.file_records(
        extents, markup.document("lqcdGauge", markup.elements(version=_LABELS_VERSION) + body)
    )
    head += scidac.field_records("ColorMatrix", dtype, 4, (3, 3), markup.document("info", "gauge field"))
    if logical_name is not None:
        lx, ly, lz, lt = extents
        body = markup.elements(
            version=1.0, field="su3gauge", precision=4 * dtype.itemsize, lx=lx, ly=ly, lz=lz, lt=lt
        )
        head += lime.text_record("ildg-format", markup.document("ildgFormat", body, _NAMESPACE))
        head += lime.text_record("ildg-data-lfn", logical_name)
    head += lime.record_header(f"{format}-binary-data", 36 * dtype.itemsize * U.lattice.volume)
    write_framed(file, U, dtype, ScidacChecksum, lambda sums: (head, scidac.checksum_record(sums)))
