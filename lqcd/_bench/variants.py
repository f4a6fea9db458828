"""What open boundaries, the exponential clover term and anisotropy cost, beside plain clover quarks."""

import functools
import statistics
from collections.abc import Callable, Iterator
from typing import Any

import lqcd
from lqcd._bench.dirac import TOLERANCE
from lqcd._bench.kernels import difference
from lqcd._bench.multigrid import check_solution
from lqcd._bench.timing import Bench, Row, check, seconds, seconds_once

GPU_EXTENTS, CPU_EXTENTS = (24, 24, 24, 48), (12, 12, 12, 24)
# For each variant: the keywords of the heatbath, and those of quarks that are light on its links.
CLOVER = {"kappa": 0.1352, "csw": 1.769}
VARIANTS: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "plain": ({"beta": 6.0}, CLOVER),
    "open": ({"beta": 6.0}, CLOVER),
    "exponential": ({"beta": 6.0}, CLOVER | {"kappa": 0.1389, "exponential": True}),
    "anisotropic": (
        {"beta": 5.8, "xi": 3.1},
        {"mass": -0.108, "xi": 3.1, "nu": 0.9, "csw": 2.0, "csw_t": 1.0},
    ),
}
MU = 0.002  # for multigrid
ROUNDS = 7  # in which the variants take turns, so that all meet the same noise


def _compared(
    name: str, lattice: lqcd.Lattice, calls: dict[str, Callable[[], object]], count: int = 1
) -> Iterator[Row]:
    times = [
        {variant: seconds(lattice, call, 1) / count for variant, call in calls.items()} for _ in range(ROUNDS)
    ]
    for variant in calls:
        ratio = statistics.median(each[variant] / each["plain"] for each in times)
        note = "" if variant == "plain" else f"{ratio:.3f} times plain clover"
        yield Row(f"{name}/{variant}", statistics.median(each[variant] for each in times), note=note)


def _dslash(name: str, U: lqcd.GaugeField, quarks: dict[str, Any], precision: str) -> Callable[[], object]:
    D = lqcd.Dirac(U.convert(precision=precision, reconstruct=12), **quarks)
    exact = lqcd.SpinorField.gaussian(U.lattice, 1, parity="even")
    psi = exact.convert(precision=precision)
    out, whole = D.dslash(psi), D.replace(U=U)
    check(name, difference(out, whole.local_inverse @ (whole.hop @ exact)), TOLERANCE[precision])
    return functools.partial(D.dslash, psi, out=out)


def _iterations(name: str, U: lqcd.GaugeField, quarks: dict[str, Any], count: int) -> Callable[[], object]:
    """So many iterations of CG, in the default precisions."""
    D, b = lqcd.Dirac(U, **quarks), lqcd.SpinorField.gaussian(U.lattice, 1)

    def iterate() -> lqcd.Solution:
        try:
            return D.solve(b, method="cg", maxiter=count, progress=False)
        except lqcd.ConvergenceError as error:
            return error.solution

    solution = iterate()
    check(name, abs(solution.iterations - count), 0)
    check(name, abs(difference(D @ solution.x, b) / solution.residual - 1), 1e-6)
    return iterate


def _multigrid(name: str, U: lqcd.GaugeField, quarks: dict[str, Any]) -> Row:
    D = lqcd.Dirac(U, mu=MU, **quarks)
    b = lqcd.point_source(U.lattice, (0, 0, 0, U.lattice.extents[3] // 2))[0, 0]
    solve = functools.partial(D.solve, b, method=lqcd.Multigrid(D, progress=False), progress=False)
    check_solution(D, solve().x, b)
    time, solution = seconds_once(U.lattice, solve)
    return Row(name, solution.iterations, "iterations", note=f"in {time:.3g} s")


def rows(bench: Bench) -> Iterator[Row]:
    def lattice() -> lqcd.Lattice:
        return bench.lattice(GPU_EXTENTS, CPU_EXTENTS)

    @functools.cache
    def quenched(open_time: bool, **action: Any) -> lqcd.GaugeField:
        start = lqcd.GaugeField.unit(lattice(), open_time=open_time)
        return lqcd.heatbath(
            start, rng=1, sweeps=60 if bench.on_gpu else 10, overrelax=1, progress=False, **action
        )

    def each(make: Callable[..., Any], name: str, *options: Any) -> dict[str, Any]:
        return {
            variant: make(name, quenched(variant == "open", **action), quarks, *options)
            for variant, (action, quarks) in VARIANTS.items()
        }

    for precision in list(TOLERANCE)[: 3 if bench.on_gpu else 2]:
        if bench.wants(name := f"variants/dslash/{precision}"):
            yield from _compared(name, lattice(), each(_dslash, name, precision))
    if bench.wants(name := "variants/cg"):
        count = 100 if bench.on_gpu else 20
        yield from _compared(name, lattice(), each(_iterations, name, count), count)
    for variant, (action, quarks) in VARIANTS.items():
        if bench.wants(name := f"variants/multigrid/{variant}"):
            yield _multigrid(name, quenched(variant == "open", **action), quarks)
