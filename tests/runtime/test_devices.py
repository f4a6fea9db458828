"""Choosing a GPU, its compiler, and the CPU's vectors and threads. The driver and the launchers are mocks."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from support import require, run_python

import lqcd
from lqcd._runtime import core, devices, launcher, nvrtc
from lqcd._runtime.devices import CPU, choose_device

ARCHITECTURES = {12: [50, 70, 75, 80, 90], 13: [75, 80, 90, 100]}


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    for name in (
        *sum(launcher.VARIABLES, ()),
        "SLURM_NODEID",
        "LQCD_DEVICE",
        "LQCD_NVRTC",
        "OMP_NUM_THREADS",
    ):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def four_gpus(monkeypatch):
    def install(driver=13000, compiler=(13, 0), architecture=90):
        monkeypatch.setattr(devices, "_opened", {CPU})
        monkeypatch.setattr(core, "gpu_count", lambda: 4)
        monkeypatch.setattr(core, "driver_version", lambda: driver)
        monkeypatch.setattr(core, "describe", lambda number: {"architecture": architecture})
        monkeypatch.setattr(nvrtc, "version", lambda: compiler)
        monkeypatch.setattr(nvrtc, "architectures", lambda: ARCHITECTURES[compiler[0]])

    return install


@pytest.mark.parametrize("machine", [(12000, (12, 9), 70), (13000, (12, 0), 90), (13000, (13, 5), 100)])
def test_a_driver_takes_any_compiler_up_to_its_major_version(four_gpus, machine):
    four_gpus(*machine)
    assert choose_device("auto") == choose_device("cuda") == 0


@pytest.mark.parametrize(
    "machine, message",
    [
        ((12040, (13, 0), 90), r"up to 12\.4.*NVRTC 13\.0.*lqcd\[cuda12\]"),
        ((13000, (13, 0), 70), r"sm_75 to sm_100.*sm_70.*lqcd\[cuda12\]"),
        ((12080, (12, 0), 100), "sm_100; it needs a newer NVRTC"),
        ((11080, (12, 0), 80), r"up to 11\.8, but lqcd needs 12\.0"),
    ],
)
def test_a_gpu_that_cannot_run_our_kernels_is_refused_when_it_is_opened(four_gpus, machine, message):
    four_gpus(*machine)
    with pytest.warns(RuntimeWarning, match=message):
        assert lqcd.Lattice((2, 2, 2, 2)).device == "cpu"
    with pytest.raises(lqcd.DeviceError, match=message):
        lqcd.Lattice((2, 2, 2, 2), device="cuda")


def test_a_cuda_12_driver_gets_the_cuda_12_compiler_of_two(four_gpus, monkeypatch, tmp_path):
    (record := tmp_path / "nvidia_cuda_nvrtc_cu12-12.0.140.dist-info").mkdir()
    (record / "METADATA").write_text("Name: nvidia-cuda-nvrtc-cu12\nVersion: 12.0.140\n")
    monkeypatch.syspath_prepend(tmp_path)
    four_gpus(driver=12040)
    assert nvrtc._chosen_path() == tmp_path / "nvidia/cuda_nvrtc/lib/libnvrtc.so.12"
    four_gpus(driver=13000)
    assert nvrtc._chosen_path() is None


@pytest.mark.parametrize("path, message", [("missing.so", "cannot be loaded"), (core.__file__, "is not the")])
def test_a_wrong_path_to_the_compiler_is_named(monkeypatch, path, message):
    monkeypatch.setenv("LQCD_NVRTC", path)
    with pytest.raises(lqcd.DeviceError, match=message):
        nvrtc._library.__wrapped__()


@pytest.mark.parametrize(
    "gpus, extra",
    [("535.104.05, 8.0", "[cuda12]"), ("580.65.06, 9.0", "[cuda]"), ("580.65.06, 7.0", "[cuda12]"), ("", "")],
)
def test_make_chooses_the_extra_by_the_driver(tmp_path, gpus, extra):
    require(shutil.which("make"), "make")
    (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho '{gpus}'\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    command = "make", "--dry-run", "--always-make", "-C", Path(__file__).parents[2], ".venv/built"
    path = {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
    assert f"--editable '.{extra}'" in subprocess.check_output(command, env=path, text=True)


@pytest.mark.parametrize("rank, ranks", launcher.VARIABLES)
def test_a_rank_takes_its_gpu_from_the_launcher(four_gpus, monkeypatch, rank, ranks):
    four_gpus()
    assert choose_device("cuda", rank_in_node=3) == 3
    monkeypatch.setenv("SLURM_LOCALID", "0")  # as in the batch script that calls mpiexec
    monkeypatch.setenv(rank, "6")
    monkeypatch.setenv(ranks, "8")
    assert choose_device("auto") == choose_device("cuda", rank_in_node=3) == 2
    assert choose_device("cuda:1") == 1 and launcher.ranks_in_node() == 8


@pytest.mark.parametrize("node, ranks", [(0, 4), (1, 4), (2, 3), (3, 12)])
def test_slurms_list_gives_each_nodes_ranks(monkeypatch, node, ranks):
    monkeypatch.setenv("SLURM_STEP_TASKS_PER_NODE", "4(x2),3,12(x10)")
    monkeypatch.setenv("SLURM_NODEID", str(node))
    assert launcher.ranks_in_node() == ranks


def test_a_nodes_cores_are_shared_among_its_ranks():
    def threads(before="", **environment):
        code = f"import os; {before}import lqcd; print(lqcd._core.describe(-1)['threads'])"
        return int(run_python("-c", code, **environment))

    alone, bound = threads(), os.sched_getaffinity(0)
    share = max(launcher.cores_in_node() // 2, 1)
    assert os.sched_getaffinity(0) == bound
    assert threads(MPI_LOCALNRANKS="2") == min(alone, share)
    assert threads(f"os.sched_setaffinity(0, [{min(bound)}]); ", MPI_LOCALNRANKS="2") == 1
    assert threads(MPI_LOCALNRANKS="2", OMP_NUM_THREADS="5") == threads(OMP_NUM_THREADS="5")


HOP = """
import lqcd
lattice = lqcd.Lattice((4, 4, 4, 4), device="cpu")
psi = lqcd.SpinorField.gaussian(lattice, 2)
hopped = lqcd.Dirac(lqcd.GaugeField.random(lattice, 1), kappa=0.1) @ psi
print(lattice._core.lanes, psi.vdot(hopped), lqcd._runtime.devices.describe(-1))
"""


def test_a_variable_holds_the_cpu_to_an_instruction_set():
    products = []
    for name in devices.instruction_sets():
        lanes, product, description = run_python("-c", HOP, LQCD_CPU=name).split(maxsplit=2)
        assert int(lanes) == {"baseline": 4, "avx2": 8, "avx512": 16}[name]
        assert f"LQCD_CPU={name}" in description
        products.append(complex(product))
    assert products == pytest.approx([products[0]] * len(products), rel=1e-12)


@pytest.mark.parametrize(
    "name, message", [("sse", "must be 'baseline', 'avx2' or"), ("avx512", "choose 'baseline' or 'avx2'")]
)
def test_an_unknown_or_absent_instruction_set_is_refused(monkeypatch, name, message):
    monkeypatch.setattr(devices, "_held_to", name)
    monkeypatch.setattr(devices, "_widest_lanes", 8)
    monkeypatch.setattr(devices, "_hardware_lanes", 8)
    with pytest.raises(ValueError, match=message):
        lqcd.Lattice((2, 2, 2, 2), device="cpu")


def test_a_build_from_a_narrower_cpu_says_how_to_widen_it(monkeypatch):
    monkeypatch.setattr(devices, "_held_to", "")
    monkeypatch.setattr(devices, "_widest_lanes", 8)
    monkeypatch.setattr(devices, "_hardware_lanes", 16)
    assert "LQCD_ALL_CPUS=1" in devices.describe(devices.CPU)
    monkeypatch.setattr(devices, "_held_to", "avx512")
    with pytest.raises(ValueError, match=r"this build lacks.*LQCD_ALL_CPUS=1"):
        lqcd.Lattice((2, 2, 2, 2), device="cpu")
