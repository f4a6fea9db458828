"""One context for long work: a progress bar, and a Ctrl-C that stops all ranks at the same point."""

import sys
import time
import warnings
import weakref
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Self, TypeVar

from lqcd._runtime.comm import NOTHING, Group
from lqcd._runtime.fork_safe import fork_waits
from lqcd._runtime.interrupts import HeldInterrupt
from lqcd._runtime.lattice import Lattice
from lqcd._runtime.ranks import global_sum, require_same
from lqcd._runtime.services import announce

T = TypeVar("T")

PATIENCE = 1.0  # seconds before a bar appears


def _new_bar(**options: Any) -> Any:
    with warnings.catch_warnings(action="ignore"):  # without ipywidgets, a notebook's bar is text
        from tqdm.auto import tqdm

    hidden = False if "ipykernel" in sys.modules else None  # None: unless it goes to a terminal
    return tqdm(disable=hidden, leave=False, **options)


class LongWork:
    """What `long_work` returns. Work that ends quickly never pays for a bar."""

    def __init__(self, lattice: Lattice, bar: Mapping[str, Any] | None, same: Mapping[str, object]) -> None:
        self._lattice, self._bar_options, self._same = lattice, bar, same
        self._start, self._done = time.monotonic(), 0.0
        self._bar: Any = None
        self._holds_for: Group | None = None  # only the outermost work on a split lattice holds Ctrl-C

    def advance(self, amount: float = 1, **shown: object) -> None:
        """Moves the bar, and stops all ranks here if any has had Ctrl-C. Collective."""
        self._heed_interrupts()
        self.show(amount, **shown)

    def show(self, amount: float = 1, **shown: object) -> None:
        """Only moves the bar, for loops with global sums of their own. Not collective."""
        self._done += amount
        if self._bar is not None:
            with fork_waits:  # tqdm has a lock
                self._bar.set_postfix(shown, refresh=False)
                self._bar.update(amount)
        elif self._bar_options is not None and time.monotonic() - self._start > PATIENCE:
            with fork_waits:
                self._bar = _new_bar(initial=self._done, **self._bar_options)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """For a generator's `yield`: the bar stays, but Ctrl-C acts as usual in the caller's code."""
        self._release_interrupts(in_step=True)
        yield
        self._hold_interrupts()

    def __enter__(self) -> Self:
        self._hold_interrupts()
        if self._same:
            try:
                require_same(self._lattice, **self._same)
            except BaseException:
                self._release_interrupts(in_step=False)
                raise
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if self._bar is not None:
            with fork_waits:
                self._bar.close()
        self._release_interrupts(in_step=kind is None)

    def _heed_interrupts(self) -> None:
        global_sum(self._lattice, NOTHING)

    def _hold_interrupts(self) -> None:
        group = self._lattice._group
        if group is not None and group.comm.size > 1 and group.interrupt is None:
            group.interrupt, self._holds_for = HeldInterrupt(group.signals), group

    def _release_interrupts(self, in_step: bool) -> None:
        """After an exception the ranks may not be `in_step`, so nothing collective can be done."""
        group, self._holds_for = self._holds_for, None
        if group is None or group.interrupt is None:
            return
        try:
            if in_step:
                self._heed_interrupts()  # waits for the slowest rank
                self._heed_interrupts()  # for a Ctrl-C during that wait
        finally:
            interrupt, group.interrupt = group.interrupt, None
            interrupt.release()


def long_work(
    lattice: Lattice,
    name: str = "",
    progress: bool = False,
    *,
    total: float | None = None,
    unit: str = "it",
    same: Mapping[str, object] | None = None,
) -> LongWork:
    """The context for all the collective work of a long call. It nests, and is collective itself.

    With `progress`, rank 0 shows a bar in a terminal or a notebook. On a split lattice, Ctrl-C on any rank
    is raised on all at the next global sum, `advance` or the end. `same` names the arguments that must not
    differ between ranks; check their ranges inside, where all ranks come to the same verdict.
    """
    if name:
        announce(lattice, name)
    bar = {"desc": name, "total": total, "unit": unit} if progress and lattice.rank == 0 else None
    return LongWork(lattice, bar, same or {})


def warning_if_unused(steps: Iterator[T], advice: str) -> Iterator[T]:
    """A generator that warns if it is dropped before its first step, and whose display gives the advice."""
    warning = weakref.finalize(steps, warnings.warn, advice, RuntimeWarning, 2)

    def used() -> Iterator[T]:
        warning.detach()
        yield from steps

    used.__qualname__ = f"({advice})"
    return used()
