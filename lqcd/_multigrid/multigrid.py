"""The public face of multigrid: its defaults, its set-up, and its reuse."""

import dataclasses
import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from lqcd._fields import storage as stored
from lqcd._fields.spinor import SpinorField
from lqcd._multigrid import vectors as near_null
from lqcd._multigrid.galerkin import VECTORS_AT_ONCE, CoarseOperator, FineOperator
from lqcd._multigrid.grids import Block, Grid, checked_block, default_block
from lqcd._multigrid.levels import Descent, LevelParts
from lqcd._multigrid.transfer import Transfer
from lqcd._operators.operator import Operator, compiled, space_of
from lqcd._quarks.base import QuarkOperator, coarsening_of
from lqcd._quarks.even_odd import with_odd_sites
from lqcd._quarks.protocols import Mass
from lqcd._runtime import checks, core
from lqcd._runtime.fork_safe import ForkSafeLock
from lqcd._runtime.lattice import Lattice, block_of, is_whole, on_cpu, synchronize
from lqcd._runtime.long_work import long_work
from lqcd._runtime.random import Random, as_random
from lqcd._runtime.ranks import require_same
from lqcd.solvers._reduced import Preconditioning

DEFAULT_VECTORS = (24, 32)
MAX_VECTORS = 128
MASSES_KEPT = 8


@dataclasses.dataclass(frozen=True)
class Tuning:
    setup_iterations: int = 300
    coarse_setup: tuple[int, int] = (3, 40)  # rounds and their iterations
    refresh_iterations: int = 30
    stale_defect: float = 0.15  # the growth of |S v| at which the vectors are refreshed
    restart: int = 12
    smoothing: tuple[int, int] = (6, 4)  # iterations on each level but the coarsest
    middle: tuple[float, int] = (0.1, 16)  # the tolerance and most iterations on the middle level of three
    coarsest: tuple[float, int] = (0.05, 400)  # the same on the coarsest
    twist_factor: float = 1.5  # for mu on the coarsest level, if that is solved by iteration
    direct_size: int = 1536  # the largest coarsest even-odd operator that is inverted densely


class Plan(NamedTuple):
    """How one grid is coarsened."""

    grid: Grid
    block: Block
    vectors: int


def _per_level(name: str, value: Any, is_single: bool) -> list[Any]:
    """The values that were given for the first coarsening, and perhaps the second."""
    values = [value] if is_single else list(value)
    checks.integer(f"the number of levels that {name} is given for", len(values), 1, 2)
    return values


def _plan(grid: Grid, block: Any, vectors: int | None, default: int, numbers_a_site: int) -> Plan:
    edges = default_block(grid.extents) if block is None else checked_block(block, grid.extents)
    room = math.prod(edges) * numbers_a_site // VECTORS_AT_ONCE * VECTORS_AT_ONCE
    if vectors is None:
        vectors = max(min(default, room // 2 // VECTORS_AT_ONCE * VECTORS_AT_ONCE), 1)
    rounded = -(-checks.integer("vectors", vectors, 1, MAX_VECTORS) // VECTORS_AT_ONCE) * VECTORS_AT_ONCE
    if rounded > room:
        raise ValueError(f"a block of {edges} has room for {room} vectors, not {rounded}; use a larger one")
    return Plan(grid, edges, rounded)


def _lattice_of(D: Any) -> Lattice:
    if not isinstance(D, QuarkOperator):
        raise TypeError(f"D must be a Dirac operator, not {type(D).__name__}")
    return D.lattice


class _Cycle(Operator):
    def __init__(self, D: QuarkOperator, descent: Descent) -> None:
        self._act_on(space_of(D).on("even"), None)
        self._quarks, self._descent = D, descent

    def _compiled(self, precision: str) -> core.Operator:
        D, smoother = self._quarks, "single" if on_cpu(self.lattice) else "half"
        parts = compiled(D.schur(), precision), compiled(D.local, precision), compiled(D.schur(), smoother)
        return core.cycle(*parts, stored.PRECISIONS[smoother], self._descent)


class Multigrid(Preconditioning):
    """Adaptive multigrid for `D`, to be passed as `D.solve(b, method=mg)`.

    `levels` is 2 or 3. `block` is the (x, y, z, t) extents of the sites that become one coarse site, and
    `vectors` the number of near-null vectors, rounded up to a multiple of 8. Each may be a list of two, for
    both coarsenings. What is left out follows from the lattice.

    It also serves any other Dirac operator on the lattice. Another kappa, mu or epsilon needs only new
    local inverses. Other links renew the coarse operators, and the vectors too once they have gone stale.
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
        coarsening_of(D)  # refuses an action that has none
        require_same(self._lattice, levels=levels, block=block, vectors=vectors)
        self._plans = self._planned(levels, block, vectors)
        self._rng, self._lock = as_random(seed), ForkSafeLock()
        self._seconds = dict.fromkeys(("vectors", "transfers", "coarse operators", "local inverses"), 0.0)
        self._solves, self._work = (
            0,
            np.zeros((len(self._plans) + 1, 2)),
        )  # each level's iterations and seconds
        with long_work(self._lattice):
            self._vectors = self._noise(self._plans[0].vectors, "even")
            self._set_up(D, self._tuning.setup_iterations, progress)

    def _planned(self, levels: int | None, block: Any, vectors: Any) -> list[Plan]:
        blocks = _per_level("block", block, not np.iterable(block) or not any(map(np.iterable, block)))
        counts = _per_level("vectors", vectors, not np.iterable(vectors))
        if levels is not None and checks.integer("levels", levels, 2, 3) <= max(len(blocks), len(counts)):
            raise ValueError("two levels take one block and one number of vectors")
        first = _plan(
            Grid(block_of(self._lattice).extents, coarse=False), blocks[0], counts[0], DEFAULT_VECTORS[0], 6
        )
        grid = first.grid.coarsened(first.block)
        if levels is None and len(blocks) == len(counts) == 1:
            levels = 3 if math.prod(default_block(grid.extents)) >= 8 and grid.sites > 64 else 2
        if levels == 2:
            return [first]
        if grid.sites == 1:
            raise ValueError(
                f"blocks of {first.block} leave a rank one site, too few to coarsen again; use levels=2"
            )
        return [first, _plan(grid, (*blocks, None)[1], (*counts, None)[1], DEFAULT_VECTORS[1], first.vectors)]

    @property
    def levels(self) -> int:
        """The number of levels, with the finest."""
        return len(self._plans) + 1

    def _noise(self, count: int, parity: str | None) -> SpinorField:
        return SpinorField.gaussian(self._lattice, self._rng, count, precision="single", parity=parity)

    @contextmanager
    def _timing(self, part: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        synchronize(self._lattice)
        self._seconds[part] += time.perf_counter() - start

    def _set_up(self, D: QuarkOperator, iterations: int, progress: bool) -> None:
        """Improves the vectors, and builds all from them. If that is interrupted, the old set-up stays."""
        lattice, single = self._lattice, coarsening_of(D).one_flavour()
        with (
            self._timing("vectors"),
            long_work(lattice, "multigrid", progress, total=self._plans[0].vectors, unit="vector") as work,
        ):
            vectors = near_null.relax(single, self._vectors, iterations, work)
            defect = near_null.defect(single, vectors)
        columns: Any = with_odd_sites(single, vectors)
        transfers, operators = list[Transfer](), list[CoarseOperator]()
        for grid, block, count in self._plans:
            if operators:
                with self._timing("vectors"):
                    columns = transfers[0].restricted(near_null.with_noise(single, vectors, count, self._rng))
                    near_null.relax_coarse(operators[0], columns, *self._tuning.coarse_setup)
            with self._timing("transfers"):
                transfers.append(Transfer(lattice, grid, block, columns))
            with self._timing("coarse operators"):
                operators.append(
                    CoarseOperator(operators[0] if operators else FineOperator(D), transfers[-1])
                )
        self._vectors, self._defect, self._transfers = vectors, defect, transfers
        self._adopt(D, operators)

    def _adopt(self, D: QuarkOperator, operators: list[CoarseOperator]) -> None:
        self._base, self._operators, self._descents = D, operators, dict[Mass, list[Descent]]()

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
            self._set_up(D, self._tuning.refresh_iterations, progress)

    def _follow(self, D: QuarkOperator, progress: bool) -> None:
        """Makes the coarse operators those of D."""
        staleness = (
            near_null.defect(coarsening_of(D).one_flavour(), self._vectors) - self._defect
        ) / self._tuning.stale_defect
        if staleness > 1:
            tuning = self._tuning
            self._set_up(D, tuning.refresh_iterations if staleness < 3 else tuning.setup_iterations, progress)
            return
        operators: list[Any] = [FineOperator(D)]
        with self._timing("coarse operators"):
            for transfer in self._transfers:
                operators.append(CoarseOperator(operators[-1], transfer))
        self._adopt(D, operators[1:])

    def _is_direct(self, flavours: int) -> bool:
        grid = self._operators[-1].grid
        size = grid.sites // grid.parities * 2 * self._plans[-1].vectors * flavours
        return size <= self._tuning.direct_size * flavours and is_whole(self._lattice)

    def _descents_for(self, mass: Mass) -> list[Descent]:
        """The way down from each level but the coarsest."""
        tuning = self._tuning
        if self._is_direct(mass.flavours):
            level = LevelParts(self._operators[-1], mass).direct_level()
        else:
            heavier = mass._replace(twist=tuning.twist_factor * mass.twist)
            level = LevelParts(self._operators[-1], heavier).level(*tuning.coarsest)
        descents = [Descent.to(level, self._transfers[-1], tuning.smoothing[len(self._plans) - 1])]
        if self.levels == 3:
            level = LevelParts(self._operators[0], mass).level(*tuning.middle, descents[0])
            descents.insert(0, Descent.to(level, self._transfers[0], tuning.smoothing[0]))
        return descents

    @contextmanager
    def _solving(self, D: Any, progress: bool) -> Iterator[dict[str, Any]]:
        self._check_operator(D)
        with self._lock:
            if (mass := coarsening_of(D).mass_over(self._base)) is None:
                self._follow(D, progress)
                mass = coarsening_of(D).mass_over(D)
                assert mass is not None
            if mass not in self._descents:
                if len(self._descents) == MASSES_KEPT:
                    del self._descents[next(iter(self._descents))]
                with self._timing("local inverses"):
                    self._descents[mass] = self._descents_for(mass)
            descents, start = self._descents[mass], time.perf_counter()
            try:
                yield {"preconditioner": _Cycle(D, descents[0]), "restart": self._tuning.restart}
            finally:
                self._solves += 1
                self._work[0] += descents[0].level.solves, time.perf_counter() - start
                for work, (level, *_) in zip(self._work[1:], descents, strict=True):
                    work += level.iterations, level.seconds
                    level.solves, level.iterations, level.seconds = 0, 0, 0.0

    def __repr__(self) -> str:
        return f"<Multigrid: {self.levels} levels on {self._lattice}>"

    def __str__(self) -> str:
        def product(extents: Sequence[int]) -> str:
            return "x".join(map(str, extents))

        seconds = self._work[:, 1] - np.append(self._work[1:, 1], 0)
        grids = [*(plan.grid for plan in self._plans), self._operators[-1].grid]
        lines = [
            f"Multigrid of {self.levels} levels for {self._base}",
            f"{'level':5} {'lattice':>13} {'block':>9} {'vectors':>8} {'iterations':>11} {'seconds':>8}",
        ]
        for number, grid in enumerate(grids):
            extents = product(np.multiply(grid.extents, self._lattice.grid).tolist())
            plan = self._plans[number] if number < len(self._plans) else None
            block, count = (product(plan.block), plan.vectors) if plan else ("", "")
            iterations = "direct" if not plan and self._is_direct(1) else f"{self._work[number, 0]:.0f}"
            lines.append(
                f"{number + 1:5} {extents:>13} {block:>9} {count:>8} {iterations:>11} {seconds[number]:8.3f}"
            )
        parts = ", ".join(f"{part} {seconds:.3g}" for part, seconds in self._seconds.items())
        held: list[Any] = [self._vectors, *self._transfers, *self._operators]
        nbytes = sum(part.nbytes for part in held)
        lines.append(
            f"{self._solves} solve{'s' * (self._solves != 1)} so far; {nbytes / 1e9:.3g} GB on each rank"
        )
        return "\n".join([*lines, f"set-up {sum(self._seconds.values()):.3g} s: {parts}"])
