"""The low modes of the even-odd clover operator on a quenched field, checked by their residuals."""

from collections.abc import Iterator
from typing import Any

import numpy as np

import lqcd
from lqcd._bench.solves import QUARKS, hot_start_quenched
from lqcd._bench.timing import Bench, Row, check, seconds

NAME, MODES, RTOL = "eigsh/lowest-50", 50, 1e-6
GPU_EXTENTS, CPU_EXTENTS = (16, 16, 16, 32), (8, 8, 8, 16)


def rows(bench: Bench) -> Iterator[Row]:
    if not bench.wants(NAME):
        return
    lattice = bench.lattice(GPU_EXTENTS, CPU_EXTENTS)
    S = lqcd.Dirac(hot_start_quenched(lattice, 200 if bench.on_gpu else 20), **QUARKS).schur()
    found: list[Any] = []

    def find() -> None:
        found[:] = lqcd.solvers.eigsh(S.H @ S, MODES, rtol=RTOL, progress=False)

    time = seconds(lattice, find, 1)
    values, vectors = found[0], list(found[1])
    for value, v in zip(values, vectors, strict=True):
        check(NAME, (S.H @ (S @ v) - value * v).norm2() ** 0.5 / value, RTOL)
    overlaps = np.array([[u.vdot(v) for u in vectors] for v in vectors])
    check(NAME, np.abs(overlaps - np.eye(MODES)).max(), 1e-12)
    yield Row(NAME, time, note=f"of S† S, from {values[0]:.3g} to {values[-1]:.3g}")
