"""A file open for reading, whose errors name it."""

import io
import os
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from lqcd._runtime.agreement import compare_ranks
from lqcd._runtime.comm import group_of, raising_on_all
from lqcd._runtime.errors import FileFormatError

Path = str | os.PathLike[str]

TEXT_LIMIT = 16 * 2**20

_PADDING = b"\0\t\n\r\x1a "  # What editors, transfers and copies in whole blocks append.
_PADDING_LIMIT = 2**20


class Source:
    """Reads at given offsets, without read-ahead, so that a rank touches only the bytes that it asks for."""

    def __init__(self, file: io.FileIO) -> None:
        self._file = file
        self.size = os.fstat(file.fileno()).st_size

    def read(self, offset: int, length: int) -> bytes:
        """`length` bytes from `offset`, or fewer at the end of the file."""
        return os.pread(self._file.fileno(), length, offset)

    def fill(self, offset: int, out: np.ndarray) -> None:
        """Fill the contiguous array `out` with the bytes from `offset`."""
        rest = out.reshape(-1).view(np.uint8).data
        self._file.seek(offset)
        while rest:
            count = self._file.readinto(rest)
            if not count:
                raise FileFormatError("the file was truncated while it was being read")
            rest = rest[count:]

    def is_padding_from(self, offset: int) -> bool:
        """Whether only blank space and NULs follow `offset`."""
        rest = self.size - offset
        return 0 <= rest <= _PADDING_LIMIT and not self.read(offset, rest).strip(_PADDING)

    def expect_size(self, size: int, content: str) -> None:
        """Refuse a file that has not the `size` which its header implies for `content`, padding aside."""
        if not self.is_padding_from(size):
            cause = "the file is truncated" if self.size < size else "the file is too long"
            raise FileFormatError(
                f"{cause}, or its header is damaged: {content} takes {size} bytes, but there are {self.size}"
            )


def full_name(path: Path, comm: Any) -> str:
    """The spelling of `path` that ranks compare, whatever their working folders. Collective."""
    with raising_on_all(comm):
        return os.path.abspath(os.fsdecode(path))


@contextmanager
def open_source(path: Path, comm: Any, **options: object) -> Iterator[Source]:
    """Open `path` on every rank, and refuse ranks that differ in the file or in the `options` for reading it.

    A FileFormatError raised in the block gains the file's name.
    """
    if comm is not None:
        comm = group_of(comm).comm
    try:
        with ExitStack() as stack:
            with raising_on_all(comm):
                if stat.S_ISFIFO(os.stat(os.fspath(path)).st_mode):
                    raise FileFormatError("this is a pipe; save its content as a file first")
                source = Source(stack.enter_context(io.FileIO(os.fspath(path))))
                if source.size == 0:
                    raise FileFormatError("the file is empty")
            if comm is not None:
                same = {"path": full_name(path, comm), "the file's size": source.size, **options}
                compare_ranks(group_of(comm), same)
            yield source
    except FileFormatError as error:
        error.args = (f"{os.fsdecode(path)}: {error}",)
        raise
