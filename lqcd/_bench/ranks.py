"""What ranks cost. Each figure comes from processes that `mpiexec` starts."""

import importlib.util
import json
import shutil
import statistics
import subprocess
import sys
from collections.abc import Iterator
from os import environ

import lqcd
from lqcd._bench import dirac, transports
from lqcd._bench.kernels import CPU_EXTENTS
from lqcd._bench.timing import Bench, Row

TURNS = 9  # ranks and threads take turns, so that a busy machine slows both alike
RANK = "import sys; from lqcd._bench import ranks; ranks.print_row(*sys.argv[1:])"


def print_row(name: str, device: str, *extents: str) -> None:
    from mpi4py import MPI

    bench = Bench(device, MPI.COMM_WORLD, [*map(int, extents)])
    if name in transports.ROWS:
        row = transports.ROWS[name](name, bench)
    else:
        U = lqcd.GaugeField.random(bench.lattice(CPU_EXTENTS, CPU_EXTENTS), 0, width=0.4)
        row = dirac.row(name, dirac.Work(), U, precision=name.split("/")[-1])
    if bench.comm.rank == 0:
        print(json.dumps(row))


def _row(name: str, bench: Bench, ranks: int, threads: int) -> Row:
    command = ["mpiexec", "--bind-to", "none", "-n", str(ranks), sys.executable, "-c", RANK]
    command += [name, bench.device, *map(str, bench.extents or ())]
    run = subprocess.run(command, env=environ | {"OMP_NUM_THREADS": str(threads)}, capture_output=True)
    if run.returncode:
        raise lqcd.Error(f"mpiexec -n {ranks} failed:\n{run.stderr.decode(errors='replace')}")
    return Row(*json.loads(run.stdout.splitlines()[-1]))


def _ranks_against_threads(name: str, bench: Bench) -> Row:
    turns = [(_row(name, bench, 2, 1).value, _row(name, bench, 1, 2).value) for _ in range(TURNS)]
    ranks, threads = map(statistics.median, zip(*turns, strict=True))
    return Row(name, ranks, note=f"{threads / ranks:.0%} of the speed of one rank with two threads")


def rows(bench: Bench) -> Iterator[Row]:
    if bench.comm or not (shutil.which("mpiexec") and importlib.util.find_spec("mpi4py")):
        return
    for name in transports.ROWS:
        if bench.on_gpu and bench.wants(name) and transports.is_installed(name):
            yield _row(name, bench, 1, 1)
    for precision in ("double", "single"):
        if not bench.on_gpu and bench.wants(name := f"mpi/2 ranks/{precision}"):
            yield _ranks_against_threads(name, bench)
