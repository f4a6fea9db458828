"""Solves with clover quarks on a quenched field at beta = 6."""

import functools
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from os import environ
from pathlib import Path
from typing import Any

import numpy as np

import lqcd
from lqcd._bench.kernels import difference
from lqcd._bench.timing import Bench, Row, check, seconds
from lqcd._runtime import core, services
from lqcd._runtime.lattice import block_of

GPU_EXTENTS, CPU_EXTENTS = (24, 24, 24, 48), (16, 16, 16, 32)
QUARKS: dict[str, Any] = {"kappa": 0.1342, "csw": 1.769}
FIRST_SOLVE = """
import sys, time
start = time.perf_counter()
import lqcd, numpy
links = numpy.load(sys.argv[1], mmap_mode="r")
U = lqcd.GaugeField.from_array(lqcd.Lattice(links.shape[4:0:-1], device=sys.argv[2]), links)
lqcd.Dirac(U, kappa={kappa}, csw={csw}).solve(lqcd.point_source(U.lattice)[0, 0])
print(time.perf_counter() - start)
"""


def _quenched(lattice: lqcd.Lattice, sweeps: int) -> lqcd.GaugeField:
    return lqcd.heatbath(lqcd.GaugeField.unit(lattice), 6.0, lqcd.Random(1), sweeps=sweeps, progress=False)


def hot_start_quenched(lattice: lqcd.Lattice, sweeps: int, seed: int = 1) -> lqcd.GaugeField:
    """The links on which QUDA's iterations were counted, given 24³ x 48 sites and 200 sweeps."""
    rng = lqcd.Random(seed)
    U = lqcd.GaugeField.random(lattice, rng)
    return lqcd.heatbath(U, 6.0, rng, sweeps=sweeps, overrelax=2, progress=False)


def _solve(name: str, U: lqcd.GaugeField, samples: int, **options: Any) -> tuple[float, int]:
    """The seconds and the iterations for one column of a point source."""
    D, b, solutions = lqcd.Dirac(U, **QUARKS), lqcd.point_source(U.lattice)[0, 0], list[lqcd.Solution]()

    def solve() -> None:
        solutions[:] = [D.solve(b, progress=False, **options)]

    time = seconds(U.lattice, solve, samples)
    check(name, difference(D @ solutions[0].x, b), 1e-10)
    return time, solutions[0].iterations


def _per_iteration(name: str, U: lqcd.GaugeField, samples: int, **options: Any) -> Row:
    time, iterations = _solve(name, U, samples, **options)
    return Row(name, time / iterations, note=f"an iteration; {iterations} in {time:.3g} s")


def _propagator(name: str, U: lqcd.GaugeField) -> Iterator[Row]:
    lqcd.release_memory()
    D, source = lqcd.Dirac(U, **QUARKS), lqcd.point_source(U.lattice)
    time = seconds(U.lattice, lambda: D.propagator(source, progress=False), 1)
    peak = core.memory_usage(block_of(U.lattice).device)[2]
    check(name, difference(D @ D.propagator(source, progress=False), 2 * D.kappa * source), 1e-10)
    yield Row(name, time, note="12 columns")
    yield Row(f"{name}/memory", peak / 1e9, "GB", note="all fields, links and source included")


def _first_solves(name: str, U: lqcd.GaugeField) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder, "links.npy"), U.to_array())
        services.compiler.wait()  # or this process would take cores from the new one
        command = [sys.executable, "-c", FIRST_SOLVE.format(**QUARKS), str(path), U.lattice.device]
        for cache in ("empty", "warm"):
            printed = subprocess.check_output(command, env=environ | {"LQCD_CACHE": folder})
            yield Row(f"{name}/{cache}-cache", float(printed), note="from import to the solution")


def rows(bench: Bench) -> Iterator[Row]:
    sweeps, samples = (200, 3) if bench.on_gpu else (20, 1)
    links = functools.cache(lambda: _quenched(bench.lattice(GPU_EXTENTS, CPU_EXTENTS), sweeps))
    for method in ("bicgstab", "cg"):
        for sloppy in ("half", "single", "double")[not bench.on_gpu :]:
            if bench.wants(name := f"solve/{method}/{sloppy}"):
                yield _per_iteration(name, links(), samples, method=method, sloppy=sloppy)
    if bench.wants(name := "solve/cg/iterations"):
        U = hot_start_quenched(bench.lattice(GPU_EXTENTS, CPU_EXTENTS), sweeps)
        time, iterations = _solve(name, U, 1, method="cg", sloppy="half")
        yield Row(name, iterations, "iterations", note=f"half inside double, in {time:.3g} s")
    if bench.wants(name := "solve/default"):
        time, iterations = _solve(name, links(), samples)
        yield Row(name, time, note=f"{iterations} iterations")
    if bench.wants(name := "solve/8^4"):
        small = _quenched(lqcd.Lattice((8, 8, 8, 8), device=bench.device), sweeps)
        yield _per_iteration(name, small, samples, method="bicgstab")
    if bench.on_gpu and bench.wants(name := "solve/propagator"):
        yield from _propagator(name, links())
    if bench.on_gpu and bench.comm is None and bench.wants(name := "solve/first"):
        yield from _first_solves(name, links())
