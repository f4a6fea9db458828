"""Replace a file only once its successor is whole."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, BinaryIO

from lqcd._comm import together
from lqcd._io.source import Path


@contextmanager
def replacing(path: Path, comm: Any) -> Iterator[BinaryIO]:
    """Every rank's handle on one temporary file, which becomes `path` when the block ends.

    Collective. The block must fail on all ranks or on none; if it fails, `path` stays as it was.
    """
    is_first = comm is None or comm.rank == 0
    target = os.path.realpath(os.fsdecode(path))
    name = f".lqcd-{secrets.token_hex(8)}.part"
    temporary = os.path.join(os.path.dirname(target), name if comm is None else comm.bcast(name))
    try:
        with ExitStack() as stack:
            with together(comm):
                if is_first:
                    _check_replaceable(os.fsdecode(path))
                    file = stack.enter_context(open(temporary, "x+b"))
            with together(comm):
                if not is_first:
                    file = stack.enter_context(open(temporary, "r+b"))
            yield file
            with together(comm):
                file.close()  # A network file system reports a full disk here.
        with together(comm):
            if is_first:
                with suppress(FileNotFoundError):
                    shutil.copymode(target, temporary)
                os.replace(temporary, target)
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None  # Not the temporary name.
    finally:
        if is_first:
            with suppress(OSError):
                os.unlink(temporary)


def _check_replaceable(target: str) -> None:
    """A rename would replace a device or a write-protected file without a word."""
    if os.path.isdir(target) or not os.path.basename(target):
        raise OSError(errno.EISDIR, "This names a folder, not a file")
    if not os.path.exists(target):
        return
    if not os.path.isfile(target):
        raise OSError(errno.EINVAL, "Not a regular file")
    if not os.access(target, os.W_OK):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES))
