"""Reading and writing gauge files in the page cache, beside the least that must be done with their bytes."""

import math
import statistics
import tempfile
import time
import tracemalloc
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

import lqcd
from lqcd._bench.timing import Bench, Row, check
from lqcd._gauge.links import as_matrices

EXTENTS = (24, 24, 24, 48)
SAMPLES = 3


def _seconds(call: Callable[[], object]) -> float:
    """Writing and reading synchronise by themselves, and the measure of memory has warmed them up."""

    def once() -> float:
        start = time.perf_counter()
        call()
        return time.perf_counter() - start

    return statistics.median(once() for _ in range(SAMPLES))


def _peak_megabytes(call: Callable[[], object]) -> float:
    """Of host memory in Python objects and NumPy arrays, which is all but the field."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def _baselines(path: Path) -> dict[str, tuple[str, float]]:
    """The seconds that NumPy takes to move the file's bytes, with one checksum of them all."""
    content, copy = np.fromfile(path, np.uint8), path.with_name("copy")

    def write() -> None:
        zlib.crc32(content.data)
        content.tofile(copy)

    return {
        "read": ("np.fromfile", _seconds(lambda: zlib.crc32(np.fromfile(path, np.uint8).data))),
        "write": ("ndarray.tofile", _seconds(write)),
    }


def _file_rows(name: str, lattice: lqcd.Lattice, path: Path) -> Iterator[Row]:
    U = lqcd.GaugeField.random(lattice, 0, width=0.3)

    def read() -> lqcd.GaugeField:
        return lqcd.read_gauge(path, device=lattice.device)

    calls: dict[str, Callable[[], object]] = {"write": lambda: U.write(path), "read": read}
    megabytes = {action: _peak_megabytes(call) for action, call in calls.items()}
    check(name, (as_matrices(read()) - as_matrices(U)).norm2(), 0)
    for action, (baseline, plain) in _baselines(path).items():
        taken = _seconds(calls[action])
        note = (
            f"{path.stat().st_size / 1e6:.0f} MB; {taken / plain:.1f} times {baseline} + zlib.crc32; "
            f"{megabytes[action]:.0f} MB beyond the field"
        )
        yield Row(f"{name} {action}", taken, note=note)


def rows(bench: Bench) -> Iterator[Row]:
    """On one rank only, since several need a shared folder. A quarter of the size shows the scaling."""
    lx, ly, lz, lt = bench.extents or EXTENTS
    sizes = {"files/ildg": lt, "files/quarter-size ildg": 2 * math.ceil(lt / 8)}
    for name, time_extent in sizes.items():
        if bench.comm is None and bench.wants(f"{name} read", f"{name} write"):
            with tempfile.TemporaryDirectory() as folder:
                lattice = lqcd.Lattice((lx, ly, lz, time_extent), device=bench.device)
                yield from _file_rows(name, lattice, Path(folder, "links"))
