"""The public face of multigrid: its set-up, and its reuse."""

import collections
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from lqcd._fields.spinor import SpinorField
from lqcd._gauge.field import GaugeField
from lqcd._gauge.links import as_matrices, sloppy_links
from lqcd._multigrid import vectors as near_null
from lqcd._multigrid.aggregation import Aggregation
from lqcd._multigrid.galerkin import CoarseOperator, FineOperator
from lqcd._multigrid.hierarchy import Hierarchy
from lqcd._multigrid.plans import Tuning, check_memory, planned
from lqcd._multigrid.transfer import Transfer
from lqcd._quarks.base import QuarkOperator, coarsening_of, stand_in_for
from lqcd._runtime.fork_safe import ForkSafeLock
from lqcd._runtime.lattice import Lattice
from lqcd._runtime.long_work import long_work
from lqcd._runtime.random import Random, as_random
from lqcd._runtime.ranks import require_same
from lqcd.solvers._reduced import Preconditioning


def _lattice_of(D: Any) -> Lattice:
    if not isinstance(D, QuarkOperator):
        raise TypeError(f"D must be a Dirac operator, not {type(D).__name__}")
    return D.lattice


def _distance(U: GaugeField, other: GaugeField) -> float:
    """The root mean square difference of the links' rows, which grows with molecular-dynamics time."""
    if U is other:
        return 0
    if U.open_time != other.open_time:
        return math.inf
    own, others = (as_matrices(sloppy_links(links, "single")) for links in (U, other))
    return math.sqrt((own - others).norm2() / (12 * U.lattice.volume))


def _change_of_plaquette(U: GaugeField, other: GaugeField) -> float:
    return 0 if U is other else abs(U.plaquette().total - other.plaquette().total)


def _same_action(D: QuarkOperator, other: QuarkOperator) -> bool:
    """Whether they differ at most in their masses and links."""
    return coarsening_of(D).mass_over(other) is not None


class Multigrid(Preconditioning):
    """Adaptive multigrid for `D`, to be passed as `D.solve(b, method=mg)`.

    `levels` is 2 or 3. `block` is the (x, y, z, t) extents of the sites that become one coarse site, and
    `vectors` the number of near-null vectors, rounded up to a multiple of 8. Each may be a list of two, for
    both coarsenings. What is left out follows from the lattice and from D's anisotropy.

    It also serves any other Dirac operator on the lattice. Another kappa, mu or epsilon needs only new
    local inverses. It follows other links by itself, and renews only what has gone stale.
    """

    _tuning = Tuning()

    def __init__(
        self,
        D: QuarkOperator,
        *,
        levels: int | None = None,
        block: int | Sequence[int] | Sequence[Sequence[int]] | None = None,
        vectors: int | Sequence[int] | None = None,
        seed: Random | int = 0,
        progress: bool = True,
    ) -> None:
        self._lattice = _lattice_of(D)
        anisotropy = coarsening_of(D).anisotropy()  # refuses an action that has none
        require_same(self._lattice, levels=levels, block=block, vectors=vectors)
        self._plans = planned(self._lattice, levels, block, vectors, self._tuning, anisotropy)
        check_memory(self._lattice, self._plans, self._tuning)
        self._aggregations = [Aggregation(self._lattice, plan) for plan in self._plans]
        self._rng, self._lock = as_random(seed), ForkSafeLock()
        self._iterations, self._events = np.zeros(self.levels, int), collections.Counter[str]()
        self._set_up(D, progress)

    @property
    def levels(self) -> int:
        """The number of levels, with the finest."""
        return len(self._plans) + 1

    def _set_up(self, D: QuarkOperator, progress: bool) -> None:
        """Makes all from noise. If that fails or is interrupted, an old set-up stays."""
        single, count, tuning = coarsening_of(D).one_flavour(), self._plans[0].vectors, self._tuning
        steps = 2 + tuning.rough_hierarchies
        with long_work(self._lattice, "multigrid", progress, total=steps, unit="step") as work:
            columns = near_null.as_columns(
                single, near_null.filtered_noise(single, count, self._rng, tuning.filter_degree)
            )
            work.advance()
            for _ in range(tuning.rough_hierarchies):
                columns = self._improved(single, self._built(single, columns), columns)
                work.advance()
            self._hierarchy, self._adapted_to = self._built(D, columns), D

    def _improved(self, D: QuarkOperator, rough: Hierarchy, out: SpinorField | None = None) -> SpinorField:
        """The vectors of a rough hierarchy, after inverse iteration with its own cycle."""
        vectors = near_null.vectors_of(rough.transfers[0])
        for _ in range(self._tuning.inverse_iterations):
            near_null.iterate_inversely(vectors, rough.cycle(D))
        return near_null.as_columns(D, vectors, out)

    def _built(self, D: QuarkOperator, columns: SpinorField) -> Hierarchy:
        transfers = [Transfer(self._aggregations[0], columns)]
        operators = [CoarseOperator(FineOperator(D), transfers[0])]
        if self.levels == 3:
            vectors = near_null.coarse_vectors(
                transfers[0], operators[0], self._plans[1].vectors, self._rng, *self._tuning.coarse_setup
            )
            transfers.append(Transfer(self._aggregations[1], vectors))
            operators.append(CoarseOperator(operators[0], transfers[1]))
        return Hierarchy(D, transfers, operators, self._tuning)

    def _check_operator(self, D: QuarkOperator) -> None:
        if _lattice_of(D) != self._lattice:
            raise ValueError(
                f"the Multigrid was set up on {self._lattice}, but the operator lies on {D.lattice}"
            )

    def refresh(self, D: QuarkOperator, *, progress: bool = True) -> None:
        """Adapts the near-null vectors to an operator on nearby links, for a part of a new set-up's cost.

        A solve does this by itself when it is due.
        """
        self._check_operator(D)
        with self._lock, long_work(self._lattice):
            self._refresh(D, progress)

    def _refresh(self, D: QuarkOperator, progress: bool) -> None:
        nearby = _distance(D.U, self._adapted_to.U) <= self._tuning.lost_distance
        if nearby and _same_action(D, self._hierarchy.base):
            columns = self._improved(coarsening_of(D).one_flavour(), self._hierarchy)
            self._hierarchy, self._adapted_to = self._built(D, columns), D
        else:
            self._set_up(D, progress)
        self._events["the vectors"] += 1

    def _renew_operators(self, D: QuarkOperator) -> None:
        transfers, operators = self._hierarchy.transfers, list[CoarseOperator]()
        for transfer in transfers:
            operators.append(CoarseOperator(operators[-1] if operators else FineOperator(D), transfer))
        self._hierarchy = Hierarchy(D, transfers, operators, self._tuning)
        self._events["the coarse operators alone"] += 1

    def _follow(self, D: QuarkOperator, progress: bool) -> None:
        """Renews as little as will make the set-up serve D."""
        tuning, base, own = self._tuning, self._hierarchy.base, self._adapted_to
        if not _distance(D.U, own.U) <= tuning.stale_distance:
            # The vectors keep their own mass, even if a heavier quark meets the new links first.
            self._refresh(own.replace(U=D.U) if _same_action(D, own) else D, progress)
        elif not _same_action(D, base) or _change_of_plaquette(D.U, base.U) > tuning.stale_plaquette:
            self._renew_operators(D)

    @contextmanager
    def _solving(self, D: Any, progress: bool) -> Iterator[dict[str, Any]]:
        self._check_operator(D)
        D = stand_in_for(D)
        with self._lock:
            self._follow(D, progress)
            cycle = self._hierarchy.cycle(D)
            try:
                yield {"preconditioner": cycle, "restart": self._tuning.restart}
            finally:
                levels = [descent.level for descent in cycle.parts.descents]
                self._events["solves"] += 1
                self._iterations += [levels[0].solves, *(level.iterations for level in levels)]
                for level in levels:
                    level.solves = level.iterations = 0

    def __repr__(self) -> str:
        return f"<Multigrid: {self.levels} levels on {self._lattice}>"

    def __str__(self) -> str:
        def product(extents: Sequence[int]) -> str:
            return "x".join(map(str, extents))

        hierarchy, events = self._hierarchy, self._events
        grids = [*(plan.grid for plan in self._plans), self._aggregations[-1].coarse]
        held = [
            sum(part.nbytes for part in parts)
            for parts in zip(hierarchy.transfers, hierarchy.operators, strict=True)
        ]
        lines = [
            f"Multigrid of {self.levels} levels for {hierarchy.base}",
            f"{'level':5} {'lattice':>13} {'block':>9} {'vectors':>8} {'iterations':>11} {'GB a rank':>10}",
        ]
        for number, grid in enumerate(grids):
            extents = product(np.multiply(grid.extents, self._lattice.grid).tolist())
            plan = self._plans[number] if number < len(self._plans) else None
            block, count = (product(plan.block), plan.vectors) if plan else ("", "")
            iterations = "direct" if not plan and hierarchy.is_direct else str(self._iterations[number])
            gigabytes = f"{held[number - 1] / 1e9:.3g}" if number else ""
            line = f"{number + 1:5} {extents:>13} {block:>9} {count:>8} {iterations:>11} {gigabytes:>10}"
            lines.append(line.rstrip())
        if self._plans[-1].whole:
            lines.append(f"each rank solves the whole of level {self.levels}")
        renewals = ", ".join(
            f"{events[part]} of {part}" for part in ("the vectors", "the coarse operators alone")
        )
        return "\n".join([*lines, f"solves so far: {events['solves']}; renewals: {renewals}"])
