"""Run by each of three ranks on CPUs, with a stand-in for NCCL: the path that GPUs take, and its choice."""

import signal

import pytest
from mpi import nccl_stand_in, whole_jobs
from mpi4py import MPI
from support import assert_close, make_links

import lqcd
from lqcd._runtime import nccl, transports

WORLD, EXTENTS = MPI.COMM_WORLD, (2, 4, 4, 6)
CULPRIT = WORLD.rank == 1
LIBRARY = nccl_stand_in.install()


@pytest.fixture
def lattice():
    return lqcd.Lattice(EXTENTS, comm=WORLD, force_halo="xz")


@pytest.mark.parametrize("job", whole_jobs.JOBS)
def test_whole_jobs_equal_one_process(job):
    before = LIBRARY.exchanges, LIBRARY.gatherings
    whole_jobs.test_equals_one_process(job)
    assert LIBRARY.exchanges > before[0] and LIBRARY.gatherings > before[1]


@pytest.mark.parametrize("method", ["bicgstab", "cg", "gcr"])
def test_both_transports_give_the_same_bits(method):
    """Messages between two ranks pair up by their order alone, and columns end at different times."""
    solutions = []
    for transport in ("nccl", "mpi"):
        U = make_links(lqcd.Lattice(EXTENTS, comm=WORLD, force_halo="xz", transport=transport))
        assert U.lattice.transport == transport
        D, b = lqcd.Dirac(U, kappa=0.1), lqcd.SpinorField.gaussian(U.lattice, 0, 3)
        guess = lqcd.SpinorField.zeros(U.lattice, 3)
        guess[1] = D.solve(b[1], rtol=1e-5).x
        solutions.append(D.solve(b, method=method, guess=guess).x)
    assert_close(*solutions, 0)


def test_sums_of_many_ranks_have_the_same_bits_through_a_tree(monkeypatch):
    comm, before = WORLD.Dup(), LIBRARY.reductions
    (through_a_ring,) = whole_jobs.solve(make_links(lqcd.Lattice(EXTENTS, comm=WORLD)))
    assert LIBRARY.reductions == before
    monkeypatch.setattr(nccl, "RANKS_FOR_A_TREE", WORLD.size)
    (through_a_tree,) = whole_jobs.solve(make_links(lqcd.Lattice(EXTENTS, comm=comm)))
    assert LIBRARY.reductions > before
    assert_close(through_a_tree.to_array(), through_a_ring.to_array(), 0)
    comm.Free()


def test_an_iteration_does_not_call_mpi(U, monkeypatch):
    D, b, calls = lqcd.Dirac(U, kappa=0.12), lqcd.SpinorField.gaussian(U.lattice, 0), []
    group = U.lattice._group
    monkeypatch.setattr(
        group, "collect", lambda values: calls.append(1) or type(group).collect(group, values)
    )
    counts = []
    for rtol in (1e-2, 1e-10):
        calls.clear()
        counts.append((D.solve(b, rtol=rtol, method="cg").iterations, len(calls)))
    assert counts[1][0] > 3 * counts[0][0] and counts[1][1] == counts[0][1]


def test_ctrl_c_on_one_rank_stops_all_within_an_iteration(U, monkeypatch):
    D, b = lqcd.Dirac(U, kappa=0.12), lqcd.SpinorField.gaussian(U.lattice, 0)
    pressed_at = LIBRARY.gatherings + 10

    def press():
        if CULPRIT and LIBRARY.gatherings == pressed_at:
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(LIBRARY, "on_gathering", press)
    with pytest.raises(KeyboardInterrupt):
        D.solve(b, method="bicgstab", rtol=1e-12)
    assert LIBRARY.gatherings <= pressed_at + 3
    assert_close(D @ D.solve(b).x, b, 1e-10)


def test_ranks_that_disagree_on_the_transport_all_raise():
    with pytest.raises(ValueError, match="transport must be the same on every rank"):
        lqcd.Lattice(EXTENTS, comm=WORLD, transport="mpi" if CULPRIT else "nccl")
    with pytest.raises(ValueError, match="'nccl', 'mpi' or 'auto', not 'ucx'"):
        lqcd.Lattice(EXTENTS, comm=WORLD, transport="ucx" if CULPRIT else "nccl")


def missing():
    raise lqcd.DeviceError("NCCL was not found")


@pytest.mark.parametrize(
    "module, name, fault, reason",
    [
        (nccl, "_library", missing, "on rank 1, NCCL was not found"),
        (transports, "_gpu_identity", lambda device: 2, "ranks 1 and 2 share a GPU"),
    ],
)
def test_one_ranks_obstacle_to_nccl_holds_for_all(module, name, fault, reason, monkeypatch):
    if CULPRIT:
        monkeypatch.setattr(module, name, fault)
    assert lqcd.Lattice(EXTENTS, comm=WORLD).transport == "mpi"
    with pytest.raises(lqcd.DeviceError, match=reason):
        lqcd.Lattice(EXTENTS, comm=WORLD, transport="nccl")


def test_nccl_that_does_not_start_leaves_mpi(monkeypatch):
    comm = WORLD.Dup()
    monkeypatch.setattr(LIBRARY, "ncclCommInitRank", lambda *_: CULPRIT)
    with pytest.warns(RuntimeWarning, match="ncclCommInitRank failed"):
        assert lqcd.Lattice(EXTENTS, comm=comm).transport == "mpi"
    comm.Free()


def test_a_lattice_that_outlives_its_communicator_raises():
    comm = WORLD.Dup()
    U = make_links(lqcd.Lattice(EXTENTS, comm=comm))
    D, psi = lqcd.Dirac(U, kappa=0.1), lqcd.SpinorField.gaussian(U.lattice, 0)
    comm.Free()
    with pytest.raises(lqcd.DeviceError, match="communicator has been freed"):
        D @ psi
