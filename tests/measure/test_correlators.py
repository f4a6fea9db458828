import itertools

import numpy as np
import pytest
from formulas import GAMMA, GAMMA5
from support import TOLERANCE, assert_close, make_lattice, make_links, noise, spinor_array, upload

import lqcd

pytestmark = pytest.mark.split
EXTENTS = (4, 2, 6, 8)
PARITY = (np.eye(4) + GAMMA[3]) / 2
EPSILON = np.zeros((3, 3, 3))
for order in itertools.permutations(range(3)):
    EPSILON[order] = np.linalg.det(np.eye(3)[list(order)])


def random_propagator(lattice, seed):
    """The field, and its array as [t, z, y, x, sink spin, sink colour, source spin, source colour]."""
    array = spinor_array(lattice.extents, (4, 3), seed)
    return upload(lqcd.SpinorField, lattice, array), np.moveaxis(array, (0, 1), (-2, -1))


def projected(density, momentum):
    z, y, x = (np.arange(n) / n for n in density.shape[1:])
    angles = momentum[0] * x + momentum[1] * y[:, None] + momentum[2] * z[:, None, None]
    return (density * np.exp(-2j * np.pi * angles)).sum(axis=(1, 2, 3))


def meson(s1, s2, source, sink, momentum):
    backward = np.einsum("ab,...cjbi,cd->...aidj", GAMMA5, s2.conj(), GAMMA5)
    density = np.einsum("ab,...bicj,cd,...djai->...", sink, s1, source, backward, optimize=True)
    return projected(density, momentum)


def nucleon(u, d, momentum, parity=PARITY):
    """Wick's theorem: the two ways to join the up quarks. Capitals belong to the source."""
    diquark = GAMMA[1] @ GAMMA[3] @ GAMMA5
    down = np.einsum("ijk,IJK,ab,AB,...bjBJ->...aikAIK", EPSILON, EPSILON, diquark, diquark, d, optimize=True)
    direct = np.einsum("...aikAIK,...aiAI,...ckCK,Cc->...", down, u, u, parity, optimize=True)
    exchanged = np.einsum("...aikAIK,...aiCK->...kAIC", down, u, optimize=True)
    return projected(direct - np.einsum("...kAIC,...ckAI,Cc->...", exchanged, u, parity), momentum)


@pytest.mark.parametrize(
    ("source", "sink", "matrices", "momentum"),
    [
        ("g5", "g5", (GAMMA5, GAMMA5), (0, 0, 0)),
        ("gx", "gtg5", (GAMMA[0], GAMMA[3] @ GAMMA5), (1, 0, -2)),
        ("1", "gygz", (np.eye(4), GAMMA[1] @ GAMMA[2]), (0, 1, 0)),
        (*noise(2, 4, 4), noise(2, 4, 4), (0.5, 0, 1)),
    ],
)
def test_meson_equals_einsum(source, sink, matrices, momentum):
    (S1, s1), (S2, s2) = (random_propagator(make_lattice(EXTENTS), seed) for seed in (1, 2))
    measured = lqcd.meson(S1, S2, source=source, sink=sink, momentum=momentum)
    assert_close(measured, meson(s1, s2, *matrices, momentum))


@pytest.mark.parametrize(("extents", "momentum"), [(EXTENTS, (0, 0, 0)), ((4, 4, 4, 4), (1, -1, 0))])
def test_nucleon_equals_einsum(extents, momentum):
    (up, u), (down, d) = (random_propagator(make_lattice(extents), seed) for seed in (1, 2))
    assert_close(lqcd.nucleon(up, down, momentum=momentum), nucleon(u, d, momentum))


def test_lists_of_gammas_projectors_and_momenta_add_axes():
    (S1, s1), (S2, s2) = (random_propagator(make_lattice((4, 4, 4, 4)), seed) for seed in (1, 2))
    sources, sinks, momenta = [GAMMA[0], GAMMA5], noise(3, 4, 4), [(0, 0, 0), (1, 0, -1)]
    expected = np.array([[[meson(s1, s2, a, b, p) for p in momenta] for b in sinks] for a in sources])
    assert_close(lqcd.meson(S1, S2, source=["gx", "g5"], sink=sinks, momentum=momenta), expected)
    assert_close(lqcd.meson(S1, S2, sink=sinks, momentum=momenta[1]), expected[1, :, 1])
    assert_close(lqcd.meson(S1, S2, source="gx", sink=sinks[2], momentum=iter(momenta)), expected[0, 2])
    assert_close(lqcd.nucleon(S1, S2, momentum=momenta), [nucleon(s1, s2, p) for p in momenta])
    projectors = [GAMMA[2] @ GAMMA5, 1j * GAMMA[3] @ GAMMA[2] @ GAMMA5]
    measured = lqcd.nucleon(S1, S2, projector=projectors, momentum=momenta[1])
    assert_close(measured, [nucleon(s1, s2, momenta[1], projector) for projector in projectors])


def test_the_one_end_trick_is_exact_with_a_complete_set_of_sources():
    lattice = make_lattice((2, 2, 2, 4))
    D, sites = lqcd.Dirac(make_links(lattice), kappa=0.11), list(itertools.product(range(2), repeat=3))
    points = [D.propagator(lqcd.point_source(lattice, (*site, 0)), rtol=1e-12) for site in sites]
    momenta = [lqcd.wall_source(lattice, 0, p, kind=lqcd.ColorField) for p in sites]
    S = D.propagator(lqcd.dilute(lqcd.ColorField.stack(momenta), spin=True), rtol=1e-12)
    for gammas in ({}, {"source": "gx", "sink": "gx"}):
        assert_close(lqcd.meson(S, **gammas) / 8, sum(lqcd.meson(point, **gammas) for point in points), 1e-10)
    with pytest.raises(ValueError, match=r"source's spin as the first axis.*dilute"):
        lqcd.meson(S[0], source="gx")
    with pytest.raises(ValueError, match="the same batch"):
        lqcd.meson(S, points[0])


def test_the_default_meson_is_the_pion(lattice):
    S, s = random_propagator(lattice, 1)
    assert_close(lqcd.pion(S), (abs(s) ** 2).reshape(len(s), -1).sum(axis=1))
    assert_close(lqcd.meson(S), lqcd.pion(S))
    assert_close(lqcd.meson(S.convert(precision="single")), lqcd.pion(S), TOLERANCE["single"])
    assert_close(lqcd.meson(S.even) + lqcd.meson(S.odd), lqcd.pion(S))


def test_correlators_are_gauge_invariant_and_the_nucleon_positive():
    lattice = make_lattice((4, 4, 4, 8))
    U, results = make_links(lattice), []
    for links in (U, U.transformed(lqcd.GaugeField.random(lattice, 7)[0])):
        source = lqcd.smear(lqcd.point_source(lattice), links, 0.1, 2)
        S = lqcd.Dirac(links, kappa=0.11, csw=1.0).propagator(source, rtol=1e-13)
        results.append((lqcd.meson(S, source="gz", sink="gz", momentum=(1, 0, 0)), lqcd.nucleon(S, S)))
    for before, after in zip(*results, strict=True):
        assert_close(after, before, 1e-11)
    assert (results[0][1][:4].real > 0).all()


def test_an_unmixed_doublet_gives_the_mesons_of_its_flavours():
    lattice = make_lattice((4, 4, 4, 4))
    U, options = make_links(lattice), {"kappa": 0.11, "mu": 0.2}
    doublet = lqcd.Dirac(U, epsilon=0, **options).propagator(lqcd.point_source(lattice, doublet=True))
    single = lqcd.Dirac(U, **options).propagator(lqcd.point_source(lattice))
    assert_close(lqcd.meson(doublet[0, :, :, 0], single), lqcd.pion(single), 1e-9)
    assert not lqcd.meson(doublet[0, :, :, 1], single).any()


def test_bad_contractions_are_refused(lattice):
    S = lqcd.point_source(lattice)
    with pytest.raises(ValueError, match=r"unknown gamma matrix 'g6'.*gtg5"):
        lqcd.meson(S, sink="g6")
    with pytest.raises(ValueError, match=r"S1\[source, :, :, sink\]"):
        lqcd.meson(lqcd.point_source(lattice, doublet=True))
    with pytest.raises(ValueError, match=r"down must have batch \(4, 3\)"):
        lqcd.nucleon(S, S[0])
    with pytest.raises(ValueError, match="momentum must be 3 numbers"):
        lqcd.meson(S, momentum=(1, 0, 0, 0))
    with pytest.raises(ValueError, match="differ in precision"):
        lqcd.meson(S, S.convert(precision="single"))


def test_the_nucleon_is_negative_before_the_sources_time():
    lattice = make_lattice((4, 4, 4, 8))
    D = lqcd.Dirac(lqcd.GaugeField.unit(lattice), kappa=0.11)
    first, later = (D.propagator(lqcd.point_source(lattice, (0, 0, 0, t)), rtol=1e-13) for t in (0, 6))
    moved = lqcd.nucleon(later, later).real
    assert (moved[6:] > 0).all() and (moved[:2] < 0).all()
    moved[:6] *= -1
    np.testing.assert_allclose(np.roll(moved, -6), lqcd.nucleon(first, first).real, rtol=1e-7)
