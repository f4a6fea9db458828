"""What MPI costs the hopping term. Each figure comes from processes that `mpiexec` starts."""

import importlib.util
import shutil
import statistics
import subprocess
import sys
from collections.abc import Iterator
from os import environ

import lqcd
from lqcd._bench import dirac
from lqcd._bench.kernels import CPU_EXTENTS, GPU_EXTENTS
from lqcd._bench.timing import Bench, Row

TURNS = 9  # ranks and threads take turns, so that a busy machine slows both alike
RANK = "import sys; from lqcd._bench import ranks; ranks.print_seconds(*sys.argv[1:])"


def print_seconds(device: str, precision: str, force_halo: str, *extents: str) -> None:
    from mpi4py import MPI

    lattice = lqcd.Lattice([*map(int, extents)], device=device, comm=MPI.COMM_WORLD, force_halo=force_halo)
    row = dirac.row("dslash", dirac.Work(), lqcd.GaugeField.random(lattice, 0, width=0.4), precision)
    if lattice.rank == 0:
        print(row.value)


def _seconds(bench: Bench, ranks: int, threads: int, precision: str, force_halo: str = "") -> float:
    extents = bench.extents or (GPU_EXTENTS if bench.on_gpu else CPU_EXTENTS)
    command = ["mpiexec", "--bind-to", "none", "-n", str(ranks), sys.executable, "-c", RANK]
    command += [bench.device, precision, force_halo, *map(str, extents)]
    run = subprocess.run(command, env=environ | {"OMP_NUM_THREADS": str(threads)}, capture_output=True)
    if run.returncode:
        raise lqcd.Error(f"mpiexec -n {ranks} failed:\n{run.stderr.decode(errors='replace')}")
    return float(run.stdout.split()[-1])


def _ranks_against_threads(name: str, bench: Bench, precision: str) -> Row:
    turns = [(_seconds(bench, 2, 1, precision), _seconds(bench, 1, 2, precision)) for _ in range(TURNS)]
    ranks, threads = map(statistics.median, zip(*turns, strict=True))
    return Row(name, ranks, note=f"{threads / ranks:.0%} of the speed of one rank with two threads")


def rows(bench: Bench) -> Iterator[Row]:
    if bench.comm or not (shutil.which("mpiexec") and importlib.util.find_spec("mpi4py")):
        return
    for halo in ("zt", "xyzt"):
        if bench.on_gpu and bench.wants(name := f"mpi/halo/{halo}/single"):
            yield Row(name, _seconds(bench, 1, 1, "single", halo), note="one rank sends its faces to itself")
    for precision in ("double", "single"):
        if not bench.on_gpu and bench.wants(name := f"mpi/2 ranks/{precision}"):
            yield _ranks_against_threads(name, bench, precision)
