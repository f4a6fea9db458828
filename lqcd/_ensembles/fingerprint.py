"""A term's action on fixed links, which shows a change of physics that its arguments do not."""

import math
import warnings
from collections.abc import Sequence
from typing import NamedTuple

from lqcd._ensembles.action import Action
from lqcd._ensembles.determinant import Determinant, DeterminantTerm
from lqcd._ensembles.stout import Stout
from lqcd._ensembles.term import OwnTerm, Term
from lqcd._ensembles.term_parts import parts, undisturbed
from lqcd._gauge.field import GaugeField
from lqcd._runtime.lattice import Lattice
from lqcd._runtime.random import Random
from lqcd.solvers._reduced import Preconditioning

# Stored fingerprints depend on these three. Both kinds of links are rough, so that solves on them are quick.
LINKS_SEED, REFRESH_SEED = 7001, 7002
WIDTHS = (0.35, 0.5)

RTOL = 1e-6  # allows for other devices and ranks, and for parts in single precision
LOOSEST = 1e-3  # a larger number is no solver's tolerance, whatever its name
SOLVER_MARGIN = 10  # an action's error, in units of its solver's tolerance


class Fingerprint(NamedTuple):
    """An action is None where the term gives no number, or not the same one twice."""

    actions: Sequence[float | None]
    rtol: float

    def differences(self, other: "Fingerprint") -> list[tuple[float, float]]:
        pairs = [
            (a, b) for a, b in zip(self.actions, other.actions, strict=True) if not (a is None or b is None)
        ]
        allowed = max(self.rtol, other.rtol) * max(
            (abs(action) for pair in pairs for action in pair), default=0
        )
        return [(a, b) for a, b in pairs if abs(a - b) > allowed + 1e-12]


def needs_fingerprint(term: Term) -> bool:
    """The description of one of lqcd's own terms is all of its physics, unless a method has been replaced."""
    if not isinstance(term, OwnTerm) or not type(term).__module__.startswith("lqcd."):
        return True
    if isinstance(term, Action | Determinant):
        return True  # Its function is the user's code.
    return bool({"refresh", "action"} & vars(term).keys()) or (
        isinstance(term, Stout) and needs_fingerprint(term._term)
    )


def _tolerance(term: Term) -> float:
    names = ("rtol", "_rtol", "tol", "_tol")
    stated = [part.get(name) for part in parts(term) if isinstance(part, dict) for name in names]
    return max(
        [RTOL, *(SOLVER_MARGIN * rtol for rtol in stated if isinstance(rtol, float) and rtol <= LOOSEST)]
    )


def _actions(term: Term, links: Sequence[GaugeField]) -> list[float | None]:
    """After one refresh on the first links, where a quark term's action is only the norm of its noise."""
    actions: list[float | None] = [None] * len(links)
    try:
        with warnings.catch_warnings(action="ignore"):
            term.refresh(links[0], Random(REFRESH_SEED))
            for i, U in enumerate(links):
                action = float(term.action(U))
                actions[i] = action if math.isfinite(action) else None
    except Exception:
        pass  # A term need not work on links that its chain never visits. On others, the chain will raise.
    return actions


def fingerprint(
    term: Term, lattice: Lattice, U: GaugeField | None = None, repeat: bool = False, open_time: bool = False
) -> Fingerprint:
    """Collective. A chain's own links U, near which a bias has grown, may take the place of the first.

    With `repeat`, actions that do not come out the same a second time are left out.
    """
    rng, rtol = Random(LINKS_SEED), _tolerance(term)
    links = [GaugeField.random(lattice, rng, width, open_time=open_time) for width in WIDTHS]
    links = links if U is None else [U, links[1]]
    with undisturbed(term, lattice):
        for part in parts(term):
            if isinstance(part, DeterminantTerm) and isinstance(part._method, Preconditioning):
                part._method = "auto"  # A multigrid would lose its set-up to these links.
        found = Fingerprint(_actions(term, links), rtol)
        if repeat and found.differences(Fingerprint(_actions(term, links), rtol)):
            found = Fingerprint([None] * len(links), rtol)
    # All ranks must come to the same verdict.
    return found if lattice.comm is None else lattice.comm.bcast(found)
