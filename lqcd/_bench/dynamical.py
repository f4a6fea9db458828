"""Trajectories with the 2+1+1 twisted clover flavours of examples/twisted_clover.py, checked by delta H."""

import math
import statistics
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

import lqcd
from lqcd._bench.timing import Bench, Row, check

SMALL, LARGE = "hmc/2+1+1/small", "hmc/2+1+1/large"
GPU_EXTENTS, CPU_EXTENTS = (8, 8, 8, 16), (4, 4, 4, 8)
QUARKS: dict[str, Any] = {"kappa": 0.14, "csw": 1.74}
STEPS, THERMALIZATION = 10, 8
# delta H scatters as the root of the volume, but it has a drift in proportion to it until the copies of tiled
# links have come apart. A wrong force or weight gives a hundred times this.
DELTA_H_A_SITE = 2e-5


def integrator() -> lqcd.Integrator:
    ratio = lqcd.TwoFlavors(**QUARKS, mu=0.01, over={"mu": 0.1})
    rest, heavy = lqcd.TwoFlavors(**QUARKS, mu=0.1), lqcd.Doublet(**QUARKS, mu=0.15, epsilon=0.12)
    glue = lqcd.OMF4([lqcd.GaugeAction.iwasaki(1.726)], steps=1)
    return lqcd.OMF2([ratio], STEPS, inner=lqcd.OMF2([rest, heavy], steps=1, inner=glue))


def untested_chain(U: lqcd.GaugeField, scheme: lqcd.Integrator, length: int) -> lqcd.HMC:
    hmc = lqcd.HMC(U, scheme, seed=1)
    for _ in hmc.run(length, thermalize=length, progress=False):
        pass
    return hmc


def checked_delta_h(name: str, hmc: lqcd.HMC, last: int) -> float:
    """The largest |delta H| of the last trajectories."""
    delta_h, volume = np.abs(hmc.history.delta_h[-last:]).max(), hmc.U.lattice.volume
    check(name, delta_h, DELTA_H_A_SITE * volume + 0.01 * math.sqrt(volume))
    return delta_h


def tiled(U: lqcd.GaugeField, copies: Sequence[int], bench: Bench) -> lqcd.GaugeField:
    links = np.tile(U.to_array(), (1, *copies[::-1], 1, 1))
    return lqcd.GaugeField.from_array(lqcd.Lattice(links.shape[4:0:-1], device=bench.device), links)


def _row(name: str, hmc: lqcd.HMC, timed: int) -> Row:
    """From the last trajectories of the chain."""
    history, lattice, delta_h = hmc.history, hmc.U.lattice, checked_delta_h(name, hmc, timed)
    ratio, rest, heavy, glue = np.median(history.term_seconds[-timed:], axis=0)
    note = (
        f"{' x '.join(map(str, lattice.extents))}; the doublet {heavy:.2g} s, the light terms "
        f"{ratio + rest:.2g} s, the gauge term {glue:.2g} s; |delta H| up to {delta_h:.2g}"
    )
    return Row(name, statistics.median(history.seconds[-timed:].tolist()), note=note)


def rows(bench: Bench) -> Iterator[Row]:
    if not bench.wants(SMALL, LARGE):
        return
    lattice = bench.lattice(GPU_EXTENTS, CPU_EXTENTS)
    hmc = untested_chain(lqcd.GaugeField.random(lattice, 1, width=0.5), integrator(), THERMALIZATION)
    if bench.wants(SMALL):
        yield _row(SMALL, hmc, 3)
    if bench.wants(LARGE) and bench.on_gpu and bench.comm is None and bench.extents is None:
        yield _row(LARGE, untested_chain(tiled(hmc.U, (3, 3, 3, 3), bench), integrator(), 2), 1)
