"""What ranks say to each other, through mpi4py. MPI is imported only once there is a communicator."""

import functools
import pickle
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lqcd._runtime.interrupts import held_on


def _raise_first(comm: Any, error: BaseException | None) -> None:
    """Raises on every rank if any has an error. Collective."""
    try:
        portable = pickle.loads(pickle.dumps(error))
    except Exception:
        portable = RuntimeError(repr(error))
    errors = comm.allgather(portable)
    if error is not None:
        raise error
    for rank, theirs in enumerate(errors):
        if theirs is not None:
            theirs.add_note(f"This happened on rank {rank}.")
            raise theirs


@contextmanager
def raising_on_all(comm: Any) -> Iterator[None]:
    """An exception on any rank inside the block is raised on all. The block must make no collective call."""
    if comm is None or comm.size == 1:
        yield
        return
    try:
        yield
    except (Exception, KeyboardInterrupt) as error:
        _raise_first(comm, error)
    _raise_first(comm, None)


@functools.cache
def _private_key() -> int:
    from mpi4py import MPI

    return MPI.Comm.Create_keyval(delete_fn=lambda comm, key, private: private[0].Free())


def private_side(comm: Any) -> tuple[Any, int]:
    """A duplicate that no user's message can reach, and this rank's number within its node."""
    from mpi4py import MPI

    if not isinstance(comm, MPI.Intracomm) or comm == MPI.COMM_NULL:
        raise TypeError(f"comm must be an mpi4py communicator that this rank belongs to, not {comm!r}")
    if comm.Get_attr(_private_key()) is None:
        node = comm.Split_type(MPI.COMM_TYPE_SHARED)
        comm.Set_attr(_private_key(), (comm.Dup(), node.rank))
        node.Free()
    private: Any = comm.Get_attr(_private_key())
    return private


class Transport:
    """The callbacks of the C core. `neighbors[mu]` is the rank behind and the rank ahead."""

    def __init__(self, comm: Any, neighbors: Sequence[tuple[int, int]]) -> None:
        from mpi4py import MPI

        self.comm, self.neighbors, self._mpi = comm, neighbors, MPI
        self._receives: list[Any] = []
        self._sends: list[Any] = []

    def start(self, messages: Sequence[tuple[int, int, int, int, int]]) -> None:
        at, words = self._mpi.buffer.fromaddress, self._mpi.UINT16_T
        for mu, side, sent, received, size in messages:
            tag, ranks = 2 * mu + side, self.neighbors[mu]
            self._receives.append(self.comm.Irecv([at(received, size), words], ranks[side], tag))
            self._sends.append(self.comm.Isend([at(sent, size), words], ranks[1 - side], tag))

    def wait(self, for_sends: bool) -> None:
        requests = self._sends if for_sends else self._receives
        self._mpi.Request.Waitall(requests)
        requests.clear()

    def collect(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """Every rank's values, in the order of ranks, so that all go on to compute the same bits."""
        error = None
        interrupt = held_on(self.comm)
        if interrupt is not None and interrupt.pending is not None:
            error, interrupt.pending = interrupt.pending, None
        own = np.empty(values.size + 1)
        own[:-1], own[-1] = values.ravel(), error is not None
        collected = np.empty((self.comm.size, own.size))
        self.comm.Allgather([own, self._mpi.DOUBLE], [collected, self._mpi.DOUBLE])
        if any(collected[:, -1].tolist()):  # quicker than NumPy's any
            _raise_first(self.comm, error)
        return collected[:, :-1].reshape(self.comm.size, *values.shape)

    def sum_in_place(self, values: NDArray[np.float64]) -> None:
        with np.errstate(invalid="ignore", over="ignore"):
            self.collect(values).sum(axis=0, out=values)
