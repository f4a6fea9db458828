"""Starts real ranks, under a time limit. LQCD_TEST_MANY_RANKS=1 adds the runs that want 16 cores."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from support import make_links, needs_gpu, run_python

import lqcd

HERE = Path(__file__).parent
many_ranks = pytest.mark.skipif(
    os.environ.get("LQCD_TEST_MANY_RANKS") != "1", reason="needs 16 cores, and LQCD_TEST_MANY_RANKS=1"
)


def pytest_on(ranks, *arguments, **environment):
    """mpi4py's runner ends all ranks as soon as one fails."""
    options = (
        "-x",
        "-q",
        "--tb=short",
        "--assert=plain",
        "-p",
        "no:cacheprovider",
        "-p",
        "no:hypothesispytest",
    )
    printed = run_python("-m", "mpi4py", "-m", "pytest", *options, *arguments, ranks=ranks, **environment)
    assert printed.count(" passed") == ranks


@pytest.mark.parametrize("ranks", [2, 3, 4, *(pytest.param(n, marks=many_ranks) for n in (8, 16))])
def test_every_grid_equals_one_process(ranks):
    """2, 4, 8 and 16 ranks make the 15 sets of split directions, and 3 tell ahead from behind."""
    pytest_on(ranks, HERE / "every_grid.py", LQCD_DEVICE="cpu")


def test_communicators_and_failures():
    pytest_on(3, HERE / "three_ranks.py", LQCD_DEVICE="cpu")


def test_interrupts_and_ranks_that_disagree():
    pytest_on(2, HERE / "long_work.py", LQCD_DEVICE="cpu", timeout=90)


def test_the_path_of_nccl_on_cpus():
    pytest_on(3, HERE / "queued.py", LQCD_DEVICE="cpu")


@pytest.mark.parametrize("way, transport", [("raise", "mpi"), ("exit", "nccl")])
def test_a_rank_that_leaves_ends_the_job(way, transport):
    with pytest.raises(AssertionError, match="rank 1 has left, but rank 0 is waiting for it"):
        run_python(HERE / "leaving.py", way, transport, ranks=2, LQCD_DEVICE="cpu", timeout=60)


@needs_gpu
@many_ranks
@pytest.mark.parametrize("transport", ["mpi", "nccl"])
def test_whole_jobs_on_two_ranks_that_share_a_gpu(transport):
    """NCCL takes each rank for a host of its own, and so sends through the loopback interface."""
    loopback = {"NCCL_SOCKET_IFNAME": "lo", "NCCL_IB_DISABLE": "1", "LQCD_TEST_OWN_HOST": "1"}
    pytest_on(2, HERE / "whole_jobs.py", LQCD_TRANSPORT=transport, **loopback, timeout=400)


def test_the_first_rank_speaks_for_a_command(tmp_path):
    U = make_links(lqcd.Lattice((4, 4, 4, 4), device="cpu"))
    U.write(tmp_path / "links.ildg")
    command = "-m", "lqcd", "pion", tmp_path / "links.ildg", "--kappa", "0.11", "--json"
    result = json.loads(run_python(*command, ranks=2, LQCD_DEVICE="cpu"))
    expected = lqcd.pion(lqcd.Dirac(U, kappa=0.11).propagator(lqcd.point_source(U.lattice)))
    np.testing.assert_allclose(result["correlator"], expected, rtol=1e-8)


def test_groups_of_ranks_share_configurations_out(tmp_path):
    lattice = lqcd.Lattice((2, 2, 2, 4), device="cpu")
    links = {tmp_path / f"{seed}.ildg": lqcd.GaugeField.random(lattice, seed, 0.4) for seed in range(4)}
    for path, U in links.items():
        U.write(path)
    (tmp_path / "0.ildg.pion").write_text("done before")
    script, options = HERE.parents[1] / "examples/many_configurations.py", ("--kappa", 0.1, "--group", 2)
    printed = run_python(script, *links, *options, "--out", tmp_path, ranks=4, LQCD_DEVICE="cpu")
    assert printed.count("grid (1, 1, 1, 2), through mpi") == 3
    assert (tmp_path / "0.ildg.pion").read_text() == "done before"
    for path, U in list(links.items())[1:]:
        expected = lqcd.pion(lqcd.Dirac(U, kappa=0.1).propagator(lqcd.point_source(lattice)))
        np.testing.assert_allclose(np.loadtxt(f"{path}.pion"), expected, rtol=1e-8)
