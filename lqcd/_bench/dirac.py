"""The hopping kernels, checked against shifts and products of whole fields."""

import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import lqcd
from lqcd._bench.kernels import CPU_EXTENTS, CSW, GPU_EXTENTS, KAPPA, difference
from lqcd._bench.timing import Bench, Row, check, seconds

TOLERANCE = {"double": 1e-13, "single": 2e-6, "half": 5e-4}
REAL_BYTES = {"double": 8, "single": 4, "half": 2}
ACTIONS: dict[str, dict[str, Any]] = {
    "wilson": {},
    "clover": {"csw": CSW},
    "doublet": {"mu": 0.1, "epsilon": 0.05},
}


class Work(NamedTuple):
    action: str = "wilson"
    reconstruct: int = 12
    sources: int = 1
    schur: bool = False
    extents: tuple[int, ...] | None = None
    force_halo: str = ""

    def floor_bytes(self, precision: str) -> float:
        """What a site of one parity must move, for each source."""
        scale = 4 * (precision == "half")
        spinor = (24 * REAL_BYTES[precision] + scale) * (2 if self.action == "doublet" else 1)
        shared = 8 * self.reconstruct * REAL_BYTES[precision]
        shared += (56 * REAL_BYTES[precision] + scale) * (self.action == "clover")
        hop = 2 * spinor + shared / self.sources
        return 2 * hop + spinor if self.schur else hop


WORK = {
    "dslash/wilson": Work(),
    "dslash/18-reals": Work(reconstruct=18),
    "dslash/8-reals": Work(reconstruct=8),
    "dslash/12-sources": Work(sources=12),
    "dslash/clover": Work("clover"),
    "dslash/doublet": Work("doublet"),
    "schur/wilson": Work(schur=True),
    "schur/clover": Work("clover", schur=True),
    "schur/doublet": Work("doublet", schur=True),
    "dslash/16^4": Work(extents=(16, 16, 16, 16)),
    "dslash/24^3x48": Work(extents=(24, 24, 24, 48)),
    "dslash/48^3x96": Work(extents=(48, 48, 48, 96)),
    "halo/zt": Work(force_halo="zt"),
    "halo/xyzt": Work(force_halo="xyzt"),
}


def _plain_dslash(D: lqcd.Dirac, psi: lqcd.SpinorField) -> lqcd.SpinorField:
    terms = []
    for mu, gamma in enumerate(("gx", "gy", "gz", "gt")):
        ahead, behind = D.U[mu] @ psi.shift(mu), (D.U[mu].H @ psi).shift(mu, -1)
        terms.append(ahead + behind + (behind - ahead).gamma(gamma))
    return D.local_inverse @ sum(terms[1:], terms[0])


def row(name: str, work: Work, U: lqcd.GaugeField, precision: str) -> Row:
    lattice, action = U.lattice, ACTIONS[work.action]
    exact = lqcd.SpinorField.gaussian(
        lattice, 1, (work.sources, 1 + (work.action == "doublet")), parity="even"
    )
    D = lqcd.Dirac(U.convert(precision=precision, reconstruct=work.reconstruct), kappa=KAPPA, **action)
    psi, apply = exact.convert(precision=precision), D.schur().apply if work.schur else D.dslash
    out = apply(psi)
    time = seconds(lattice, functools.partial(apply, psi, out=out)) / work.sources

    plain = lqcd.Dirac(U, kappa=KAPPA, **action)
    expected = _plain_dslash(plain, exact[-1])
    if work.schur:
        expected = exact[-1] - KAPPA**2 * _plain_dslash(plain, expected)
    check(name, difference(out[-1], expected), TOLERANCE[precision])
    sites = lattice.volume // 2
    return Row(
        name, time, bytes=work.floor_bytes(precision) * sites, note=f"{1e9 * time / sites:.3g} ns a site"
    )


def rows(bench: Bench) -> Iterator[Row]:
    U = None
    for topic, work in WORK.items():
        for precision in ("single",) if work.force_halo else TOLERANCE:
            if not bench.wants(name := f"{topic}/{precision}"):
                continue
            if work.extents and not bench.on_gpu and work.extents > CPU_EXTENTS:
                continue
            sizes = Bench(bench.device, bench.comm, work.extents) if work.extents else bench
            lattice = sizes.lattice(GPU_EXTENTS, CPU_EXTENTS, force_halo=work.force_halo)
            if U is None or U.lattice != lattice:
                U = lqcd.GaugeField.random(lattice, 0, width=0.4)
            yield row(name, work, U, precision)
