"""A term's force against finite differences of its action."""

import math

import numpy as np

from lqcd._ensembles.term import Term, force_of, in_double, require_term
from lqcd._fields.batched import products
from lqcd._fields.matrix import MatrixField
from lqcd._gauge.field import GaugeField
from lqcd._runtime.random import Random, as_random

DIRECTIONS = 3  # along which check_force differentiates
STEP = 1e-3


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
        claimed.append(-2 * products(X, force)[..., 0].sum())
        actions = np.array([term.action(U.evolved(X, k * STEP)) for k in (-2, -1, 1, 2)])
        found.append(actions @ [1, -8, 8, -1] / (12 * STEP))
        curvature = max(curvature, abs(actions @ [1, -1, -1, 1]) / (3 * STEP**2))
    # Scaled as the derivatives are: each has the mean square 2 |F|².
    stray = math.sqrt(2 * DIRECTIONS * (force - force.traceless_antihermitian()).norm2())
    # Where the force vanishes, as on unit links, the curvature still tells how large a force would be.
    size = max(math.hypot(*claimed), math.hypot(*found), 1e-3 * curvature / math.sqrt(U.lattice.volume))
    difference = math.hypot(math.dist(claimed, found), stray)
    return difference / max(size, stray) if difference else 0.0
