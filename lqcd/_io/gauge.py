"""Read, verify and write gauge files of any format."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lqcd._fields.base import write_field
from lqcd._fields.open_time import size_of_last_links
from lqcd._fields.storage import working_precision
from lqcd._gauge.field import GaugeField, with_time
from lqcd._gauge.links import links_from_slabs, with_metadata
from lqcd._io.atomic import replacing
from lqcd._io.checksums import checksum_fault
from lqcd._io.formats import FORMATS, format_named, possible_headers
from lqcd._io.header import Extents, GaugeHeader
from lqcd._io.source import Path, Source, full_name, open_source
from lqcd._runtime.comm import raising_on_all
from lqcd._runtime.errors import ChecksumError, FileFormatError
from lqcd._runtime.lattice import Lattice, checked_extents
from lqcd._runtime.long_work import long_work
from lqcd._runtime.ranks import require_same

_UNRELATED, _SMOOTH = 0.2, 0.9  # Ensembles have plaquettes between these.


@dataclass(frozen=True)
class Reading:
    """The links of a file, with its header and with whatever in it disagrees with them."""

    U: GaugeField
    header: GaugeHeader
    checksum_fault: str | None
    observable_fault: str | None

    @property
    def fault(self) -> str | None:
        return self.checksum_fault or self.observable_fault


def read_gauge(
    path: Path,
    *,
    format: str | None = None,
    extents: Sequence[int] | None = None,
    verify: bool = True,
    open_time: bool | None = None,
    **lattice_options: Any,
) -> GaugeField:
    """The links in a file, as stored, in double precision on a new `Lattice(extents, **lattice_options)`.

    The content decides among "ildg", "scidac", "nersc", "milc", "openqcd" and "ddalphaamg". A `format`
    or `extents` (x, y, z, t) must agree with the file; they are needed only where it leaves them open.
    The field's `metadata` keeps the text of the header. Collective: each rank reads its own block.
    No format records the boundary, so by default `open_time` is whether the last time links are zero.

    Raises ChecksumError if the links disagree with a stored checksum, plaquette or link trace, unless
    `verify` is false, and FileFormatError for any other fault of the file.
    """
    with open_source(
        path, lattice_options.get("comm"), format=format, extents=extents, verify=verify, open_time=open_time
    ) as source:
        reading = read_links(source, format, extents, verify, lattice_options)
        if verify and reading.fault:
            raise ChecksumError(f"{reading.fault}; verify=False reads the file regardless")
    U = reading.U
    return U if open_time is None else with_metadata(with_time(GaugeField, U, open_time), dict(U.metadata))


def read_links(
    source: Source, format: str | None, extents: Sequence[int] | None, verify: bool, options: dict[str, Any]
) -> Reading:
    """As `read_gauge`, but links that fail verification are returned with their faults."""
    with raising_on_all(options.get("comm")):
        if format is not None:
            format_named(format)
        headers = possible_headers(source, format, None if extents is None else checked_extents(extents))
    if len(headers) == 1:
        return _read(source, headers[0], Lattice(headers[0].extents, **options), verify)
    return _read_by_plaquette(source, _with_lattices(headers, options), verify)


def stated_extents(path: Path, format: str | None, extents: Sequence[int] | None, comm: Any) -> Extents:
    """The extents of a gauge file, up to their order, from its header alone. Collective."""
    with open_source(path, comm, format=format, extents=extents) as source, raising_on_all(comm):
        headers = possible_headers(source, format, None if extents is None else checked_extents(extents))
    return headers[0].extents


def _read(source: Source, header: GaugeHeader, lattice: Lattice, verify: bool) -> Reading:
    links = header.links
    checksum = (
        header.checksum_type(links.site_bytes, links.dtype) if verify and header.checksum_type else None
    )
    slabs = FORMATS[header.format].read_slabs(source, header, lattice, checksum)
    try:
        U = links_from_slabs(GaugeField, lattice, slabs)
    except ValueError:
        guarded = verify and (header.checksum_type or header.plaquette is not None)
        raise (ChecksumError if guarded else FileFormatError)(
            "the data are damaged: the links hold NaN or infinity"
        ) from None
    U = with_time(GaugeField, U, size_of_last_links(U) == 0)
    U._metadata = header.metadata | {"format": header.format, "precision": links.precision}
    return Reading(
        U,
        header,
        checksum_fault(header.checksum, checksum.total(lattice.comm)) if checksum else None,
        _observable_fault(U, header) if verify else None,
    )


def _observable_fault(U: GaugeField, header: GaugeHeader) -> str | None:
    for name, stated, measure in (
        ("plaquette", header.plaquette, lambda: U.plaquette().total),
        ("link trace", header.link_trace, U.link_trace),
    ):
        if stated is not None and not abs((found := measure()) - stated) <= header.tolerance:
            remark = header.plaquette_remark if name == "plaquette" else ""
            return f"the {name} of the links is {found:.12g}, but the file states {stated:.12g}{remark}"
    return None


def _with_lattices(headers: list[GaugeHeader], options: dict[str, Any]) -> list[tuple[GaugeHeader, Lattice]]:
    """The readings whose extents the options allow: a `grid` may suit only one."""
    allowed = []
    for header in headers:
        try:
            allowed.append((header, Lattice(header.extents, **options)))
        except ValueError:
            if header is headers[-1] and not allowed:
                raise
    return allowed


def _read_by_plaquette(
    source: Source, candidates: list[tuple[GaugeHeader, Lattice]], verify: bool
) -> Reading:
    """Tell openQCD from DDalphaAMG by reading the file as each, with one field in memory at a time."""
    fitting, plaquettes = [], []
    for candidate in candidates:
        reading = _read(source, *candidate, verify=True)
        if not reading.observable_fault:
            # Only for links close to 1, or without any order, can the other reading fit too.
            if _UNRELATED < (reading.header.plaquette or 0) < _SMOOTH:
                return reading
            fitting.append(candidate)
        plaquettes.append(reading.U.plaquette().total)
        del reading
    if len(fitting) == 2 and not _are_same_links(source, fitting):
        raise FileFormatError(
            "the stored plaquette fits both the openQCD and the DDalphaAMG order of the links; "
            "choose with format='openqcd' or format='ddalphaamg'"
        )
    # A damaged file still shows its order if the other leaves neighbouring links unrelated.
    if not fitting and not (abs(min(plaquettes)) < _UNRELATED / 4 and _UNRELATED < max(plaquettes) <= 1):
        raise ChecksumError(
            "the file's plaquette fits neither the openQCD nor the DDalphaAMG order of the links"
            f"{candidates[0][0].plaquette_remark}; "
            "verify=False with format='openqcd' or format='ddalphaamg' reads the file regardless"
        )
    return _read(source, *(fitting[0] if fitting else candidates[int(np.argmax(plaquettes))]), verify)


def _are_same_links(source: Source, candidates: list[tuple[GaugeHeader, Lattice]]) -> bool:
    """Whether two readings give one field, as they do for unit links with Lx = Lz."""
    (header, lattice), (other, _) = candidates
    if header.extents != other.extents:
        return False
    with raising_on_all(lattice.comm):
        streams = (FORMATS[each.format].read_slabs(source, each, lattice, None) for each in (header, other))
        same = all(np.array_equal(a, b) for (_, a), (_, b) in zip(*streams, strict=True))
    return same if lattice.comm is None else all(lattice.comm.allgather(same))


@write_field.register
def write_gauge(U: GaugeField, path: Path, format: str, precision: str | None) -> None:
    """See `GaugeField.write`."""
    lattice = U.lattice
    require_same(
        lattice, path=full_name(path, lattice.comm), format=format, precision=precision, metadata=U.metadata
    )
    precisions = format_named(format).precisions
    if precision not in (None, *precisions):
        raise ValueError(f"{format} files have {' or '.join(precisions)} precision, not {precision!r}")
    if U.reconstruct < 18:  # Each slab would otherwise expand the whole field.
        U = U.convert(precision=working_precision(U.precision), reconstruct=18)
    with long_work(lattice), replacing(path, lattice.comm) as file:
        FORMATS[format].write(file, U, format, precision or precisions[0])
