"""How far things that should be equal are apart, for lqcd.testing and lqcd validate."""

from typing import Any

import numpy as np

from lqcd._ensembles.integrators import Integrator
from lqcd._fields.base import Field
from lqcd._fields.matrix import MatrixField
from lqcd._gauge.field import GaugeField
from lqcd._runtime import checks
from lqcd._runtime.random import Random

TOLERANCES = {"double": 1e-13, "single": 2e-6, "half": 5e-4}


def relative_distance(actual: Any, expected: Any, slack: float = 0) -> float:
    """|actual - expected| / |expected|, where the first `slack` of the difference does not count."""
    actual, expected = (x.gather() if isinstance(x, Field) else np.asarray(x) for x in (actual, expected))
    if actual.shape != expected.shape:
        raise AssertionError(f"the shapes differ: {actual.shape} and {expected.shape}")
    actual, expected = (x.astype(complex, copy=False).ravel() for x in (actual, expected))
    error, size = float(np.linalg.norm(actual - expected)), float(np.linalg.norm(expected))
    error = max(error - slack, 0.0)
    return error / size if size else error and np.inf


def random_transformation(U: GaugeField, rng: Random) -> tuple[GaugeField, MatrixField]:
    g = GaugeField.random(checks.instance("U", U, GaugeField).lattice, rng, precision=U.precision)[0]
    return U.transformed(g), g


def irreversibility(integrator: Integrator, U: GaugeField, rng: Random, length: float = 0.5) -> float:
    momenta = MatrixField.momenta(U.lattice, rng, precision=U.precision)
    for term in integrator.terms:
        term.refresh(U, rng)
    there, arriving = integrator.integrate(U, momenta, length)
    back, returning = integrator.integrate(there, -arriving, length)
    return float(np.max([relative_distance(back, U), relative_distance(-returning, momenta)]))
