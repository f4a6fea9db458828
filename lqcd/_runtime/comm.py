"""What ranks say to each other, through mpi4py. MPI is imported only once there is a communicator."""

import ctypes
import functools
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lqcd._runtime.departures import Lookout
from lqcd._runtime.interrupts import HeldInterrupt

NOTHING = np.empty(0)


class Signals(ctypes.Structure):
    """What the core shares with a Group: `lqcd_signals` in csrc/core/transport.h."""

    _fields_ = (("steps", ctypes.c_int64), ("stop", ctypes.c_int64))


class Group:
    """lqcd's side of a communicator. `comm` is a duplicate, which no user's message can reach."""

    def __init__(self, users_comm: Any) -> None:
        from mpi4py import MPI

        node = users_comm.Split_type(MPI.COMM_TYPE_SHARED)
        self.rank_in_node: int = node.rank
        node.Free()
        self.comm, self.signals, self._mpi = users_comm.Dup(), Signals(), MPI
        self.interrupt: HeldInterrupt | None = None  # during long work
        self.lookout = Lookout(self.comm, self.signals)
        self.nccl: dict[tuple[int, ...], Any] = {}  # its communicators, by the ranks' GPUs

    def close(self) -> None:
        self.lookout.close()
        for communicator in self.nccl.values():
            communicator.destroy()
        self.comm.Free()

    def raise_first(self, error: BaseException | None) -> None:
        """Raises on every rank if any has an error. Collective."""
        try:
            portable = pickle.loads(pickle.dumps(error))
        except Exception:
            portable = RuntimeError(repr(error))
        self.signals.steps += 1
        errors = self.comm.allgather(portable)
        if error is not None:
            raise error
        for rank, theirs in enumerate(errors):
            if theirs is not None:
                theirs.add_note(f"This happened on rank {rank}.")
                raise theirs

    def collect(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """Every rank's values, in the order of ranks, so that all go on to compute the same bits.

        If one of them holds an interrupt back, all raise it.
        """
        error = self.interrupt.take() if self.interrupt else None
        own = np.empty(values.size + 1)
        own[:-1], own[-1] = values.ravel(), error is not None
        collected = np.empty((self.comm.size, own.size))
        self.signals.steps += 1
        self.comm.Allgather([own, self._mpi.DOUBLE], [collected, self._mpi.DOUBLE])
        if any(collected[:, -1].tolist()):  # quicker than NumPy's any
            self.raise_first(error)
        return collected[:, :-1].reshape(self.comm.size, *values.shape)


@functools.cache
def _keys() -> tuple[int, int]:
    """Under which a Group hangs on the user's communicator, which it goes with, and on its duplicate."""
    from mpi4py import MPI

    return MPI.Comm.Create_keyval(delete_fn=lambda comm, key, group: group.close()), MPI.Comm.Create_keyval()


def group_of(comm: Any) -> Group:
    """The Group of a communicator, or of its duplicate. Collective the first time."""
    from mpi4py import MPI

    if not isinstance(comm, MPI.Intracomm) or comm == MPI.COMM_NULL:
        raise TypeError(f"comm must be an mpi4py communicator that this rank belongs to, not {comm!r}")
    users, own = _keys()
    group: Any = comm.Get_attr(own) or comm.Get_attr(users)
    if group is None:
        group = Group(comm)
        comm.Set_attr(users, group)
        group.comm.Set_attr(own, group)
    return group


@contextmanager
def raising_on_all(comm: Any) -> Iterator[None]:
    """An exception on any rank inside the block is raised on all. The block must make no collective call."""
    if comm is None or comm.size == 1:
        yield
        return
    group = group_of(comm)
    try:
        yield
    except (Exception, KeyboardInterrupt) as error:
        group.raise_first(error)
    group.raise_first(None)
