"""How a benchmark is set up, timed and checked."""

import dataclasses
import math
import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

import lqcd
from lqcd._runtime.devices import CPU, choose_device
from lqcd._runtime.fork_safe import cached_property
from lqcd._runtime.ranks import global_max

T = TypeVar("T")

SAMPLES = 5
SAMPLE_SECONDS = 0.03


class Row(NamedTuple):
    """One figure. A row with the `bytes` that its work must move also shows a floor."""

    name: str
    value: float
    unit: str = "s"
    bytes: float | None = None
    note: str = ""


@dataclasses.dataclass
class Bench:
    """What a run was asked for. A topic takes this, and yields the wanted Rows, named "topic/..."."""

    device: str = "auto"
    comm: Any = None
    extents: Sequence[int] | None = None
    filters: Sequence[str] = ()

    @cached_property
    def on_gpu(self) -> bool:
        return choose_device(self.device) != CPU

    def wants(self, *names: str) -> bool:
        """Whether some filter is part of one of the names."""
        return not self.filters or any(part in name for part in self.filters for name in names)

    def lattice(self, gpu: Sequence[int], cpu: Sequence[int], **options: Any) -> lqcd.Lattice:
        """A lattice of the extents that were asked for, or else of those for the device."""
        extents = self.extents or (gpu if self.on_gpu else cpu)
        return lqcd.Lattice(extents, **{"device": self.device, "comm": self.comm} | options)


def _mean_seconds(lattice: lqcd.Lattice, call: Callable[[], object], repeats: int) -> float:
    lqcd.synchronize(lattice)
    start = time.perf_counter()
    for _ in range(repeats):
        call()
    lqcd.synchronize(lattice)
    return float(global_max(lattice, np.array([time.perf_counter() - start]))[0]) / repeats


def seconds(lattice: lqcd.Lattice, call: Callable[[], object], samples: int = SAMPLES) -> float:
    """The time of a warm call on the slowest rank: the median of samples that each synchronise once."""
    call()
    repeats = math.ceil(SAMPLE_SECONDS / _mean_seconds(lattice, call, 1))
    return statistics.median(_mean_seconds(lattice, call, repeats) for _ in range(samples))


def seconds_once(lattice: lqcd.Lattice, call: Callable[[], T]) -> tuple[float, T]:
    """The time of a call that cannot be repeated, and its result."""
    results: list[T] = []
    return _mean_seconds(lattice, lambda: results.append(call()), 1), results[0]


def check(name: str, error: float, tolerance: float) -> None:
    """A wrong result has no speed."""
    if not error <= tolerance:
        raise lqcd.Error(f"{name} gave a wrong result: it is off by {error:.1e}, not within {tolerance:.0e}")
