"""Checks of staggered quarks."""

from collections.abc import Iterator

import numpy as np

import lqcd
from lqcd._differences import random_transformation, relative_distance
from lqcd._validation.check import Check, Setting
from lqcd._validation.exact import antiperiodic_momenta

MASS, EPSILON = 0.1, -0.2


def _free_pion(lattice: lqcd.Lattice) -> np.ndarray:
    """S = (m - i sum_mu eta_mu s_mu) / (m² + sum_mu s_mu²), whose five terms reach different sites."""
    p = antiperiodic_momenta(lattice)
    sines = (1 + (1 + EPSILON) / 8) * np.sin(p) - (1 + EPSILON) / 24 * np.sin(3 * p)
    terms = np.concatenate([np.full((1, *lattice.shape), MASS), sines])
    return 3 * (abs(np.fft.ifftn(terms / (terms**2).sum(axis=0), axes=(1, 2, 3, 4))) ** 2).sum(
        axis=(0, 2, 3, 4)
    )


def _hisq(U: lqcd.GaugeField) -> lqcd.HISQ:
    return lqcd.HISQ(U, mass=MASS, naik_epsilon=EPSILON)


def checks(setting: Setting) -> Iterator[Check]:
    lattice = setting.lattice_near((4, 4, 4, 8))
    source = lqcd.point_source(lattice, kind=lqcd.ColorField)
    pion = lqcd.pion(_hisq(lqcd.GaugeField.unit(lattice)).propagator(source, rtol=1e-12))
    yield Check("free HISQ pion", relative_distance(pion, _free_pion(lattice)), 0, 1e-10, "momentum sum")

    U = lqcd.GaugeField.random(lattice, 1, 0.4)
    S, (transformed, g) = _hisq(U).propagator(source, rtol=1e-12), random_transformation(U, lqcd.Random(2))
    yield Check(
        "HISQ M S",
        relative_distance(_hisq(transformed) @ (g @ S), 2 * (g @ source)),
        0,
        1e-11,
        "gauge covariance",
    )
    trace = np.trace(S.at((0, 0, 0, 0))).real
    yield Check("mass times the pion's sum", MASS * lqcd.pion(S).sum(), trace, 1e-10, "Ward identity")
    error = lqcd.check_force(lqcd.Determinant(_hisq, 1 / 4), U)
    yield Check("one HISQ flavour's force", error, 0, 1e-6, "finite differences")
