"""The updates of quenched links."""

from collections.abc import Iterator

import lqcd
from lqcd._bench.timing import Bench, Row, check, seconds
from lqcd._ensembles.heatbath import overrelaxation_sweep, working_copy
from lqcd._gauge.observables import LoopWeights

BETA, PLAQUETTE = 6.0, 0.5937
SWEEPS = 10


def rows(bench: Bench) -> Iterator[Row]:
    if not bench.wants("heatbath/sweep", "heatbath/over-relaxation"):
        return
    lattice, rng = bench.lattice(gpu=(24, 24, 24, 48), cpu=(8, 8, 8, 16)), lqcd.Random(1)
    U = lqcd.heatbath(lqcd.GaugeField.unit(lattice), BETA, rng, sweeps=30, progress=False)
    links, note = working_copy(U), " x ".join(map(str, lattice.extents))
    moved = 8 * links.nbytes  # each of a sweep's eight launches reads nearly all links

    def sweeps() -> lqcd.GaugeField:
        return lqcd.heatbath(U, BETA, rng, sweeps=SWEEPS, overrelax=0, progress=False)

    check("heatbath", abs(sweeps().plaquette().total - PLAQUETTE), 2e-3 + 0.5 / lattice.volume**0.5)
    yield Row("heatbath/sweep", seconds(lattice, sweeps) / SWEEPS, bytes=moved, note=note)

    duration = seconds(lattice, lambda: overrelaxation_sweep(links, LoopWeights()))
    check("over-relaxation", abs(links.plaquette().total - U.plaquette().total), 1e-12)
    yield Row("heatbath/over-relaxation", duration, bytes=moved, note=note)
