"""Locks and caches that work in a forked child.

A fork copies only the thread that calls it. A lock that another thread held then stays locked for ever, so
lqcd uses these in place of `threading`'s locks and `functools.cached_property`.
"""

import functools
import os
import threading
import weakref
from typing import Any, Self, TypeVar, overload

T = TypeVar("T")


class cached_property(functools.cached_property[T]):
    """Without the lock that Python 3.11 takes. Two threads may both compute, and both get the first value."""

    @overload
    def __get__(self, instance: None, owner: type | None = None) -> Self: ...
    @overload
    def __get__(self, instance: object, owner: type | None = None) -> T: ...
    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        if instance is None:
            return self
        return instance.__dict__.setdefault(self.attrname, self.func(instance))


class ForkSafeLock:
    """A re-entrant lock, which a forked child finds free unless it holds it itself."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        _locks.add(self)

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, *exception: object) -> None:
        self._lock.release()

    def _free_if_orphaned(self) -> None:
        if self._lock.acquire(blocking=False):
            self._lock.release()
        else:
            self._lock = threading.RLock()


def _after_fork_in_child() -> None:
    for lock in _locks:
        lock._free_if_orphaned()


_locks: weakref.WeakSet[ForkSafeLock] = weakref.WeakSet()
os.register_at_fork(after_in_child=_after_fork_in_child)

# A fork waits for `with fork_waits:` blocks to end. They go around brief uses of locks that are not ours,
# such as the one that Python holds on a module while it is imported late.
fork_waits = threading.RLock()
os.register_at_fork(
    before=fork_waits.acquire, after_in_parent=fork_waits.release, after_in_child=fork_waits.release
)
