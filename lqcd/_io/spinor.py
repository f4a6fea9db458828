"""Read and write spinor fields: SciDAC files with one record for each column of the batch."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from lqcd._fields.base import fill_slab, from_slabs, write_field
from lqcd._fields.spinor import SpinorField
from lqcd._fields.storage import working_precision
from lqcd._io import lime, markup, scidac
from lqcd._io.atomic import replacing
from lqcd._io.blocks import COMPLEX, SiteArray, slab_ranks
from lqcd._io.checksums import Checksum, ScidacChecksum, checksum_fault
from lqcd._io.funnel import funnel
from lqcd._io.source import Path, Source, full_name, open_source
from lqcd._io.spinor_layout import PROPAGATOR_SITE, SpinorLayout, description, read_layout
from lqcd._runtime.comm import raising_on_all
from lqcd._runtime.errors import ChecksumError, FileFormatError
from lqcd._runtime.lattice import Lattice
from lqcd._runtime.long_work import long_work
from lqcd._runtime.ranks import require_same

# Our gamma_y turns tmLQCD's basis into ours. It reverses the spins, with these signs.
_ETMC_SIGNS = np.array([-1, 1, 1, -1])


def read_spinor(path: Path, lattice: Lattice, *, verify: bool = True) -> SpinorField:
    """The spinors in a LIME file, on `lattice`. Collective: each rank reads its own block.

    A file from `SpinorField.write` gives back the batch, parity and precision. Other programs' files give
    their solutions in double precision, and tmLQCD's are converted to our gamma basis and to an
    antiperiodic boundary in time.

    Raises ChecksumError if the data disagree with a stored checksum, unless `verify` is false, and
    FileFormatError for any other fault of the file, extents other than the lattice's included.
    """
    if not isinstance(lattice, Lattice):
        raise TypeError(f"lattice must be a Lattice, not {type(lattice).__name__}")
    with open_source(path, lattice.comm, verify=verify) as source:
        with raising_on_all(lattice.comm):
            layout = read_layout(source, lattice.extents)
        checksums = [
            ScidacChecksum(record.sites.site_bytes, record.sites.dtype)
            if verify and record.checksum
            else None
            for record in layout.records
        ]
        slabs = _read_slabs(source, layout, lattice, checksums)
        try:
            psi = from_slabs(SpinorField, lattice, layout.batch, slabs, precision=layout.precision)
        except ValueError:
            raise (ChecksumError if any(checksums) else FileFormatError)(
                "the data are damaged: the spinors hold NaN or infinity"
            ) from None
        for record, checksum in zip(layout.records, checksums, strict=True):
            if checksum and (fault := checksum_fault(record.checksum, checksum.total(lattice.comm))):
                raise ChecksumError(f"{fault}; verify=False reads the file regardless")
    return getattr(psi, layout.parity) if layout.parity else psi


def _read_slabs(
    source: Source, layout: SpinorLayout, lattice: Lattice, checksums: Sequence[Checksum | None]
) -> Iterator[tuple[int, np.ndarray]]:
    for first, ranks in slab_ranks(lattice, sum(record.sites.site_bytes for record in layout.records)):
        with np.errstate(all="ignore"):  # Damaged numbers are reported when the field is made.
            slab = np.concatenate(
                [
                    _columns_first(record.sites.read(source, ranks, checksum))
                    for record, checksum in zip(layout.records, checksums, strict=True)
                ]
            )
            if layout.is_etmc:
                slab = _from_etmc(slab, lattice.local_slices[0].start + first, lattice.extents[3])
        yield first, slab.reshape(layout.batch + slab.shape[1:])


def _columns_first(sites: np.ndarray) -> np.ndarray:
    """A record's sites as (column, t, z, y, x, 4, 3)."""
    if sites.shape[4:] == PROPAGATOR_SITE:
        return np.moveaxis(sites, (5, 7), (0, 1)).reshape(12, *sites.shape[:4], 4, 3)
    return np.moveaxis(sites, 4, 0)


def _from_etmc(slab: np.ndarray, first_time: int, time_extent: int) -> np.ndarray:
    """tmLQCD's fields are periodic, with exp(i pi / Lt) on each time link in place of the boundary sign."""
    phases = np.exp(1j * np.pi * (first_time + np.arange(slab.shape[1])) / time_extent)
    return slab[..., ::-1, :] * np.outer(phases, _ETMC_SIGNS).reshape(-1, 1, 1, 1, 4, 1)


@write_field.register
def write_spinor(psi: SpinorField, path: Path) -> None:
    """See `SpinorField.write`."""
    lattice, columns = psi.lattice, math.prod(psi.batch)
    require_same(
        lattice,
        path=full_name(path, lattice.comm),
        batch=psi.batch,
        precision=psi.precision,
        parity=psi.parity,
    )
    if not columns:
        raise ValueError(f"the batch {psi.batch} has no column to write")
    native = COMPLEX[working_precision(psi.precision)]
    dtype, site_bytes = native.newbyteorder(">"), 12 * native.itemsize
    opening = scidac.file_records(lattice.extents, description(psi.batch, psi.precision, psi.parity))
    head = scidac.field_records("DiracFermion", dtype, 1, (4, 3), markup.document("info", "spinor field"))
    head += lime.record_header("scidac-binary-data", lattice.volume * site_bytes)
    stride = len(head) + lattice.volume * site_bytes + len(scidac.checksum_record((0, 0)))
    records = [
        SiteArray(len(opening) + column * stride + len(head), dtype, (4, 3)) for column in range(columns)
    ]
    checksums = [ScidacChecksum(site_bytes, dtype) for _ in records]
    with long_work(lattice), replacing(path, lattice.comm) as file:
        with funnel(file, lattice.comm) as sink:
            for first, ranks in slab_ranks(lattice, columns * site_bytes):
                slab = np.empty((columns, *ranks.shape, 4, 3), native)
                fill_slab(psi, first, slab.reshape(psi.batch + slab.shape[1:]))
                for record, sites, checksum in zip(records, slab, checksums, strict=True):
                    record.write(sink, ranks, sites, checksum)
        totals = [checksum.total(lattice.comm) for checksum in checksums]
        with raising_on_all(lattice.comm):
            if lattice.rank == 0:
                file.seek(0)
                file.write(opening)
                for record, sums in zip(records, totals, strict=True):
                    file.write(head)
                    file.seek(record.offset + lattice.volume * site_bytes)
                    file.write(scidac.checksum_record(sums))
