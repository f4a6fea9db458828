"""Gauge actions: sums of loops."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any

from lqcd._ensembles.term import OwnTerm, in_double
from lqcd._fields.base import empty, storage_of
from lqcd._fields.matrix import MatrixField
from lqcd._fields.open_time import boundary_weight, loop_count, slice_weights
from lqcd._gauge.field import GaugeField
from lqcd._gauge.observables import LoopWeights, plaquette_action, rectangle_action
from lqcd._gauge.paths import checked_steps, walk
from lqcd._runtime import checks, kernels
from lqcd._runtime.random import Random

Path = tuple[int, ...]


class GaugeAction(OwnTerm):
    """S = beta sum_x [c0 sum_{mu<nu} (1 - P) + c1 sum_{mu != nu} (1 - R)], with c0 = 1 - 8 c1.

    P and R are Re tr / 3 of the plaquette and of the 2x1 rectangle. Without c1 this is Wilson's action.
    Under open time, loops that need an absent link are left out, and those within a boundary count `cG` / 2.
    The bare anisotropy `xi` divides the spatial loops, and multiplies the others.
    """

    _cG = 1.0  # these serve terms that were pickled without them
    _plaquettes = _rectangles = LoopWeights()

    def __init__(self, beta: float, c1: float = 0, *, cG: float = 1, xi: float = 1) -> None:
        self._beta, self._c1 = checks.real("beta", beta), checks.real("c1", c1)
        self._cG, xi = checks.real("cG", cG), checks.positive("xi", xi)
        self._plaquette, self._rectangle = self._beta * (1 - 8 * self._c1), self._beta * self._c1
        self._plaquettes = self._rectangles = LoopWeights(1 / xi, xi, xi)

    @classmethod
    def symanzik(cls, beta: float, *, cG: float = 1) -> "GaugeAction":
        """The tree-level Symanzik action: c1 = -1/12."""
        return cls(beta, -1 / 12, **_unless_one(cG=cG))

    @classmethod
    def iwasaki(cls, beta: float, *, cG: float = 1) -> "GaugeAction":
        """Iwasaki's action: c1 = -0.331."""
        return cls(beta, -0.331, **_unless_one(cG=cG))

    @staticmethod
    def hadspec(beta: float, xi: float, us: float, ut: float = 1) -> "GaugeAction":
        """HadSpec's anisotropic action, with the tadpole factors `us` and `ut`."""
        return HadSpec(beta, xi, us, ut)

    @staticmethod
    def from_loops(loops: Mapping[Path, float], *, cG: float = 1) -> "GaugeAction":
        """S = the sum over {path: coefficient} of coefficient * sum_x (1 - Re tr / 3).

        A path is a closed tuple of steps +-(mu + 1), such as (1, 2, -1, -2). It may have any length.
        """
        return Loops(loops, cG)

    def _physics(self) -> dict[str, Any]:
        return {"beta": self._beta, "c1": self._c1 or None} | _unless_one(
            cG=self._cG, xi=self._plaquettes.low
        )

    def _boundary_weight(self, U: GaugeField) -> float:
        return boundary_weight(checks.instance("U", U, GaugeField).open_time, self._cG)

    def _weights(self, U: GaugeField) -> list[LoopWeights]:
        boundary = self._boundary_weight(U)
        return [weights._replace(boundary=boundary) for weights in (self._plaquettes, self._rectangles)]

    def refresh(self, U: GaugeField, rng: Random | int) -> None:
        """Does nothing: a gauge action has no auxiliary fields."""

    def action(self, U: GaugeField) -> float:
        """S on the links U."""
        plaquettes, rectangles = self._weights(U)
        improvement = self._rectangle * rectangle_action(U, rectangles) if self._rectangle else 0
        return self._plaquette * plaquette_action(U, plaquettes) + improvement

    def force(self, U: GaugeField) -> MatrixField:
        """F, where U -> exp(e X) U changes S by 2 e sum tr(X F)."""
        plaquettes, rectangles = self._weights(U)
        force = empty(MatrixField, U.lattice, (4,), U.precision)
        common: dict[str, Any] = {
            "out": force,
            "links": U,
            "plaquette": self._plaquette,
            "plaquettes": plaquettes,
        }
        if self._rectangle:
            kernels.improved_force(U.lattice, 4, **common, rectangle=self._rectangle, rectangles=rectangles)
        else:
            kernels.plaquette_force(U.lattice, 4, **common)
        return force


class HadSpec(GaugeAction):
    def __init__(self, beta: float, xi: float, us: float, ut: float) -> None:
        super().__init__(beta)
        self._factors = {name: checks.positive(name, x) for name, x in {"xi": xi, "us": us, "ut": ut}.items()}
        xi, us, ut = self._factors.values()
        self._plaquettes = LoopWeights(5 / (3 * xi * us**4), 4 * xi / (3 * us**2 * ut**2))
        self._rectangle = -self._beta / 12
        self._rectangles = LoopWeights(1 / (xi * us**6), xi / (us**4 * ut**2), 0)

    def _physics(self) -> dict[str, Any]:
        return {"beta": self._beta} | self._factors


def _unless_one(**factors: float) -> dict[str, float]:
    return {name: factor for name, factor in factors.items() if factor != 1}


def _height(path: Path) -> int:
    """The time slices between a loop's lowest and its highest."""
    times = list(itertools.accumulate((step == 4) - (step == -4) for step in path))
    return max(times) - min(times)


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

    def __init__(self, loops: Mapping[Path, float], cG: float = 1) -> None:
        if not isinstance(loops, Mapping):
            raise TypeError(f"loops must be a dict of {{path: coefficient}}, not {type(loops).__name__}")
        self._loops = {_checked_path(path): checks.real("a coefficient", c) for path, c in loops.items()}
        self._cG = checks.real("cG", cG)

    def _physics(self) -> dict[str, Any]:
        return {"loops": self._loops} | _unless_one(cG=self._cG)

    def _products(self, U: GaugeField) -> Iterator[tuple[Path, float, MatrixField]]:
        """Each path, its coefficient, and its product from each site, weighted if it lies in a boundary."""
        boundary = self._boundary_weight(U)
        flat = slice_weights(U.lattice, 0, boundary) if U.open_time else None
        for path, coefficient in self._loops.items():
            product = U.path(path)
            yield path, coefficient, product if flat is None or _height(path) else flat * product

    def action(self, U: GaugeField) -> float:
        U, boundary = in_double(U), self._boundary_weight(U)
        return sum(
            coefficient
            * (loop_count(U.lattice, U.open_time, _height(path), boundary) - product.trace().sum().real / 3)
            for path, coefficient, product in self._products(U)
        )

    def force(self, U: GaugeField) -> MatrixField:
        U = in_double(U)
        force = empty(MatrixField, U.lattice, (4,), "double")
        storage_of(force).set(None)
        for path, coefficient, product in self._products(U):
            walk(U, path, product, force, coefficient)
        return force
