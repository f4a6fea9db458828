"""Measures the pion on many gauge files, which groups of ranks share out.

    mpiexec -n 16 python examples/many_configurations.py --group 4 --kappa 0.134 --csw 1.769 conf.*

A solve is the more efficient the fewer ranks it is split over, so make a group just large enough for its
memory. Each correlator goes to a text file of its own. Started again, the job does only what is missing.
"""

import argparse
from pathlib import Path

import numpy as np
from mpi4py import MPI

import lqcd

WORLD = MPI.COMM_WORLD


def result_of(configuration: Path, folder: Path) -> Path:
    return folder / f"{configuration.name}.pion"


def measure(configuration: Path, group: MPI.Comm, arguments: argparse.Namespace) -> None:
    U = lqcd.read_gauge(configuration, comm=group)
    D = lqcd.Dirac(U, kappa=arguments.kappa, csw=arguments.csw)
    correlator = lqcd.pion(D.propagator(lqcd.point_source(U.lattice), progress=False))
    if group.rank == 0:
        unfinished = arguments.out / f"{configuration.name}.part"
        np.savetxt(unfinished, correlator)
        unfinished.replace(result_of(configuration, arguments.out))
        print(f"{configuration}: grid {U.lattice.grid}, through {U.lattice.transport}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("files", nargs="+", type=Path, help="gauge files with different names")
    parser.add_argument("--kappa", type=float, required=True)
    parser.add_argument("--csw", type=float, default=0.0)
    parser.add_argument("--group", type=int, default=1, help="ranks that share a lattice")
    parser.add_argument("--out", type=Path, default=Path("pions"), help="the folder of results")
    arguments = parser.parse_args()
    if arguments.group < 1 or WORLD.size % arguments.group:
        parser.error(f"--group must divide the {WORLD.size} ranks")
    if len({file.name for file in arguments.files}) < len(arguments.files):
        parser.error("two of the files have the same name")

    # One rank decides what is left, before any group has added to the folder.
    arguments.out.mkdir(parents=True, exist_ok=True)
    missing = WORLD.bcast([file for file in arguments.files if not result_of(file, arguments.out).exists()])

    number, groups = WORLD.rank // arguments.group, WORLD.size // arguments.group
    group = WORLD.Split(number)  # neighbouring ranks, which a launcher puts on one node
    for configuration in missing[number::groups]:
        measure(configuration, group, arguments)


if __name__ == "__main__":
    main()
