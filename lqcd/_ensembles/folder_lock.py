"""One job at a time in a folder.

The lock is fcntl's, on an open file: network file systems share it between nodes, and the system drops it
when the job dies. All chains of one process share it, and a forked child does not inherit it.
"""

import dataclasses
import errno
import fcntl
import os
import socket
import struct
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from lqcd._runtime.fork_safe import ForkSafeLock

LOCK = ".lqcd-lock"
WHOLE_FILE = struct.pack("hhqqi4x", fcntl.F_WRLCK, os.SEEK_SET, 0, 0, 0)  # a struct flock
NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)


@dataclasses.dataclass
class _Held:
    file: BinaryIO
    users: int = 0
    turn: ForkSafeLock = dataclasses.field(default_factory=ForkSafeLock)


class _Locks:
    """Those that this process holds, by the path of their file."""

    def __init__(self) -> None:
        self.held: dict[Path, _Held] = {}
        self.guard = ForkSafeLock()

    def forget(self) -> None:
        for held in self.held.values():
            held.file.close()  # The parent's descriptor keeps the lock.
        self.held, self.guard = {}, ForkSafeLock()


_locks = _Locks()
os.register_at_fork(after_in_child=_locks.forget)


def _lock(file: BinaryIO, folder: Path) -> None:
    try:
        fcntl.fcntl(file, fcntl.F_OFD_SETLK, WHOLE_FILE)
    except (BlockingIOError, PermissionError):
        file.seek(0)
        holder = file.read().decode(errors="replace") or "just starting"
        raise ValueError(
            f"{folder} is locked by another run ({holder}); wait until that ends, or take another folder"
        ) from None
    except OSError as error:
        if error.errno not in NO_LOCKS:
            raise
        message = f"{folder} is on a file system without locks, so make sure that only one job runs in it"
        warnings.warn(message, RuntimeWarning, stacklevel=1)


def _is_at(file: BinaryIO, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(file.fileno()), path.stat())
    except FileNotFoundError:
        return False


def _locked_file(path: Path) -> BinaryIO:
    while True:
        with ExitStack() as stack:
            file = stack.enter_context(open(path, "a+b", buffering=0))
            _lock(file, path.parent)
            if _is_at(file, path):  # Otherwise its last holder has just removed it.
                file.truncate(0)
                file.write(f"process {os.getpid()} on {socket.gethostname()}".encode())
                stack.pop_all()
                return file


@contextmanager
def locked(folder: Path) -> Iterator[ForkSafeLock]:
    """Keeps other processes out, or raises ValueError. Gives a lock by which threads can take turns."""
    path = folder.resolve() / LOCK
    with _locks.guard:
        held = _locks.held.get(path)
        if held is None or not _is_at(held.file, path):  # The folder may have been removed and made anew.
            held = _locks.held[path] = _Held(_locked_file(path))
        held.users += 1
    try:
        yield held.turn
    finally:
        with _locks.guard:
            held.users -= 1
            if not held.users and not held.file.closed:
                if _locks.held.get(path) is held:
                    del _locks.held[path]
                with held.file, suppress(OSError):
                    if _is_at(held.file, path):
                        path.unlink()
