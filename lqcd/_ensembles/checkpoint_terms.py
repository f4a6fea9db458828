"""A chain's terms as a checkpoint lists them, and the test that a later run has the same ones."""

import functools
import warnings
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

from lqcd._ensembles.fingerprint import Fingerprint, fingerprint, needs_fingerprint
from lqcd._ensembles.state_file import PackedStates
from lqcd._ensembles.stout import Stout, unsmeared
from lqcd._ensembles.term import State, Term, description, missing_state_methods, restore, state_of
from lqcd._gauge.field import GaugeField
from lqcd._runtime.lattice import Lattice


def has_state(term: Term) -> bool:
    if isinstance(term, Stout) and type(term).state is Stout.state:
        return has_state(term._term)
    return not missing_state_methods(term)


class OtherTerms(ValueError):
    """The terms are not those of the checkpoint."""


class CheckpointTerms:
    """Collective. Lists follow `order`, which stays as it is when a term changes its level."""

    def __init__(self, terms: Sequence[Term], lattice: Lattice, open_time: bool) -> None:
        self._terms, self._lattice = terms, lattice
        self._fingerprint = functools.partial(fingerprint, lattice=lattice, open_time=open_time)
        self._names = [description(term) for term in terms]
        self.order = sorted(range(len(terms)), key=self._names.__getitem__)
        self._fixed: dict[int, Fingerprint] = {}  # of terms without state, which are measured once
        for term in map(unsmeared, terms):
            if len(missing := missing_state_methods(term)) == 1:
                message = f"{type(term).__name__} has no method {missing[0]}, so checkpoints lose its state"
                warnings.warn(message, stacklevel=4)
        self.states()  # A state that cannot be stored is refused before the first trajectory.

    @property
    def names(self) -> list[str]:
        return [self._names[i] for i in self.order]

    def states(self) -> PackedStates | None:
        """As they are now, or None if no term has any."""
        states = [state_of(self._terms[i]) if has_state(self._terms[i]) else None for i in self.order]
        return PackedStates(states, self._lattice) if any(state is not None for state in states) else None

    def measure_those_without_state(self) -> None:
        for i, term in enumerate(self._terms):
            if needs_fingerprint(term) and not has_state(term) and i not in self._fixed:
                self._fixed[i] = self._fingerprint(term, repeat=True)

    def _stored_fingerprint(self, i: int, U: GaugeField) -> dict[str, Any] | None:
        if has_state(self._terms[i]) and needs_fingerprint(self._terms[i]):
            return self._fingerprint(self._terms[i], U=U)._asdict() | {"on_chain": True}
        return self._fixed[i]._asdict() | {"on_chain": False} if i in self._fixed else None

    def fingerprints(self, U: GaugeField) -> list[dict[str, Any] | None]:
        """For a chain whose links are U."""
        return [self._stored_fingerprint(i, U) for i in self.order]

    def _fault(self, i: int, state: State | None, stored: dict[str, Any] | None, U: GaugeField) -> str | None:
        """Gives term i the state, and tells how it then differs from the stored term."""
        term = self._terms[i]
        if state is not None and not has_state(term):
            return "had a state, which this one has no state() and restore(state) to take"
        restore(term, state)
        if stored is None:
            return None
        found = self._fingerprint(term, U=U if stored["on_chain"] else None)
        earlier = Fingerprint(stored["actions"], stored["rtol"])
        for then, now in earlier.differences(found):
            return (
                f"had other physics: its action on fixed links was {then:.10g}, and is now {now:.10g} "
                "(a term that changes along the chain needs state() and restore(state))"
            )
        self._fixed[i] = earlier  # so that small changes cannot add up over restarts
        return None

    def _require_names(self, stored: Sequence[str], version: int) -> list[str]:
        """The terms' names as that version wrote them."""
        names = (
            [description(term, every_argument=True) for term in self._terms] if version == 1 else self._names
        )
        if sorted(stored) != sorted(names):
            raise OtherTerms(f"was made with the terms {', '.join(stored)}, not {', '.join(sorted(names))}")
        return names

    def carry_on(self, stored: dict[str, Any], states: Sequence[State | None], U: GaugeField) -> None:
        """Finds each stored term among these and gives it its state. If one is missing, none changes."""
        names, order = self._require_names(stored["terms"], stored["version"]), list[int]()
        with ExitStack() as undo:
            for name, state, actions in zip(stored["terms"], states, stored["fingerprints"], strict=True):
                for i in [i for i, own in enumerate(names) if own == name and i not in order]:
                    before = state_of(self._terms[i])
                    undo.callback(restore, self._terms[i], before)
                    if not (fault := self._fault(i, state, actions, U)):
                        order.append(i)
                        break
                    restore(self._terms[i], before)
                else:
                    raise OtherTerms(f"was made with a term {name} that {fault}")
            undo.pop_all()
        self.order = order
