"""NumPy arrays of sites that other ranks may hold. Everything here is collective."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from lqcd._fields.foreign import locate, on_device
from lqcd._runtime import checks, core, kernels
from lqcd._runtime.lattice import BOTH, Lattice, block_of, is_whole, slices_of_rank
from lqcd._runtime.ranks import global_sum, own_communicator, together


def checked_site(lattice: Lattice, site: Any) -> list[int]:
    named = zip("xyzt", checks.four("site", site), lattice.extents, strict=True)
    return [checks.integer(f"the site's {name}", c, 0, extent - 1) for name, c, extent in named]


def local_site(lattice: Lattice, site: list[int]) -> list[int] | None:
    """A site's coordinates in this rank's block, or None if another rank has it."""
    block = block_of(lattice)
    local = [c - origin for c, origin in zip(site, block.origin, strict=True)]
    return local if all(0 <= c < n for c, n in zip(local, block.extents, strict=True)) else None


def site_numbers(lattice: Lattice, storage: core.Field, site: list[int]) -> NDArray[np.complex128]:
    """The complex numbers at a site, as (item, number)."""
    numbers, local = np.zeros((storage.items, storage.reals // 2), complex), local_site(lattice, site)
    parity = sum(site) % 2
    if local is not None and numbers.size and storage.parity in (parity, BOTH):
        with on_device(locate(numbers), block_of(lattice).device, real=False, writing=True) as out:
            kernels.read_site(lattice, storage.items, parity, 1, out=out.address, source=storage, local=local)
    return global_sum(lattice, numbers.view(float)).view(complex)


def assembled(lattice: Lattice, block: NDArray[Any], axis: int, t: int | None = None) -> NDArray[Any]:
    """Joins the ranks' blocks, whose site axes start at `axis`.

    With `t` the blocks are one slice long, and only the ranks that hold that time slice count.
    """
    if is_whole(lattice):
        return block
    sites = lattice.shape if t is None else (1, *lattice.shape[1:])
    with together(lattice):
        whole = np.empty((*block.shape[:axis], *sites, *block.shape[axis + 4 :]), block.dtype)
        received = np.empty_like(block)
    comm = own_communicator(lattice)
    for rank in range(comm.size):
        times, *space = slices_of_rank(lattice, rank)
        if t is None or times.start <= t < times.stop:
            theirs = block if rank == lattice.rank else received
            comm.Bcast(theirs, root=rank)
            whole[(*[slice(None)] * axis, times if t is None else slice(None), *space)] = theirs
    return whole
