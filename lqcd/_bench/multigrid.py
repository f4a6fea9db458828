"""Multigrid against the Krylov methods, as the twisted mass falls at the critical kappa."""

import contextlib
import time
from collections.abc import Iterator
from typing import Any

import lqcd
from lqcd._bench.timing import Bench, Row, check
from lqcd._runtime import core
from lqcd._runtime.lattice import block_of

ACTION: dict[str, Any] = {"kappa": 0.1352, "csw": 1.769}  # critical at beta = 6.0
MUS = (0.05, 0.01, 0.003, 0.001)
WARM_UP = 1e-2  # a tolerance that is quick to reach


def _peak_gigabytes(lattice: lqcd.Lattice) -> float:
    return core.memory_usage(block_of(lattice).device)[2] / 1e9


def _timed(D: lqcd.Dirac, b: lqcd.SpinorField, method: object, maxiter: int = 100000) -> lqcd.Solution:
    with contextlib.suppress(lqcd.ConvergenceError):
        D.solve(b, method=method, maxiter=2, progress=False)
    solution = D.solve(b, method=method, maxiter=maxiter, progress=False)
    check("a solve", ((D @ solution.x - b).norm2() / b.norm2()) ** 0.5, 1.001e-10)
    return solution


def _fastest_krylov(D: lqcd.Dirac, b: lqcd.SpinorField) -> tuple[float, int, str]:
    """CG, unless BiCGStab beats it. That is timed if it makes headway in a tenth of CG's iterations."""
    solutions = {"CG": _timed(D, b, "cg")}
    with contextlib.suppress(lqcd.ConvergenceError):
        iterations = solutions["CG"].iterations
        D.solve(b, method="bicgstab", rtol=WARM_UP, maxiter=iterations // 10, progress=False)
        solutions["BiCGStab"] = _timed(D, b, "bicgstab", iterations)
    return min((solution.seconds, solution.iterations, name) for name, solution in solutions.items())


def _rows_of(levels: int, U: lqcd.GaugeField, krylov: dict[float, float]) -> Iterator[Row]:
    name, lightest = f"multigrid/{levels} levels", lqcd.Dirac(U, mu=MUS[-1], **ACTION)
    lattice = lightest.lattice
    lqcd.release_memory()
    start = time.perf_counter()
    mg = lqcd.Multigrid(lightest, levels=levels, progress=False)
    set_up = time.perf_counter() - start
    yield Row(f"{name}/set-up", set_up, note=f"{set_up / krylov[MUS[-1]]:.2g} Krylov solves at mu={MUS[-1]}")
    sources = lqcd.point_source(lattice)
    for mu in MUS:
        solution = _timed(lqcd.Dirac(U, mu=mu, **ACTION), sources[0, 0], mg)
        note = (
            f"{solution.iterations} iterations; {krylov[mu] / solution.seconds:.3g} times as fast as Krylov"
        )
        yield Row(f"{name}/mu={mu}", solution.seconds, note=note)
    yield Row(f"{name}/memory", _peak_gigabytes(lattice), "GB", note="the peak, in all")
    if levels == 3 and lattice.device != "cpu":
        solution = _timed(lightest, sources, mg)
        note = f"{solution.iterations} iterations; {_peak_gigabytes(lattice):.3g} GB in all"
        yield Row(f"{name}/12 columns", solution.seconds, note=note)


def rows(bench: Bench) -> Iterator[Row]:
    wanted = [levels for levels in (3, 2) if bench.wants(f"multigrid/{levels} levels")]
    if not wanted:
        return
    lattice = bench.lattice(gpu=(24, 24, 24, 48), cpu=(16, 16, 16, 16))
    rng = lqcd.Random(1)
    U = lqcd.heatbath(
        lqcd.GaugeField.random(lattice, rng), 6.0, rng, sweeps=200 if bench.on_gpu else 50, overrelax=2
    )
    krylov, b = {}, lqcd.point_source(lattice)[0, 0]
    for mu in MUS:
        krylov[mu], iterations, method = _fastest_krylov(lqcd.Dirac(U, mu=mu, **ACTION), b)
        yield Row(f"multigrid/Krylov/mu={mu}", krylov[mu], note=f"{iterations} iterations of {method}")
    for levels in wanted:
        yield from _rows_of(levels, U, krylov)
