"""Dense algebra between batches of vectors, for each time slice apart. Batches count as flat."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lqcd._fields import storage as stored
from lqcd._fields.base import F, Field, check_compatible, empty_like, zeros_like
from lqcd._fields.foreign import locate, on_device
from lqcd._fields.slices import over_ranks
from lqcd._runtime import core, kernels
from lqcd._runtime.lattice import BOTH, EVEN, ODD, Lattice, block_of, on_cpu

TASKS = 4096  # that overlaps are cut into, if there is enough work
SHARE_LENGTH = 64  # the fewest numbers in a task's share of a vector, for each item of the shorter batch
WARP = 32
MOST_TERMS = 256  # in one launch of a kernel of mixing.h


def widened(field: F) -> F:
    """The field in a precision that dense algebra can work in."""
    return field.convert(precision="single") if field.precision == "half" else field


def _block(lattice: Lattice, items: int) -> int:
    """The items on one side of a task's block: whole tiles of the back end, evenly shared out."""
    tile, most = (6, 24) if on_cpu(lattice) else (8, 32)
    return tile * math.ceil(items / math.ceil(items / most) / tile)


def _local_overlaps(lattice: Lattice, left: core.Field, right: core.Field) -> NDArray[np.complex128]:
    block, parity = block_of(lattice), min(left.parity, right.parity)
    shape = (left.items, right.items, lattice.local_shape[0])
    if not math.prod(shape) or {left.parity, right.parity} == {EVEN, ODD}:
        return np.zeros(shape, complex)
    *space, slices = block.core.sub_lattice
    rows, columns, parities = _block(lattice, left.items), _block(lattice, right.items), 1 + (parity == BOTH)
    tasks = math.ceil(left.items / rows) * math.ceil(right.items / columns) * slices
    indices = math.prod(space) // 2
    longest = indices * left.reals // 2 // (SHARE_LENGTH * min(shape[:2]))
    shares = max(min(math.ceil(TASKS / tasks / parities), longest, indices // 4), 1)
    overlaps = np.empty(shape, complex)
    partials = core.Buffer(block.device, shares * parities * overlaps.nbytes)
    kernels.slice_overlaps(
        lattice,
        1,
        parity,
        tasks * shares * (1 if on_cpu(lattice) else WARP),
        left=left,
        right=right,
        partials=partials.address,
        shares=shares,
        parities=parities,
        rows=rows,
        columns=columns,
    )
    with on_device(locate(overlaps), block.device, real=False, writing=True) as out:
        kernels.add_shares(
            lattice,
            1,
            EVEN,
            overlaps.size,
            out=out.address,
            partials=partials.address,
            shares=shares * parities,
            entries=left.items * right.items,
        )
    return overlaps


def slice_overlaps(left: Field, right: Field) -> NDArray[np.complex128]:
    """<left_i, right_j> summed over each time slice, as (i, j, global t). Collective."""
    check_compatible(left, right)
    lattice = left.lattice
    return over_ranks(lattice, _local_overlaps(lattice, widened(left)._storage, widened(right)._storage))


def slice_combinations(vectors: F, factors: NDArray[Any]) -> F:
    """The batch (j,) of sum_i vectors_i factors[i, j, global t]."""
    lattice, source = vectors.lattice, widened(vectors)
    terms, count, _ = factors.shape
    if (terms, factors.shape[2]) != (source._storage.items, lattice.shape[0]):
        raise ValueError(f"factors of shape {factors.shape} do not fit {vectors!r}")
    if not factors.size:
        return zeros_like(vectors, (count,))
    # A GPU's thread keeps a group of outputs in its registers. The CPU goes through them all at one site.
    outputs = count if on_cpu(lattice) else min(2 ** (count - 1).bit_length(), 8)
    groups, slices = math.ceil(count / outputs), block_of(lattice).core.sub_lattice[3]
    own = factors[..., lattice.local_slices[0]]
    own = np.pad(own, [(0, 0), (0, -count % outputs), (0, 0)]) if count % outputs else own
    table = own.reshape(terms, groups, outputs, -1, slices).transpose(1, 4, 3, 0, 2)
    out = empty_like(source, (count,))
    for first in range(0, terms, MOST_TERMS):
        part = stored.part(source._storage, first, min(MOST_TERMS, terms - first))
        kernels.slice_combinations(
            lattice,
            groups,
            part.parity,
            out=out,
            source=part,
            factors=np.ascontiguousarray(table[..., first : first + MOST_TERMS, :], source.dtype),
            terms=part.items,
            add=first > 0,
            outputs=outputs,
        )
    return out if source is vectors else out.convert(precision=vectors.precision)
