"""Ends the job when a rank has left while the others wait for it.

A launcher notices a rank that is killed. One that raises or calls sys.exit goes on to MPI_Finalize, and waits
there for ranks that wait for it. So on its way out, a rank tells the next one how many collective steps it
has taken. If that one has begun more, they can never end.
"""

import atexit
import contextlib
import functools
import os
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from lqcd._runtime.fork_safe import ForkSafeLock

TAG = 32767  # the largest that every MPI allows
STAYING = np.iinfo(np.int64).max
SECONDS_BETWEEN_LOOKS = 1.0

_lookouts: list["Lookout"] = []
_lock = ForkSafeLock()


class Lookout:
    """Watches the rank before this one. `signals.steps` counts this rank's collective steps."""

    def __init__(self, comm: Any, signals: Any) -> None:
        from mpi4py import MPI

        self._comm, self._signals = comm, signals
        self._fault: Callable[[], str | None] | None = None
        if comm.size == 1:
            return
        # Both messages may complete after Python has ended, so their memory is never freed.
        memory: Any = MPI.Alloc_mem(16)
        self._last_steps = np.frombuffer(memory, np.int64)  # of the rank before, and of this one
        self._last_steps[:] = STAYING
        self._before = (comm.rank - 1) % comm.size
        self._news = comm.Irecv(self._last_steps[:1], self._before, TAG)
        _start_watching()
        _lookouts.append(self)

    def watch_library(self, fault: Callable[[], str | None]) -> None:
        """For ranks that wait in another library than MPI. `fault` says what has gone wrong there."""
        self._fault = fault

    def trouble(self) -> str | None:
        """A rank that waits in MPI receives the news by doing so. Otherwise it has to be asked for."""
        from mpi4py import MPI

        if self._fault is not None and MPI.Query_thread() == MPI.THREAD_MULTIPLE:
            self._news.Test()
        if self._last_steps[0] < self._signals.steps:
            return f"rank {self._before} has left, but rank {self._comm.rank} is waiting for it"
        return self._fault and self._fault()

    def leave(self) -> None:
        self._last_steps[1] = self._signals.steps
        self._comm.Isend(self._last_steps[1:], (self._comm.rank + 1) % self._comm.size, TAG).Free()
        self._news.free()

    def close(self) -> None:
        """For a communicator that all its ranks free."""
        with _lock:
            if self in _lookouts:
                _lookouts.remove(self)
                if self._news:
                    self._news.Cancel()
                    self._news.Wait()


def _watch() -> None:
    from mpi4py import MPI

    while True:
        time.sleep(SECONDS_BETWEEN_LOOKS)
        with _lock:
            for trouble in filter(None, map(Lookout.trouble, _lookouts)):
                with contextlib.suppress(OSError):
                    print(f"lqcd: {trouble}. Ending the job.", file=sys.stderr, flush=True)
                MPI.COMM_WORLD.Abort(1)


def _leave(process: int) -> None:
    if os.getpid() != process:  # a forked child is no rank
        return
    with _lock:
        while _lookouts:
            _lookouts.pop().leave()


@functools.cache
def _start_watching() -> None:
    from mpi4py import MPI

    process = os.getpid()
    atexit.register(_leave, process)
    # A program that calls MPI.Finalize itself deletes this attribute first.
    MPI.COMM_SELF.Set_attr(MPI.Comm.Create_keyval(delete_fn=lambda *_: _leave(process)), True)
    threading.Thread(target=_watch, name="lqcd lookout", daemon=True).start()
