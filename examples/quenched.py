"""Reproduces published quenched results for the Wilson gauge action, with error bars.

    python examples/quenched.py                    everything, in a little over two minutes on an H100
    python examples/quenched.py t0 --seconds 30    one quantity, within a time budget

Each chain starts from unit links, and is measured until its time is up. The exit status is 1 if a result is
more than three combined standard errors from the published one, or if its own error is too large.
"""

import argparse
import math
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

import pyerrors

import lqcd
from lqcd import analysis

Chain = Iterator[lqcd.GaugeField]
FEWEST_CONFIGURATIONS = 8


def plaquette(chain: Chain) -> pyerrors.Obs:
    return analysis.observable(U.plaquette().total for U in chain)


def t0(chain: Chain) -> pyerrors.Obs:
    return analysis.t0(lqcd.flow(U, 3.2, progress=False) for U in chain)


def pion_correlator(U: lqcd.GaugeField) -> object:
    """A smeared source couples little to excited states, so the plateau starts early."""
    fat = U.ape(0.6, 10, spatial=True)
    source = lqcd.smear(lqcd.point_source(U.lattice), fat, alpha=0.15, steps=40, progress=False)
    return lqcd.pion(lqcd.Dirac(U, kappa=0.1342, csw=1.769).propagator(source, rtol=1e-7, progress=False))


def pion_mass(chain: Chain) -> pyerrors.Obs:
    correlator = analysis.correlator(map(pion_correlator, chain)).symmetric()
    masses, half = correlator.m_eff("cosh"), correlator.T // 2
    masses.gamma_method()
    print("  effective masses:", *(masses[t] for t in range(half)))
    return analysis.mass(correlator, (9 * half // 16, half - 1))


class Study(NamedTuple):
    """Separations count updates of one heatbath and four over-relaxation sweeps."""

    measure: Callable[[Chain], pyerrors.Obs]
    extents: tuple[int, ...]
    beta: float
    thermalization: int
    separation: int
    seconds: float
    published: tuple[float, float]  # the value and its error
    largest_error: float


STUDIES = {
    "plaquette-6.0": Study(plaquette, (16, 16, 16, 16), 6.0, 400, 1, 5, (0.593678, 0.000024), 2e-4),
    "plaquette-6.2": Study(plaquette, (16, 16, 16, 16), 6.2, 400, 1, 5, (0.613647, 0.000008), 2e-4),
    "t0": Study(t0, (24, 24, 24, 48), 5.96, 600, 40, 60, (2.7854, 0.0062), 0.01 * 2.7854),
    "pion-mass": Study(pion_mass, (16, 16, 16, 32), 6.0, 1000, 40, 60, (0.2988, 0.0017), 0.02 * 0.2988),
}


def configurations(study: Study, device: str, seed: int) -> Chain:
    U, rng = lqcd.GaugeField.unit(lqcd.Lattice(study.extents, device=device)), lqcd.Random(seed)
    deadline, count = time.monotonic() + study.seconds, 0
    while count < FEWEST_CONFIGURATIONS or time.monotonic() < deadline:
        sweeps = study.separation if count else study.thermalization
        U = lqcd.heatbath(U, study.beta, rng, sweeps=sweeps, progress=False)
        count += 1
        yield U


def reproduces(name: str, study: Study, device: str, seed: int) -> bool:
    print(f"{name}: beta = {study.beta} on {' x '.join(map(str, study.extents))}", flush=True)
    start = time.monotonic()
    result = study.measure(configurations(study, device, seed))
    value, error = study.published
    deviation = (result.value - value) / math.hypot(result.dvalue, error)
    precise = result.dvalue <= study.largest_error
    print(
        f"  {result.N} configurations in {time.monotonic() - start:.0f} s, "
        f"with an integrated autocorrelation time of {result.e_tauint['ensemble']:.1f}\n"
        f"  measured {result}, published {pyerrors.pseudo_Obs(value, error, 'published')}: "
        f"{deviation:+.1f} combined standard errors"
        + ("" if precise else f"\n  the error is above {study.largest_error:.2g}; give more --seconds"),
        flush=True,
    )
    return precise and abs(deviation) <= 3


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(STUDIES)} (default: all)")
    parser.add_argument("--seconds", type=float, help="the time for each (default: 5 or 60)")
    parser.add_argument("--extents", nargs=4, type=int, metavar=tuple("XYZT"), help="another lattice")
    parser.add_argument("--thermalization", type=int, help="updates before the first measurement")
    parser.add_argument("--separation", type=int, help="updates between measurements")
    parser.add_argument("--device", default="auto", help="cpu, cuda or cuda:N")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    for name in set(arguments.names) - set(STUDIES):
        parser.error(f"there is no {name!r}; choose from {', '.join(STUDIES)}")
    changes = {
        key: value for key, value in vars(arguments).items() if key in Study._fields and value is not None
    }
    results = [
        reproduces(name, STUDIES[name]._replace(**changes), arguments.device, arguments.seed)
        for name in arguments.names or STUDIES
    ]
    return 0 if all(results) else 1


if __name__ == "__main__":
    raise SystemExit(main())
