"""Light-quark forces along a trajectory, with multigrid and without."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import lqcd
from lqcd._bench.kernels import difference
from lqcd._bench.multigrid import ACTION, MUS, moved, standard_links
from lqcd._bench.timing import Bench, Row, check, seconds_once

STEPS = range(1, 11)
STEPS_WITHOUT = (5, 10)  # CG is slow, and carries nothing from one force to the next, so two will do
NAME = "multigrid/molecular dynamics"


def _term(U: lqcd.GaugeField, method: Any, mu: float = MUS[-1]) -> lqcd.TwoFlavors:
    term = lqcd.TwoFlavors(**ACTION, mu=mu, solver={"method": method, "maxiter": 100000, "progress": False})
    term.refresh(U, 3)
    return term


def _mean_force(start: lqcd.GaugeField, method: Any, steps: Any) -> tuple[float, int, lqcd.MatrixField]:
    """The seconds and iterations of a force after each of those steps, and the last force.

    Each method gets links of its own, and so pays for their copies in lower precision.
    """
    term, total, U, momenta = _term(start, method), 0.0, start, lqcd.MatrixField.momenta(start.lattice, 2)
    for step in STEPS:
        U, momenta = moved(U, momenta)
        if step in steps:
            time, force = seconds_once(U.lattice, partial(term.force, U))
            total += time
    return total / len(steps), term.iterations // len(steps), force


def rows(bench: Bench) -> Iterator[Row]:
    if not bench.wants(f"{NAME}/without"):
        return
    start = standard_links(bench)
    D = lqcd.Dirac(start, mu=MUS[-1], **ACTION)
    if bench.on_gpu:  # compiles and tunes the kernels
        later = moved(start, lqcd.MatrixField.momenta(start.lattice, 1))[0]
        _term(start, lqcd.Multigrid(D, progress=False)).force(later)
        _term(start, "auto", mu=1).force(later)
    fast, iterations, force = _mean_force(start, lqcd.Multigrid(D, progress=False), STEPS)
    plain, plain_iterations, expected = _mean_force(start, "auto", STEPS_WITHOUT)
    check("the last force", difference(force, expected), 1e-3)
    yield Row(f"{NAME}/without", plain, note=f"a force; {plain_iterations} iterations")
    yield Row(
        f"{NAME}/with", fast, note=f"a force; {iterations} iterations; {plain / fast:.3g} times as fast"
    )
