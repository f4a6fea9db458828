"""Opens NVIDIA's library for messages between GPUs, and introduces the ranks. csrc/core/nccl.c sends."""

import ctypes
import functools
from typing import Any

from lqcd._runtime import core, nvrtc
from lqcd._runtime.comm import Group, raising_on_all
from lqcd._runtime.errors import DeviceError
from lqcd._runtime.fork_safe import fork_waits

CALLED_FROM_C = ("GroupStart", "GroupEnd", "Send", "Recv", "AllGather", "AllReduce", "GetErrorString")
IN_PROGRESS = 7
RANKS_FOR_A_TREE = 64  # where NCCL's own estimates of latency favour it clearly over a ring


class UniqueId(ctypes.Structure):
    _fields_ = (("bytes", ctypes.c_ubyte * 128),)


class Calls(ctypes.Structure):
    """`lqcd_nccl` in csrc/core/nccl.h."""

    _fields_ = (
        ("communicator", ctypes.c_void_p),
        ("rank", ctypes.c_int),
        ("ranks_for_a_tree", ctypes.c_int),
        *((name, ctypes.c_void_p) for name in CALLED_FROM_C),
    )


@functools.cache
def _library() -> Any:
    with fork_waits:
        from cuda.pathfinder import load_nvidia_dynamic_lib

    try:
        library = ctypes.CDLL(load_nvidia_dynamic_lib("nccl").abs_path)
    except (RuntimeError, OSError) as error:
        extra = "nccl12" if nvrtc.driver_version()[0] == 12 else "nccl"
        raise DeviceError(f"NCCL was not found; pip install 'lqcd[{extra}]' brings it") from error
    library.ncclGetErrorString.restype = ctypes.c_char_p
    return library


def _call(name: str, *arguments: Any) -> None:
    result = getattr(_library(), f"nccl{name}")(*arguments)
    if result:
        reason = _library().ncclGetErrorString(result).decode()
        raise DeviceError(f"nccl{name} failed: {reason}. NCCL_DEBUG=WARN tells more")


def version() -> tuple[int, int, int]:
    code = ctypes.c_int()
    _call("GetVersion", ctypes.byref(code))
    return code.value // 10000, code.value // 100 % 100, code.value % 100


class Communicator:
    """NCCL's counterpart of a Group, on this rank's GPU. Making one is collective."""

    def __init__(self, group: Group, device: int) -> None:
        comm, key, self._handle, self._device = group.comm, UniqueId(), ctypes.c_void_p(), device
        with raising_on_all(comm):
            if comm.rank == 0:
                self._call("GetUniqueId", ctypes.byref(key))
        comm.Bcast(key.bytes)
        with raising_on_all(comm):
            self._call("CommInitRank", ctypes.byref(self._handle), comm.size, key, comm.rank)
        functions = (
            ctypes.cast(getattr(_library(), f"nccl{name}"), ctypes.c_void_p) for name in CALLED_FROM_C
        )
        self.calls = Calls(self._handle, comm.rank, RANKS_FOR_A_TREE, *functions)
        group.lookout.watch_library(self._fault)

    def _call(self, name: str, *arguments: Any) -> None:
        core.call_on(self._device, lambda: _call(name, *arguments))

    def _fault(self) -> str | None:
        """What has gone wrong in work that NCCL had already queued, such as a lost connection."""
        state = ctypes.c_int()
        _library().ncclCommGetAsyncError(self._handle, ctypes.byref(state))
        if state.value in (0, IN_PROGRESS):
            return None
        return f"NCCL has failed: {_library().ncclGetErrorString(state.value).decode()}"

    def destroy(self) -> None:
        self.calls.communicator = None
        core.synchronize(self._device)
        self._call("CommDestroy", self._handle)
