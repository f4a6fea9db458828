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


def links(
    extents: tuple[int, ...] = EXTENTS, split: bool = False, open_time: bool = False
) -> lqcd.GaugeField:
    array = lqcd.GaugeField.random(
        lqcd.Lattice(extents, device="cpu"), 0, 0.4, open_time=open_time
    ).to_array()
    lattice = lqcd.Lattice(extents, device="cuda", force_halo="t" * split)
    return lqcd.GaugeField.from_array(lattice, array, open_time=open_time)


def solve(action: dict[str, Any], multigrid: bool, batch: bool, split: bool = False) -> None:
    D = lqcd.Dirac(links(split=split), kappa=0.12, **action)
    source = lqcd.point_source(D.lattice, doublet=D.doublet)
    method = lqcd.Multigrid(D) if multigrid else "auto"
    if batch:
        lqcd.pion(D.propagator(source, method=method))
    else:
        D.solve(source[(0,) * (2 + D.doublet)], method=method)


def low_modes(action: dict[str, Any]) -> None:
    S = lqcd.Dirac(links(), kappa=0.12, **action).schur()
    lqcd.solvers.eigsh(S.H @ S, 8, rtol=1e-3)


def trajectory(U: lqcd.GaugeField, quarks: list[Any], glue: lqcd.GaugeAction) -> None:
    list(lqcd.HMC(U, lqcd.OMF2(quarks, 1, lqcd.OMF4([glue], 1)), length=0.05).run(1))


def wilson_trajectory(extents: tuple[int, ...], csw: float, twisted: bool, split: bool = False) -> None:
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
    trajectory(links(extents, split), terms, glue)


def open_trajectory(exponential: bool) -> None:
    quarks: dict[str, Any] = {"kappa": 0.12, "csw": 1.0, "exponential": exponential}
    terms = [lqcd.TwoFlavors(**quarks, regulator=0.01), lqcd.OneFlavor(**quarks)]
    trajectory(links(open_time=True), terms, lqcd.GaugeAction.symanzik(4.0))


def other_trajectory(kind: Callable[..., Any], powers: tuple[float, ...], **parameters: Any) -> None:
    light, heavy = (partial(kind, mass=mass, **parameters) for mass in (0.2, 1.0))
    terms = [lqcd.Determinant(light, power, over=heavy) for power in powers]
    trajectory(links(), terms, lqcd.GaugeAction.symanzik(4.0))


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
    "HISQ: HMC": partial(other_trajectory, lqcd.HISQ, (2 / 4, 1 / 4)),
    "Moebius: HMC": partial(other_trajectory, lqcd.Moebius, (2, 1), Ls=8),
    "open clover: HMC": partial(open_trajectory, False),
    "open exponential clover: HMC": partial(open_trajectory, True),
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
            wilson_trajectory, extents, float("clover" in name), "twisted" in name
        )
for name in ("clover", "twisted clover"):
    JOBS[f"{name}: split propagator"] = partial(solve, ACTIONS[name], False, True, split=True)
    JOBS[f"{name}: split multigrid propagator"] = partial(solve, ACTIONS[name], True, True, split=True)
    JOBS[f"{name}: split HMC"] = partial(wilson_trajectory, EXTENTS, 1.0, "twisted" in name, split=True)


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
