"""The default set-up on many configurations: it must succeed on each, and leave few iterations."""

from collections.abc import Iterator

import lqcd
from lqcd._bench.multigrid import check_solution
from lqcd._bench.solves import hot_start_quenched
from lqcd._bench.timing import Bench, Row

SIZES = {  # on a GPU and on the CPU
    "small": ((16, 16, 16, 32), (8, 8, 8, 16)),
    "middle": ((24, 24, 24, 48), (12, 12, 12, 12)),
    "large": ((32, 32, 32, 64), (16, 16, 16, 16)),
}
CONFIGURATIONS = {"small": 6, "middle": 3, "large": 2}  # for each twist
TWISTS = (0, 0.002)
MOST_ITERATIONS = 39


def _iterations(lattice: lqcd.Lattice, seed: int, mu: float) -> int:
    D = lqcd.Dirac(hot_start_quenched(lattice, 50, seed), kappa=0.135, csw=1.769, mu=mu)
    b, mg = lqcd.SpinorField.gaussian(lattice, seed), lqcd.Multigrid(D, progress=False)
    solution = D.solve(b, method=mg, progress=False)
    check_solution(D, solution.x, b)
    if solution.iterations > MOST_ITERATIONS:
        raise lqcd.Error(f"multigrid took {solution.iterations} iterations with seed {seed} for {D}")
    return solution.iterations


def rows(bench: Bench) -> Iterator[Row]:
    for size, extents in SIZES.items():
        for number, mu in enumerate(TWISTS):
            if bench.wants(name := f"multigrid/survey/{size}/twist {mu}"):
                lattice, count = bench.lattice(*extents), CONFIGURATIONS[size]
                counts = [_iterations(lattice, 1 + number * count + i, mu) for i in range(count)]
                note = f"the most of {counts}, on {'x'.join(map(str, lattice.extents))}"
                yield Row(name, max(counts), "iterations", note=note)
