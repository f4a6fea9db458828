"""Real CuPy, PyTorch and JAX arrays, CUDA streams, and raw pointers."""

import gc
import importlib
import os
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest
from support import EXTENTS, assert_close, links_array, needs_gpu, spinor_array

import lqcd
from lqcd import CloverField, DevicePointer, GaugeField, SpinorField

pytestmark = needs_gpu
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
DELAY = 400_000_000  # clock cycles for which a producer's stream is kept busy: about 0.2 s


def load(name):
    """How one library uploads, downloads and adopts an array, and where its memory is."""
    module = pytest.importorskip(name)
    if name == "cupy":
        functions = module.asarray, module.asnumpy, module.from_dlpack, lambda a: a.data.ptr
    elif name == "torch":
        functions = (
            lambda a: module.from_numpy(a.copy()).cuda(),
            lambda a: a.cpu().numpy(),
            module.from_dlpack,
            lambda a: a.data_ptr(),
        )
    else:
        module.config.update("jax_enable_x64", True)
        jnp = importlib.import_module("jax.numpy")
        functions = jnp.asarray, np.asarray, jnp.from_dlpack, lambda a: a.unsafe_buffer_pointer()
    return SimpleNamespace(**dict(zip(("upload", "download", "adopt", "address"), functions, strict=True)))


every_library = pytest.mark.parametrize("name", ["cupy", "torch", "jax"])


class OnlyCudaInterface:
    def __init__(self, array):
        self.owner, self.__cuda_array_interface__ = array, array.__cuda_array_interface__


@pytest.fixture
def lattice():
    return lqcd.Lattice(EXTENTS, device="cuda")


@pytest.fixture
def cupy():
    return pytest.importorskip("cupy")


@every_library
def test_every_kind_of_field_comes_in_and_goes_out(name, lattice):
    library, U = load(name), GaugeField.from_array(lattice, links_array())
    psi, clover = SpinorField.from_array(lattice, spinor_array(batch=(2,))), CloverField.from_gauge(U, 0.2)
    for field, order in [(U, "even_odd"), (U, "qdpjit"), (psi, "lexicographic"), (clover, "packed")]:
        expected = field.to_array(order)
        assert_close(type(field).from_array(lattice, library.upload(expected), order=order), field)
        exported = field.to_array(order, device="cuda")
        adopted = library.adopt(exported)
        assert library.address(adopted) == exported.__cuda_array_interface__["data"][0]
        assert np.array_equal(library.download(adopted), expected)


@every_library
def test_single_precision_arrays(name, lattice):
    library, array = load(name), spinor_array().astype(np.complex64)
    psi = SpinorField.from_array(lattice, library.upload(array), precision="single")
    result = library.download(library.adopt(psi.to_array(device="cuda")))
    assert result.dtype == np.complex64 and np.array_equal(result, array)


@every_library
def test_an_adopted_array_outlives_its_owner(name, lattice):
    library, array = load(name), spinor_array()
    adopted = library.adopt(SpinorField.from_array(lattice, array).to_array(device="cuda"))
    gc.collect()
    others = [SpinorField.zeros(lattice).to_array(device="cuda") for _ in range(3)]
    lqcd.release_memory()
    assert np.array_equal(library.download(adopted), array)
    assert library.address(adopted) not in [other.__cuda_array_interface__["data"][0] for other in others]


@pytest.mark.parametrize("name", ["cupy", "torch"])
def test_out_is_complete_on_return(name, lattice):
    library, array = load(name), spinor_array()
    out = library.upload(0 * array)
    assert SpinorField.from_array(lattice, array).to_array(out=out) is out
    assert np.array_equal(library.download(out), array)


def test_a_jax_array_is_never_written(lattice):
    out = load("jax").upload(spinor_array())
    with pytest.raises(ValueError, match="can be written"):
        SpinorField.zeros(lattice).to_array(out=out)
    assert np.array_equal(np.asarray(out), spinor_array())


def test_the_cuda_array_interface_is_adopted_without_a_copy(cupy, lattice):
    exported = SpinorField.from_array(lattice, spinor_array()).to_array(device="cuda")
    adopted = cupy.asarray(exported)
    assert adopted.data.ptr == exported.__cuda_array_interface__["data"][0]
    assert np.array_equal(adopted.get(), spinor_array())
    assert_close(SpinorField.from_array(lattice, exported), spinor_array(), 0)


@pytest.mark.parametrize("wrap", [lambda array: array, OnlyCudaInterface], ids=["dlpack", "interface"])
@pytest.mark.parametrize("device", ["cuda", "cpu"])
def test_any_strides_on_either_device(cupy, device, wrap):
    lattice, array = lqcd.Lattice(EXTENTS, device=device), spinor_array(batch=(2,))
    padded = cupy.zeros((*array.shape, 2), complex)
    for view in (
        cupy.zeros(array.shape, complex, order="F"),
        cupy.zeros(array.shape, complex)[:, ::-1],
        padded[..., 1],
    ):
        SpinorField.from_array(lattice, array).to_array(out=wrap(view))
        assert np.array_equal(cupy.ascontiguousarray(view).get(), array)
        assert_close(SpinorField.from_array(lattice, wrap(view)), array, 0)
    assert not padded.get()[..., 0].any()
    repeated = cupy.broadcast_to(cupy.asarray(array[0]), array.shape)
    assert_close(SpinorField.from_array(lattice, wrap(repeated)), array[[0, 0]], 0)


def test_links_may_be_four_arrays(cupy, lattice):
    U = GaugeField.from_array(lattice, [cupy.asarray(direction) for direction in links_array()])
    assert_close(U, links_array(), 0)


def test_gpu_data_never_visit_the_host(cupy, lattice):
    array = cupy.asarray(spinor_array(batch=(8,)))
    SpinorField.from_array(lattice, array).to_array(out=array)
    lqcd.release_memory()
    before = lqcd._core.memory_usage(-1)
    tracemalloc.start()
    SpinorField.from_array(lattice, array).to_array(out=array)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < array.nbytes / 10 and lqcd._core.memory_usage(-1) == before


HANDOVERS = {
    "dlpack": lambda array, stream: array,
    "interface": lambda array, stream: OnlyCudaInterface(array),
    "pointer": lambda array, stream: DevicePointer(array.data.ptr, array.shape, array.dtype, stream.ptr),
    "pointer without a stream": lambda array, stream: DevicePointer(array.data.ptr, array.shape, array.dtype),
}


@pytest.mark.parametrize("handover", HANDOVERS)
def test_a_busy_cupy_stream_is_waited_for(cupy, lattice, handover):
    source = """extern "C" __global__ void delay(long long cycles) {
        for (const long long start = clock64(); clock64() - start < cycles;) {}
    }"""
    delay, stream = cupy.RawKernel(source, "delay"), cupy.cuda.Stream(non_blocking=True)
    final, array = cupy.asarray(spinor_array()), cupy.asarray(0 * spinor_array())
    twice = 2 * SpinorField.from_array(lattice, final)
    twice.to_array(device="cuda")  # the kernels are compiled now, so that the races below are real
    cupy.cuda.Device().synchronize()
    with stream:
        delay((1,), (1,), (np.int64(DELAY),))
        array[...] = final
        psi = SpinorField.from_array(lattice, HANDOVERS[handover](array, stream))
        array.fill(0)  # it has been read on return
        delay((1,), (1,), (np.int64(DELAY),))
        array[...] = final
        twice.to_array(out=HANDOVERS[handover](array, stream))
    stream.synchronize()
    assert_close(psi, spinor_array(), 0)
    assert np.array_equal(array.get(), 2 * spinor_array())


def test_a_busy_torch_stream_is_waited_for(lattice):
    torch, upload = pytest.importorskip("torch"), load("torch").upload
    final, array = upload(spinor_array()), upload(0 * spinor_array())
    SpinorField.from_array(lattice, final)
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(DELAY)
        array.copy_(final)
        psi = SpinorField.from_array(lattice, array)
    assert_close(psi, spinor_array(), 0)


def test_torch_tensors_on_the_host_and_lazy_conjugates(lattice):
    tensor = pytest.importorskip("torch").from_numpy(spinor_array())
    assert_close(SpinorField.from_array(lattice, tensor), spinor_array(), 0)
    with pytest.raises((BufferError, RuntimeError), match="conj"):
        SpinorField.from_array(lattice, tensor.cuda().conj())


def test_bad_arrays_are_refused_and_the_gpu_works_afterwards(cupy, lattice):
    array = cupy.asarray(spinor_array(batch=(2,)))
    address, shape = array.data.ptr, array.shape
    for error, message, given in [
        (TypeError, "must hold one of", cupy.zeros(shape, cupy.int32)),
        (TypeError, "complex numbers", cupy.zeros(shape)),
        (ValueError, "shape", array[..., :2]),
        (ValueError, "NaN", cupy.asarray(np.full(shape, np.nan, complex))),
        (ValueError, "aligned", DevicePointer(address + 4, shape[1:], complex)),
        (ValueError, "memory ends", DevicePointer(address, (2**24, *shape[1:]), complex)),
        (TypeError, "must hold one of", DevicePointer(address, shape, ">c16")),
    ]:
        with pytest.raises(error, match=message):
            SpinorField.from_array(lattice, given)
    assert_close(SpinorField.from_array(lattice, array), spinor_array(batch=(2,)), 0)
