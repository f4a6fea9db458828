"""Holds Ctrl-C back, so that the ranks of a communicator can all raise it at the same global sum."""

import signal
import threading
from types import FrameType
from typing import Any

_held: dict[int, "HeldInterrupt"] = {}  # by the communicator's id, as mpi4py's have no hash


class HeldInterrupt:
    """Until `release`, whatever the handler of SIGINT raises is kept in `pending` instead."""

    def __init__(self, comm: Any) -> None:
        self.pending: BaseException | None = None
        self._key = id(comm)
        self._usual: Any = signal.getsignal(signal.SIGINT)
        self._replaces = threading.current_thread() is threading.main_thread() and callable(self._usual)
        if self._replaces:
            signal.signal(signal.SIGINT, self._keep)
        _held[self._key] = self

    def _keep(self, number: int, frame: FrameType | None) -> None:
        try:
            self._usual(number, frame)
        except BaseException as error:
            self.pending = error

    def release(self) -> None:
        """Drops what is still pending: the work has ended, and the other ranks can no longer be told."""
        del _held[self._key]
        if self._replaces:
            signal.signal(signal.SIGINT, self._usual)


def held_on(comm: Any) -> HeldInterrupt | None:
    """None unless there is long work on this communicator."""
    return _held.get(id(comm))
