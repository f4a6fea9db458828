"""Run by each rank of mpiexec: whole jobs equal those of one process, whatever the device and transport."""

import os

import pytest
from mpi4py import MPI
from support import assert_close, make_links

import lqcd
from lqcd._multigrid.plans import Tuning

WORLD = MPI.COMM_WORLD
TRANSPORT = os.environ.get("LQCD_TRANSPORT", "auto")
if os.environ.get("LQCD_TEST_OWN_HOST"):
    os.environ["NCCL_HOSTID"] = f"rank-{WORLD.rank}"


def solve(U):
    b = lqcd.SpinorField.gaussian(U.lattice, 0, 3)
    solution = lqcd.Dirac(U, kappa=0.08, csw=1.0).solve(b, rtol=1e-11, sloppy="half")
    assert len(set(WORLD.allgather(solution.history.tobytes()))) == 1
    return [solution.x]


class QuickMultigrid(lqcd.Multigrid):
    """With few exchanges, since ranks that share a GPU wait for their turn at each."""

    _tuning = Tuning(filter_degree=4, rough_hierarchies=0, smoothing=(2, 2))


def multigrid_solve(U):
    D = lqcd.Dirac(U, kappa=0.08, csw=1.0)
    method = QuickMultigrid(D, block=(2, 2, 2, 2), vectors=8)
    return [D.solve(lqcd.SpinorField.gaussian(U.lattice, 0), method=method, rtol=1e-11).x]


def trajectory(U):
    terms = [lqcd.GaugeAction(5.0), lqcd.TwoFlavors(kappa=0.03)]
    (step,) = lqcd.HMC(U, lqcd.Leapfrog(terms, 1), length=0.1, seed=1).run(1, thermalize=1)
    return [step.U, 1e3 + step.delta_h]


JOBS = solve, trajectory, multigrid_solve


@pytest.mark.parametrize("job", JOBS)
def test_equals_one_process(job):
    extents = (2, 4, 4, 4 * WORLD.size)
    lattice = lqcd.Lattice(extents, comm=WORLD, grid=(1, 1, 1, WORLD.size))
    assert TRANSPORT in ("auto", lattice.transport)
    results = job(make_links(lattice))
    alone = job(make_links(lqcd.Lattice(extents, device="cpu")))
    for result, expected in zip(results, alone, strict=True):
        assert_close(result, expected, 1e-9)
