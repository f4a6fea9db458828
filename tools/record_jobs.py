"""Runs common jobs on a GPU, and writes their kernels to lqcd/_runtime/common_jobs.json.

lqcd forecasts from them what to compile ahead. Run this when kernels have changed much.
"""

import json
import multiprocessing
import os
from collections.abc import Callable
from functools import partial
from typing import Any

import lqcd
from lqcd._cli import main as command
from lqcd._runtime import forecast, services
from lqcd._runtime.kernel_cache import GENERATED_NAME

EXTENTS = (16, 16, 16, 16)  # large enough for mixed precision and three levels of multigrid
ACTIONS: dict[str, dict[str, Any]] = {
    "Wilson": {},
    "clover": {"csw": 1.0},
    "twisted": {"mu": 0.01},
    "twisted clover": {"csw": 1.0, "mu": 0.01},
    "doublet": {"mu": 0.1, "epsilon": 0.05},
    "clover doublet": {"csw": 1.0, "mu": 0.1, "epsilon": 0.05},
}


def links(extents: tuple[int, ...] = EXTENTS) -> lqcd.GaugeField:
    lattice = lqcd.Lattice(extents, device="cuda")
    return lqcd.GaugeField.from_array(
        lattice, lqcd.GaugeField.random(lqcd.Lattice(extents, device="cpu"), 0, 0.4).to_array()
    )


def solve(action: dict[str, Any], multigrid: bool, batch: bool) -> None:
    D = lqcd.Dirac(links(), kappa=0.12, **action)
    source = lqcd.point_source(D.lattice, doublet=D.doublet)
    method = lqcd.Multigrid(D) if multigrid else "auto"
    if batch:
        lqcd.pion(D.propagator(source, method=method))
    else:
        D.solve(source[(0,) * (2 + D.doublet)], method=method)


def low_modes(action: dict[str, Any]) -> None:
    S = lqcd.Dirac(links(), kappa=0.12, **action).schur()
    lqcd.solvers.eigsh(S.H @ S, 8, rtol=1e-3)


def trajectory(extents: tuple[int, ...], csw: float, twisted: bool) -> None:
    quarks: dict[str, Any] = {"kappa": 0.13, "csw": csw}  # light enough that shifts need refining
    if twisted:
        terms = [
            lqcd.TwoFlavors(**quarks, mu=0.02, over={"mu": 0.2}),
            lqcd.TwoFlavors(**quarks, mu=0.2),
            lqcd.Doublet(**quarks, mu=0.2, epsilon=0.1),
        ]
    else:
        terms = [lqcd.TwoFlavors(**quarks), lqcd.OneFlavor(**quarks)]
    glue = lqcd.GaugeAction.iwasaki(2.0) if csw else lqcd.GaugeAction(5.6)
    list(lqcd.HMC(links(extents), lqcd.OMF2(terms, 1, lqcd.OMF4([glue], 1)), length=0.05).run(1))


def quenched_measurements() -> None:
    U = lqcd.heatbath(lqcd.GaugeField.unit(lqcd.Lattice(EXTENTS, device="cuda")), 6.0, 0, sweeps=2)
    lqcd.flow(U, 0.05)
    U.hyp().stout(0.1).topological_charge()
    S = lqcd.smear(lqcd.point_source(U.lattice), U.ape(0.5, spatial=True), 0.1, 2)
    lqcd.meson(S, momentum=(1, 0, 0)), lqcd.nucleon(S, S)


def smeared_action() -> None:
    lqcd.Action(lambda U: U.stout(0.1, 2).topological_charge() ** 2).force(links())


def other_quarks(kind: Callable[..., Any], source: type, **parameters: Any) -> None:
    D = kind(links(), mass=0.2, **parameters)
    lqcd.pion(D.propagator(lqcd.point_source(D.lattice, kind=source)))


JOBS: dict[str, Callable[[], object]] = {
    "lqcd validate": partial(command, ["validate", "--device", "cuda"]),
    "lqcd pion": partial(command, ["pion", "--device", "cuda"]),
    "quenched measurements": quenched_measurements,
    "force of a smeared action": smeared_action,
    "HISQ: propagator": partial(other_quarks, lqcd.HISQ, lqcd.ColorField),
    "Moebius: propagator": partial(other_quarks, lqcd.Moebius, lqcd.SpinorField, Ls=8),
}
for name, action in ACTIONS.items():
    for multigrid in (False, True):
        for batch in (False, True):
            work = "multigrid " * multigrid + ("propagator" if batch else "solve")
            JOBS[f"{name}: {work}"] = partial(solve, action, multigrid, batch)
    if "epsilon" not in action:
        JOBS[f"{name}: eigsh"] = partial(low_modes, action)
for extents in ((8, 8, 8, 8), (8, 8, 8, 16), EXTENTS):  # each takes other precisions or crews
    for name in ("Wilson", "clover", "twisted", "twisted clover"):
        size = " x ".join(map(str, extents))
        JOBS[f"{name}: HMC on {size}"] = partial(
            trajectory, extents, float("clover" in name), "twisted" in name
        )


def kernels_of(name: str) -> list[str]:
    services.compiler.threads = 0  # the other jobs keep the cores busy
    JOBS[name]()
    sources = dict.fromkeys(services.compiler.forecast.so_far)
    return [source for source in sources if not GENERATED_NAME.search(source)]


def main() -> None:
    os.environ |= {"LQCD_TUNE": "0", "OMP_NUM_THREADS": "1"}
    with multiprocessing.get_context("spawn").Pool(maxtasksperchild=1) as pool:
        jobs = dict(zip(JOBS, pool.map(kernels_of, JOBS, chunksize=1), strict=True))
    sources = sorted(set().union(*jobs.values()))
    numbers = {name: " ".join(str(sources.index(source)) for source in job) for name, job in jobs.items()}
    forecast.COMMON_JOBS.write_text(json.dumps({"jobs": numbers, "sources": sources}, indent=0) + "\n")
    print(f"{len(jobs)} jobs use {len(sources)} kernels")


if __name__ == "__main__":
    main()
