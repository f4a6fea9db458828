"""The cache of compiled kernels, which needs only NVRTC, and tuning, which needs a GPU."""

import runpy
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from support import needs_gpu, require, run_python

import lqcd
from lqcd._runtime import kernel_cache, nvrtc
from lqcd._runtime.kernel_cache import module_image

SOURCE = 'extern "C" __global__ void nothing() {}'


@pytest.fixture
def compiled(monkeypatch, tmp_path):
    """The list of what has been compiled for a cache that starts empty."""
    try:
        nvrtc.version()
    except lqcd.DeviceError:
        require(False, "NVRTC, from the cuda extra")
    calls, compile_source = [], nvrtc.compile_source
    monkeypatch.setenv("LQCD_CACHE", str(tmp_path))
    monkeypatch.setattr(nvrtc, "compile_source", lambda *job: calls.append(job) or compile_source(*job))
    return calls


def entries(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()}


def test_a_kernel_is_compiled_once_for_each_source_and_architecture(compiled):
    jobs = [(SOURCE, 80), (SOURCE, 90), (SOURCE.replace("nothing", "other"), 90)]
    images = [module_image(*job) for job in 2 * jobs]
    assert compiled == jobs and images[:3] == images[3:] and len(set(images)) == 3
    assert all(image.startswith(b"\x7fELF") for image in images)


def test_those_who_want_the_same_kernel_at_once_compile_it_once(compiled, tmp_path):
    with ThreadPoolExecutor(6) as pool:
        images = set(pool.map(module_image, [SOURCE] * 6, [90] * 6))
    assert len(images) == len(compiled) == len(entries(tmp_path)) == 1


def test_another_process_gives_the_same_machine_code_and_errors(compiled):
    with closing(nvrtc.OtherProcess()) as other:
        with pytest.raises(lqcd.DeviceError, match="the reason"):
            other.compile_source('#include "own.h"', 90, **{"own.h": "#error the reason"})
        assert other.compile_source(SOURCE, 80) == nvrtc.compile_source(SOURCE, 80)


@pytest.mark.parametrize("python", ["missing", "true"])
def test_a_kernel_that_another_process_fails_to_make_is_left_for_this_one(compiled, monkeypatch, python):
    monkeypatch.setattr(sys, "executable", python)
    with closing(nvrtc.OtherProcess()) as other:
        for _ in range(2):
            with pytest.raises(lqcd.DeviceError, match="has failed"):
                kernel_cache.compile_unless_claimed(SOURCE, 90, other)
    assert module_image(SOURCE, 90).startswith(b"\x7fELF") and len(compiled) == 1


def test_the_compiler_lists_its_architectures(compiled):
    assert {80, 90} < set(nvrtc.architectures())


def test_a_damaged_or_foreign_entry_is_rebuilt(compiled, tmp_path):
    module_image(SOURCE, 80)
    (foreign,) = entries(tmp_path)
    image = module_image(SOURCE, 90)
    (entry,) = entries(tmp_path).keys() - {foreign}
    whole = entry.read_bytes()
    for damaged in (
        b"",
        whole[:-100],
        whole[:500] + bytes([whole[500] ^ 1]) + whole[501:],
        foreign.read_bytes(),
    ):
        entry.write_bytes(damaged)
        assert module_image(SOURCE, 90) == image and entry.read_bytes() == whole


def test_a_cache_that_cannot_be_written_only_costs_time(compiled, monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("LQCD_CACHE", str(tmp_path / "file" / "cache"))
    assert module_image(SOURCE, 90) == module_image(SOURCE, 90) and len(compiled) == 2


def test_readers_never_see_half_of_what_others_write(tmp_path):
    entry, contents = tmp_path / "entry", [bytes([i]) * 200_000 for i in range(40)]

    def write_and_read(content):
        kernel_cache._write(entry, content)
        return kernel_cache._read(entry)

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(write_and_read, contents)) <= set(contents)
    assert list(entries(tmp_path)) == [entry]


def test_a_compiler_error_shows_its_log_and_is_not_kept(compiled, tmp_path):
    with pytest.raises(lqcd.DeviceError, match="undeclared_name"):
        module_image("__global__ void f() { undeclared_name(); }", 90)
    assert not entries(tmp_path)


TUNED_WORK = """
import zlib, numpy, lqcd
lattice = lqcd.Lattice((16, 12, 12, 16), device="cuda")
U = lqcd.GaugeField.from_array(lattice, numpy.random.default_rng(0).normal(size=(4, *lattice.shape, 3, 3)))
D, psi = lqcd.Dirac(U, kappa=0.1), lqcd.SpinorField.gaussian(lattice, 0, 3, parity="even")
x = D.dslash(psi)
for out in (x, None, x):
    x = D.dslash(psi, x=x, k=0.3, out=out)
print(zlib.crc32(x.to_array()), x.norm2(), U.plaquette())
"""


@needs_gpu
def test_tuning_never_changes_a_bit(tmp_path):
    def run(tune):
        return run_python("-c", TUNED_WORK, LQCD_CACHE=str(tmp_path), LQCD_TUNE=tune)

    untuned = run("0")
    assert entries(tmp_path / "kernels") and not entries(tmp_path / "tuning")
    cold, written = run("1"), entries(tmp_path)
    assert entries(tmp_path / "tuning")
    warm = run("1")
    assert entries(tmp_path) == written
    for entry in entries(tmp_path / "tuning"):
        entry.write_bytes(b"damaged")
    assert untuned == cold == warm == run("1")


def test_a_variant_that_a_test_launches_is_recorded_and_compiles(compiled, tmp_path):
    root, launches = Path(__file__).parents[1], tmp_path / "launches"
    test = f"{root / 'test_pickles.py'}::test_a_diverged_solve_comes_back_with_its_solution"
    run_python("-m", "pytest", "-p", "no:cacheprovider", test, LQCD_TEST_LAUNCHES=str(launches))
    tool = runpy.run_path(str(root.parent / "tools" / "compile_kernels.py"))
    (source,) = (
        text for path in launches.iterdir() if tool["name_of"](text := path.read_text()) == "gaussian"
    )
    assert "F(out, 1, 24)" in source
    assert module_image(tool["on_a_small_whole_lattice"](source), 90).startswith(b"\x7fELF")
    variants = {f"C(a, {a}) C(b, {b})" for a in range(3) for b in range(3)}
    assert tool["covering"](variants) == [f"C(a, {n}) C(b, {n})" for n in range(3)]
