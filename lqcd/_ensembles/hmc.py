"""Hybrid Monte Carlo."""

import math
import os
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from lqcd._ensembles.checkpoint import Chain, Checkpoint
from lqcd._ensembles.determinant import DeterminantTerm
from lqcd._ensembles.heatbath import require_su3
from lqcd._ensembles.history import History, Record, Step
from lqcd._ensembles.integrators import Diverged, Effort, Integrator
from lqcd._ensembles.kinetic import Kinetic, checked_kinetic, draw_momenta
from lqcd._ensembles.stout import unsmeared
from lqcd._ensembles.term import Term, description, iterations_of, restore, state_of
from lqcd._fields.base import empty_like
from lqcd._fields.matrix import MatrixField
from lqcd._fields.open_time import loop_count
from lqcd._gauge.field import GaugeField
from lqcd._gauge.links import COMPRESSIBLE, reunitarized, stored_as, su3_distance
from lqcd._runtime import checks
from lqcd._runtime.long_work import long_work, warning_if_unused
from lqcd._runtime.random import Random, next_key
from lqcd._runtime.ranks import require_same, together


def _uniform(rng: Random) -> float:
    """One number in (0, 1), the same on every rank."""
    bits = np.random.SeedSequence([word % 2**64 for word in next_key(rng)]).generate_state(1, np.uint64)[0]
    return ((int(bits) >> 12) + 0.5) * 2.0**-52


def _range_of(term: Term) -> Any:
    """The range of a rational approximation, which belongs to a chain and not to the term."""
    return inner._range if isinstance(inner := unsmeared(term), DeterminantTerm) else None


def _set_range(term: Term, covered: Any) -> None:
    if isinstance(inner := unsmeared(term), DeterminantTerm):
        inner._range = covered and tuple(covered)


def _checked_folder(checkpoint: str | os.PathLike[str] | None) -> Path | None:
    if checkpoint is None:
        return None
    if not isinstance(checkpoint, str | os.PathLike):
        raise TypeError(f"checkpoint must be the path of a folder, or None, not {checkpoint!r}")
    if not os.fspath(checkpoint):
        raise ValueError("checkpoint is an empty path; give a folder, '.' for the current one, or None")
    return Path(checkpoint).absolute()


class HMC:
    """A Markov chain from the links U, whose weight is the product of those of the integrator's terms.

    Each trajectory draws momenta, refreshes the terms, integrates for the time `length`, and is accepted with
    probability min(1, exp(-delta H)). The links are kept in double precision, and rid of the rounding that
    takes them out of SU(3). `kinetic` replaces the energy -tr P² of the momenta: it is a
    `FourierAcceleration`, or an object with the same three methods.

    With a `checkpoint` folder the chain is saved after every `checkpoint_every` trajectories and at the end
    of a run, and the links of every `keep_every`-th stay there as conf-000010.ildg and so on. If the folder
    already holds a chain, that is carried on in place of U and `seed`, provided it has the same terms.
    Terms with `state()` and `restore(state)` get their state back. While one job runs in a folder, a second
    is refused.
    """

    def __init__(
        self,
        U: GaugeField,
        integrator: Integrator,
        *,
        length: float = 1.0,
        seed: int = 0,
        checkpoint: str | os.PathLike[str] | None = None,
        checkpoint_every: int = 1,
        keep_every: int | None = None,
        kinetic: Kinetic | None = None,
    ) -> None:
        self._lattice = require_su3(U, "HMC").lattice
        with together(self._lattice):
            self._integrator = checks.instance("integrator", integrator, Integrator)
            self._length, self._terms = checks.positive("length", length), integrator.terms
            self._kinetic = checked_kinetic(kinetic)
            self._checkpoint_every = checks.integer("checkpoint_every", checkpoint_every, 1)
            self._keep_every = None if keep_every is None else checks.integer("keep_every", keep_every, 1)
            if keep_every and checkpoint is None:
                raise ValueError("keep_every needs a checkpoint folder to keep the links in")
            folder, random = _checked_folder(checkpoint), Random(seed).state
        require_same(
            self._lattice,
            seed=random[1],
            length=self._length,
            kinetic=description(self._kinetic),
            checkpoint=folder and str(folder),
            checkpoint_every=self._checkpoint_every,
            keep_every=self._keep_every,
        )
        integrator._require_same_on_ranks(self._lattice)
        U = stored_as(U, "double", 18)
        U = U if su3_distance(U) <= COMPRESSIBLE["double"] else U.reunitarized()
        # Rational ranges start afresh, whatever the terms were used for before.
        self._chain = Chain(0, U, random, [None] * len(self._terms))
        self._records: list[Record] = []
        self._names = [description(term) for term in self._terms]
        self._checkpoint = None
        if folder is not None:
            with long_work(self._lattice):
                self._checkpoint = Checkpoint(folder, self._lattice, self._terms, U.open_time)
                self._chain, self._records = self._checkpoint.load() or (self._chain, [])
                if not self._chain.count:
                    self._checkpoint.save(self._chain, [])
            if self._chain.random[1] != seed:
                warnings.warn(
                    f"{checkpoint} holds a chain of seed {self._chain.random[1]}, which is carried on; "
                    f"one of seed {seed} needs another folder",
                    stacklevel=2,
                )

    @property
    def U(self) -> GaugeField:
        """The links after the last trajectory."""
        return self._chain.U

    @property
    def history(self) -> History:
        """The numbers of all trajectories so far, those before a restart included."""
        return History(self._records[: self._chain.count], self._names)

    def __repr__(self) -> str:
        return f"<HMC: {self._chain.count} trajectories on {self._lattice}>"

    def _for_each_term(self, call: Callable[[Term], Any], efforts: dict[int, Effort]) -> list[Any]:
        results = []
        for term in self._terms:
            start = time.perf_counter()
            results.append(call(term))
            efforts[id(term)].seconds += time.perf_counter() - start
        return results

    def _energies(self, U: GaugeField, momenta: MatrixField, efforts: dict[int, Effort]) -> list[float]:
        kinetic = float(self._kinetic.energy(momenta))
        return [kinetic, *self._for_each_term(lambda term: float(term.action(U)), efforts)]

    def _propose(self, U: GaugeField, rng: Random, efforts: dict[int, Effort]) -> tuple[GaugeField, float]:
        """The links at the end of a trajectory, and delta H."""
        momenta = draw_momenta(self._kinetic, self._lattice, rng)
        self._for_each_term(lambda term: term.refresh(U, rng), efforts)
        before = self._energies(U, momenta, efforts)
        try:
            end, momenta = self._integrator._integrate(U, momenta, self._length, self._kinetic, efforts)
        except Diverged:
            return U, math.nan
        end = reunitarized(empty_like(end), end)
        if not su3_distance(end) < COMPRESSIBLE["single"]:
            return U, math.nan
        after = self._energies(end, momenta, efforts)
        return end, sum(new - old for new, old in zip(after, before, strict=True))

    def _advance(self, tested: bool) -> None:
        """One trajectory. Nothing counts until the last line, so an exception leaves the chain whole."""
        start, chain = time.perf_counter(), self._chain
        rng, efforts = Random.from_state(chain.random), {id(term): Effort() for term in self._terms}
        for term, covered in zip(self._terms, chain.ranges, strict=True):
            _set_range(term, covered)
        earlier = [iterations_of(term) for term in self._terms]
        proposal, delta_h = self._propose(chain.U, rng, efforts)
        threshold = -math.log(_uniform(rng))
        accepted = math.isfinite(delta_h) and (delta_h < threshold or not tested)
        # Only a term whose action is not summed over the ranks can make them disagree.
        require_same(self._lattice, **{"the verdict of the accept test on the terms' actions": accepted})
        if not math.isfinite(delta_h):
            message = (
                f"delta H is {delta_h} in trajectory {chain.count + 1}, which is rejected; try more steps"
            )
            warnings.warn(message, RuntimeWarning, stacklevel=4)
        U = proposal if accepted else chain.U
        links = 3 * self._lattice.volume + loop_count(self._lattice, U.open_time, 1)
        record = Record(
            accepted,
            delta_h,
            U.plaquette(weighted=True).total,
            time.perf_counter() - start,
            [
                math.sqrt(effort.squared_norms / (links * max(effort.forces, 1)))
                for effort in efforts.values()
            ],
            [int(iterations_of(term) - count) for term, count in zip(self._terms, earlier, strict=True)],
            [effort.seconds for effort in efforts.values()],
            tested,
        )
        self._records[chain.count :] = [record]
        self._chain = Chain(chain.count + 1, U, rng.state, [_range_of(term) for term in self._terms])

    @contextmanager
    def _undoing_on_failure(self) -> Iterator[None]:
        """A trajectory that does not count leaves no trace in the terms' states."""
        chain, states = self._chain, [state_of(term) for term in self._terms]
        try:
            yield
        except BaseException:
            if self._chain is chain:
                for term, state in zip(self._terms, states, strict=True):
                    restore(term, state)
            raise

    def _save_if_due(self, last: int) -> None:
        count = self._chain.count
        keep = self._keep_every is not None and count % self._keep_every == 0
        due = keep or count % self._checkpoint_every == 0 or count == last
        if self._checkpoint and due and self._checkpoint.lags_behind(self._chain):
            self._checkpoint.save(self._chain, self._records, keep)

    def _steps(self, n: int, thermalize: int, progress: bool) -> Iterator[Step]:
        self._records = [
            record._replace(tested=i >= thermalize) if record.tested is None else record
            for i, record in enumerate(self._records)
        ]
        remaining = n - self._chain.count
        with (
            long_work(self._lattice, "HMC", progress, total=remaining, unit="trajectory") as work,
            self._checkpoint.claimed() if self._checkpoint and remaining > 0 else nullcontext(),
        ):
            self._save_if_due(n)  # in case the last attempt was interrupted
            while self._chain.count < n:
                with self._undoing_on_failure():
                    self._advance(tested=self._chain.count >= thermalize)
                self._save_if_due(n)
                count, U = self._chain.count, self._chain.U
                accepted, delta_h, plaquette, *_ = self._records[count - 1]
                work.show(plaquette=f"{plaquette:.5f}", delta_h=f"{delta_h:+.2g}")
                with work.paused():
                    yield Step(count, U, accepted, delta_h, plaquette)
                self._save_if_due(n)  # in case the caller has changed a term's state

    def run(self, n: int, *, thermalize: int = 0, progress: bool = True) -> Iterator[Step]:
        """Yields a step after each trajectory, until the chain has `n` of them.

        A step has `index`, `U`, `accepted`, `delta_h` and `plaquette`. The chain's first `thermalize`
        trajectories skip the accept test. One whose delta H is not finite is rejected with a warning. After
        an exception, such as a failed solve or Ctrl-C, the chain is as it was before that trajectory.
        """
        with together(self._lattice):
            n, thermalize = checks.integer("n", n, 0), checks.integer("thermalize", thermalize, 0)
        require_same(self._lattice, n=n, thermalize=thermalize)
        advice = f"HMC.run does nothing without a loop; write 'for step in hmc.run({n}): pass'"
        return warning_if_unused(self._steps(n, thermalize, progress), advice)
