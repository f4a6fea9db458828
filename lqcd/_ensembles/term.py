"""What an action term is."""

import copy
import inspect
import numbers
from collections.abc import Mapping
from typing import Any, Protocol

from lqcd._fields.matrix import MatrixField
from lqcd._gauge.field import GaugeField
from lqcd._gauge.links import stored_as
from lqcd._runtime import checks
from lqcd._runtime.lattice import Lattice
from lqcd._runtime.random import Random

State = dict[Any, Any]
SOLVER_OPTIONS = ("solver", "rtol", "force_rtol", "tol", "maxiter", "sloppy")  # which are no physics


class Term(Protocol):
    """A part S of the action. U -> exp(e X) U changes it by 2 e sum tr(X F), where F is its force.

    A term that changes along the chain also has `state()`, which returns a dict, and `restore(state)`.
    """

    def refresh(self, U: GaugeField, rng: Random) -> None:
        """Draws the term's auxiliary fields, if it has any, from their distribution on U."""

    def action(self, U: GaugeField) -> float:
        """S, the same on every rank."""

    def force(self, U: GaugeField) -> MatrixField:
        """F: traceless anti-Hermitian matrices of batch (4,)."""


class OwnTerm:
    """What the library's terms tell a chain, beyond the three methods."""

    def _physics(self) -> dict[str, Any]:
        """The parameters that decide the weight."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return description(self)


def require_term(term: Any) -> Term:
    missing = [name for name in ("refresh", "action", "force") if not callable(getattr(term, name, None))]
    if missing or isinstance(term, type):
        raise TypeError(
            f"an action term is an object with the methods refresh, action and force, but got {term!r}"
        )
    return term


def _text(value: Any, every_argument: bool) -> str | None:
    """A spelling that equal parameters share. None for what is no parameter."""
    if isinstance(value, OwnTerm) or callable(getattr(value, "force", None)):
        return description(value, every_argument)
    if isinstance(value, numbers.Complex):
        number = complex(value) + 0
        return repr(number if number.imag else number.real).removesuffix(".0")
    if isinstance(value, Mapping):
        pairs = (
            f"{_text(key, every_argument)}: {_text(item, every_argument)}" for key, item in value.items()
        )
        return "{" + ", ".join(sorted(pairs)) + "}"
    if isinstance(value, tuple | list):
        return "(" + ", ".join(str(_text(item, every_argument)) for item in value) + ")"
    return repr(value) if isinstance(value, str) else None


def description(term: Any, every_argument: bool = False) -> str:
    """The term's class and physical parameters. Those of a user's term are the numbers and strings that it
    keeps under the names of its constructor's arguments. Solver options and the keys of its state are among
    them only with `every_argument`, as in checkpoints of version 1."""
    if isinstance(term, OwnTerm):
        parameters = term._physics()
    else:
        ignored = () if every_argument else (*SOLVER_OPTIONS, *(state_of(term) or ()))
        names = [name for name in inspect.signature(type(term).__init__).parameters if name not in ignored]
        parameters = {name: getattr(term, name, getattr(term, f"_{name}", None)) for name in names}
    texts = {name: _text(value, every_argument) for name, value in parameters.items()}
    return f"{type(term).__name__}({', '.join(f'{name}={text}' for name, text in texts.items() if text)})"


def missing_state_methods(term: Any) -> list[str]:
    return [name for name in ("state", "restore") if not callable(getattr(term, name, None))]


def state_of(term: Any) -> State | None:
    """A copy of what `term.state()` returns, or None for a term without state."""
    if missing_state_methods(term):
        return None
    state = term.state()
    if not isinstance(state, Mapping):
        raise TypeError(f"{type(term).__name__}.state must return a dict, not {type(state).__name__}")
    return copy.deepcopy(dict(state))


def restore(term: Any, state: State | None) -> None:
    """Gives the term a copy of `state`, unless that is None."""
    if state is not None and not missing_state_methods(term):
        term.restore(copy.deepcopy(state))
    elif state:
        raise ValueError(f"{type(term).__name__} needs state() and restore(state), to take {list(state)}")


def iterations_of(term: Term) -> int:
    return getattr(term, "iterations", 0)


def in_double(U: GaugeField) -> GaugeField:
    """Differences of actions need all the digits."""
    return U if checks.instance("U", U, GaugeField).precision == "double" else stored_as(U, "double", 18)


def checked_algebra(method: str, result: Any, lattice: Lattice) -> MatrixField:
    """What a user's method gave for a force or for momenta, once it is clear that kernels can use it."""
    if not isinstance(result, MatrixField) or result.batch != (4,) or result.lattice != lattice:
        raise TypeError(
            f"{method} must return a MatrixField of batch (4,) on the lattice of U, not {result!r}"
        )
    return result


def force_of(term: Term, U: GaugeField) -> MatrixField:
    return checked_algebra(f"{type(term).__name__}.force", term.force(U), U.lattice)
