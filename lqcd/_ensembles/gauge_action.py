"""Gauge actions: sums of loops."""

from collections.abc import Mapping
from typing import Any

from lqcd._ensembles.term import OwnTerm, in_double
from lqcd._fields.base import empty, storage_of
from lqcd._fields.matrix import MatrixField
from lqcd._gauge.field import GaugeField
from lqcd._gauge.paths import checked_steps, walk
from lqcd._runtime import checks, kernels
from lqcd._runtime.random import Random

Path = tuple[int, ...]


class GaugeAction(OwnTerm):
    """S = beta sum_x [c0 sum_{mu<nu} (1 - P) + c1 sum_{mu != nu} (1 - R)], with c0 = 1 - 8 c1.

    P and R are Re tr / 3 of the plaquette and of the 2x1 rectangle. Without c1 this is Wilson's action.
    """

    def __init__(self, beta: float, c1: float = 0) -> None:
        self._beta, self._c1 = checks.real("beta", beta), checks.real("c1", c1)
        self._plaquette, self._rectangle = self._beta * (1 - 8 * self._c1), self._beta * self._c1

    @classmethod
    def symanzik(cls, beta: float) -> "GaugeAction":
        """The tree-level Symanzik action: c1 = -1/12."""
        return cls(beta, -1 / 12)

    @classmethod
    def iwasaki(cls, beta: float) -> "GaugeAction":
        """Iwasaki's action: c1 = -0.331."""
        return cls(beta, -0.331)

    @staticmethod
    def from_loops(loops: Mapping[Path, float]) -> "GaugeAction":
        """S = the sum over {path: coefficient} of coefficient * sum_x (1 - Re tr / 3).

        A path is a closed tuple of steps +-(mu + 1), such as (1, 2, -1, -2). It may have any length.
        """
        return Loops(loops)

    def _physics(self) -> dict[str, Any]:
        return {"beta": self._beta, "c1": self._c1 or None}

    def refresh(self, U: GaugeField, rng: Random | int) -> None:
        """Does nothing: a gauge action has no auxiliary fields."""

    def action(self, U: GaugeField) -> float:
        """S on the links U."""
        volume = checks.instance("U", U, GaugeField).lattice.volume
        rectangles = 12 * self._rectangle * (1 - U.rectangle()) if self._rectangle else 0
        return volume * (6 * self._plaquette * (1 - U.plaquette().total) + rectangles)

    def force(self, U: GaugeField) -> MatrixField:
        """F, where U -> exp(e X) U changes S by 2 e sum tr(X F)."""
        force = empty(MatrixField, checks.instance("U", U, GaugeField).lattice, (4,), U.precision)
        if self._rectangle:
            kernels.improved_force(
                U.lattice, 4, out=force, links=U, plaquette=self._plaquette, rectangle=self._rectangle
            )
        else:
            kernels.plaquette_force(U.lattice, 4, out=force, links=U, plaquette=self._plaquette)
        return force


def _checked_path(path: Any) -> Path:
    steps = checked_steps(path)
    if not steps:
        raise ValueError("a path has one or more steps, unlike ()")
    end = tuple(steps.count(mu) - steps.count(-mu) for mu in (1, 2, 3, 4))
    if any(end):
        raise ValueError(f"the path {steps} is not closed: it ends at (x, y, z, t) = {end}")
    return steps


class Loops(GaugeAction):
    """Loops are built a link at a time, so that they may reach further than the ghost zones."""

    def __init__(self, loops: Mapping[Path, float]) -> None:
        if not isinstance(loops, Mapping):
            raise TypeError(f"loops must be a dict of {{path: coefficient}}, not {type(loops).__name__}")
        self._loops = {_checked_path(path): checks.real("a coefficient", c) for path, c in loops.items()}

    def _physics(self) -> dict[str, Any]:
        return {"loops": self._loops}

    def action(self, U: GaugeField) -> float:
        U = in_double(U)
        return sum(
            coefficient * (U.lattice.volume - walk(U, path, None).trace().sum().real / 3)
            for path, coefficient in self._loops.items()
        )

    def force(self, U: GaugeField) -> MatrixField:
        U = in_double(U)
        force = empty(MatrixField, U.lattice, (4,), "double")
        storage_of(force).set(None)
        for path, coefficient in self._loops.items():
            walk(U, path, walk(U, path, None), force, coefficient)
        return force
