"""Arrays on the host, however they lie in memory, and DLPack with NumPy."""

import gc
import weakref

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided
from support import assert_close, noise

import lqcd
from lqcd import DeviceArray, DevicePointer, GaugeField, SpinorField
from lqcd._runtime import core
from lqcd._runtime.devices import CPU

LATTICE = (4, 2, 6, 4)
SHAPE = (2, 3, 4, 6, 2, 4, 4, 3)


def misaligned(shape):
    return np.zeros(16 * np.prod(shape) + 1, np.uint8)[1:].view(complex).reshape(shape)


LAYOUTS = {
    "fortran": lambda shape: np.zeros(shape, complex, order="F"),
    "reversed": lambda shape: np.flip(np.zeros(shape, complex)),
    "gaps": lambda shape: np.zeros((shape[0], shape[1] + 1, *shape[2:], 2), complex)[:, 1:, ..., 0],
    "big-endian": lambda shape: np.zeros(shape, ">c16"),
    "long double": lambda shape: np.zeros(shape, np.clongdouble),
    "misaligned": misaligned,
    "aligned to one real": lambda shape: np.zeros(2 * np.prod(shape) + 1)[1:].view(complex).reshape(shape),
}


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


@pytest.fixture
def lattice():
    return lqcd.Lattice(LATTICE)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_is_read_and_written(lattice, layout):
    expected, given, out = noise(*SHAPE), LAYOUTS[layout](SHAPE), LAYOUTS[layout](SHAPE)
    given[...] = expected
    psi = SpinorField.from_array(lattice, given)
    assert np.array_equal(psi.to_array(), expected)
    assert psi.to_array(out=out) is out and np.array_equal(out, expected)


def test_broadcast_real_and_nested_arrays_are_read(lattice):
    for eye in (np.eye(3, dtype=complex), np.eye(3, dtype=np.int8), np.eye(3, dtype=np.float32)):
        assert (
            GaugeField.from_array(lattice, np.broadcast_to(eye, (4, *lattice.shape, 3, 3))).link_trace() == 1
        )
    array = noise(*SHAPE[2:])
    assert_close(SpinorField.from_array(lattice, array.tolist()), array, 0)


def test_a_list_of_four_time_slices_is_not_a_batch(lattice):
    array = noise(*SHAPE[2:])
    assert np.array_equal(SpinorField.from_array(lattice, list(array)).to_array(), array)


def test_out_may_be_a_buffer_or_four_arrays(lattice):
    array = noise(4, *lattice.shape, 3, 3)
    U, whole = GaugeField.from_array(lattice, array), np.zeros_like(array)
    four = [np.zeros_like(array[0]) for _ in range(4)]
    U.to_array(out=memoryview(whole))
    assert U.to_array(out=four, dtype=complex) is four
    assert np.array_equal(whole, array) and np.array_equal(four, array)


def test_an_out_that_cannot_take_the_numbers_is_refused(lattice):
    psi, frozen = SpinorField.gaussian(lattice, 0, SHAPE[:2]), np.zeros(SHAPE, complex)
    frozen.flags.writeable = False
    overlapping = [as_strided(np.zeros(SHAPE, complex), SHAPE, [step] * len(SHAPE)) for step in (0, 16)]
    for out in (frozen, OnlyDLPack(frozen), memoryview(frozen), *overlapping, frozen.tolist()):
        with pytest.raises(ValueError, match="can be written"):
            psi.to_array(out=out)
    with pytest.raises(ValueError, match="shape"):
        psi.to_array(out=np.zeros(SHAPE[1:], complex))
    with pytest.raises(ValueError, match="dtype"):
        psi.to_array(out=np.zeros(SHAPE, complex), dtype=np.complex64)
    with pytest.raises(TypeError, match="complex numbers"):
        psi.to_array(out=np.zeros(SHAPE))
    assert not frozen.any()


def test_what_holds_no_numbers_is_refused(lattice):
    for dtype in (str, object):
        with pytest.raises(TypeError, match="complex numbers"):
            SpinorField.from_array(lattice, np.zeros(SHAPE, dtype))


def test_a_pointer_to_host_memory_is_refused(lattice):
    array = noise(*SHAPE)
    with pytest.raises((ValueError, lqcd.DeviceError), match=r"GPU|CUDA|driver"):
        SpinorField.from_array(lattice, DevicePointer(array.ctypes.data, SHAPE, complex))
    with pytest.raises(ValueError, match="address"):
        SpinorField.from_array(lattice, DevicePointer(0, SHAPE, complex))


def test_numpy_takes_a_field(lattice):
    array = noise(*SHAPE)
    psi = SpinorField.from_array(lattice, array)
    assert np.array_equal(np.asarray(psi), array) and np.array_equal(psi.gather(), array)
    assert np.asarray(psi, np.complex64).dtype == np.complex64
    with pytest.raises(ValueError, match="copy"):
        np.asarray(psi, copy=False)


def test_dlpack_in_and_out(lattice):
    array, out = np.flip(noise(*SHAPE)), np.zeros(SHAPE, complex, order="F")
    SpinorField.from_array(lattice, OnlyDLPack(array)).to_array(out=OnlyDLPack(out))
    assert np.array_equal(out, array)


@pytest.mark.parametrize("version", [None, (1, 0)])
def test_capsules_of_both_kinds_are_understood(version):
    array = np.zeros((4, 6), np.complex64)[1:, ::2]
    described = core.read_capsule(array.__dlpack__(max_version=version))
    assert described == (array.ctypes.data, (3, 3), (6, 2), (5, 64, 1), (1, 0), 0)
    ours = DeviceArray(CPU, (2, 3), np.float32)
    described = core.read_capsule(ours.__dlpack__(max_version=version))
    assert described == (ours._buffer.address, (2, 3), (3, 1), (2, 32, 1), (1, 0), 0)
    with pytest.raises(ValueError, match="PyCapsule"):
        core.read_capsule(array)


def test_an_adopted_array_keeps_its_owner_alive_and_no_longer():
    """A DeviceArray in host memory takes the path of one on a GPU."""
    owner = DeviceArray(CPU, (5, 7), complex)
    alive, unused, adopted = weakref.ref(owner), owner.__dlpack__(), np.from_dlpack(owner)
    assert (adopted.ctypes.data, adopted.shape, adopted.dtype) == (owner._buffer.address, (5, 7), complex)
    with pytest.raises(BufferError):
        owner.__dlpack__(copy=True)
    del owner, unused
    gc.collect()
    assert alive() is not None
    del adopted
    assert alive() is None
