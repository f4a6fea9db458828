"""A term that is given by its action alone."""

import numbers
from collections.abc import Callable
from typing import Any

from lqcd._ensembles.automatic import force_by_gradient
from lqcd._ensembles.term import OwnTerm, State, in_double, restore, state_of
from lqcd._expressions.transforms import jit
from lqcd._fields.matrix import MatrixField
from lqcd._gauge.field import GaugeField
from lqcd._runtime import checks
from lqcd._runtime.random import Random, as_random


class Action(OwnTerm):
    """The term whose action is `function(U)`, a real number. Its force comes by differentiation.

    The function may be an object with `__call__`. If that has `refresh(U, rng)`, or `state()` and
    `restore(state)`, the term passes those calls on to it.
    """

    def __init__(self, function: Callable[[GaugeField], Any]) -> None:
        if not callable(function):
            raise TypeError(f"an Action takes a function of the links, not {type(function).__name__}")
        self._function = function

    def _physics(self) -> dict[str, Any]:
        return {}

    def state(self) -> State:
        """The function's state. It is empty if that has none."""
        return state_of(self._function) or {}

    def restore(self, state: State) -> None:
        """Gives the function a state that `state()` returned."""
        restore(self._function, state)

    def refresh(self, U: GaugeField, rng: Random | int) -> None:
        """Calls the function's own `refresh`, if it has one."""
        if callable(refresh := getattr(self._function, "refresh", None)):
            refresh(U, as_random(rng))

    def action(self, U: GaugeField) -> float:
        """function(U), in double precision."""
        value = jit(self._function)(in_double(U))
        if isinstance(value, complex):
            raise TypeError(f"an action must be real, but the function returns {value}; take .real")
        return checks.real("what an Action's function returns", value) if value == value else value

    def force(self, U: GaugeField) -> MatrixField:
        """F, where U -> exp(e X) U changes the action by 2 e sum tr(X F)."""
        return force_by_gradient(self._of_links, checks.instance("U", U, GaugeField))

    def _of_links(self, U: GaugeField) -> Any:
        """A bias may start as an empty sum. Any other constant is likely a mistake, which grad refuses."""
        value = self._function(U)
        return 0 * U.link_trace() if isinstance(value, numbers.Real) and value == 0 else value
