"""Links stored site by site in rank order, as in every format but openQCD's."""

from collections.abc import Callable, Iterator
from typing import BinaryIO

import numpy as np

from lqcd._fields.base import fill_slab
from lqcd._gauge.field import GaugeField
from lqcd._io.blocks import COMPLEX, SiteArray, slab_ranks
from lqcd._io.checksums import Checksum, Sums
from lqcd._io.funnel import Sink, funnel
from lqcd._io.header import GaugeHeader
from lqcd._io.source import Source
from lqcd._runtime.comm import raising_on_all
from lqcd._runtime.lattice import Lattice

Slabs = Iterator[tuple[int, np.ndarray]]


def read_slabs(source: Source, header: GaugeHeader, lattice: Lattice, checksum: Checksum | None) -> Slabs:
    """This rank's links as (first local time, array of shape (4, t, z, y, x, 3, 3)), added to `checksum`."""
    for first, ranks in slab_ranks(lattice, header.links.site_bytes):
        if header.site_positions is None:
            sites = header.links.read(source, ranks, checksum)
        else:
            positions, order = np.unique(header.site_positions[ranks], return_inverse=True)
            sites = header.links.read(source, positions, checksum)[order.reshape(ranks.shape)]
        yield first, np.moveaxis(sites if sites.shape[-2] == 3 else _with_third_row(sites), 4, 0)


def _with_third_row(rows: np.ndarray) -> np.ndarray:
    links = np.empty((*rows.shape[:-2], 3, 3), np.complex128)
    with np.errstate(all="ignore"):  # Damaged numbers are reported when the field is made.
        links[..., :2, :] = rows
        links[..., 2, :] = np.cross(links[..., 0, :], links[..., 1, :]).conj()
    return links


def write_sites(
    file: Sink,
    links: SiteArray,
    U: GaugeField,
    checksum: Checksum | None = None,
    *,
    reverse: bool = False,
) -> None:
    """Write this rank's links, with the directions x, y, z, t or their `reverse`."""
    for first, ranks in slab_ranks(U.lattice, links.site_bytes):
        sites = np.empty(ranks.shape + links.site_shape, COMPLEX[links.precision])
        slab = np.moveaxis(sites, 4, 0)
        fill_slab(U, first, slab[::-1] if reverse else slab)
        links.write(file, ranks, sites, checksum)


def write_framed(
    file: BinaryIO,
    U: GaugeField,
    dtype: np.dtype,
    checksum_type: type[Checksum],
    frame: Callable[[Sums], tuple[bytes, bytes]],
) -> None:
    """Write the links between the two byte strings that `frame` makes of their checksum. Collective.

    The length of the first must not depend on the checksum.
    """
    lattice = U.lattice
    links = SiteArray(len(frame((0, 0))[0]), dtype, (4, 3, 3))
    checksum = checksum_type(links.site_bytes, dtype)
    with funnel(file, lattice.comm) as sink:
        write_sites(sink, links, U, checksum)
    head, tail = frame(checksum.total(lattice.comm))
    with raising_on_all(lattice.comm):
        if lattice.rank == 0:
            file.seek(0)
            file.write(head)
            file.seek(links.offset + lattice.volume * links.site_bytes)
            file.write(tail)
