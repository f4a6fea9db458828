"""NVIDIA's run-time compiler. It needs no GPU."""

import ctypes
import functools
from typing import Any

from lqcd import _core
from lqcd._errors import DeviceError

OPTIONS = ("--std=c++17", "--diag-suppress=177,550")


@functools.cache
def _library() -> ctypes.CDLL:
    from cuda.pathfinder import load_nvidia_dynamic_lib

    try:
        library = ctypes.CDLL(load_nvidia_dynamic_lib("nvrtc").abs_path)
    except (RuntimeError, OSError) as error:
        raise DeviceError(
            "the kernel compiler NVRTC was not found; pip install 'lqcd[cuda]' brings it"
        ) from error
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


def compile_source(source: str, architecture: int) -> bytes:
    """Machine code for sm_<architecture>. The source may include the headers that the extension carries."""
    names, texts = map(list, zip(*_core.headers(), strict=True))
    options = [option.encode() for option in (*OPTIONS, f"--gpu-architecture=sm_{architecture}")]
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
