"""How long a new process waits for the compiler and the tuner: a job's first time, less its second."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import lqcd
from lqcd._bench import dynamical
from lqcd._bench.kernels import difference
from lqcd._bench.timing import Bench, Row, check
from lqcd._runtime import services


def _multigrid(U: lqcd.GaugeField, **action: Any) -> Callable[[], float]:
    D, b = lqcd.Dirac(U, **action), lqcd.point_source(U.lattice)[0, 0]
    x = D.solve(b, method=lqcd.Multigrid(D, progress=False), progress=False).x
    return lambda: difference(D @ x, b) / 1e-10


def _trajectory(U: lqcd.GaugeField) -> Callable[[], float]:
    (step,) = lqcd.HMC(U, dynamical.integrator()).run(1, progress=False)
    return lambda: abs(step.delta_h) / 10


# Each returns a way to find its error, as a fraction of what is allowed.
JOBS: dict[str, Callable[[lqcd.GaugeField], Callable[[], float]]] = {
    "twisted clover": lambda U: _multigrid(U, kappa=0.1352, csw=1.769, mu=0.001),
    "Wilson": lambda U: _multigrid(U, kappa=0.156),
    "trajectory": _trajectory,
}
# Each row's job and extents. The rows of one list share a cache, which starts empty.
SERIES = [
    [
        ("compile/multigrid", "twisted clover", (24, 24, 24, 48)),
        ("compile/multigrid/another volume", "twisted clover", (16, 16, 16, 32)),
        ("compile/multigrid/another action", "Wilson", (24, 24, 24, 48)),
    ],
    [("compile/trajectory", "trajectory", (8, 8, 8, 16))],
]


def _waiting(job: str, path: str, device: str) -> float:
    array = np.load(path)
    lattice, seconds = lqcd.Lattice(array.shape[4:0:-1], device=device), []
    for _ in range(2):
        start = time.perf_counter()
        error = JOBS[job](lqcd.GaugeField.from_array(lattice, array))
        lqcd.synchronize(lattice)
        seconds.append(time.perf_counter() - start)
    check(job, error(), 1)
    return seconds[0] - seconds[1]


def rows(bench: Bench) -> Iterator[Row]:
    for series in SERIES:
        if not (bench.wants(*(name for name, *_ in series)) and bench.on_gpu and bench.comm is None):
            continue
        with tempfile.TemporaryDirectory() as folder:
            for name, job, extents in series:
                lattice = lqcd.Lattice(extents, device=bench.device)
                U = lqcd.heatbath(lqcd.GaugeField.unit(lattice), 6.0, 1, sweeps=50, progress=False)
                np.save(path := Path(folder, "links.npy"), U.to_array())
                services.compiler.wait()  # or this process would take cores from the new one
                command = [
                    sys.executable,
                    "-c",
                    f"import {__name__} as bench; bench.main()",
                    job,
                    str(path),
                    lattice.device,
                ]
                printed = subprocess.check_output(command, env=os.environ | {"LQCD_CACHE": folder})
                yield Row(name, float(printed), note="beyond the warm time")


def main() -> None:
    """What the new process runs."""
    print(_waiting(*sys.argv[1:]))
