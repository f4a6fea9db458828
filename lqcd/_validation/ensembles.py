"""Ensembles whose plaquettes are known from other programs."""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import lqcd
from lqcd import Doublet, GaugeAction, GaugeField, TwoFlavors
from lqcd._runtime.long_work import long_work
from lqcd._validation.check import Check, Setting

BINS = 25
START_SWEEPS = 200
UNTESTED = 20  # trajectories that leave the start without an accept test
OBSERVABLES: dict[str, Callable[[GaugeField], float]] = {
    "plaquette": lambda U: U.plaquette(weighted=True).total,
    "rectangle": GaugeField.rectangle,
}


@dataclasses.dataclass(frozen=True)
class Ensemble:
    """A chain: by HMC if it has a list of quarks, even an empty one, and else by the heatbath."""

    glue: Callable[[float], GaugeAction]
    beta: float
    quarks: Callable[[], list[Any]] | None
    known: dict[str, tuple[float, float]]  # values and their errors
    source: str = "an independent HMC"
    extents: tuple[int, ...] = (4, 4, 4, 4)
    start_beta: float | None = None  # of quenched links to start from, in place of unit links
    steps: int = 8
    thermalization: int = 200
    length: int = 10000
    largest_error: float = 3e-4  # of the plaquette, for a comparison to count
    open_time: bool = False

    def integrator(self) -> lqcd.OMF2:
        inner = lqcd.OMF4([self.glue(self.beta)], steps=1)
        return lqcd.OMF2(self.quarks() if self.quarks else [], steps=self.steps, inner=inner)

    def _sweeps(self, U: GaugeField, rng: lqcd.Random, progress: bool) -> Iterator[GaugeField]:
        total = self.thermalization + self.length
        with long_work(U.lattice, "heatbath", progress, total=total, unit="sweep") as work:
            for _ in range(total):
                U = lqcd.heatbath(U, self.beta, rng, progress=False)
                work.show()
                with work.paused():
                    yield U

    def measure(self, lattice: lqcd.Lattice, seed: int = 1, progress: bool = True) -> dict[str, np.ndarray]:
        """Each known observable along a chain after its thermalization, and what HMC's history holds."""
        U, hmc = GaugeField.unit(lattice, open_time=self.open_time), None
        if self.start_beta:
            U = lqcd.heatbath(U, self.start_beta, seed + 1, sweeps=START_SWEEPS, progress=False)
        if self.quarks:
            hmc, untested = lqcd.HMC(U, self.integrator(), seed=seed), min(UNTESTED, self.thermalization)
            steps = hmc.run(self.thermalization + self.length, thermalize=untested, progress=progress)
        chain = (step.U for step in steps) if hmc else self._sweeps(U, lqcd.Random(seed), progress)
        samples = np.array([[OBSERVABLES[name](U) for name in self.known] for U in chain])
        series = dict(hmc.history if hmc else {}) | dict(zip(self.known, samples.T, strict=True))
        return {name: values[self.thermalization :] for name, values in series.items()}

    def checks(self, setting: Setting) -> Iterator[Check]:
        """Each mean must be within three combined standard errors, our own coming from bins."""
        series = self.measure(setting.lattice(self.extents))
        for name, (expected, known_error) in self.known.items():
            means = series[name].reshape(BINS, -1).mean(axis=1)
            error = means.std(ddof=1) / math.sqrt(BINS)
            yield Check(name, means.mean(), expected, 3 * math.hypot(error, known_error), self.source)


def _twisted(kappa: float, **times_two_kappa: float) -> dict[str, Any]:
    """Keywords from twists that are given as tmLQCD takes them."""
    return {"kappa": kappa} | {name: value / (2 * kappa) for name, value in times_two_kappa.items()}


# For a chain that must be long. The accept test makes up for rough forces.
_ROUGH: dict[str, Any] = {"solver": {"rtol": 1e-9}, "force_rtol": 1e-3}
_LARGE: dict[str, Any] = {"extents": (16, 16, 16, 16), "length": 500}
_OPEN: dict[str, Any] = {"source": "openQCD", "extents": (4, 4, 4, 8), "open_time": True}
_OPEN_QUARKS: dict[str, Any] = {"kappa": 0.13, "csw": 1.7, "cF": 1.2} | _ROUGH
_MILC: dict[str, Any] = {
    "source": "MILC",
    "steps": 6,
    "thermalization": 50,
    "length": 1500,
    "largest_error": 1.1e-3,
}


def _rooted(
    action: type[lqcd.Staggered], mass: float, flavours: int, over: float | None = None
) -> lqcd.Determinant:
    heavier = None if over is None else lambda U: action(U, mass=over)
    return lqcd.Determinant(lambda U: action(U, mass=mass), flavours / 4, over=heavier, **_ROUGH)


ENSEMBLES = {
    "ensemble A": Ensemble(
        GaugeAction,
        6.0,
        lambda: [TwoFlavors(**_twisted(0.177, mu=0.177))],
        {"plaquette": (0.62460, 2e-5)},
        steps=6,
    ),
    "ensemble B": Ensemble(
        GaugeAction.symanzik,
        3.3,
        lambda: [
            TwoFlavors(**_twisted(0.17, mu=0.01), **_ROUGH),
            Doublet(**_twisted(0.17, mu=0.1105, epsilon=0.0935), **_ROUGH),
        ],
        {"plaquette": (0.53343, 9e-5), "rectangle": (0.30393, 12e-5)},
        steps=6,
        length=24000,
    ),
    "ensemble C": Ensemble(
        GaugeAction.iwasaki,
        1.95,
        lambda: [TwoFlavors(**_twisted(0.16326, mu=0.002740961)) for _ in range(2)],
        {"plaquette": (0.59533, 3e-5)},
    ),
    "ensemble D": Ensemble(
        GaugeAction, 5.6, lambda: [TwoFlavors(kappa=0.138, csw=1.76)], {"plaquette": (0.59045, 4e-5)}
    ),
    "ensemble E": Ensemble(
        GaugeAction,
        5.6,
        lambda: [TwoFlavors(**_twisted(0.138, mu=0.01), csw=1.0)],
        {"plaquette": (0.57382, 5e-5)},
    ),
    "staggered 5.2": Ensemble(
        GaugeAction, 5.2, lambda: [_rooted(lqcd.Staggered, 0.1, 2)], {"plaquette": (0.45545, 141e-5)}, **_MILC
    ),
    "HISQ 3.6": Ensemble(
        GaugeAction.symanzik,
        3.6,
        lambda: [_rooted(lqcd.HISQ, 0.1, 2, over=0.2), _rooted(lqcd.HISQ, 0.2, 3)],
        {"plaquette": (0.49351, 111e-5)},
        **_MILC,
    ),
    "ensemble F": Ensemble(
        functools.partial(GaugeAction.symanzik, cG=1.2),
        4.8,
        list,
        {"plaquette": (0.63604, 17e-5)},
        steps=2,
        largest_error=17e-5,
        **_OPEN,
    ),
    "ensemble G": Ensemble(
        functools.partial(GaugeAction.symanzik, cG=1.1),
        3.9,
        lambda: [TwoFlavors(**_OPEN_QUARKS)],
        {"plaquette": (0.53617, 58e-5)},
        steps=6,
        length=3000,
        largest_error=58e-5,
        **_OPEN,
    ),
    "ensemble H": Ensemble(
        functools.partial(GaugeAction.symanzik, cG=1.1),
        3.9,
        lambda: [TwoFlavors(**_OPEN_QUARKS, exponential=True)],
        {"plaquette": (0.51966, 70e-5)},
        steps=6,
        length=3000,
        largest_error=70e-5,
        **_OPEN,
    ),
    "quenched 6.0": Ensemble(
        GaugeAction, 6.0, None, {"plaquette": (0.593678, 24e-6)}, source="hep-lat/9602007", **_LARGE
    ),
    "quenched 6.2": Ensemble(
        GaugeAction,
        6.2,
        None,
        {"plaquette": (0.613647, 8e-6)},
        source="hep-lat/9208028, on 24^3 x 32",
        **_LARGE,
    ),
    "Wilson 5.6": Ensemble(
        GaugeAction,
        5.6,
        lambda: [TwoFlavors(kappa=0.156)],
        {"plaquette": (0.56991, 2e-5)},
        source="arXiv:1805.03560",
        extents=(12, 12, 12, 24),
        start_beta=5.82,  # a like plaquette; from unit links the first 150 trajectories are slow
        steps=20,
        thermalization=100,
        length=1000,
        largest_error=2e-4,
    ),
}
