"""SciDAC's use of LIME, common to links and spinors: binary fields among records that describe them."""

import math
from dataclasses import dataclass

import numpy as np

from lqcd._io import lime, markup
from lqcd._io.checksums import Sums
from lqcd._io.header import NO_DATE, Extents
from lqcd._io.source import Source
from lqcd._runtime.errors import FileFormatError

BIG_ENDIAN: dict[int, np.dtype] = {32: np.dtype(">c8"), 64: np.dtype(">c16")}

_BINARY_TYPES = {"ildg-binary-data", "scidac-binary-data"}
_ETMC_FORMATS = {"etmc-propagator-format", "etmc-source-format"}
_TEXT_TYPES = _ETMC_FORMATS | {
    *("scidac-private-file-xml", "scidac-file-xml", "scidac-private-record-xml", "scidac-record-xml"),
    *("scidac-checksum", "ildg-format", "ildg-data-lfn", "xlf-info", "grid-format"),
}


@dataclass(frozen=True)
class StoredField:
    """A binary record, and by type the text records that apply to it."""

    data: lime.Record
    texts: dict[str, str]

    def text(self, type: str) -> str:
        """The text of that type; empty if there is none."""
        return self.texts.get(type, "")

    @property
    def extents(self) -> Extents | None:
        """The extents in the file's SciDAC header."""
        dims = markup.value(self.text("scidac-private-file-xml"), "dims")
        return tuple(markup.whole_number(word, "<dims>") for word in dims.split(maxsplit=8)) if dims else None

    @property
    def items(self) -> tuple[int, int] | None:
        """How many items a site holds, and the bytes of each. The name of their type is unreliable."""
        text = self.text("scidac-private-record-xml")
        return (markup.integer(text, "datacount"), markup.integer(text, "typesize")) if text else None

    @property
    def checksum(self) -> tuple[str, ...]:
        """The stated suma and sumb, or nothing."""
        text = self.text("scidac-checksum")
        return tuple(markup.value(text, tag) or "" for tag in ("suma", "sumb")) if text else ()

    @property
    def is_etmc(self) -> bool:
        """Whether this is a source or a solution in tmLQCD's conventions."""
        return not _ETMC_FORMATS.isdisjoint(self.texts)

    @property
    def covers_lattice(self) -> bool:
        """False for global data, and for a field on part of the lattice."""
        text = self.text("scidac-private-record-xml")
        return markup.integer(text, "recordtype", markup.integer(text, "globaldata", 0)) == 0


def read_fields(source: Source) -> list[StoredField]:
    """The binary records of a file. A text applies until another replaces it, and a checksum looks back."""
    fields: list[StoredField] = []
    texts: dict[str, str] = {}
    for record in lime.records(source):
        if record.type in _BINARY_TYPES:
            fields.append(StoredField(record, dict(texts)))
            texts.pop("scidac-checksum", None)
        elif record.type == "scidac-checksum" and fields:
            fields[-1].texts[record.type] = record.text(source)
        elif record.type in _TEXT_TYPES:
            if record.type in _ETMC_FORMATS:
                texts = {type: text for type, text in texts.items() if type not in _ETMC_FORMATS}
            texts[record.type] = record.text(source)
            if record.type == "scidac-private-file-xml":
                _check_single_file(texts[record.type])
    if not fields:
        raise FileFormatError("this LIME file has no binary data: it is truncated, or holds no field")
    for type in texts.keys() - _ETMC_FORMATS:  # Some writers describe a field after its data.
        fields[-1].texts.setdefault(type, texts[type])
    return fields


def _check_single_file(text: str) -> None:
    if markup.integer(text, "volfmt", 0) != 0 or markup.integer(text, "multifile", 1) > 1:
        raise FileFormatError(
            "this is one part of a multi-file SciDAC set; join the parts into a single file with QIO first"
        )


def file_records(extents: Extents, user_xml: str) -> bytes:
    """The message that opens a file."""
    body = markup.elements(version=1.1, spacetime=4, dims=" ".join(map(str, extents)), volfmt=0)
    private = lime.text_record("scidac-private-file-xml", markup.document("scidacFile", body), lime.BEGINS)
    return private + lime.text_record("scidac-file-xml", user_xml, lime.ENDS)


def field_records(
    kind: str, dtype: np.dtype, count: int, item_shape: tuple[int, int], user_xml: str
) -> bytes:
    """The records that open the message of a field with `count` items of QDP's type `kind` at a site."""
    letter = "D" if dtype.itemsize == 16 else "F"
    body = markup.elements(
        version=1.1,
        date=f"{NO_DATE} UTC",
        recordtype=0,
        datatype=f"QDP_{letter}3_{kind}",
        precision=letter,
        colors=3,
        spins=4 if kind == "DiracFermion" else 1,
        typesize=math.prod(item_shape) * dtype.itemsize,
        datacount=count,
    )
    private = lime.text_record(
        "scidac-private-record-xml", markup.document("scidacRecord", body), lime.BEGINS
    )
    return private + lime.text_record("scidac-record-xml", user_xml)


def checksum_record(sums: Sums) -> bytes:
    """The record that closes the message of a field. Its length does not depend on the sums."""
    body = markup.elements(version=1.0, suma=f"{sums[0]:08x}", sumb=f"{sums[1]:08x}")
    return lime.text_record("scidac-checksum", markup.document("scidacChecksum", body), lime.ENDS)


def check_own_version(text: str, known: int) -> None:
    """Refuse a record of lqcd's own that a later release has written."""
    version = markup.integer(text, "version")
    if version > known:
        raise FileFormatError(
            f"the file has version {version} of lqcd's records; reading it needs a newer lqcd"
        )
