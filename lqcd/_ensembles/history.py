"""What a chain remembers of its trajectories."""

import dataclasses
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from lqcd._gauge.field import GaugeField
from lqcd._runtime.display import html_table


class Record(NamedTuple):
    """One trajectory. The lists have a number for each term."""

    accepted: bool
    delta_h: float
    plaquette: float
    seconds: float
    force_norm: list[float]
    iterations: list[int]
    term_seconds: list[float]
    tested: bool | None = None  # whether it had an accept test, which checkpoints of version 1 do not say

    def reordered(self, order: Sequence[int]) -> "Record":
        return Record(*([value[i] for i in order] if isinstance(value, list) else value for value in self))  # type: ignore[arg-type]


@dataclasses.dataclass(frozen=True)
class Step:
    """A chain after trajectory number `index`, counted from 1. If that was rejected, U is the one before."""

    index: int
    U: GaugeField
    accepted: bool
    delta_h: float
    plaquette: float


class History(Mapping[str, np.ndarray]):
    """NumPy arrays over a chain's trajectories, as `history.plaquette` or `history["plaquette"]`.

    `index`, `accepted`, `delta_h`, `plaquette` and `seconds` have one number for each. `force_norm` (the root
    mean square of |F| over links and kicks), `iterations` and `term_seconds` have a column for each of the
    `terms`. A slice, such as `history[15:]`, is the history of those trajectories.
    """

    _untested: Sequence[int] = ()  # the places of trajectories without an accept test

    def __init__(self, records: Sequence[Record], terms: Sequence[str]) -> None:
        self.terms = tuple(terms)
        self._arrays = {"index": np.arange(1, len(records) + 1)}
        self._untested = [i for i, record in enumerate(records) if record.tested is False]
        for i, (name, kind) in enumerate(Record.__annotations__.items()):
            if name == "tested":
                continue
            columns = (len(terms),) if hasattr(kind, "__args__") else ()
            array = np.array([record[i] for record in records], kind.__args__[0] if columns else kind)
            self._arrays[name] = array.reshape(len(records), *columns)

    @property
    def tested(self) -> np.ndarray:
        """Whether each trajectory had an accept test. Those of `thermalize` have none."""
        return ~np.isin(np.arange(self.index.size), self._untested)

    @property
    def acceptance(self) -> float:
        """The accepted fraction of the trajectories that had an accept test, or NaN if none had."""
        return float(self.accepted[self.tested].mean()) if self.tested.any() else math.nan

    def __getitem__(self, name: str | slice) -> Any:
        if isinstance(name, int | np.integer):
            raise TypeError(
                f"a history takes a name or a slice, as in history.delta_h[{name}] or history[{name}:]"
            )
        if not isinstance(name, slice):
            return self._arrays[name]
        part = History([], self.terms)
        part._arrays = {key: array[name] for key, array in self._arrays.items()}
        part._untested = np.flatnonzero(~self.tested[name]).tolist()
        return part

    def __contains__(self, name: object) -> bool:
        return name in self._arrays

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._arrays]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._arrays:
            raise AttributeError(f"a history has no {name!r}")
        return self._arrays[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)

    def _means(self) -> tuple[str, list[tuple[Any, ...]]]:
        """A line about the whole chain, and each term's force, iterations, seconds and name."""
        means = (self[name].mean(axis=0) for name in ("force_norm", "iterations", "term_seconds"))
        among = f" of the {self.tested.sum()} tested" if 0 < self.tested.sum() < self.index.size else ""
        whole = (
            f"{self.index.size} trajectories of {self.seconds.mean():.3g} s, {acceptance_text(self)}{among}"
        )
        return whole, list(zip(*means, self.terms, strict=True))

    def __repr__(self) -> str:
        """A table of means, to tune an integrator with."""
        if not self.index.size:
            return "no trajectories"
        whole, terms = self._means()
        rows = (f"{f:9.3g} {n:10.0f} {t:9.3g}  {term}" for f, n, t, term in terms)
        return "\n".join([whole, f"{'force':>9} {'iterations':>10} {'seconds':>9}", *rows])

    def _repr_html_(self) -> str | None:
        if not self.index.size:
            return None
        whole, terms = self._means()
        return html_table(whole, ("force", "iterations", "seconds", "term"), terms)


def acceptance_text(history: History, skip: int = 0) -> str:
    verdicts = history.accepted[skip:][history.tested[skip:]]
    return f"{verdicts.mean():.0%} accepted" if verdicts.size else "no accept test"
