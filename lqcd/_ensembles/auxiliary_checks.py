"""Checks of a term that involve its auxiliary fields: gauge invariance, and the weight that refresh gives.

Right after a refresh, a quark term's action is the norm of its noise whatever the operator is. So these
checks take the action on other links, or change the pseudofermions that they find in the term.
"""

import math
from collections.abc import Sequence

import numpy as np

from lqcd._ensembles.term import Term, restore, state_of
from lqcd._ensembles.term_parts import held_spinors
from lqcd._fields.matrix import MatrixField
from lqcd._fields.spinor import SpinorField
from lqcd._fields.vector import VectorField
from lqcd._gauge.field import GaugeField
from lqcd._gauge.links import as_matrices, links_from
from lqcd._runtime.lattice import Lattice
from lqcd._runtime.random import Random
from lqcd._runtime.ranks import global_sum

SIGMAS = 6  # the standard errors that a statistical test allows
ROUNDING = 1e-7  # actions that differ by less count as equal
STEP = 0.1  # to links nearby, and in the scale of a pseudofermion
INVARIANCE_SAMPLES = 48


def _difference(actual: Sequence[float], expected: Sequence[float]) -> float:
    error, size = math.dist(actual, expected), math.hypot(*expected)
    return error / size if size else error and math.inf


class _Held:
    """A spinor inside a term, as a field or as an array."""

    def __init__(self, spinor: VectorField | np.ndarray, lattice: Lattice) -> None:
        self._spinor, self._lattice = spinor, lattice

    def copy(self) -> VectorField:
        if isinstance(self._spinor, np.ndarray):
            return SpinorField.from_array(self._lattice, self._spinor)
        return self._spinor.copy()

    def overwrite(self, value: VectorField) -> None:
        if isinstance(self._spinor, np.ndarray):
            self._spinor[...] = value.to_array()
        else:
            self._spinor[...] = value


def _overwrite(fields: Sequence[_Held], values: Sequence[VectorField]) -> None:
    for field, value in zip(fields, values, strict=True):
        field.overwrite(value)


class _Subject:
    """A term under test, which starts each refresh from the same state."""

    def __init__(self, term: Term) -> None:
        self.term, self._state = term, state_of(term)

    def reset(self) -> None:
        restore(self.term, self._state)

    def refresh(self, U: GaugeField, rng: Random) -> list[_Held]:
        """Returns the spinors that the term then holds."""
        self.reset()
        self.term.refresh(U, rng)
        return [_Held(spinor, U.lattice) for spinor in held_spinors(self.term, U.lattice)]

    def actions(self, *links: GaugeField) -> list[float]:
        """Each on a new object, for which the term cannot have remembered a result."""
        return [float(self.term.action(links_from(type(U), as_matrices(U)))) for U in links]

    def drawn(self, U: GaugeField, nearby: GaugeField, rng: Random) -> list[int] | None:
        """Which of the spinors refresh draws, or None if the action has noise from anywhere else."""
        self.refresh(U, rng)
        self.actions(nearby)  # By now the term holds whatever it keeps between calls.
        first = [field.copy() for field in self.refresh(U, rng)]
        expected, held = self.actions(U, nearby), self.refresh(U, rng)
        second = [field.copy() for field in held]
        if [(field.batch, field.parity) for field in first] != [
            (field.batch, field.parity) for field in second
        ]:
            return None
        drawn = [i for i, field in enumerate(first) if (field - second[i]).norm2()]
        _overwrite([held[i] for i in drawn], [first[i] for i in drawn])
        return drawn if _difference(self.actions(U, nearby), expected) <= ROUNDING else None


def _nearby(U: GaugeField, rng: Random, step: float) -> GaugeField:
    return U.evolved(MatrixField.momenta(U.lattice, rng), step)


def _mean_dependence(
    subject: _Subject, links: Sequence[GaugeField], transformed: Sequence[GaugeField], rng: Random
) -> float:
    """How much the mean action and its mean change differ, beyond their errors."""
    samples = np.empty((INVARIANCE_SAMPLES, 2, 2))
    for sample in samples:
        for row, pair, stream in zip(
            sample, (links, transformed), (Random.from_state(rng.state), rng), strict=True
        ):
            subject.refresh(pair[0], stream)
            here, there = subject.actions(*pair)
            row[:] = here, there - here
    changes = samples[:, 1] - samples[:, 0]
    excess = abs(changes.mean(axis=0)) - SIGMAS * changes.std(axis=0, ddof=1) / math.sqrt(len(changes))
    return float(np.maximum(excess.max(), 0) / (abs(samples).mean(axis=0).max() or 1))


def gauge_dependence(term: Term, U: GaugeField, rng: Random) -> float:
    """The relative change of the action under a random gauge transformation of links and pseudofermions."""
    subject, g = _Subject(term), GaugeField.random(U.lattice, rng)[0]
    links = U, _nearby(U, rng, 3 * STEP)
    transformed = [each.transformed(g) for each in links]
    if (drawn := subject.drawn(*links, rng)) is None:
        difference = _mean_dependence(subject, links, transformed, rng)
    else:
        fields = subject.refresh(U, Random.from_state(rng.state))
        rotated = [g.convert(precision=phi.precision) @ phi for phi in (fields[i].copy() for i in drawn)]
        expected, fields = subject.actions(*links), subject.refresh(transformed[0], rng)
        _overwrite([fields[i] for i in drawn], rotated)
        difference = _difference(subject.actions(*transformed), expected)
    subject.refresh(U, rng)
    subject.reset()
    return difference


def _count_reals(subject: _Subject, U: GaugeField, fields: Sequence[_Held]) -> int:
    """The real numbers that are drawn and that the action depends on, to the nearest parity of a field."""
    count, action = 0, subject.actions(U)
    for field in fields:
        whole = field.copy()
        for half in (whole.even, whole.odd) if whole.parity is None else (whole,):
            field.overwrite(whole + half)
            if _difference(subject.actions(U), action) > ROUNDING:
                array = half.to_array()
                count += int(np.count_nonzero(array.real) + np.count_nonzero(array.imag))
        field.overwrite(whole)
    return int(global_sum(U.lattice, np.array([count], float))[0])


def _equipartition_fault(
    subject: _Subject, U: GaugeField, drawn: Sequence[int], rng: Random, samples: int
) -> str | None:
    """With the weight exp(-S(phi)) of n real numbers, D = phi . dS/dphi has the mean n, and its variance is
    the mean of phi . dD/dphi. Both follow from S at multiples of phi."""
    actions = np.empty((samples, 3))
    for row in actions:
        held = subject.refresh(U, rng)
        fields = [held[i] for i in drawn]
        originals = [field.copy() for field in fields]
        for k, scale in enumerate((1 - STEP, 1, 1 + STEP)):
            _overwrite(fields, [scale * field for field in originals])
            (row[k],) = subject.actions(U)
    if not (reals := _count_reals(subject, U, fields)):
        return None
    slopes = actions @ [-1, 0, 1] / (2 * STEP)
    variance = (slopes + actions @ [1, -2, 1] / STEP**2).mean()
    mean, error = slopes.mean() / reals, math.sqrt(2 / (reals * samples))
    if not abs(mean - 1) <= SIGMAS * error:
        return f"the pseudofermions' mean action is {mean:.4f} +- {error:.4f} times what it should be"
    spread = slopes.var(ddof=1) / variance
    if not abs(np.cbrt(spread) - 1) <= SIGMAS * math.sqrt(2 / (9 * samples)):  # The cube root is Gaussian.
        return f"the variance of the pseudofermions' action is {spread:.3g} times what it should be"
    return None


def _response_fault(
    subject: _Subject, U: GaugeField, nearby: GaugeField, rng: Random, samples: int
) -> str | None:
    """The work W = S(nearby) - S(U) is lower on average after a refresh on `nearby` than after one on U.
    With the right weight, the difference is the variance of W."""
    actions = np.empty((2, samples, 2))
    for links, rows in zip((U, nearby), actions, strict=True):
        for row in rows:
            subject.refresh(links, rng)
            row[:] = subject.actions(U, nearby)
    work = actions @ [-1, 1]
    response, variance = work[0].mean() - work[1].mean(), work.var(axis=1, ddof=1).mean()
    error = math.sqrt((2 * variance + variance**2) / samples)
    if not abs(response - variance) <= SIGMAS * error + ROUNDING * abs(actions).max():
        return f"the action's response to other links is {response:.4g} +- {error:.2g}, not {variance:.4g}"
    return None


def refresh_fault(term: Term, U: GaugeField, rng: Random, samples: int) -> str | None:
    """What shows that refresh does not draw from exp(-action), or None."""
    subject, nearby = _Subject(term), _nearby(U, rng, STEP)
    try:
        subject.refresh(U, rng)
        remembered, (computed,) = float(term.action(U)), subject.actions(U)
        if not _difference([remembered], [computed]) <= 10 * ROUNDING:
            return (
                f"its action is {remembered:.10g} on the links of the refresh, but {computed:.10g} on a copy"
            )
        if drawn := subject.drawn(U, nearby, rng):
            return _equipartition_fault(subject, U, drawn, rng, samples)
        return _response_fault(subject, U, nearby, rng, 2 if drawn == [] else 8 * samples)
    finally:
        subject.refresh(U, rng)
        subject.reset()
