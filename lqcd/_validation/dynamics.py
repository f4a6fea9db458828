"""Checks of forces, integrators and short Markov chains."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

import lqcd
from lqcd._differences import irreversibility
from lqcd._validation.check import Check, Setting
from lqcd._validation.ensembles import ENSEMBLES

EXTENTS = (4, 4, 4, 4)
HEAVY: dict[str, Any] = {"kappa": 0.11, "csw": 1.2, "solver": {"rtol": 1e-12}}


def forces(setting: Setting) -> Iterator[Check]:
    rng = lqcd.Random(1)
    U = lqcd.GaugeField.random(setting.lattice_near(EXTENTS), rng, 0.4)
    glue, quarks = lqcd.GaugeAction.iwasaki(2.0), lqcd.TwoFlavors(**HEAVY, mu=0.1)
    terms: dict[str, Any] = {
        "Iwasaki": glue,
        "two flavours": quarks,
        "stout-smeared doublet": lqcd.Stout(lqcd.Doublet(**HEAVY, mu=0.2, epsilon=0.1), 0.1),
    }
    for name, term in terms.items():
        yield Check(name, lqcd.check_force(term, U), 0, 1e-6, "finite differences")
    integrator = lqcd.OMF2([quarks], steps=2, inner=lqcd.Leapfrog([glue], steps=2))
    yield Check("there and back", irreversibility(integrator, U, rng), 0, 1e-10, "reversibility")


def _strong_coupling_plaquette(beta: float) -> float:
    """u + 4 u^5, where u is the mean of one free plaquette, from an integral over its eigenvalues."""
    a, b = np.indices((32, 32)) * 2 * np.pi / 32
    c = -a - b
    haar = (np.sin((a - b) / 2) * np.sin((b - c) / 2) * np.sin((c - a) / 2)) ** 2
    plaquette = (np.cos(a) + np.cos(b) + np.cos(c)) / 3
    u = np.average(plaquette, weights=haar * np.exp(beta * plaquette))
    return float(u + 4 * u**5)


def short_chains(setting: Setting) -> Iterator[Check]:
    """The chains are too short to find their own errors, so tolerances are five times the known ones."""
    U, rng, beta, count = lqcd.GaugeField.unit(setting.lattice_near((4, 4, 4, 8))), lqcd.Random(1), 2.0, 100
    U = lqcd.heatbath(U, beta, rng, sweeps=10, overrelax=0)
    plaquettes = [(U := lqcd.heatbath(U, beta, rng, overrelax=1)).plaquette().total for _ in range(count)]
    error, expected = 0.3 / math.sqrt(6 * U.lattice.volume * count), _strong_coupling_plaquette(beta)
    yield Check(
        "heatbath plaquette", float(np.mean(plaquettes)), expected, 5 * error, "strong coupling, beta = 2"
    )

    ensemble, count = ENSEMBLES["ensemble A"], 60
    lattice = setting.lattice_near(ensemble.extents)
    steps = list(
        lqcd.HMC(lqcd.GaugeField.unit(lattice), ensemble.integrator()).run(20 + count, thermalize=10)
    )[20:]
    weights = np.exp([-step.delta_h for step in steps])
    yield Check("HMC mean exp(-delta H)", weights.mean(), 1, 0.1, "conservation of phase space")
    if lattice.extents == ensemble.extents:
        mean, expected = float(np.mean([step.plaquette for step in steps])), ensemble.known["plaquette"][0]
        yield Check("HMC plaquette", mean, expected, 5 * 0.008 * math.sqrt(6 / count), "ensemble A")
