"""NVIDIA's run-time compiler. It needs no GPU."""

import ctypes
import functools
import importlib.metadata
import os
from pathlib import Path
from typing import Any

from lqcd._runtime import core
from lqcd._runtime.errors import DeviceError
from lqcd._runtime.fork_safe import fork_waits

OPTIONS = ("--std=c++17", "--diag-suppress=177,550")
# Each with the first NVRTC that knows it. One thread at a time can parse, so headers that we do not use
# hold up the others. NVRTC's own cache would hold a second copy of ours.
NEWER_OPTIONS = {"--minimal": (12, 4), "--no-cache": (12, 9)}


def driver_version() -> tuple[int, int]:
    """The newest CUDA that the driver runs, or (0, 0) without a driver."""
    major, rest = divmod(core.driver_version(), 1000)
    return major, rest // 10


def _chosen_path() -> Path | None:
    """cuda-pathfinder takes the newest NVRTC, so it is passed over where the driver needs an older one."""
    if os.environ.get("LQCD_NVRTC"):
        return Path(os.environ["LQCD_NVRTC"]).expanduser()
    if driver_version()[0] == 12:
        for wheel in importlib.metadata.distributions(name="nvidia-cuda-nvrtc-cu12"):
            return Path(str(wheel.locate_file("nvidia/cuda_nvrtc/lib/libnvrtc.so.12")))
    return None


def _load(path: Path) -> ctypes.CDLL:
    try:
        for builtins in path.parent.glob("libnvrtc-builtins.so.*"):  # NVRTC asks for it by name alone
            ctypes.CDLL(str(builtins.absolute()))
        library = ctypes.CDLL(str(path))
    except OSError as error:
        raise DeviceError(f"the kernel compiler NVRTC cannot be loaded from {path}: {error}") from None
    if not hasattr(library, "nvrtcVersion"):
        raise DeviceError(f"{path} is not the kernel compiler NVRTC")
    return library


def _search() -> ctypes.CDLL:
    with fork_waits:
        from cuda.pathfinder import load_nvidia_dynamic_lib

    try:
        return ctypes.CDLL(load_nvidia_dynamic_lib("nvrtc").abs_path)
    except (RuntimeError, OSError) as error:
        extra = "cuda12" if driver_version()[0] == 12 else "cuda"
        raise DeviceError(
            f"the kernel compiler NVRTC was not found; pip install 'lqcd[{extra}]' brings it"
        ) from error


@functools.cache
def _library() -> ctypes.CDLL:
    path = _chosen_path()
    library = _search() if path is None else _load(path)
    library.nvrtcGetErrorString.restype = ctypes.c_char_p
    return library


def _call(name: str, *arguments: Any) -> None:
    result = getattr(_library(), f"nvrtc{name}")(*arguments)
    if result:
        raise DeviceError(f"nvrtc{name} failed: {_library().nvrtcGetErrorString(result).decode()}")


def _strings(texts: list[bytes]) -> Any:
    return (ctypes.c_char_p * len(texts))(*texts)


def _fetch(program: ctypes.c_void_p, what: str) -> bytes:
    size = ctypes.c_size_t()
    _call(f"Get{what}Size", program, ctypes.byref(size))
    result = ctypes.create_string_buffer(size.value)
    _call(f"Get{what}", program, result)
    return result.raw


def version() -> tuple[int, int]:
    major, minor = ctypes.c_int(), ctypes.c_int()
    _call("Version", ctypes.byref(major), ctypes.byref(minor))
    return major.value, minor.value


def architectures() -> list[int]:
    """The GPUs that it compiles for, such as 90 for sm_90."""
    count = ctypes.c_int()
    _call("GetNumSupportedArchs", ctypes.byref(count))
    numbers = (ctypes.c_int * count.value)()
    _call("GetSupportedArchs", numbers)
    return sorted(numbers)


def compile_source(source: str, architecture: int, **headers: str) -> bytes:
    """Machine code for sm_<architecture>. The source may include the extension's headers, and these."""
    more = [(name.encode(), text.encode()) for name, text in headers.items()]
    names, texts = map(list, zip(*core.headers(), *more, strict=True))
    newer = [option for option, since in NEWER_OPTIONS.items() if version() >= since]
    options = [option.encode() for option in (*OPTIONS, *newer, f"--gpu-architecture=sm_{architecture}")]
    program = ctypes.c_void_p()
    arguments = source.encode(), b"kernel.cu", len(names), _strings(texts), _strings(names)
    _call("CreateProgram", ctypes.byref(program), *arguments)
    try:
        _call("CompileProgram", program, len(options), _strings(options))
        return _fetch(program, "CUBIN")
    except DeviceError as error:
        log = _fetch(program, "ProgramLog").rstrip(b"\0").decode(errors="replace")
        raise DeviceError(f"{error}\n{log}") from None
    finally:
        _call("DestroyProgram", ctypes.byref(program))
