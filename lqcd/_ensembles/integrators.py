"""Reversible integrators of dU/dtau = P U and dP/dtau = F, nested to any depth."""

import dataclasses
import math
import time
from collections.abc import Iterable, Iterator
from typing import ClassVar, NamedTuple

from lqcd._ensembles.kinetic import Kinetic, checked_kinetic, velocity_of
from lqcd._ensembles.stout import unsmeared
from lqcd._ensembles.term import Term, description, force_of, require_term
from lqcd._fields.base import empty_like, storage_of
from lqcd._fields.matrix import MatrixField
from lqcd._gauge.field import GaugeField
from lqcd._gauge.links import check_momenta
from lqcd._runtime import checks, kernels
from lqcd._runtime.errors import Error
from lqcd._runtime.lattice import Lattice
from lqcd._runtime.ranks import global_sum, require_same, together


class Diverged(Error):
    """A force is not finite."""


@dataclasses.dataclass
class Effort:
    """What one term took and gave during a trajectory."""

    seconds: float = 0.0
    forces: int = 0
    squared_norms: float = 0.0


class Kick(NamedTuple):
    """The force of one level, on links that are first moved along it by `displacement`."""

    level: "Integrator"
    displacement: float


class Integrator:
    """`steps` equal steps of a scheme, in which `terms` kick the momenta. Between two kicks the links move,
    or the integrator `inner` makes all of its own steps.

    A new scheme is a subclass that sets `kicks` and, one shorter, `drifts`: fractions of a step, which
    alternate. Both add up to 1, and read the same backwards.
    """

    kicks: ClassVar[tuple[float, ...]] = ()
    drifts: ClassVar[tuple[float, ...]] = ()
    _displacements: ClassVar[dict[int, float]] = {}  # of the links for some kicks, in squared steps

    def __init__(self, terms: Iterable[Term], steps: int, inner: "Integrator | None" = None) -> None:
        self._check_scheme()
        if not isinstance(terms, Iterable):
            raise TypeError(f"terms must be a list of action terms, such as [{terms!r}]")
        self._own_terms, self._steps = tuple(map(require_term, terms)), checks.integer("steps", steps, 1)
        self._inner = None if inner is None else checks.instance("inner", inner, Integrator)
        seen = set()
        for term in map(unsmeared, self.terms):
            if id(term) in seen:
                raise ValueError(
                    f"{term!r} is given twice, but has only one set of auxiliary fields; make a second term"
                )
            seen.add(id(term))

    def _check_scheme(self) -> None:
        if len(self.kicks) != len(self.drifts) + 1 or not all(
            math.isclose(sum(fractions), 1, abs_tol=1e-12)
            and all(map(math.isclose, fractions, fractions[::-1]))
            for fractions in (self.kicks, self.drifts)
        ):
            raise TypeError(
                f"{type(self).__name__} needs kicks and, one shorter, drifts, "
                "which each add up to 1 and read the same backwards"
            )

    @property
    def terms(self) -> tuple[Term, ...]:
        """The terms of all levels, outermost first."""
        return self._own_terms + (self._inner.terms if self._inner else ())

    def __repr__(self) -> str:
        inner = f", inner={self._inner}" if self._inner else ""
        return f"{type(self).__name__}({list(self._own_terms)}, steps={self._steps}{inner})"

    def _require_same_on_ranks(self, lattice: Lattice) -> None:
        """Ranks that integrate differently would wait for each other's messages, or mix two actions."""
        require_same(
            lattice,
            integrator=(self.kicks, self.drifts, self._displacements),
            steps=self._steps,
            terms=[description(term) for term in self._own_terms],
            inner=self._inner is not None,
        )
        if self._inner:
            self._inner._require_same_on_ranks(lattice)

    def _moves(self, length: float) -> Iterator[tuple[Kick | None, float]]:
        """Each kick, or None for a move of the links, with its duration."""
        step = length / self._steps
        for _ in range(self._steps):
            for i, kick in enumerate(self.kicks):
                yield Kick(self, self._displacements.get(i, 0) * step**2), kick * step
                if i < len(self.drifts):
                    dt = self.drifts[i] * step
                    yield from self._inner._moves(dt) if self._inner else [(None, dt)]

    def _kicked(
        self, U: GaugeField, momenta: MatrixField | None, dt: float, efforts: dict[int, Effort]
    ) -> MatrixField | None:
        """momenta + dt F, for this level's terms. None stands for zero."""
        for term in self._own_terms:
            start, effort = time.perf_counter(), efforts.setdefault(id(term), Effort())
            force, earlier = force_of(term, U), momenta and storage_of(momenta)
            momenta = empty_like(momenta or force)
            sums = kernels.kick(U.lattice, 4, out=momenta, momenta=earlier, force=force, dt=dt)
            squared_norm = float(global_sum(U.lattice, sums).sum())
            effort.seconds += time.perf_counter() - start
            effort.forces += 1
            effort.squared_norms += squared_norm
            if not math.isfinite(squared_norm):
                raise Diverged(f"the force of {term!r} is not finite")
        return momenta

    def _integrate(
        self, U: GaugeField, momenta: MatrixField, length: float, kinetic: Kinetic, efforts: dict[int, Effort]
    ) -> tuple[GaugeField, MatrixField]:
        """Kicks on the same links are gathered, so that no force is computed twice."""
        pending: dict[Kick, float] = {}
        for kick, dt in (*self._moves(length), (None, 0)):
            if kick:
                pending[kick] = pending.get(kick, 0) + dt
                continue
            for (level, displacement), duration in pending.items():
                shift = level._kicked(U, None, displacement, efforts) if displacement else None
                displaced = U.evolved(velocity_of(kinetic, shift), 1) if shift else U
                momenta = level._kicked(displaced, momenta, duration, efforts) or momenta
            U, pending = U.evolved(velocity_of(kinetic, momenta), dt) if dt else U, {}
        return U, momenta

    def integrate(
        self, U: GaugeField, momenta: MatrixField, length: float, *, kinetic: Kinetic | None = None
    ) -> tuple[GaugeField, MatrixField]:
        """The links and momenta after the time `length`. The terms must have been refreshed.

        `kinetic` is that of `HMC`.
        """
        lattice = checks.instance("U", U, GaugeField).lattice
        with together(lattice):
            check_momenta(U, momenta)
            length, kinetic = checks.real("length", length), checked_kinetic(kinetic)
        require_same(lattice, length=length, kinetic=description(kinetic))
        self._require_same_on_ranks(lattice)
        return self._integrate(U, momenta, length, kinetic, {})


class Leapfrog(Integrator):
    """Second order, with one force a step. The arguments are those of `Integrator`."""

    kicks, drifts = (0.5, 0.5), (1.0,)


class OMF2(Integrator):
    """Omelyan, Mryglod and Folk's second-order scheme of least error, with two forces a step.

    The arguments are those of `Integrator`.
    """

    _outer = 0.1931833275037836
    kicks, drifts = (_outer, 1 - 2 * _outer, _outer), (0.5, 0.5)


class OMF4(Integrator):
    """Omelyan, Mryglod and Folk's fourth-order scheme, with five forces a step.

    The arguments are those of `Integrator`.
    """

    _kicks = (0.08398315262876693, 0.6822365335719091)
    _drifts = (0.2539785108410595, -0.03230286765269967)
    kicks = (*_kicks, 0.5 - sum(_kicks), 0.5 - sum(_kicks), *_kicks[::-1])
    drifts = (*_drifts, 1 - 2 * sum(_drifts), *_drifts[::-1])


class ForceGradient(Integrator):
    """Fourth order, with three forces a step h: the middle kick takes its force on exp(h² F / 24) U.

    The arguments are those of `Integrator`.
    """

    kicks, drifts = (1 / 6, 2 / 3, 1 / 6), (0.5, 0.5)
    _displacements: ClassVar[dict[int, float]] = {1: 1 / 24}
