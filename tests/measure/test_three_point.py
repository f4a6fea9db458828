"""Sequential sources and distillation, against what they must equal exactly."""

import functools
import itertools

import numpy as np
import pytest
from support import assert_close, make_lattice, make_links, noise

import lqcd

pytestmark = pytest.mark.split
SINK, RTOL = 3, 1e-13


@functools.cache
def quarks():
    """An operator, and propagators of two masses from one point."""
    U = make_links(make_lattice((4, 4, 4, 8)))
    D, heavier = (lqcd.Dirac(U, kappa=kappa, csw=1.0) for kappa in (0.11, 0.1))
    return D, *(op.propagator(lqcd.point_source(U.lattice), rtol=RTOL) for op in (D, heavier))


def charge(S, source):
    """The conserved current's matrix element between source and sink, less that beyond the sink."""
    D = quarks()[0]
    B, link, one, gt = D.propagator(source, rtol=RTOL), D.U[3], *lqcd.gamma(["1", "gt"])
    forwards = lqcd.meson(link.H @ S, B.shift(3), sink=(one + gt) / 2)
    current = forwards - lqcd.meson(link @ S.shift(3), B, sink=(one - gt) / 2)
    return current[:SINK] - current[-2]


def test_the_conserved_current_gives_the_pion_and_the_proton_charge_one():
    _, S, other = quarks()
    momentum = (1, 0, 0)
    up = charge(S, lqcd.sequential_meson_source(other, SINK, momentum=momentum))
    assert_close(up / lqcd.meson(S, other, momentum=momentum)[SINK], np.ones(SINK), 1e-8)
    up = charge(S, lqcd.sequential_nucleon_source(S, other, SINK, "up")) / lqcd.nucleon(S, other)[SINK]
    down = charge(S, lqcd.sequential_nucleon_source(other, S, SINK, "down")) / lqcd.nucleon(other, S)[SINK]
    assert_close([up, down], [np.full(SINK, 2), np.ones(SINK)], 1e-8)


def test_a_sequential_source_equals_a_solve_through_the_current():
    D, S, other = quarks()
    current, q, t = noise(4, 4), (0, 1, 0), 1
    at_current = lqcd.ScalarField.plane_wave(D.lattice, np.negative(q), t) * S.gamma(current)
    struck = D.propagator(at_current, rtol=RTOL)

    def three_point(source):
        return lqcd.meson(S, D.propagator(source, rtol=RTOL), sink=current, momentum=q)[t]

    meson = {"source": noise(4, 4, seed=1), "sink": noise(4, 4, seed=2), "momentum": (1, 0, 0)}
    measured = three_point(lqcd.sequential_meson_source(other, SINK, **meson))
    assert_close(measured, lqcd.meson(struck, other, **meson)[SINK], 1e-9)
    nucleon = {"projector": [lqcd.gamma("gzg5"), 1j * lqcd.gamma("gtgzg5")], "momentum": (0, 0, 1)}
    expected = lqcd.nucleon(other, struck, **nucleon).sum(axis=0)[SINK]
    nucleon["projector"] = sum(nucleon["projector"])
    assert_close(
        three_point(lqcd.sequential_nucleon_source(other, S, SINK, "down", **nucleon)), expected, 1e-9
    )


def test_distillation_with_all_modes_gives_the_point_to_all_pion():
    lattice = make_lattice((2, 2, 2, 4))
    U, t = make_links(lattice), 1
    D, (_, modes) = lqcd.Dirac(U, kappa=0.12, csw=1.0), lqcd.laplacian_modes(U, 24)
    tau = lqcd.perambulator(D, modes, t, at_once=12, rtol=RTOL)
    assert tau.shape == (4, 24, 4, 24, 4)
    for site in itertools.product(range(2), [1], [0], [t]):
        S = D.propagator(lqcd.point_source(lattice, site), rtol=RTOL)
        from_point = np.einsum("tmans,nc->sctma", tau, modes.at(site).conj())
        assert_close((abs(from_point) ** 2).sum(axis=(0, 1, 3, 4)), lqcd.pion(S), 1e-10)
        assert_close(np.einsum("sctma,mtzyxk->sctzyxak", from_point, modes.gather()), S, 1e-10)


def test_bad_input_is_refused():
    D, S, _ = quarks()
    modes = lqcd.ColorField.zeros(D.lattice, 2)
    with pytest.raises(ValueError, match="flavor"):
        lqcd.sequential_nucleon_source(S, S, 1, "strange")
    with pytest.raises(ValueError, match="time slice"):
        lqcd.sequential_meson_source(S, 8)
    with pytest.raises(ValueError, match="time slice"):
        lqcd.perambulator(D, modes, 8)
    with pytest.raises(ValueError, match=r"batch \(k,\)"):
        lqcd.perambulator(D, modes[0], 0)
    with pytest.raises(TypeError, match="one quark with spin"):
        lqcd.perambulator(lqcd.Dirac(D.U, kappa=0.1, mu=0.1, epsilon=0.05), modes, 0)
