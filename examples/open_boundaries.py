"""Generates and measures a small ensemble in the style of CLS: 2+1 flavours of clover quarks, open in time.

    python examples/open_boundaries.py run                      8^3 x 16, with its checkpoint in run/
    python examples/open_boundaries.py run --trajectories 500   carries the same chain on

The light quarks are simulated with a twisted-mass regulator, which the weights of the analysis take out
again. The couplings are those of CLS's ensemble H105, but the box is far too small for its physics.
"""

import argparse
import math
from pathlib import Path

import numpy as np

import lqcd
from lqcd import analysis

BETA, CSW, LIGHT_KAPPA, STRANGE_KAPPA = 3.4, 1.986246, 0.13697, 0.13634079
REGULATOR, HASENBUSCH_MU = 0.01, 0.2
LIGHT = {"kappa": LIGHT_KAPPA, "csw": CSW}
FLOW_TIME, FLOW_STEP = 1.0, 0.05


def integrator(steps: int) -> lqcd.Integrator:
    """With X = N† N / (2 kappa)², the light terms multiply to det (X + mu²)² / (X + 2 mu²)."""
    ratios = [
        lqcd.TwoFlavors(**LIGHT, regulator=REGULATOR, over={"regulator": heavier})
        for heavier in (math.sqrt(2) * REGULATOR, HASENBUSCH_MU)
    ]
    rest = lqcd.TwoFlavors(**LIGHT, regulator=HASENBUSCH_MU)
    strange = lqcd.OneFlavor(kappa=STRANGE_KAPPA, csw=CSW)
    return lqcd.OMF4([*ratios, rest, strange, lqcd.GaugeAction.symanzik(BETA)], steps)


def measure(U: lqcd.GaugeField, number: int) -> tuple[float, float, np.ndarray]:
    """The reweighting factor, t² E in the central slices, and the pion from a source next to the boundary."""
    D = lqcd.Dirac(U, **LIGHT)
    weight, _ = lqcd.reweighting_factor(D, REGULATOR, rng=number, sources=4, progress=False)
    energy = lqcd.flow(U, FLOW_TIME, step=FLOW_STEP, progress=False).energy[-1]
    pion = lqcd.pion(D.propagator(lqcd.point_source(U.lattice, (0, 0, 0, 1)), progress=False))
    return weight, FLOW_TIME**2 * energy, pion[1:-1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="for the checkpoint and the configurations")
    parser.add_argument("--extents", nargs=4, type=int, default=(8, 8, 8, 16), metavar=tuple("XYZT"))
    parser.add_argument("--trajectories", type=int, default=100, help="of the whole chain")
    parser.add_argument("--thermalize", type=int, default=30, help="trajectories that are not measured")
    parser.add_argument("--separation", type=int, default=2, help="trajectories between configurations")
    parser.add_argument("--steps", type=int, default=8, help="of a trajectory")
    parser.add_argument("--device", default="auto", help="cpu, cuda or cuda:N")
    arguments = parser.parse_args()

    lattice = lqcd.Lattice(arguments.extents, device=arguments.device)
    start = lqcd.heatbath(lqcd.GaugeField.unit(lattice, open_time=True), 5.8, rng=1, sweeps=20)
    hmc = lqcd.HMC(
        start, integrator(arguments.steps), checkpoint=arguments.folder, keep_every=arguments.separation
    )
    for step in hmc.run(arguments.trajectories, thermalize=arguments.thermalize // 2, progress=False):
        print(f"{step.index:5} {step.plaquette:.6f}  delta H {step.delta_h:+8.4f}", flush=True)

    files = {int(path.stem.removeprefix("conf-")): path for path in sorted(arguments.folder.glob("conf-*"))}
    numbers = [number for number in files if number > arguments.thermalize]
    if len(numbers) < 5:
        raise SystemExit(
            f"errors need five configurations, but there are {len(numbers)}; give more --trajectories"
        )
    rows = [measure(lqcd.read_gauge(files[number], device=arguments.device), number) for number in numbers]
    weights, energies, pions = zip(*rows, strict=True)
    chain = {"weights": weights, "configurations": numbers}
    middle = lattice.extents[3] // 2 - 2  # in slices from the source
    print("mean weight ", analysis.observable(weights, configurations=numbers))
    print(f"t² E at t = {FLOW_TIME:g}", analysis.observable(energies, **chain))
    print("pion mass   ", analysis.mass(analysis.correlator(pions, **chain), (middle, middle), variant="log"))


if __name__ == "__main__":
    main()
