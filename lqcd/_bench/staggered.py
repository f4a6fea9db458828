"""Staggered quarks: hopping terms, checked against shifts and products of whole fields, links and solves."""

import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import lqcd
from lqcd._bench.dirac import REAL_BYTES, TOLERANCE
from lqcd._bench.kernels import CPU_EXTENTS, GPU_EXTENTS, difference
from lqcd._bench.timing import Bench, Row, check, seconds

MASS = 0.02


class Work(NamedTuple):
    action: type[lqcd.Staggered]
    reconstruct: int
    sources: int = 1
    force_halo: str = ""

    def floor_bytes(self, precision: str) -> float:
        """What a site of one parity must move, for each source."""
        vector = 6 * REAL_BYTES[precision] + 4 * (precision == "half")
        links = 8 * (self.reconstruct + 18 * (self.action is lqcd.HISQ)) * REAL_BYTES[precision]
        return 2 * vector + links / self.sources


WORK = {
    "staggered/naive/12-reals": Work(lqcd.Staggered, 12),
    "staggered/naive/9-reals": Work(lqcd.Staggered, 9),
    "staggered/hisq/12-reals": Work(lqcd.HISQ, 12),
    "staggered/hisq/9-reals": Work(lqcd.HISQ, 9),
    "staggered/hisq/12-sources": Work(lqcd.HISQ, 9, sources=12),
    "staggered/hisq/halo-zt": Work(lqcd.HISQ, 9, force_halo="zt"),
}


def _plain_hop(D: lqcd.Staggered, chi: lqcd.ColorField) -> lqcd.ColorField:
    hops: dict[int, Any] = {1: D.fat, 3: D.long} if isinstance(D, lqcd.HISQ) else {1: D.U}
    total, eta = 0 * chi, lqcd.ScalarField.plane_wave(D.lattice, (0, 0, 0))
    for mu in (3, 0, 1, 2):
        for steps, links in hops.items():
            total += eta * (links[mu] @ chi.shift(mu, steps) - (links[mu].H @ chi).shift(mu, -steps))
        eta = eta * lqcd.ScalarField.plane_wave(
            D.lattice, [D.lattice.extents[nu] / 2 * (nu == mu) for nu in range(4)]
        )
    return total


def _hop_row(name: str, work: Work, exact: lqcd.GaugeField, U: lqcd.GaugeField) -> Row:
    lattice, precision = U.lattice, U.precision
    sources = lqcd.ColorField.gaussian(lattice, 1, work.sources, parity="even")
    hop = work.action(U, mass=MASS, reconstruct=work.reconstruct).hop
    chi = sources.convert(precision=precision)
    out = hop @ chi
    time = seconds(lattice, functools.partial(hop.apply, chi, out=out)) / work.sources
    expected = _plain_hop(work.action(exact, mass=MASS), sources[-1])
    check(name, difference(out[-1], expected), TOLERANCE[precision])
    sites = lattice.volume // 2
    return Row(
        name, time, bytes=work.floor_bytes(precision) * sites, note=f"{1e9 * time / sites:.3g} ns a site"
    )


def _links_row(name: str, U: lqcd.GaugeField) -> Row:
    """An operator makes its links on its first use, which is here a hop."""
    chi, results = lqcd.ColorField.gaussian(U.lattice, 1, parity="even"), list[lqcd.ColorField]()

    def first_hop() -> None:
        results[:] = [lqcd.HISQ(lqcd.GaugeField.from_matrices(matrices), mass=MASS).hop @ chi]

    matrices = lqcd.MatrixField.stack(U[mu] for mu in range(4))
    time = seconds(U.lattice, first_hop, 3)
    check(name, difference(results[0], _plain_hop(lqcd.HISQ(U, mass=MASS), chi)), TOLERANCE["double"])
    return Row(name, time, note="from thin links, with a copy of those and the first hop")


def _cg_row(name: str, U: lqcd.GaugeField, sloppy: str) -> Row:
    D, solutions = lqcd.HISQ(U, mass=MASS), list[lqcd.Solution]()
    b = lqcd.ColorField.gaussian(U.lattice, 1)

    def solve() -> None:
        solutions[:] = [D.solve(b, sloppy=sloppy, progress=False)]

    time, iterations = seconds(U.lattice, solve, 1), solutions[0].iterations
    check(name, difference(D @ solutions[0].x, b), 1e-10)
    return Row(name, time / iterations, note=f"an iteration; {iterations} in {time:.3g} s")


def rows(bench: Bench) -> Iterator[Row]:
    @functools.lru_cache(4)
    def links(halo: str = "", precision: str = "double") -> lqcd.GaugeField:
        if precision != "double":
            return links(halo, "double").convert(precision=precision)
        return lqcd.GaugeField.random(bench.lattice(GPU_EXTENTS, CPU_EXTENTS, force_halo=halo), 0, width=0.4)

    if bench.wants(name := "staggered/links"):
        yield _links_row(name, links("", "double"))
    for sloppy in ("half", "single", "double")[not bench.on_gpu :]:
        if bench.wants(name := f"staggered/cg/{sloppy}"):
            yield _cg_row(name, links("", "double"), sloppy)
    for topic, work in WORK.items():
        for precision in ("single",) if work.force_halo else TOLERANCE:
            if bench.wants(name := f"{topic}/{precision}"):
                yield _hop_row(
                    name, work, links(work.force_halo, "double"), links(work.force_halo, precision)
                )
