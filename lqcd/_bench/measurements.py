"""Smearing, the flow and contractions. Each is checked against the algebra of fields, or by a symmetry."""

import functools
from collections.abc import Callable, Iterator

import lqcd
from lqcd._bench.kernels import difference
from lqcd._bench.timing import Bench, Row, check, seconds
from lqcd._differences import relative_distance
from lqcd._gauge.flow import flow_step

GPU_EXTENTS, CPU_EXTENTS = (24, 24, 24, 48), (12, 12, 12, 16)
LINK, PACKED, PROPAGATOR = 4 * 18 * 8, 4 * 10 * 8, 12 * 24 * 8  # bytes a site
STEP = 0.02

# What is timed, the relative error of its result, and the bytes that it must move for a site.
Work = tuple[Callable[[], object], float, int]


def _generator(links: lqcd.MatrixField) -> lqcd.MatrixField:
    """Z of the flow, the traceless anti-Hermitian part of staples U†."""
    u, loops = list(links), []
    for mu in range(4):
        staples = 0 * u[mu]
        for nu in {0, 1, 2, 3} - {mu}:
            far = u[nu].shift(mu)
            staples += u[nu] @ u[mu].shift(nu) @ far.H + (u[nu].H @ u[mu] @ far).shift(nu, -1)
        loops.append(staples @ u[mu].H)
    return lqcd.MatrixField.stack(loops).traceless_antihermitian()


def _stout(U: lqcd.GaugeField) -> Work:
    call = functools.partial(U.stout, 0.1)
    return call, difference(call()[:], (0.1 * _generator(U[:])).exp() @ U[:]), 2 * LINK


def _flow_step(U: lqcd.GaugeField) -> Work:
    links = U[:]
    exponent = 0 * links
    for weight, carry in ((1 / 4, 0), (8 / 9, -17 / 9), (3 / 4, -1)):
        exponent = weight * STEP * _generator(links) + carry * exponent
        links = exponent.exp() @ links
    call = functools.partial(flow_step, U, STEP)
    return call, difference(call()[0][:], links), 6 * LINK + 5 * PACKED


def _energy(U: lqcd.GaugeField) -> Work:
    expected = U.field_strength().traceless_antihermitian().norm2() / U.lattice.volume
    return U.energy, abs(U.energy() / expected - 1), LINK


def _smear(U: lqcd.GaugeField) -> Work:
    psi = lqcd.SpinorField.gaussian(U.lattice, 1, (4, 3))
    call, last = functools.partial(lqcd.smear, psi, U, 0.1, 1), psi[3, 2]
    expected = 0.4 * last
    for mu in range(3):
        expected += 0.1 * (U[mu] @ last.shift(mu) + (U[mu].H @ last).shift(mu, -1))
    return call, difference(call()[3, 2], expected), 2 * PROPAGATOR + 3 * LINK // 4


def _meson(U: lqcd.GaugeField) -> Work:
    S1, S2 = (lqcd.SpinorField.gaussian(U.lattice, seed, (4, 3)) for seed in (1, 2))
    call = functools.partial(lqcd.meson, S1, S2, sink="gx", momentum=(1, 0, 0))
    density = lqcd.ScalarField.plane_wave(U.lattice, (-1, 0, 0)) * S2.inner(S1.gamma("g5gx"))
    return call, relative_distance(call(), density.slice_sums().sum(axis=(0, 1))), 2 * PROPAGATOR


def _nucleon(U: lqcd.GaugeField) -> Work:
    up, down = (lqcd.SpinorField.gaussian(U.lattice, seed, (4, 3)) for seed in (1, 2))
    call = functools.partial(lqcd.nucleon, up, down)
    return call, relative_distance(lqcd.nucleon(U[0] @ up, U[0] @ down), call()), 2 * PROPAGATOR


WORK = {
    "measure/stout-step": _stout,
    "measure/flow-step": _flow_step,
    "measure/energy-and-charge": _energy,
    "measure/gaussian-step-12-columns": _smear,
    "measure/meson": _meson,
    "measure/nucleon": _nucleon,
}


def rows(bench: Bench) -> Iterator[Row]:
    if not bench.wants(*WORK):
        return
    lattice = bench.lattice(gpu=GPU_EXTENTS, cpu=CPU_EXTENTS)
    U = lqcd.GaugeField.random(lattice, 0, width=0.4)
    for name in filter(bench.wants, WORK):
        call, error, site_bytes = WORK[name](U)
        check(name, error, 1e-12)
        yield Row(name, seconds(lattice, call), bytes=site_bytes * lattice.volume)
