"""Compiling a job's GPU kernels side by side, where the job itself would wait for one after another.

The same job on a few sites of the CPU takes milliseconds, and shows which kernels those are.
"""

import contextlib
from collections.abc import Callable, Hashable

from lqcd._runtime import kernel_cache
from lqcd._runtime.errors import Error
from lqcd._runtime.lattice import Lattice, block_of

_rehearsed: set[Hashable] = set()


def rehearse_once(lattice: Lattice, kind: Hashable, job: Callable[[Lattice], object]) -> None:
    """Compiles for `lattice` what `job(miniature)` launches, once for each `kind` of job."""
    if (key := (lattice._key(), kind)) in _rehearsed:
        return
    _rehearsed.add(key)
    miniature = Lattice((2, 2, 2, 2), device="cpu", force_halo=block_of(lattice).split)

    def rehearse() -> None:
        with contextlib.suppress(Error):
            job(miniature)

    kernel_cache.compile_rehearsed(lattice, rehearse)
