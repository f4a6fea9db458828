"""Where the time goes, kernel by kernel."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from lqcd._runtime import core
from lqcd._runtime.display import html_table
from lqcd._runtime.precisions import PRECISION_NAMES


class KernelTimes(NamedTuple):
    """One kernel in one precision.

    The flops are those of the mathematics, without unpacking links. The bytes count each record that is used
    once if it is read, and once if it is written.
    """

    kernel: str
    precision: str
    calls: int
    seconds: float
    gflops: float
    gbytes_per_second: float


class Profile:
    """What `profile` yields. Once its block has ended, `kernels` lists them, the slowest first."""

    def __init__(self) -> None:
        self.kernels: list[KernelTimes] = []

    def __repr__(self) -> str:
        lines = [f"{'kernel':<24}{'precision':<10}{'calls':>8}{'seconds':>12}{'GFLOP/s':>10}{'GB/s':>10}"]
        lines += ["{:<24}{:<10}{:>8}{:>12.6f}{:>10.1f}{:>10.1f}".format(*row) for row in self.kernels]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        caption = f"{sum(row.seconds for row in self.kernels):.3g} s in kernels"
        return html_table(
            caption, ("kernel", "precision", "calls", "seconds", "GFLOP/s", "GB/s"), self.kernels
        )


@contextmanager
def profile() -> Iterator[Profile]:
    """Records the calls, seconds, GFLOP/s and GB/s of each kernel that this process runs inside the block.

    A GPU is waited for around each kernel, so the work takes longer than it otherwise would.
    """
    result, before = Profile(), dict(core.profile(+1))
    try:
        yield result
    finally:
        for key, totals in core.profile(-1):
            calls, seconds, flops, nbytes = (
                now - then for now, then in zip(totals, before.get(key, (0,) * 4), strict=True)
            )
            if calls:
                rates = flops / seconds / 1e9, nbytes / seconds / 1e9
                result.kernels.append(
                    KernelTimes(key[0], PRECISION_NAMES[key[1]], int(calls), seconds, *rates)
                )
        result.kernels.sort(key=lambda row: -row.seconds)
