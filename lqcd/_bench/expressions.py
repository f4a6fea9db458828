"""Generated kernels beside the hand-written ones that give the same result."""

import functools
import itertools
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import lqcd
from lqcd._bench.timing import Bench, Row, check, seconds
from lqcd._differences import relative_distance
from lqcd._runtime.lattice import is_whole

GPU_EXTENTS, CPU_EXTENTS = (24, 24, 24, 48), (16, 16, 16, 32)
SMALL_EXTENTS = (8, 8, 8, 16)  # for propagators on the CPU
BETA, RHO, STOUT_STEPS = 6.0, 0.1, 3
GAMMAS = ["".join(g) or "1" for n in range(5) for g in itertools.combinations(("gx", "gy", "gz", "gt"), n)]
MOMENTA = [p for p in itertools.product((-1, 0, 1), repeat=3) if np.dot(p, p) < 3]
EPSILON = np.cross(np.eye(3)[:, None], np.eye(3))

Pair = tuple[Callable[[], Any], Callable[[], Any]]  # generated, and written by hand


def mean_plaquette(U: lqcd.GaugeField) -> float:
    loops = (U[mu] @ U[nu].shift(mu) @ U[mu].shift(nu).H @ U[nu].H for mu in range(4) for nu in range(mu))
    return sum(loop.trace().sum().real for loop in loops) / (18 * U.lattice.volume)


def _plaquette(U: lqcd.GaugeField) -> Pair:
    return functools.partial(lqcd.jit(mean_plaquette), U), lambda: U.plaquette().total


def _force(U: lqcd.GaugeField) -> Pair:
    term = lqcd.Action(lambda V: 6 * BETA * V.lattice.volume * (1 - mean_plaquette(V)))
    return functools.partial(term.force, U), functools.partial(lqcd.GaugeAction(BETA).force, U)


class _Charge:
    """The term Q, with a force that is derived by hand and written in field algebra."""

    def refresh(self, U: lqcd.GaugeField, rng: lqcd.Random) -> None:
        pass

    def action(self, U: lqcd.GaugeField) -> float:
        return U.topological_charge()

    def force(self, U: lqcd.GaugeField) -> lqcd.MatrixField:
        u, strength = list(U), U.field_strength().traceless_antihermitian()
        staples: list[Any] = [0] * 4
        for plane, (first, second) in enumerate((mu, nu) for mu in range(4) for nu in range(mu)):
            dual = strength[5 - plane] * (-1 if plane in (1, 4) else 1)
            for mu, nu, g in ((first, second, dual), (second, first, -dual)):
                # The dual field strength goes on each corner of the staples above and below the link.
                side = g @ u[nu] + u[nu] @ g.shift(nu)
                far, far_side = u[nu].shift(mu), side.shift(mu)
                top = u[mu].shift(nu).H
                above = (far_side @ top @ u[nu].H) - (far @ top @ side.H)
                below = (far.H @ u[mu].H @ side) - (far_side.H @ u[mu].H @ u[nu])
                staples[mu] += above - below.shift(nu, -1)
        return (U[:] @ lqcd.MatrixField.stack(staples)).traceless_antihermitian() * (-1 / (32 * np.pi**2))


def _smeared_charge(U: lqcd.GaugeField) -> Pair:
    term = lqcd.Action(lambda V: V.stout(RHO, STOUT_STEPS).topological_charge())
    by_hand = lqcd.Stout(_Charge(), rho=RHO, steps=STOUT_STEPS)
    return functools.partial(term.force, U), functools.partial(by_hand.force, U)


def _propagators(lattice: lqcd.Lattice) -> list[lqcd.SpinorField]:
    return [lqcd.SpinorField.gaussian(lattice, seed, (4, 3)) for seed in (1, 2)]


def _nucleon(lattice: lqcd.Lattice) -> Pair:
    (up, down), diquark = _propagators(lattice), lqcd.gamma("gygtg5")
    constants = EPSILON, EPSILON, diquark, diquark, (lqcd.gamma("1") + lqcd.gamma("gt")) / 2

    def contracted() -> np.ndarray:
        direct = lqcd.contract("abc,ABC,st,ST,Uu,SAsa,TBtb,UCuc->", *constants, up, down, up)
        return direct - lqcd.contract("abc,ABC,st,ST,Uu,SAuc,TBtb,UCsa->", *constants, up, down, up)

    return contracted, functools.partial(lqcd.nucleon, up, down)


def _compared(name: str, lattice: lqcd.Lattice, pair: Pair) -> Row:
    generated, by_hand = pair
    expected, start = by_hand(), time.perf_counter()
    result = generated()
    first = time.perf_counter() - start
    check(name, relative_distance(result, expected), 1e-11)
    own, other = seconds(lattice, generated), seconds(lattice, by_hand)
    return Row(
        name, own, note=f"{own / other:.2f} times {1e3 * other:.3g} ms by hand; first call {first:.1f} s"
    )


def _mesons(bench: Bench, name: str, lattice: lqcd.Lattice) -> Row:
    (S1, S2), gammas = _propagators(lattice), lqcd.gamma(GAMMAS)

    def call() -> np.ndarray:
        return lqcd.contract("scak,gab,scbk->g", S2.conj(), gammas, S1, momenta=MOMENTA)

    density = lqcd.ScalarField.plane_wave(lattice, [-n for n in MOMENTA[2]]) * S2.inner(S1.gamma(GAMMAS[5]))
    check(name, relative_distance(call()[5, 2], density.slice_sums().sum(axis=(0, 1))), 1e-12)
    own, note = seconds(lattice, call), ""
    if not bench.on_gpu and is_whole(lattice):
        waves = np.array([lqcd.ScalarField.plane_wave(lattice, p).to_array()[0].conj() for p in MOMENTA])
        first, second = S1.to_array(), S2.to_array()

        def in_numpy() -> np.ndarray:
            return np.einsum(
                "sctzyxak,gab,sctzyxbk,pzyx->gpt", second.conj(), gammas, first, waves, optimize=True
            )

        note = f"{seconds(lattice, in_numpy, 3) / own:.1f} times as fast as numpy.einsum"
    return Row(name, own, bytes=2 * S1.nbytes, note=note)


ON_LINKS = {
    "expression/plaquette": _plaquette,
    "expression/gauge-force": _force,
    "expression/smeared-charge-force": _smeared_charge,
}


def rows(bench: Bench) -> Iterator[Row]:
    if bench.wants(*ON_LINKS):
        U = lqcd.GaugeField.random(bench.lattice(gpu=GPU_EXTENTS, cpu=CPU_EXTENTS), 0, width=0.4)
        for name in filter(bench.wants, ON_LINKS):
            yield _compared(name, U.lattice, ON_LINKS[name](U))
    if bench.wants(name := "contract/16-gammas-19-momenta"):
        yield _mesons(bench, name, bench.lattice(gpu=GPU_EXTENTS, cpu=SMALL_EXTENTS))
    if bench.wants(name := "contract/nucleon"):
        lattice = bench.lattice(gpu=GPU_EXTENTS, cpu=SMALL_EXTENTS)
        yield _compared(name, lattice, _nucleon(lattice))
