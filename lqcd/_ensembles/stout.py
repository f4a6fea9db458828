"""Action terms on stout-smeared links."""

from typing import Any

from lqcd._ensembles.term import (
    OwnTerm,
    State,
    Term,
    force_of,
    in_double,
    iterations_of,
    require_term,
    restore,
    state_of,
)
from lqcd._fields.matrix import MatrixField
from lqcd._gauge.field import GaugeField
from lqcd._gauge.smearing import force_before_stout
from lqcd._runtime import checks
from lqcd._runtime.random import Random, as_random


class Stout(OwnTerm):
    """Any `term`, on the links U.stout(rho, steps, spatial=spatial)."""

    _spatial = False  # serves terms that were pickled without it

    def __init__(self, term: Term, rho: float, steps: int = 1, *, spatial: bool = False) -> None:
        self._term, self._rho = require_term(term), checks.real("rho", rho)
        self._steps = checks.integer("steps", steps, 0)
        self._spatial = bool(spatial)
        self._levels: list[GaugeField] = []

    @property
    def iterations(self) -> int:
        """The solver iterations of the term inside, so far."""
        return iterations_of(self._term)

    def _physics(self) -> dict[str, Any]:
        return {"term": self._term, "rho": self._rho, "steps": self._steps, "spatial": self._spatial or None}

    def state(self) -> State:
        """The state of the term inside. It is empty if that has none."""
        return state_of(self._term) or {}

    def restore(self, state: State) -> None:
        """Gives the term inside a state that `state()` returned."""
        restore(self._term, state)

    def _smeared(self, U: GaugeField) -> list[GaugeField]:
        """U and the links after each step. The last U's are kept, as its action follows its force."""
        if not self._levels or self._levels[0] is not U:
            self._levels, levels = [], [in_double(U)]
            for _ in range(self._steps):
                levels.append(levels[-1].stout(self._rho, spatial=self._spatial, progress=False))
            self._levels = levels
        return self._levels

    def refresh(self, U: GaugeField, rng: Random | int) -> None:
        """Refreshes the term on the smeared links."""
        self._term.refresh(self._smeared(U)[-1], as_random(rng))

    def action(self, U: GaugeField) -> float:
        """The term's action on the smeared links."""
        return self._term.action(self._smeared(U)[-1])

    def force(self, U: GaugeField) -> MatrixField:
        """The force on U, by the chain rule through each step."""
        *earlier, smeared = self._smeared(U)
        force = force_of(self._term, smeared)
        force = force if force.precision == "double" else force.convert(precision="double")
        for links in reversed(earlier):
            force = force_before_stout(force, links, self._rho, self._spatial)
        return force


def unsmeared(term: Term) -> Term:
    """The term inside any number of Stouts."""
    while isinstance(term, Stout):
        term = term._term
    return term
