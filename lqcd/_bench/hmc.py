"""Forces, checked by finite differences, and trajectories, checked by the ensemble that they make."""

import math
import statistics
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import lqcd
from lqcd._bench.measurements import CPU_EXTENTS, GPU_EXTENTS, LINK
from lqcd._bench.timing import Bench, Row, check, seconds
from lqcd._ensembles.term_solves import Solves
from lqcd._runtime import core
from lqcd._runtime.lattice import block_of
from lqcd._validation.ensembles import ENSEMBLES

TRAJECTORY, MEMORY = "hmc/trajectory", "hmc/memory-growth"
WARM_UP, TIMED, WATCHED = 30, 50, 1000  # trajectories


class _SolvedOnce(lqcd.TwoFlavors):
    """Its later forces take the solutions of the first, and do all else again, the clover term included."""

    _solved: Any = None

    def _solves(self) -> Solves:
        term = self

        class Remembered(Solves):
            def both_roots(self, *arguments: Any) -> Any:
                term._solved = term._solved or super().both_roots(*arguments)
                return term._solved

        return Remembered(*super()._solves())


# Each term, and the bytes that its force must move for a site.
FORCES: dict[str, tuple[Callable[[], Any], int | None]] = {
    "hmc/wilson-gauge-force": (lambda: lqcd.GaugeAction(6.0), 2 * LINK),
    "hmc/iwasaki-gauge-force": (lambda: lqcd.GaugeAction.iwasaki(1.95), 2 * LINK),
    "hmc/clover-force-without-solves": (lambda: _SolvedOnce(kappa=0.1, csw=1, solver={"rtol": 1e-13}), None),
}


def _force_rows(bench: Bench) -> Iterator[Row]:
    lattice = bench.lattice(gpu=GPU_EXTENTS, cpu=CPU_EXTENTS)
    U, note = lqcd.GaugeField.random(lattice, 0, width=0.4), " x ".join(map(str, lattice.extents))
    for name in filter(bench.wants, FORCES):
        make, site_bytes = FORCES[name]
        check(name, lqcd.check_force(term := make(), U), 1e-6)
        moved = site_bytes and site_bytes * lattice.volume
        yield Row(name, seconds(lattice, lambda: term.force(U)), bytes=moved, note=note)


def _megabytes(lattice: lqcd.Lattice) -> np.ndarray:
    """What the pool holds, and the process where the system tells."""
    status = Path("/proc/self/status")
    resident = status.read_text().partition("VmRSS:")[2].split()[0] if status.exists() else "nan"
    return np.array([sum(core.memory_usage(block_of(lattice).device)[:2]), 1024 * float(resident)]) / 1e6


def _chain_rows(bench: Bench) -> Iterator[Row]:
    ensemble = ENSEMBLES["ensemble A"]
    lattice = bench.lattice(gpu=ensemble.extents, cpu=ensemble.extents)
    hmc = lqcd.HMC(lqcd.GaugeField.unit(lattice), ensemble.integrator())

    def run(count: int) -> None:
        for _ in hmc.run(WARM_UP + count, thermalize=WARM_UP // 2):
            pass
        if count and lattice.extents == ensemble.extents:
            distance = hmc.history.plaquette[WARM_UP:].mean() - ensemble.known["plaquette"][0]
            check("the plaquette of ensemble A", abs(distance), 0.1 / math.sqrt(count))  # five errors
            check("the mean of exp(-delta H)", abs(np.exp(-hmc.history.delta_h[WARM_UP:]).mean() - 1), 0.1)

    run(0)
    before = _megabytes(lattice)
    if bench.wants(TRAJECTORY):
        run(TIMED)
        history = hmc.history
        note = f"ensemble A; {history.accepted[WARM_UP:].mean():.0%} accepted"
        yield Row(TRAJECTORY, statistics.median(history.seconds[WARM_UP:].tolist()), note=note)
    if bench.wants(MEMORY):
        run(WATCHED)
        pool, process = _megabytes(lattice) - before
        note = f"of the pool in {WATCHED} trajectories; the process, with its history, {process:+.1f} MB"
        yield Row(MEMORY, float(pool), "MB", note=note)


def rows(bench: Bench) -> Iterator[Row]:
    if bench.wants(*FORCES):
        yield from _force_rows(bench)
    if bench.wants(TRAJECTORY, MEMORY):
        yield from _chain_rows(bench)
