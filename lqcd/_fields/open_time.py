"""Open boundaries in time: which slices and links there are, and what they weigh.

The slices are t = 0 ... T - 1, and the first and the last are the boundaries. The time links of the last are
absent. They are stored as zero matrices in every format, so a loop through one drops out by itself. Quarks
and the field strength live on the interior, t = 1 ... T - 2. Kernels tell slices apart by site/open_time.h.
"""

import numpy as np

from lqcd._fields import storage as stored
from lqcd._fields.base import F, Field, empty, storage_of
from lqcd._fields.scalar import ScalarField
from lqcd._fields.slices import slice_norms
from lqcd._runtime import core, kernels
from lqcd._runtime.lattice import Lattice
from lqcd._runtime.ranks import global_max
from lqcd._runtime.tracing import traceable


def _last(lattice: Lattice) -> int:
    return lattice.extents[3] - 1


def _clear_outside(lattice: Lattice, field: core.Field, first: int, last: int, ones: int = 0) -> None:
    kernels.clear_outside(lattice, field.items, field.parity, field=field, first=first, last=last, ones=ones)


def clear_absent_links(links: F) -> F:
    """In place, for four matrices a site."""
    _clear_outside(links.lattice, stored.part(storage_of(links), 3), 0, _last(links.lattice) - 1)
    return links


def size_of_last_links(links: Field) -> float:
    """The largest number in the time links of the last slice, which is 0 if they are absent. Collective."""
    lattice, along_time = links.lattice, stored.part(storage_of(links), 3)
    sizes = kernels.largest_outside(lattice, field=along_time, first=0, last=_last(lattice) - 1)
    return float(global_max(lattice, sizes).max())


@traceable
def clear_boundaries(field: F, ones: int = 0) -> F:
    """In place. A record on a boundary then starts with that many `ones`, and is otherwise zero."""
    _clear_outside(field.lattice, storage_of(field), 1, _last(field.lattice) - 1, ones)
    return field


def clear_boundary_links(links: F) -> F:
    """In place, for four matrices a site: only those between two sites of the interior stay."""
    lattice, storage = links.lattice, storage_of(links)
    _clear_outside(lattice, stored.part(storage, 0, 3), 1, _last(lattice) - 1)
    _clear_outside(lattice, stored.part(storage, 3), 1, _last(lattice) - 2)
    return links


def check_room_for_quarks(lattice: Lattice, open_time: bool, cF: float) -> None:
    if not open_time and cF != 1:
        raise _needs_open_links("cF", cF)
    if open_time and _last(lattice) == 1:
        raise ValueError(
            "both time slices of these open links are boundaries; quarks need four slices or more"
        )


@traceable
def require_interior_part(source: Field) -> None:
    """Collective."""
    norms = slice_norms(source)
    if norms.any() and not norms[..., 1:-1].any():
        last = _last(source.lattice)
        raise ValueError(
            f"the source lies wholly on the open boundaries t = 0 and t = {last}, where quarks vanish; "
            f"put it on a slice from t = 1 to {last - 1}"
        )


def boundary_weight(open_time: bool, cG: float = 1) -> float:
    """What a loop counts that lies within the first or the last slice."""
    if not open_time and cG != 1:
        raise _needs_open_links("cG", cG)
    return cG / 2 if open_time else 1


def loop_count(lattice: Lattice, open_time: bool, height: int, boundary: float = 0.5) -> float:
    """The weighted number of places for a loop that reaches `height` slices up from its lowest."""
    if not open_time:
        return lattice.volume
    slices = lattice.extents[3]
    return (max(slices - height, 0) if height else slices - 2 + 2 * boundary) * (lattice.volume // slices)


def slice_weights(
    lattice: Lattice, height: int, boundary: float = 0.5, precision: str = "double"
) -> ScalarField:
    """At each site, the weight under open time of such a loop whose lowest slice is there."""
    weights = empty(ScalarField, lattice, (), precision)
    kernels.fill(lattice, out=weights, numbers=np.ones(1, complex))
    if not height:
        return boundary + (1 - boundary) * clear_boundaries(weights)
    _clear_outside(lattice, storage_of(weights), 0, _last(lattice) - height)
    return weights


def interior_volume(lattice: Lattice, open_time: bool) -> int:
    """The sites that quarks live on."""
    return lattice.volume - 2 * open_time * (lattice.volume // lattice.extents[3])


def central_slices(lattice: Lattice) -> range:
    """The middle half of time, where the boundaries are felt least."""
    slices = lattice.extents[3]
    return range(slices // 4, slices - slices // 4)


def _needs_open_links(name: str, value: float) -> ValueError:
    return ValueError(
        f"{name} = {value:g} belongs to open boundaries, but these links are periodic in time; "
        f"leave {name} out, or make the links with open_time=True"
    )
