"""Checks of Moebius quarks, whose answers are exact."""

from collections.abc import Iterator

import numpy as np

import lqcd
from lqcd._validation.check import Check, Setting
from lqcd._validation.exact import free_pion

EXTENTS = (4, 4, 2, 4)
MASS, LS, M5, B5, C5 = 0.2, 4, 1.4, 1.5, 0.5


def _quarks(U: lqcd.GaugeField) -> lqcd.Moebius:
    return lqcd.Moebius(U, mass=MASS, Ls=LS, M5=M5, b5=B5, c5=C5)


def _free_propagator(wilson: np.ndarray) -> np.ndarray:
    """That of the overlap operator, with a tanh for its sign function, from the massless Wilson operator."""
    kernel = (B5 + C5) * (wilson - M5) / (2 + (B5 - C5) * (wilson - M5))
    transfer = ((1 - abs(kernel)) / (1 + abs(kernel))) ** LS
    overlap = (1 + MASS + (1 - MASS) * kernel / abs(kernel) * (1 - transfer) / (1 + transfer)) / 2
    return (1 / overlap - 1) / (1 - MASS)


def checks(setting: Setting) -> Iterator[Check]:
    lattice = setting.lattice_near(EXTENTS)
    source = lqcd.point_source(lattice)
    pion = lqcd.pion(_quarks(lqcd.GaugeField.unit(lattice)).propagator(source, rtol=1e-12))
    expected = free_pion(lattice, _free_propagator)
    yield Check("free domain-wall pion at t = 2", pion[2], expected[2], 1e-10, "momentum sum")

    D = _quarks(lqcd.GaugeField.random(lattice, 1, 0.4))
    psi = D.solve(D.import_source(source), rtol=1e-12).x
    S, midpoint = D.export_solution(psi), D.export_solution(psi, midpoint=True)
    divergence = MASS * S.norm2() + midpoint.norm2()
    yield Check("mass pion + midpoint", divergence, source.vdot(S).real, 1e-10, "Ward identity")
