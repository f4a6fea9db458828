"""Our arrays in GPU memory, for other libraries to adopt."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from lqcd._runtime import core
from lqcd._runtime.devices import CPU, device_name

DLPACK_CPU, DLPACK_CUDA, DLPACK_CUDA_MANAGED = 1, 2, 13
DLPACK_TYPES = {"float32": (2, 32), "float64": (2, 64), "complex64": (5, 64), "complex128": (5, 128)}
GPU_DTYPES = {(*kind, 1): np.dtype(name) for name, kind in DLPACK_TYPES.items()}  # in native byte order
ALL_STREAMS = 0


class DeviceArray:
    """An array in GPU memory, from `to_array`, which CuPy, PyTorch and JAX adopt without a copy."""

    def __init__(self, device: int, shape: tuple[int, ...], dtype: DTypeLike) -> None:
        self.shape, self.dtype, self._device = shape, np.dtype(dtype), device
        self.nbytes = math.prod(shape) * self.dtype.itemsize
        self._buffer = core.Buffer(device, self.nbytes)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        return {
            "version": 3,
            "data": (self._buffer.address, False),
            "shape": self.shape,
            "typestr": self.dtype.str,
            "strides": None,
            "stream": None,
        }

    def __dlpack_device__(self) -> tuple[int, int]:
        return (DLPACK_CPU, 0) if self._device == CPU else (DLPACK_CUDA, self._device)

    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        """The data are complete already, so any stream may use them."""
        if copy or dl_device not in (None, self.__dlpack_device__()):
            raise BufferError("a DeviceArray is only shared where it is; copy it after adopting it")
        versioned = max_version is not None and max_version[0] >= 1
        return core.make_capsule(
            self,
            self._buffer.address,
            self.shape,
            DLPACK_TYPES[self.dtype.name],
            self.__dlpack_device__(),
            versioned,
        )

    def __del__(self, wait: Any = core.wait_for_stream) -> None:
        """Its users' streams must have finished before the pool hands the memory out again."""
        try:  # noqa: SIM105
            wait(self._device, ALL_STREAMS)
        except Exception:  # in a forked child, or as CUDA shuts down
            pass

    def __repr__(self) -> str:
        return f"<DeviceArray: {self.shape} {self.dtype} on {device_name(self._device)}>"


def on_host(array: np.ndarray | DeviceArray) -> np.ndarray:
    if not isinstance(array, DeviceArray):
        return array
    copy = np.empty(array.shape, array.dtype)
    core.copy(array._device, copy.ctypes.data, array._buffer.address, array.nbytes)
    return copy
