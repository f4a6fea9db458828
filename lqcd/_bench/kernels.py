"""The Dirac operator and the kernels that prepare it."""

from collections.abc import Iterator

import lqcd
from lqcd._bench.timing import Bench, Row, check, seconds


def copy_bandwidth(bench: Bench) -> float:
    """Bytes read and written a second, by all ranks, in a copy of a field far larger than the cache."""
    sizes = Bench(bench.device, bench.comm)
    lattice = sizes.lattice(gpu=(32, 32, 32, 64), cpu=(24, 24, 24, 48))
    psi = lqcd.SpinorField.gaussian(lattice, 0, 2)
    check("copy", (psi.copy() - psi).norm2(), 0)
    return 2 * psi.nbytes * len(lattice._places) / seconds(lattice, psi.copy)


def rows(bench: Bench) -> Iterator[Row]:
    yield from ()
