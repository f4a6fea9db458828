"""Light-quark forces along a trajectory, with multigrid and without."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import lqcd
from lqcd._bench.multigrid import ACTION, MUS, moved, standard_links
from lqcd._bench.timing import Bench, Row, check, seconds_once

FORCES = 10
NAME = "multigrid/ten forces"


def _term(U: lqcd.GaugeField, method: Any) -> lqcd.TwoFlavors:
    term = lqcd.TwoFlavors(
        **ACTION, mu=MUS[-1], solver={"method": method, "maxiter": 100000, "progress": False}
    )
    term.refresh(U, 3)
    return term


def rows(bench: Bench) -> Iterator[Row]:
    if not bench.wants(NAME):
        return
    start = standard_links(bench)
    lattice, D = start.lattice, lqcd.Dirac(start, mu=MUS[-1], **ACTION)
    if bench.on_gpu:  # compiles and tunes the kernels
        later = moved(start, lqcd.MatrixField.momenta(lattice, 1))[0]
        _term(start, lqcd.Multigrid(D, progress=False)).force(later)
        heavy = lqcd.TwoFlavors(**ACTION, mu=1)
        heavy.refresh(start, 0)
        heavy.force(later)

    def along_trajectory(method: Any) -> tuple[float, int, lqcd.MatrixField]:
        """Each method gets links of its own, and so pays for their copies in lower precision."""
        term, total, U, momenta = _term(start, method), 0.0, start, lqcd.MatrixField.momenta(lattice, 2)
        for _ in range(FORCES):
            U, momenta = moved(U, momenta)
            time, force = seconds_once(lattice, partial(term.force, U))
            total += time
        return total, term.iterations, force

    plain, plain_iterations, expected = along_trajectory("auto")
    fast, iterations, force = along_trajectory(lqcd.Multigrid(D, progress=False))
    check("the last force", ((force - expected).norm2() / expected.norm2()) ** 0.5, 1e-3)
    yield Row(f"{NAME}/without", plain, note=f"{plain_iterations} iterations")
    yield Row(f"{NAME}/with", fast, note=f"{iterations} iterations; {plain / fast:.3g} times as fast")
