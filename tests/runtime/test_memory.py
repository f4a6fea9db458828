"""The pool, reference counts, and fields that are very large or too large."""

import ctypes
import gc
import sys

import numpy as np
import pytest
from support import ACTIONS, assert_close, make_links, needs_gpu

import lqcd
from lqcd import Dirac, GaugeField, SpinorField
from lqcd._runtime import kernels


@pytest.fixture
def without_collector():
    """Whatever is freed, reference counts have freed."""
    gc.collect()
    gc.disable()
    yield
    gc.enable()


def usage(lattice):
    """The bytes of the pool that are in use, and those that are idle."""
    return lqcd._core.memory_usage(lattice._device)[:2]


def heap_bytes():
    """What glibc's malloc has handed out; 0 with another C library."""
    fields = [(f"field{i}", ctypes.c_size_t) for i in range(10)]
    statistics = getattr(ctypes.CDLL(None), "mallinfo2", None)
    if statistics is None:
        return 0
    statistics.restype = type("mallinfo2", (ctypes.Structure,), {"_fields_": fields})
    return statistics().field7


def test_dropped_fields_are_reused_until_they_are_released(lattice, without_collector):
    lqcd.release_memory()
    before, psi = usage(lattice)[0], SpinorField.zeros(lattice, 3)
    size = psi.nbytes
    assert usage(lattice) == (before + size, 0)
    del psi
    assert usage(lattice) == (before, size)
    psi = SpinorField.zeros(lattice, 3)
    lqcd.release_memory()
    assert usage(lattice) == (before + size, 0) and psi.norm2() == 0
    del psi
    lqcd.release_memory()
    assert usage(lattice) == (before, 0)


def raises(error, function):
    """Unlike pytest.raises, this keeps no traceback, which would hold on to fields."""
    try:
        function()
    except error:
        return True
    return False


def exercise(lattice, array, function):
    """Passes through each type of the extension, and through its ways out on errors."""
    U = GaugeField.from_array(lattice, array, reconstruct=12)
    D, b = Dirac(U, **ACTIONS["twisted_clover"]), SpinorField.gaussian(lattice, 0)
    S = D.schur()
    D.solve(b, rtol=1e-2, sloppy="half").x.shift(0).gamma("g5").to_array("qdp")
    lqcd.solvers.gcr(S, b.even, function, rtol=1e-2)
    lqcd.solvers.multishift_cg(S.H @ S, b.even, [0.1, 1.0], rtol=1e-2)
    for error, fail in (
        (lqcd.ConvergenceError, lambda: D.solve(b, maxiter=1)),
        (ValueError, lambda: GaugeField.from_array(lattice, array * np.nan)),
        (ValueError, lambda: lqcd.solvers.gcr(S, b.even, lambda r: r.shift(9))),
        (TypeError, lambda: kernels.fill(lattice, 4, numbers=array, out=array)),
    ):
        assert raises(error, fail)


@pytest.mark.parametrize("force_halo", ["", "t"])
def test_reference_counts_and_the_pool_come_back(force_halo, without_collector):
    lattice = lqcd.Lattice((2, 2, 2, 4), force_halo=force_halo)
    array, function = make_links(lattice).to_array(), lambda r: r
    watched = [lattice, lattice._core, array, array.dtype, function, None, True, False]

    def state():
        return [usage(lattice)[0], *map(sys.getrefcount, watched[:5])], np.array(
            list(map(sys.getrefcount, watched[5:]))
        )

    exercise(lattice, array, function)
    exact, singletons = state()
    for _ in range(30):
        exercise(lattice, array, function)
    exact_after, singletons_after = state()
    assert exact_after == exact and abs(singletons_after - singletons).max() < 30


def test_ten_thousand_cycles_of_build_and_solve_take_no_more_memory():
    lattice = lqcd.Lattice((2, 2, 2, 2))
    array, b = make_links(lattice).to_array(), SpinorField.gaussian(lattice, 0)

    def memory_after(cycles):
        for _ in range(cycles):
            Dirac(GaugeField.from_array(lattice, array), kappa=0.01).solve(b, rtol=1e-2)
        gc.collect()
        return sum(usage(lattice)), sys.getallocatedblocks(), heap_bytes()

    pool, objects, heap = np.subtract(*(memory_after(200), memory_after(10_000))[::-1])
    assert pool <= 0 and objects < 1000 and heap < 200_000


def test_a_failed_allocation_leaves_the_library_working():
    lattice = lqcd.Lattice((16, 16, 16, 16))
    for batch in (2**27, (2**20, 2**20)):
        with pytest.raises(MemoryError, match=r"no room|does not fit"):
            SpinorField.zeros(lattice, batch)
    assert SpinorField.zeros(lattice).norm2() == 0


def test_a_batch_of_more_than_2_31_bytes():
    lattice = lqcd.Lattice((8, 8, 8, 8))
    psi, batch = SpinorField.gaussian(lattice, 0), SpinorField.zeros(lattice, 2800)
    batch[-1] = psi
    assert batch.nbytes > 2**31
    assert_close(batch.norm2(), psi.norm2())
    assert_close(batch[-1], psi, 0)
    del batch
    lqcd.release_memory()


@needs_gpu
def test_a_lattice_of_more_than_2_31_reals():
    lattice = lqcd.Lattice((96, 96, 72, 72), device="cuda")
    try:
        U = GaugeField.unit(lattice, precision="single")
        psi = SpinorField.gaussian(lattice, 0, precision="single", parity="even")
        hopped = Dirac(U, kappa=0.1).hop @ psi
        for mu, name in enumerate(["gx", "gy", "gz", "gt"]):
            for step in (1, -1):
                hopped -= (psi - step * psi.gamma(name)).shift(mu, step)
    except MemoryError:
        pytest.skip("needs a GPU with 28 GB free")
    assert U.nbytes / 4 > 2**31 and psi.nbytes > 2**31 and U.plaquette().total == 1
    assert psi.norm2() == pytest.approx(6 * lattice.volume, rel=1e-3)
    assert hopped.norm2() < 1e-11 * psi.norm2()
    del U, psi, hopped
    lqcd.release_memory()
