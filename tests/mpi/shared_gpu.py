"""Run by each rank of mpiexec, all on one GPU."""

from mpi4py import MPI
from support import ACTIONS, assert_close, make_links

import lqcd

EXTENTS = (4, 6, 8, 12)


def test_a_solve_equals_that_of_one_cpu():
    grid, results = (1, 1, MPI.COMM_WORLD.size // 2, 2), []
    for options in ({"device": "cuda", "comm": MPI.COMM_WORLD, "grid": grid}, {"device": "cpu"}):
        U = make_links(lqcd.Lattice(EXTENTS, **options))
        b = lqcd.SpinorField.gaussian(U.lattice, 0, 3)
        results.append(
            (U.plaquette(), lqcd.Dirac(U, **ACTIONS["clover"]).solve(b, rtol=1e-12, sloppy="half").x)
        )
    assert_close(results[0][0], results[1][0])
    assert_close(results[0][1], results[1][1], 1e-10)
