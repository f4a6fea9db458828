"""The LIME container: a run of typed records, each padded to eight bytes."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass

from lqcd._io.source import TEXT_LIMIT, Source
from lqcd._runtime.errors import FileFormatError

MAGIC = bytes.fromhex("456789ab")
BEGINS, ENDS = 0x8000, 0x4000

_HEADER = struct.Struct(">4sHHQ128s")
_VERSION = 1


@dataclass(frozen=True)
class Record:
    """A record's type and the place of its payload."""

    type: str
    offset: int
    length: int

    def text(self, source: Source) -> str:
        """The payload as text, without the NULs that some writers count in."""
        if self.length > TEXT_LIMIT:
            raise FileFormatError(
                f"the text record {self.type!r} has {self.length} bytes; the limit is 16 MB"
            )
        return source.read(self.offset, self.length).rstrip(b"\0").decode(errors="replace")


def records(source: Source) -> Iterator[Record]:
    """The records of a file, each wholly inside it. Message flags are ignored, as writers misuse them."""
    offset, last_type = 0, ""
    while offset < source.size:
        header = source.read(offset, _HEADER.size)
        # Where a checksum may be due, a long run of zeros is more likely a lost record than padding.
        could_be_padding = len(header) < _HEADER.size or last_type == "scidac-checksum"
        if could_be_padding and source.is_padding_from(offset):
            return
        if not MAGIC.startswith(header[:4]):
            raise FileFormatError(f"the file is damaged: no LIME record begins at byte {offset}")
        if len(header) < _HEADER.size:
            raise FileFormatError(f"the file is truncated in the header of the LIME record at byte {offset}")
        *_, length, name = _HEADER.unpack(header)
        last_type = name.partition(b"\0")[0].decode(errors="replace").strip().lower()
        record = Record(last_type, offset + _HEADER.size, length)
        if length > source.size - record.offset:
            raise FileFormatError(
                f"the file is truncated or damaged: its record {record.type!r} "
                f"should have {length} bytes, but only {source.size - record.offset} follow"
            )
        yield record
        offset = record.offset + length + -length % 8


def record_header(type: str, length: int, flags: int = 0) -> bytes:
    """What precedes a payload of `length` bytes."""
    return _HEADER.pack(MAGIC, _VERSION, flags, length, type.encode())


def text_record(type: str, text: str, flags: int = 0) -> bytes:
    """A whole record of text, which ends in a NUL as QIO's do."""
    payload = text.encode(errors="replace") + b"\0"
    if len(payload) > TEXT_LIMIT:
        raise ValueError(f"the text record {type!r} would have {len(payload)} bytes; the limit is 16 MB")
    return record_header(type, len(payload), flags) + payload + bytes(-len(payload) % 8)
