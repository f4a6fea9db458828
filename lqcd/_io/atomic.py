"""Replace a file only once its successor is whole."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, BinaryIO

from lqcd._io.source import Path
from lqcd._runtime.comm import raising_on_all


@contextmanager
def replacing(path: Path, comm: Any) -> Iterator[BinaryIO]:
    """A temporary file, which becomes `path` when the block ends.

    Collective. Only the first rank's handle can be written to; the others send their parts through `funnel`.
    The block must fail on all ranks or on none; if it fails, `path` stays as it was.
    """
    is_first = comm is None or comm.rank == 0
    target = os.path.realpath(os.fsdecode(path))
    temporary = os.path.join(os.path.dirname(target), f".lqcd-{secrets.token_hex(8)}.part")
    try:
        with ExitStack() as stack:
            with raising_on_all(comm):
                if is_first:
                    _check_replaceable(os.fsdecode(path))
                    file: BinaryIO = stack.enter_context(open(temporary, "x+b"))
                else:
                    file = stack.enter_context(open(os.devnull, "rb"))
            yield file
            with raising_on_all(comm):
                if is_first:
                    if comm is not None and comm.size > 1:  # Other nodes may read the file next.
                        file.flush()
                        os.fsync(file.fileno())
                    file.close()  # A network file system reports a full disk here.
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
