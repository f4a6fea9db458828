"""Multigrid against the Krylov methods, as the twisted mass falls at the critical kappa."""

import contextlib
from collections.abc import Iterator
from typing import Any

import lqcd
from lqcd._bench.solves import hot_start_quenched
from lqcd._bench.timing import Bench, Row, check

ACTION: dict[str, Any] = {"kappa": 0.1352, "csw": 1.769}  # critical at beta = 6.0
MUS = (0.05, 0.01, 0.003, 0.001)
WARM_UP = 1e-2  # a tolerance that is quick to reach


def standard_links(bench: Bench) -> lqcd.GaugeField:
    lattice = bench.lattice(gpu=(24, 24, 24, 48), cpu=(16, 16, 16, 16))
    return hot_start_quenched(lattice, 200 if bench.on_gpu else 50)


def moved(U: lqcd.GaugeField, momenta: lqcd.MatrixField) -> tuple[lqcd.GaugeField, lqcd.MatrixField]:
    """A tenth of a trajectory. The gauge action alone moves the links, so they stay in their ensemble."""
    return lqcd.OMF4([lqcd.GaugeAction(6.0)], 1).integrate(U, momenta, 0.1)


def check_solution(D: lqcd.Dirac, x: lqcd.SpinorField, b: lqcd.SpinorField) -> None:
    check("a solve", ((D @ x - b).norm2() / b.norm2()) ** 0.5, 1.001e-10)


def _timed(D: lqcd.Dirac, b: lqcd.SpinorField, method: object, maxiter: int = 100000) -> lqcd.Solution:
    with contextlib.suppress(lqcd.ConvergenceError):
        D.solve(b, method=method, maxiter=2, progress=False)
    solution = D.solve(b, method=method, maxiter=maxiter, progress=False)
    check_solution(D, solution.x, b)
    return solution


def _fastest_krylov(D: lqcd.Dirac, b: lqcd.SpinorField) -> tuple[float, int, str]:
    """CG, unless BiCGStab beats it. That is timed if it makes headway in a tenth of CG's iterations."""
    solutions = {"CG": _timed(D, b, "cg")}
    with contextlib.suppress(lqcd.ConvergenceError):
        iterations = solutions["CG"].iterations
        D.solve(b, method="bicgstab", rtol=WARM_UP, maxiter=iterations // 10, progress=False)
        solutions["BiCGStab"] = _timed(D, b, "bicgstab", iterations)
    return min((solution.seconds, solution.iterations, name) for name, solution in solutions.items())


def rows(bench: Bench) -> Iterator[Row]:
    methods = [name for name in ("Krylov", "3 levels", "2 levels") if bench.wants(f"multigrid/{name}/mu")]
    if not methods:
        return
    U = standard_links(bench)
    operators, b = {mu: lqcd.Dirac(U, mu=mu, **ACTION) for mu in MUS}, lqcd.point_source(U.lattice)[0, 0]
    for name in methods:
        mg = (
            None
            if name == "Krylov"
            else lqcd.Multigrid(operators[MUS[-1]], levels=int(name[0]), progress=False)
        )
        for mu, D in operators.items():
            if mg is None:
                seconds, iterations, method = _fastest_krylov(D, b)
            else:
                solution = _timed(D, b, mg)
                seconds, iterations, method = solution.seconds, solution.iterations, "GCR"
            yield Row(f"multigrid/{name}/mu={mu}", seconds, note=f"{iterations} iterations of {method}")
