"""The copy that sets the floor, and the kernels that prepare a Dirac operator."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

import lqcd
from lqcd._bench.timing import Bench, Row, check, seconds
from lqcd._fields.batched import products

GPU_EXTENTS, CPU_EXTENTS = (32, 32, 32, 64), (16, 16, 16, 32)
KAPPA, CSW = 0.125, 1.0
NAMES = ("links/plaquette", "links/from-even-odd", "clover/from-links", "clover/inverse")


def difference(field: Any, expected: Any) -> float:
    """The relative one, of fields that stay on their device."""
    return ((field.convert(precision="double") - expected).norm2() / expected.norm2()) ** 0.5


def copy_bandwidth(bench: Bench) -> float:
    """Bytes read and written a second, by all ranks, in a copy of a field far larger than the cache."""
    lattice = Bench(bench.device, bench.comm).lattice(gpu=GPU_EXTENTS, cpu=(24, 24, 24, 48))
    psi = lqcd.SpinorField.gaussian(lattice, 0, 2)
    check("copy", difference(psi.copy(), psi), 0)
    return 2 * psi.nbytes * math.prod(lattice.grid) / seconds(lattice, psi.copy)


def _plaquette(name: str, U: lqcd.GaugeField) -> Row:
    overlap = 0.0
    for mu in range(4):
        for nu in range(mu):
            one_way, other_way = U[mu] @ U[nu].shift(mu), U[nu] @ U[mu].shift(nu)
            overlap += products(one_way, other_way)[0]
    check(name, abs(U.plaquette().total - overlap / (18 * U.lattice.volume)), 1e-12)
    return Row(name, seconds(U.lattice, U.plaquette), bytes=4 * 18 * 8 * U.lattice.volume)


def _from_even_odd(name: str, U: lqcd.GaugeField) -> Row:
    array = U.to_array("even_odd", device=U.lattice.device)

    def read() -> lqcd.GaugeField:
        return lqcd.GaugeField.from_array(U.lattice, array, order="even_odd")

    check(name, (read()[:] - U[:]).norm2(), 0)
    return Row(name, seconds(U.lattice, read), bytes=2 * 4 * 18 * 8 * U.lattice.volume)


def _clover_from_links(name: str, U: lqcd.GaugeField) -> Row:
    def make() -> lqcd.CloverField:
        return lqcd.CloverField.from_gauge(U, KAPPA * CSW)

    psi = lqcd.SpinorField.gaussian(U.lattice, 1)
    expected = psi.copy()
    for plane, strength in zip(
        ("gygx", "gzgx", "gzgy", "gtgx", "gtgy", "gtgz"), U.field_strength(), strict=True
    ):
        expected -= KAPPA * CSW * (strength @ psi.gamma(plane))
    check(name, difference(make() @ psi, expected), 1e-13)
    return Row(name, seconds(U.lattice, make), bytes=(72 + 56) * 8 * U.lattice.volume)


def _clover_inverse(name: str, U: lqcd.GaugeField) -> Row:
    clover, psi = lqcd.CloverField.from_gauge(U, KAPPA * CSW), lqcd.SpinorField.gaussian(U.lattice, 1)
    inverse = clover.inverse()
    check(name, difference(inverse @ (clover @ psi), psi), 1e-13)
    check(name, abs(np.sum([clover.log_det(), inverse.log_det()])) / U.lattice.volume, 1e-13)
    return Row(name, seconds(U.lattice, clover.inverse), bytes=(56 + 72) * 8 * U.lattice.volume)


def rows(bench: Bench) -> Iterator[Row]:
    if not bench.wants(*NAMES):
        return
    U = lqcd.GaugeField.random(bench.lattice(GPU_EXTENTS, CPU_EXTENTS), 0, width=0.4)
    for name, row in zip(
        NAMES, (_plaquette, _from_even_odd, _clover_from_links, _clover_inverse), strict=True
    ):
        if bench.wants(name):
            yield row(name, U)
