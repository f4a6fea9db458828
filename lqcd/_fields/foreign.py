"""Other libraries' arrays, on the host or on a GPU, made usable for our kernels."""

import ctypes
import dataclasses
import functools
import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from lqcd._fields.device_array import (
    ALL_STREAMS,
    DLPACK_CUDA,
    DLPACK_CUDA_MANAGED,
    DLPACK_TYPES,
    GPU_DTYPES,
    DeviceArray,
)
from lqcd._runtime import checks, core
from lqcd._runtime.devices import CPU

DLPACK_READ_ONLY_OR_COPIED = 0b11


@functools.lru_cache(256)
def contiguous_strides(shape: tuple[int, ...], itemsize: int) -> tuple[int, ...]:
    return tuple(itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


@functools.lru_cache(256)
def _reach(shape: tuple[int, ...], strides: tuple[int, ...]) -> tuple[int, int]:
    """The offset of the lowest element, and its distance from the highest."""
    reaches = [(n - 1) * stride for n, stride in zip(shape, strides, strict=True)]
    return sum(r for r in reaches if r < 0), sum(map(abs, reaches))


@dataclasses.dataclass(frozen=True)
class DevicePointer:
    """A C-ordered array in GPU memory that someone else owns.

    lqcd waits for `stream`, a CUDA stream's handle, before it touches the memory. Without one it waits for
    all work on that GPU.
    """

    address: int
    shape: tuple[int, ...]
    dtype: DTypeLike
    stream: int | None = None

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        return {
            "version": 3,
            "data": (checks.integer("address", self.address, 1, 2**64 - 1), False),
            "shape": tuple(checks.integer("an entry of shape", n, 0) for n in self.shape),
            "typestr": np.dtype(self.dtype).str,
            "stream": self.stream or None,
        }


@dataclasses.dataclass(slots=True)
class Strided:
    """Where an array's elements are. Strides are in bytes, and `owner` keeps the memory alive."""

    device: int
    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: np.dtype[Any]
    writable: bool
    owner: object = dataclasses.field(repr=False)

    def span(self) -> tuple[int, int]:
        """The lowest address, and the bytes from there to the end."""
        below, distance = _reach(self.shape, self.strides)
        return self.address + below, distance + self.dtype.itemsize

    def overlaps(self) -> bool:
        """Whether some axis steps by less than the span of those with smaller steps."""
        span = self.dtype.itemsize
        for step, n in sorted(zip(map(abs, self.strides), self.shape, strict=True)):
            if n > 1 and step < span:
                return True
            span += (n - 1) * step
        return False

    def is_dense(self) -> bool:
        return self.span()[1] == math.prod(self.shape) * self.dtype.itemsize


def _of_numpy(array: np.ndarray) -> Strided:
    address = array.__array_interface__["data"][0]
    return Strided(CPU, address, array.shape, array.strides, array.dtype, array.flags.writeable, array)


def _of_dlpack(array: Any, device: int) -> Strided:
    stream = core.describe(device)["stream"]
    try:
        capsule = array.__dlpack__(stream=stream, max_version=(1, 0))
    except TypeError:  # a producer from before DLPack 1
        capsule = array.__dlpack__(stream=stream)
    address, shape, strides, kind, _, flags = core.read_capsule(capsule)
    if kind not in GPU_DTYPES:
        raise TypeError(f"an array on a GPU must hold one of {', '.join(DLPACK_TYPES)}")
    dtype = GPU_DTYPES[kind]
    # CuPy divides a negative stride by the item's size as if it were unsigned. Wrapping undoes that.
    strides = tuple(ctypes.c_int64(dtype.itemsize * n).value for n in strides or contiguous_strides(shape, 1))
    # JAX's capsules have no flags, and only this interface says that its arrays must not be written.
    _, immutable = getattr(array, "__cuda_array_interface__", {}).get("data", (address, False))
    writable = not (flags & DLPACK_READ_ONLY_OR_COPIED or immutable)
    return Strided(device, address, shape, strides, dtype, writable, (array, capsule))


def _of_cuda_interface(array: Any) -> Strided:
    interface = array.__cuda_array_interface__
    (address, read_only), shape, dtype = (
        interface["data"],
        tuple(interface["shape"]),
        np.dtype(interface["typestr"]),
    )
    if dtype not in GPU_DTYPES.values() or interface.get("mask") is not None:
        raise TypeError(
            f"an array on a GPU must hold one of {', '.join(DLPACK_TYPES)}, unmasked, not {dtype}"
        )
    strides = tuple(interface.get("strides") or contiguous_strides(shape, dtype.itemsize))
    strided = Strided(core.gpu_owning(address), address, shape, strides, dtype, not read_only, array)
    core.check_allocation(strided.device, *strided.span())
    core.wait_for_stream(strided.device, interface.get("stream") or ALL_STREAMS)
    return strided


def locate(array: Any) -> Strided:
    """Describes any array, without a copy. Its producer's work comes before our device's next."""
    if isinstance(array, np.ndarray):
        return _of_numpy(array)
    if hasattr(array, "__dlpack_device__") and not isinstance(array, DeviceArray):
        kind, ordinal = array.__dlpack_device__()
        on_gpu = kind in (DLPACK_CUDA, DLPACK_CUDA_MANAGED)
        return _of_dlpack(array, ordinal) if on_gpu else _of_numpy(np.from_dlpack(array))
    if hasattr(array, "__cuda_array_interface__"):
        return _of_cuda_interface(array)
    strided = _of_numpy(np.asarray(array))
    strided.writable &= isinstance(array, memoryview) or hasattr(array, "__array_interface__")  # or a copy
    return strided


def _usable_dtype(array: Strided, real: bool, writing: bool) -> np.dtype[Any]:
    """The type that kernels will see: the array's own, if they can work with that."""
    kinds = ("f" if real else "c") if writing or array.device != CPU else "biuf" if real else "biufc"
    if array.dtype.kind not in kinds:
        raise TypeError(
            f"this order needs an array of {'real' if real else 'complex'} numbers, not {array.dtype}"
        )
    narrow, wide = (np.float32, np.float64) if real else (np.complex64, np.complex128)
    return np.dtype(narrow if array.dtype.type is narrow else wide)


@contextmanager
def _across_devices(array: Strided, device: int, writing: bool) -> Iterator[Strided]:
    start, size = array.span()
    buffer, gpu = core.Buffer(device, size), array.device if device == CPU else device
    if array.device != CPU:
        core.synchronize(array.device)
    if not writing or not array.is_dense():
        core.copy(gpu, buffer.address, start, size)
    yield dataclasses.replace(
        array, device=device, address=buffer.address + array.address - start, owner=buffer
    )
    if writing:
        core.copy(gpu, start, buffer.address, size)


@contextmanager
def _as_plain(
    array: Strided, dtype: np.dtype[Any], device: int, real: bool, writing: bool
) -> Iterator[Strided]:
    original: Any = array.owner
    plain = np.empty(array.shape, dtype) if writing else np.array(original, dtype, order="C")
    with on_device(_of_numpy(plain), device, real=real, writing=writing) as usable:
        yield usable
    if writing:
        original[...] = plain


@contextmanager
def _awaited(array: Strided) -> Iterator[Strided]:
    yield array
    core.synchronize(array.device)


def on_device(array: Strided, device: int, *, real: bool, writing: bool) -> AbstractContextManager[Strided]:
    """The array, or a copy that is written back, in a form that the device's kernels can use.

    Writing is complete when the block ends. A reader must wait for its own kernels.
    """
    dtype = _usable_dtype(array, real, writing)
    if writing and (not array.writable or array.overlaps()):
        raise ValueError("out must be an array that can be written, and whose elements do not overlap")
    alignment = dtype.itemsize // (1 if real else 2)
    aligned = not math.gcd(array.address, *array.strides) % alignment
    if array.device == CPU and not (aligned and dtype == array.dtype and (device == CPU or array.is_dense())):
        return _as_plain(array, dtype, device, real, writing)
    if not aligned:
        raise ValueError(f"an array on a GPU must be aligned to {alignment} bytes")
    if array.device != device:
        return _across_devices(array, device, writing)
    return _awaited(array) if writing else nullcontext(array)
