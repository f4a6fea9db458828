"""Moebius domain-wall quarks: the even-odd operator, CG on it, and a whole propagator."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

import lqcd
from lqcd._bench.dirac import TOLERANCE, Work
from lqcd._bench.kernels import difference
from lqcd._bench.timing import Bench, Row, check, seconds
from lqcd._fields.batched import mixed
from lqcd._runtime import core
from lqcd._runtime.lattice import block_of

GPU_EXTENTS, CPU_EXTENTS = (24, 24, 24, 48), (16, 16, 16, 16)
MASS, LS, M5, B5, C5 = 0.01, 12, 1.8, 1.5, 0.5
QUARKS: dict[str, Any] = {"mass": MASS, "Ls": LS, "M5": M5, "b5": B5, "c5": C5}
RTOL = 1e-6


def _along_s(matrix: np.ndarray, psi: lqcd.SpinorField) -> lqcd.SpinorField:
    """The matrix on the upper chirality, and its transpose on the lower."""
    slices, upper = np.tile(np.arange(LS), (LS, 1)), psi.gamma(np.diag([1, 1, 0, 0]))
    return mixed(upper, slices, matrix) + mixed(psi - upper, slices, matrix.T)


def _plain_schur(U: lqcd.GaugeField, psi: lqcd.SpinorField) -> lqcd.SpinorField:
    """By dense matrices along s, and Wilson's own kernel."""
    one, L = np.eye(LS), np.eye(LS, k=-1) - MASS * np.eye(LS, k=LS - 1)
    B, hop, term = B5 * one + C5 * L, lqcd.Dirac(U, kappa=0.5).hop, psi
    for _ in range(2):
        term = _along_s(np.linalg.inv((4 - M5) * B + one - L), hop @ _along_s(B, term))
    return psi - term / 4


def _schur(name: str, U: lqcd.GaugeField, precision: str) -> Row:
    exact = lqcd.SpinorField.gaussian(U.lattice, 1, (LS,), parity="even")
    S, psi = (
        lqcd.Moebius(U.convert(precision=precision), **QUARKS).schur(),
        exact.convert(precision=precision),
    )
    out = S @ psi
    time = seconds(U.lattice, functools.partial(S.apply, psi, out=out))
    check(name, difference(out, _plain_schur(U, exact)), TOLERANCE[precision])
    spinors = LS * U.lattice.volume // 2
    floor = Work(sources=LS, schur=True).floor_bytes(precision) * spinors
    return Row(name, time, bytes=floor, note=f"{1e9 * time / spinors:.3g} ns a site and slice")


def _iteration(name: str, U: lqcd.GaugeField, sloppy: str) -> Row:
    D = lqcd.Moebius(U, **QUARKS)
    b = D.import_source(lqcd.point_source(U.lattice)[0, 0])
    D.solve(b, rtol=1e-2, sloppy=sloppy, progress=False)
    solution = D.solve(b, rtol=RTOL, sloppy=sloppy, progress=False)
    check(name, difference(D @ solution.x, b), RTOL)
    note = f"an iteration; {solution.iterations} in {solution.seconds:.3g} s"
    return Row(name, solution.seconds / solution.iterations, note=note)


def _propagator(name: str, U: lqcd.GaugeField) -> Iterator[Row]:
    """Of a heavy quark, since the memory does not depend on the mass."""
    lqcd.release_memory()
    D, source = lqcd.Moebius(U, **QUARKS).replace(mass=0.5), lqcd.point_source(U.lattice)
    S = D.propagator(source, progress=False)
    peak = core.memory_usage(block_of(U.lattice).device)[2]
    last = D.export_solution(D.solve(D.import_source(source[3, 2]), progress=False).x)
    check(name, difference(S[3, 2], last), 1e-8)
    yield Row(name, peak / 1e9, "GB", note="12 columns; all fields, links and source included")


def rows(bench: Bench) -> Iterator[Row]:
    @functools.cache
    def links() -> lqcd.GaugeField:
        U = lqcd.GaugeField.random(bench.lattice(GPU_EXTENTS, CPU_EXTENTS), 0, width=0.4)
        return U.convert(reconstruct=12)

    for topic, row in (("schur", _schur), ("cg", _iteration)):
        for precision in TOLERANCE:
            if bench.wants(name := f"moebius/{topic}/{precision}") and (bench.on_gpu or precision != "half"):
                yield row(name, links(), precision)
    if bench.on_gpu and bench.wants(name := "moebius/propagator/memory"):
        yield from _propagator(name, links())
