"""Lets many ranks fill one file that only the first of them has open.

NFS caches whole pages, so nodes that write different bytes of one page can undo each other's work.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO, Protocol

from lqcd._runtime.comm import group_of, raising_on_all

_PARCEL_BYTES = 4 * 2**20
_TAG = 100  # Halos use the lowest tags of the same communicator.


class Sink(Protocol):
    """The part of a file's interface that writing sites needs."""

    def seek(self, offset: int, /) -> object: ...
    def write(self, data: memoryview, /) -> object: ...


class _Sender:
    """Stands in for the file on the other ranks, and sends what is written in parcels of (offset, bytes)."""

    def __init__(self, comm: Any) -> None:
        self._comm, self._offset, self._held = comm, 0, 0
        self._parcel: list[tuple[int, bytes]] = []

    def seek(self, offset: int) -> None:
        self._offset = offset

    def write(self, data: memoryview) -> None:
        self._parcel.append((self._offset, data.tobytes()))
        self._offset += data.nbytes
        self._held += data.nbytes
        if self._held >= _PARCEL_BYTES:
            self.flush()

    def flush(self) -> None:
        """Waits until the first rank takes the parcel, so that none pile up there."""
        self._comm.ssend(self._parcel, 0, _TAG)
        self._parcel, self._held = [], 0


def _parcels(comm: Any) -> Iterator[list[tuple[int, bytes]]]:
    """What the other ranks send, as it arrives. Each ends with None."""
    for _ in range(1, comm.size):
        while (parcel := comm.recv(tag=_TAG)) is not None:
            yield parcel


@contextmanager
def funnel(file: BinaryIO, comm: Any) -> Iterator[Sink]:
    """Where each rank writes its own part of the first rank's `file`.

    Collective. As with `together`, the block must make no collective call, and its errors reach all ranks.
    """
    if comm is None or comm.size == 1:
        yield file
        return
    comm = group_of(comm).comm
    with raising_on_all(comm):
        if comm.rank == 0:
            parcels = _parcels(comm)
            try:
                yield file
                for parcel in parcels:
                    for offset, data in parcel:
                        file.seek(offset)
                        file.write(data)
            finally:
                for _ in parcels:  # After an error, the others still wait for theirs to be taken.
                    pass
        else:
            sender = _Sender(comm)
            try:
                yield sender
                sender.flush()
            finally:
                comm.send(None, 0, _TAG)
