"""Compiled kernels, tuning results and the kernels of recent jobs, on disk.

An entry is named by a hash of everything that it depends on, and holds a checksum before its content.
One that is missing, damaged or cannot be written only costs the time to make it again.
"""

import contextlib
import fcntl
import functools
import hashlib
import json
import os
import re
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path

import platformdirs

from lqcd._runtime import core, nvrtc

FORMAT_VERSION = 1
JOBS_KEPT = 32
GENERATED_NAME = re.compile(r"generated/\w+\.h")

_generated_headers: dict[str, str] = {}


def folder() -> Path:
    return Path(os.environ.get("LQCD_CACHE") or platformdirs.user_cache_dir("lqcd")).expanduser()


@functools.cache
def _toolchain(for_gpu: bool) -> bytes:
    compiler = (nvrtc.OPTIONS, nvrtc.version()) if for_gpu else ()
    return hashlib.sha256(repr((FORMAT_VERSION, core.headers(), *compiler)).encode()).digest()


def _path(kind: str, *key: object, for_gpu: bool = True) -> Path:
    return folder() / kind / hashlib.sha256(_toolchain(for_gpu) + repr(key).encode()).hexdigest()


def _checksum(path: Path, content: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + content).digest()


def _read(path: Path) -> bytes | None:
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    return stored[32:] if stored[:32] == _checksum(path, stored[32:]) else None


def _write(path: Path, content: bytes) -> None:
    temporary = path.with_suffix(f".{uuid.uuid4().hex}")
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            temporary.write_bytes(_checksum(path, content) + content)
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)


@contextlib.contextmanager
def _claim(path: Path, wait: bool) -> Iterator[bool]:
    """Yields whether making the entry is up to us, so that ranks and threads compile a kernel only once."""
    lock = path.with_suffix(".lock")
    with contextlib.ExitStack() as stack:
        is_ours = True
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            file = stack.enter_context(lock.open("wb"))
            fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            stack.callback(fcntl.flock, file, fcntl.LOCK_UN)  # a forked child may share the open file
            stack.callback(lock.unlink, missing_ok=True)
        except OSError as error:
            is_ours = not isinstance(error, BlockingIOError)
        yield is_ours


def remember_header(text: str) -> str:
    """Keeps generated site code, and returns the name by which a source includes it."""
    name = f"generated/{hashlib.sha256(text.encode()).hexdigest()}.h"
    if name not in _generated_headers:
        _generated_headers[name] = text
        _write(_path("generated", name, for_gpu=False), text.encode())
    return name


def generated_header(name: str) -> str:
    """It is empty if it came from another process, and the cache has lost it."""
    return _generated_headers.get(name) or (_read(_path("generated", name, for_gpu=False)) or b"").decode()


def cpu_library(key: object, build: Callable[[], bytes]) -> bytes:
    path = _path("cpu", key, for_gpu=False)
    with _claim(path, wait=True):
        if (library := _read(path)) is None:
            _write(path, library := build())
    return library


def stored_image(source: str, architecture: int) -> bytes | None:
    return _read(_path("kernels", source, architecture))


def _compiled(source: str, architecture: int, compile_source: Callable[..., bytes]) -> bytes:
    """Somebody else may have made it while we waited."""
    if (image := stored_image(source, architecture)) is None:
        generated = {name: generated_header(name) for name in GENERATED_NAME.findall(source)}
        image = compile_source(source, architecture, **generated)
        _write(_path("kernels", source, architecture), image)
    return image


def module_image(source: str, architecture: int) -> bytes:
    with _claim(_path("kernels", source, architecture), wait=True):
        return _compiled(source, architecture, nvrtc.compile_source)


def compile_unless_claimed(source: str, architecture: int, process: nvrtc.OtherProcess) -> None:
    with _claim(_path("kernels", source, architecture), wait=False) as is_ours:
        if is_ours:
            _compiled(source, architecture, process.compile_source)


def recent_jobs() -> list[list[str]]:
    """What `remember_job` has kept. It forgets all but the latest few."""
    jobs = []
    with contextlib.suppress(OSError):
        paths = sorted((folder() / "jobs").glob("?" * 64), key=lambda path: -path.stat().st_mtime)
        jobs = [json.loads(content) for path in paths[:JOBS_KEPT] if (content := _read(path))]
        for path in paths[JOBS_KEPT:]:
            path.unlink()
    return jobs


def remember_job(name: str, kernels: list[str]) -> None:
    _write(_path("jobs", name), json.dumps(kernels).encode())


def recall_shape(device: int, key: int) -> int:
    if os.environ.get("LQCD_TUNE") == "0":
        return core.DO_NOT_TUNE
    choice = _read(_path("tuning", core.describe(device)["name"], key))
    return core.SHAPE_UNKNOWN if choice is None else int(choice)


def remember_shape(device: int, key: int, choice: int) -> None:
    _write(_path("tuning", core.describe(device)["name"], key), b"%d" % choice)
