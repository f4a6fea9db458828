"""Lattices, the choice of device and the choice of grid."""

import os

import numpy as np
import pytest
from support import has_gpu, needs_gpu, run_python

import lqcd
from lqcd import Lattice, SpinorField
from lqcd._runtime.decomposition import choose_grid, neighbor_ranks, own_place


def test_attributes():
    lattice = Lattice(np.array([4, 6, 8, 10]), device="cpu")
    assert (lattice.extents, lattice.volume) == ((4, 6, 8, 10), 1920)
    assert lattice.shape == lattice.local_shape == (10, 8, 6, 4)
    assert lattice.local_slices == (slice(0, 10), slice(0, 8), slice(0, 6), slice(0, 4))
    assert (lattice.grid, lattice.device, lattice.comm, lattice.rank) == ((1, 1, 1, 1), "cpu", None, 0)
    assert repr(lattice) == "Lattice((4, 6, 8, 10), device='cpu')"


def test_equal_arguments_give_equal_lattices_whose_fields_mix():
    first, second = Lattice((4, 2, 2, 4)), Lattice([4, 2, 2, 4])
    assert first == second and hash(first) == hash(second)
    assert first != Lattice((4, 2, 4, 2)) and first != Lattice((4, 2, 2, 4), force_halo="t")
    assert (SpinorField.gaussian(first, 1) - SpinorField.gaussian(second, 1)).norm2() == 0


@pytest.mark.parametrize(
    "extents, options, error, message",
    [
        ((4, 4, 4, 5), {}, ValueError, "even"),
        ((4, 4, 4, 0), {}, ValueError, "at least 2"),
        ((4, 4, 4), {}, ValueError, "four numbers"),
        (4, {}, TypeError, "four numbers"),
        ((4, 4, 4, 4.0), {}, TypeError, "integer"),
        ((65536,) * 4, {}, ValueError, r"at most 2\^48 sites"),
        ((1024,) * 4, {}, ValueError, "more ranks"),
        ((4,) * 4, {"device": "gpu"}, ValueError, "'cuda:N'"),
        ((4,) * 4, {"device": "cuda:999"}, lqcd.DeviceError, "needs no GPU"),
        ((4,) * 4, {"force_halo": "w"}, ValueError, "'xyzt'"),
        ((4,) * 4, {"grid": (1, 1, 1, 2)}, ValueError, r"\(1, 1, 1, 1\)"),
        ((4,) * 4, {"coords": (0, 0, 0, 1)}, ValueError, "coords"),
        ((4,) * 4, {"transport": "nccl"}, ValueError, "needs a comm"),
        ((4,) * 4, {"transport": None}, TypeError, "transport"),
    ],
)
def test_bad_arguments_are_named(extents, options, error, message):
    with pytest.raises(error, match=message):
        Lattice(extents, **options)


def test_the_environment_chooses_the_automatic_device(monkeypatch):
    monkeypatch.setenv("LQCD_DEVICE", "cpu")
    assert Lattice((2, 2, 2, 2)).device == "cpu"
    monkeypatch.setenv("LQCD_DEVICE", "tpu")
    assert Lattice((2, 2, 2, 2), device="cpu").device == "cpu"
    with pytest.raises(ValueError, match="LQCD_DEVICE"):
        Lattice((2, 2, 2, 2))
    monkeypatch.delitem(os.environ, "LQCD_DEVICE")
    assert Lattice((2, 2, 2, 2)).device == ("cuda:0" if has_gpu() else "cpu")


def test_without_a_gpu_cuda_is_refused_and_neither_mpi_nor_scipy_is_imported():
    script = """
import sys, lqcd
try:
    lqcd.Lattice((2, 2, 2, 2), device="cuda")
except lqcd.DeviceError:
    print(lqcd.Lattice((2, 2, 2, 2)).device, "mpi4py" in sys.modules, "scipy" in sys.modules)
"""
    printed = run_python("-c", script, CUDA_VISIBLE_DEVICES="", LQCD_DEVICE="")
    assert printed.split() == ["cpu", "False", "False"]


@needs_gpu
def test_fields_of_two_devices_do_not_mix():
    fields = [SpinorField.zeros(Lattice((2, 2, 2, 2), device=device)) for device in ("cpu", "cuda")]
    with pytest.raises(ValueError, match=r"convert\(lattice"):
        fields[0] + fields[1]


@pytest.mark.parametrize(
    "extents, ranks, grid",
    [
        ((8, 8, 8, 8), 2, (1, 1, 1, 2)),
        ((32, 8, 8, 8), 4, (4, 1, 1, 1)),
        ((8, 12, 8, 8), 3, (1, 3, 1, 1)),
        ((4, 4, 4, 4), 16, (2, 2, 2, 2)),
        ((4, 4, 4, 6), 2, (1, 1, 2, 1)),
    ],
)
def test_the_default_grid_has_the_least_surface(extents, ranks, grid):
    assert choose_grid(extents, ranks, None) == grid


def test_an_illegal_grid_names_those_that_work():
    with pytest.raises(ValueError, match=r"these do: \(1, 1, 2, 1\), \(2, 1, 1, 1\)"):
        choose_grid((4, 6, 4, 6), 2, (1, 1, 1, 2))
    with pytest.raises(ValueError, match=r"3 would work, with the grid \(1, 1, 1, 3\)"):
        choose_grid((6, 6, 6, 6), 4, None)


def test_ranks_fill_the_grid_t_fastest():
    grid = (2, 1, 1, 3)
    places = [own_place(grid, rank, None) for rank in range(6)]
    assert places[1] == (0, 0, 0, 1) and places[3] == (1, 0, 0, 0)
    assert neighbor_ranks(grid, places, 0) == [(3, 3), (0, 0), (0, 0), (2, 1)]
