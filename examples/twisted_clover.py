"""Generates an ensemble of 2+1+1 flavours of twisted clover quarks, with Iwasaki's gauge action.

    python examples/twisted_clover.py run                      8^3 x 16, with its checkpoint in run/
    python examples/twisted_clover.py run --trajectories 500   carries the same chain on
    mpiexec -n 4 python -m mpi4py examples/twisted_clover.py run --mpi

Every tenth configuration stays in the folder, beside history.png. The quark masses are not tuned.
"""

import argparse
from pathlib import Path

import lqcd
from lqcd import analysis

BETA, KAPPA, CSW = 1.726, 0.14, 1.74
LIGHT_MU, HASENBUSCH_MU = 0.01, 0.1
HEAVY_MU, HEAVY_EPSILON = 0.15, 0.12  # the strange and charm quarks' twisted masses are mu -+ epsilon


def integrator(steps: int) -> lqcd.Integrator:
    """The smaller a term's force, the further out it goes, where forces are taken least often."""
    ratio = lqcd.TwoFlavors(kappa=KAPPA, csw=CSW, mu=LIGHT_MU, over={"mu": HASENBUSCH_MU})
    rest = lqcd.TwoFlavors(kappa=KAPPA, csw=CSW, mu=HASENBUSCH_MU)
    heavy = lqcd.Doublet(kappa=KAPPA, csw=CSW, mu=HEAVY_MU, epsilon=HEAVY_EPSILON)
    glue = lqcd.OMF4([lqcd.GaugeAction.iwasaki(BETA)], steps=1)
    return lqcd.OMF2([ratio], steps, inner=lqcd.OMF2([rest, heavy], steps=1, inner=glue))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="for the checkpoint and the configurations")
    parser.add_argument("--extents", nargs=4, type=int, default=(8, 8, 8, 16), metavar=tuple("XYZT"))
    parser.add_argument("--trajectories", type=int, default=100, help="of the whole chain")
    parser.add_argument("--thermalize", type=int, default=20, help="trajectories without an accept test")
    parser.add_argument("--steps", type=int, default=6, help="of the outermost level")
    parser.add_argument("--device", default="auto", help="cpu, cuda or cuda:N")
    parser.add_argument("--mpi", action="store_true", help="split the lattice over all ranks")
    parser.add_argument("--seed", type=int, default=1)
    arguments, comm = parser.parse_args(), None
    if arguments.mpi:
        from mpi4py import MPI

        comm = MPI.COMM_WORLD

    lattice = lqcd.Lattice(arguments.extents, device=arguments.device, comm=comm)
    U, scheme = lqcd.GaugeField.unit(lattice), integrator(arguments.steps)
    hmc = lqcd.HMC(U, scheme, seed=arguments.seed, checkpoint=arguments.folder, keep_every=10)
    for step in hmc.run(arguments.trajectories, thermalize=arguments.thermalize, progress=False):
        if lattice.rank == 0:
            verdict = "accepted" if step.accepted else "rejected"
            print(f"{step.index:5} {step.plaquette:.6f}  delta H {step.delta_h:+8.4f}  {verdict}", flush=True)
    if lattice.rank == 0:
        print(hmc.history)
        skip = arguments.thermalize if hmc.history.index.size > arguments.thermalize else 0
        analysis.plot_history(hmc.history, skip=skip).savefig(arguments.folder / "history.png")


if __name__ == "__main__":
    main()
