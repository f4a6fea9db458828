"""Compiled kernels and tuning results on disk. The C core calls these functions.

An entry is named by a hash of everything that it depends on, and holds a checksum before its content.
One that is missing, damaged or cannot be written only costs the time to make it again.
"""

import contextlib
import functools
import hashlib
import os
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import platformdirs

from lqcd._runtime import core, nvrtc
from lqcd._runtime.lattice import Lattice

FORMAT_VERSION = 1


def folder() -> Path:
    return Path(os.environ.get("LQCD_CACHE") or platformdirs.user_cache_dir("lqcd")).expanduser()


@functools.cache
def _toolchain() -> bytes:
    return hashlib.sha256(
        repr((FORMAT_VERSION, core.headers(), nvrtc.OPTIONS, nvrtc.version())).encode()
    ).digest()


def _path(kind: str, *key: object) -> Path:
    return folder() / kind / hashlib.sha256(_toolchain() + repr(key).encode()).hexdigest()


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


def module_image(source: str, architecture: int) -> bytes:
    path = _path("kernels", source, architecture)
    image = _read(path)
    if image is None:
        image = nvrtc.compile_source(source, architecture)
        _write(path, image)
    return image


def compile_rehearsed(lattice: Lattice, rehearse: Callable[[], object]) -> None:
    """Compiles, on all cores, the kernels that the work of `rehearse` on the CPU would need on `lattice`."""
    architecture = core.describe(lattice._device)["architecture"]
    sources = set(core.sources_needed(lattice._core, rehearse))
    missing = [source for source in sources if not os.path.exists(_path("kernels", source, architecture))]
    missing.sort(key=len, reverse=True)  # hopping kernels are the slowest
    with ThreadPoolExecutor() as pool:
        list(pool.map(module_image, missing, [architecture] * len(missing)))


def recall_shape(device: int, key: int) -> int:
    if os.environ.get("LQCD_TUNE") == "0":
        return core.DO_NOT_TUNE
    choice = _read(_path("tuning", core.describe(device)["name"], key))
    return core.SHAPE_UNKNOWN if choice is None else int(choice)


def remember_shape(device: int, key: int, choice: int) -> None:
    _write(_path("tuning", core.describe(device)["name"], key), b"%d" % choice)
