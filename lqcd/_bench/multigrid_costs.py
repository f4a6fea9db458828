"""The time and memory of each thing that multigrid does, at the lightest mass."""

import statistics
from collections.abc import Callable, Iterator

import lqcd
from lqcd._bench.multigrid import ACTION, MUS, check_solution, moved, standard_links
from lqcd._bench.solves import hot_start_quenched
from lqcd._bench.timing import Bench, Row, seconds_once
from lqcd._runtime import core
from lqcd._runtime.lattice import block_of

PARTS = ("set-up", "solve", "memory", "12 columns", "new mass", "new links", "refresh")
DRIFT = 0.05  # of the links without a force, which is too much for the coarse operators but not the vectors


def _peak_gigabytes(lattice: lqcd.Lattice) -> float:
    return core.memory_usage(block_of(lattice).device)[2] / 1e9


def _solve(D: lqcd.Dirac, b: lqcd.SpinorField, mg: lqcd.Multigrid) -> lqcd.Solution:
    return D.solve(b, method=mg, progress=False)


def _beyond_solve(
    name: str, D: lqcd.Dirac, b: lqcd.SpinorField, prepared: Callable[[], lqcd.Multigrid]
) -> Row:
    """The time of `prepared` and of a first solve, less that of a second."""
    preparing, mg = seconds_once(D.lattice, prepared)
    first, solution = seconds_once(D.lattice, lambda: _solve(D, b, mg))
    second, _ = seconds_once(D.lattice, lambda: _solve(D, b, mg))
    check_solution(D, solution.x, b)
    return Row(f"multigrid/{name}", preparing + first - second, note=f"then {solution.iterations} iterations")


def _lightest(U: lqcd.GaugeField) -> lqcd.Dirac:
    return lqcd.Dirac(U, mu=MUS[-1], **ACTION)


def _reuse(D: lqcd.Dirac, b: lqcd.SpinorField, mg: lqcd.Multigrid) -> list[Row]:
    momenta = lqcd.MatrixField.momenta(D.lattice, 2)
    nearby, later = _lightest(D.U.evolved(momenta, DRIFT)), _lightest(moved(D.U, momenta)[0])

    def refreshed() -> lqcd.Multigrid:
        mg.refresh(later, progress=False)
        return mg

    rows = [
        _beyond_solve("new mass", D.replace(mu=2 * D.mu), b, lambda: mg),
        _beyond_solve("new links", nearby, b, lambda: mg),
        _beyond_solve("refresh", later, b, refreshed),
    ]
    if "1 of the vectors, 1 of the coarse operators alone" not in str(mg):
        raise lqcd.Error(f"multigrid did not renew what was to be timed:\n{mg}")
    return rows


def _standard_rows(bench: Bench) -> Iterator[Row]:
    D = _lightest(standard_links(bench))
    lattice, b = D.lattice, lqcd.point_source(D.lattice)[0, 0]
    if bench.on_gpu:  # compiles and tunes the kernels
        _reuse(D, b, lqcd.Multigrid(D, progress=False))
    D, made = _lightest(standard_links(bench)), list[lqcd.Multigrid]()
    lqcd.release_memory()

    def set_up() -> lqcd.Multigrid:
        made.append(lqcd.Multigrid(D, progress=False))
        return made[0]

    yield _beyond_solve("set-up", D, b, set_up)
    times = [seconds_once(lattice, lambda: _solve(D, b, made[0]).iterations) for _ in range(5)]
    yield Row(
        "multigrid/solve", statistics.median(time for time, _ in times), note=f"{times[0][1]} iterations"
    )
    yield Row("multigrid/memory", _peak_gigabytes(lattice), "GB", note="the peak, in all")
    if bench.wants("multigrid/12 columns"):
        sources = lqcd.point_source(lattice)
        _solve(D, sources, made[0])
        time, solution = seconds_once(lattice, lambda: _solve(D, sources, made[0]))
        peak = _peak_gigabytes(lattice)
        check_solution(D, solution.x, sources)
        yield Row("multigrid/12 columns", time, note=f"{solution.iterations} iterations")
        yield Row("multigrid/12 columns/memory", peak, "GB", note="the peak, in all")
    yield from _reuse(D, b, made[0])


def _large_memory(bench: Bench) -> Row:
    lattice = bench.lattice(gpu=(32, 32, 32, 64), cpu=(16, 16, 16, 32))
    D, b = _lightest(hot_start_quenched(lattice, 50)), lqcd.SpinorField.gaussian(lattice, 1)
    lqcd.release_memory()
    solution = _solve(D, b, lqcd.Multigrid(D, progress=False))
    check_solution(D, solution.x, b)
    note = f"the peak on {'x'.join(map(str, lattice.extents))}; {solution.iterations} iterations"
    return Row("multigrid/large/memory", _peak_gigabytes(lattice), "GB", note=note)


def rows(bench: Bench) -> Iterator[Row]:
    if bench.wants(*(f"multigrid/{part}" for part in PARTS)):
        yield from _standard_rows(bench)
    if bench.wants("multigrid/large/memory"):
        yield _large_memory(bench)
