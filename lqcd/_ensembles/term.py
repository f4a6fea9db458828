"""What an action term is, and how its force is checked."""

import inspect
import math
import numbers
from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np

from lqcd import _checks
from lqcd._fields.gauge import GaugeField
from lqcd._fields.matrix import MatrixField
from lqcd._random import Random, as_random

DIRECTIONS = 3  # along which check_force differentiates
STEP = 1e-3


class Term(Protocol):
    """A part S of the action. U -> exp(e X) U changes it by 2 e sum tr(X F), where F is its force."""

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

    def _state(self) -> Any:
        """What the term has learnt along the chain, as JSON can hold it."""
        return None

    def _restore(self, state: Any) -> None:
        pass

    def __repr__(self) -> str:
        return description(self)


def require_term(term: Any) -> Term:
    missing = [name for name in ("refresh", "action", "force") if not callable(getattr(term, name, None))]
    if missing or isinstance(term, type):
        raise TypeError(
            f"an action term is an object with the methods refresh, action and force, but got {term!r}"
        )
    return term


def _text(value: Any) -> str | None:
    """A spelling that equal parameters share. None for what is no parameter."""
    if isinstance(value, OwnTerm) or callable(getattr(value, "force", None)):
        return description(value)
    if isinstance(value, numbers.Complex):
        number = complex(value) + 0
        return repr(number if number.imag else number.real).removesuffix(".0")
    if isinstance(value, Mapping):
        return "{" + ", ".join(sorted(f"{_text(key)}: {_text(item)}" for key, item in value.items())) + "}"
    if isinstance(value, tuple | list):
        return "(" + ", ".join(str(_text(item)) for item in value) + ")"
    return repr(value) if isinstance(value, str) else None


def description(term: Any) -> str:
    """The term's class and physical parameters. Those of a user's term are the numbers and strings that it
    keeps under the names of its constructor's arguments."""
    if isinstance(term, OwnTerm):
        parameters = term._physics()
    else:
        names = inspect.signature(type(term).__init__).parameters
        parameters = {name: getattr(term, name, getattr(term, f"_{name}", None)) for name in names}
    texts = {name: _text(value) for name, value in parameters.items()}
    return f"{type(term).__name__}({', '.join(f'{name}={text}' for name, text in texts.items() if text)})"


def state_of(term: Term) -> Any:
    return term._state() if isinstance(term, OwnTerm) else None


def restore(term: Term, state: Any) -> None:
    if isinstance(term, OwnTerm):
        term._restore(state)


def iterations_of(term: Term) -> int:
    return getattr(term, "iterations", 0)


def in_double(U: GaugeField) -> GaugeField:
    """Differences of actions need all the digits."""
    return U if _checks.instance("U", U, GaugeField).precision == "double" else U._stored_as("double", 18)


def force_of(term: Term, U: GaugeField) -> MatrixField:
    """The term's force, once it is clear that kernels can use it."""
    force = term.force(U)
    if not isinstance(force, MatrixField) or force.batch != (4,) or force.lattice != U.lattice:
        raise TypeError(
            f"{type(term).__name__}.force must return a MatrixField of batch (4,) on the lattice of U, "
            f"not {force!r}"
        )
    return force


def check_force(term: Term, U: GaugeField, rng: Random | int = 0) -> float:
    """The relative difference between a term's force and finite differences of its action.

    The term is refreshed on U, and both are taken along three random directions. A right force gives 1e-7
    or less, and a wrong sign or factor about 1. A part that is not traceless anti-Hermitian counts as wrong.
    """
    U, rng = in_double(U), as_random(rng)
    require_term(term).refresh(U, rng)
    force, claimed, found, curvature = force_of(term, U).convert(precision="double"), [], [], 0.0
    for _ in range(DIRECTIONS):
        X = MatrixField.momenta(U.lattice, rng)
        claimed.append(-2 * X._products(force)[..., 0].sum())
        actions = np.array([term.action(U.evolved(X, k * STEP)) for k in (-2, -1, 1, 2)])
        found.append(actions @ [1, -8, 8, -1] / (12 * STEP))
        curvature = max(curvature, abs(actions @ [1, -1, -1, 1]) / (3 * STEP**2))
    # Scaled as the derivatives are: each has the mean square 2 |F|².
    stray = math.sqrt(2 * DIRECTIONS * (force - force.traceless_antihermitian()).norm2())
    # Where the force vanishes, as on unit links, the curvature still tells how large a force would be.
    size = max(math.hypot(*claimed), math.hypot(*found), 1e-3 * curvature / math.sqrt(U.lattice.volume))
    difference = math.hypot(math.dist(claimed, found), stray)
    return difference / max(size, stray) if difference else 0.0
