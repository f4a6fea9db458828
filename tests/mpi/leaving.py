"""Run by each of two ranks: the second leaves in the given way, while the first has work for both."""

import sys

from mpi import nccl_stand_in
from mpi4py import MPI

import lqcd
from lqcd._runtime import departures

way, transport = sys.argv[1:]
departures.SECONDS_BETWEEN_LOOKS = 0.05
nccl_stand_in.install()
lattice = lqcd.Lattice((2, 2, 2, 4), comm=MPI.COMM_WORLD, transport=transport)
D, psi = lqcd.Dirac(lqcd.GaugeField.unit(lattice), kappa=0.1), lqcd.SpinorField.zeros(lattice)
if lattice.rank == 1:
    {"raise": lambda: 1 / 0, "exit": sys.exit}[way]()
D.apply(psi)
