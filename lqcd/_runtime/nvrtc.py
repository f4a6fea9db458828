"""NVIDIA's run-time compiler. It needs no GPU."""

import contextlib
import functools
import importlib.metadata
import os
import pickle
import sys
from collections.abc import Iterator
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from typing import Any

from lqcd._runtime import core, nvrtc_calls
from lqcd._runtime.errors import DeviceError
from lqcd._runtime.fork_safe import fork_waits
from lqcd._runtime.nvrtc_calls import Library, NvrtcError, Request

OPTIONS = ("--std=c++17", "--diag-suppress=177,550")
# Each with the first NVRTC that knows it. They leave out headers that we do not use, and NVRTC's own cache,
# which would hold a second copy of ours.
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


def _search() -> Path:
    with fork_waits:
        from cuda.pathfinder import load_nvidia_dynamic_lib

    try:
        return Path(str(load_nvidia_dynamic_lib("nvrtc").abs_path))
    except (RuntimeError, OSError) as error:
        extra = "cuda12" if driver_version()[0] == 12 else "cuda"
        raise DeviceError(
            f"the kernel compiler NVRTC was not found; pip install 'lqcd[{extra}]' brings it"
        ) from error


@contextlib.contextmanager
def _raising_device_errors() -> Iterator[None]:
    try:
        yield
    except NvrtcError as error:
        raise DeviceError(str(error)) from None


@functools.cache
def _library() -> Library:
    with _raising_device_errors():
        return Library(_chosen_path() or _search())


def version() -> tuple[int, int]:
    with _raising_device_errors():
        return _library().version()


def architectures() -> list[int]:
    """The GPUs that it compiles for, such as 90 for sm_90."""
    with _raising_device_errors():
        return _library().architectures()


def _request(source: str, architecture: int, headers: dict[str, str]) -> Request:
    more = [(name.encode(), text.encode()) for name, text in headers.items()]
    newer = [option for option, since in NEWER_OPTIONS.items() if version() >= since]
    options = [option.encode() for option in (*OPTIONS, *newer, f"--gpu-architecture=sm_{architecture}")]
    return Request(source.encode(), [*core.headers(), *more], options)


def compile_source(source: str, architecture: int, **headers: str) -> bytes:
    """Machine code for sm_<architecture>. The source may include the extension's headers, and these."""
    with _raising_device_errors():
        return _library().machine_code(_request(source, architecture, headers))


class OtherProcess:
    """NVRTC parses one source at a time in each process, which would hold up most of a node's cores."""

    def __init__(self) -> None:
        self._process: Any = None

    def _start(self) -> Any:
        command = sys.executable, "-P", "-S", nvrtc_calls.__file__, _library().path
        with fork_waits:  # or a forked child could keep the other ends of the pipes open
            # In a session of its own, it does not get the user's Ctrl-C.
            return Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, start_new_session=True)

    def compile_source(self, source: str, architecture: int, **headers: str) -> bytes:
        try:
            self._process = self._process or self._start()
            pickle.dump(tuple(_request(source, architecture, headers)), self._process.stdin)
            self._process.stdin.flush()
            answer: bytes | str = pickle.load(self._process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            raise DeviceError(f"a process that compiles kernels has failed: {error}") from None
        if isinstance(answer, str):
            raise DeviceError(answer)
        return answer

    def close(self) -> None:
        if self._process:
            self._process.kill()
            self._process.communicate()
