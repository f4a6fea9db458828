"""Progress bars for long work."""

import sys
import time
import warnings
from typing import Any, Self

from lqcd._lattice import Lattice

PATIENCE = 1.0  # seconds before a bar appears


class Progress:
    """A bar in a terminal or a notebook, on rank 0. Work that ends quickly never pays for one."""

    def __init__(
        self, lattice: Lattice, wanted: bool, name: str, total: float | None = None, unit: str = "it"
    ) -> None:
        self._wanted = wanted and lattice.rank == 0
        self._options = {"desc": name, "total": total, "unit": unit}
        self._start, self._done = time.monotonic(), 0.0
        self._bar: Any = None

    def advance(self, amount: float = 1, **shown: object) -> None:
        self._done += amount
        if self._bar is not None:
            self._bar.set_postfix(shown, refresh=False)
            self._bar.update(amount)
        elif self._wanted and time.monotonic() - self._start > PATIENCE:
            with warnings.catch_warnings(action="ignore"):  # without ipywidgets, a notebook's bar is text
                from tqdm.auto import tqdm

            hidden = False if "ipykernel" in sys.modules else None  # None: unless it goes to a terminal
            self._bar = tqdm(initial=self._done, disable=hidden, leave=False, **self._options)  # type: ignore[call-overload]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar is not None:
            self._bar.close()
