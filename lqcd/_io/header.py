"""What the formats of gauge files have in common: what a header says, and what one is written from."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from lqcd._io.blocks import SiteArray
from lqcd._io.checksums import Checksum
from lqcd._runtime.errors import FileFormatError

Extents = tuple[int, ...]

# Files carry no clock time, so that equal fields give equal bytes. This fills the places that need a date.
NO_DATE = "Thu Jan  1 00:00:00 1970"


@dataclass(frozen=True)
class GaugeHeader:
    """A gauge file's description of itself, already checked against its length."""

    format: str
    extents: Extents
    links: SiteArray
    metadata: dict[str, str]
    checksum_type: type[Checksum] | None = None
    checksum: tuple[str, ...] = ()  # Hexadecimal, as stated.
    plaquette: float | None = None  # 1 on unit links, like the trace.
    link_trace: float | None = None
    tolerance: float = 1e-5  # Of those two: as text they can have as few as five digits.
    plaquette_remark: str = ""  # Ends the sentence that says that the plaquette disagrees.
    site_positions: np.ndarray | None = field(default=None, compare=False)  # By rank, if not in that order.


def describe(extents: Extents) -> str:
    """Extents as in 4x4x4x8."""
    return "x".join(map(str, extents))


def check_extents(extents: Extents) -> None:
    """Refuse stated extents that no lattice can have."""
    if len(extents) != 4 or any(extent < 2 or extent % 2 for extent in extents):
        raise FileFormatError(
            f"the header gives the extents {describe(extents[:8])}, but lqcd needs four, even and at least 2"
        )


def stated_number(text: str | None) -> float | None:
    """A plaquette or trace as C or Fortran prints it, with a decimal point or comma.

    Other text becomes NaN, which fails verification.
    """
    try:
        return float(text.lower().replace("d", "e").replace(",", ".")) if text else None
    except ValueError:
        return math.nan


def labels(metadata: Mapping[str, str]) -> dict[str, str]:
    """The entries that describe a configuration rather than its encoding, and so go into a new file."""
    return {key: text for key, text in metadata.items() if ENCODING_KEYS.isdisjoint((key, key.upper()))}


ENCODING_KEYS = {
    *("format", "precision", "plaquette"),
    *("scidac-private-file-xml", "scidac-private-record-xml", "scidac-checksum", "ildg-format"),
    *("HDR_VERSION", "STORAGE_FORMAT", "DATATYPE", "FLOATING_POINT", "PLAQUETTE", "LINK_TRACE"),
    *("DIMENSION_1", "DIMENSION_2", "DIMENSION_3", "DIMENSION_4"),
    *("CHECKSUM", "SCIDAC_CHECKSUMA", "SCIDAC_CHECKSUMB"),
}
