"""Open boundaries, the exponential clover term and anisotropy, against NumPy, openQCD and Chroma."""

import functools
import pickle

import formulas
import numpy as np
import pytest
import variants
from support import (
    TOLERANCE,
    assert_close,
    flavours,
    links_array,
    make_lattice,
    make_links,
    make_open_links,
    noise,
    on_parity,
    open_links_array,
    slice_norms2,
    spinor_array,
    upload,
    variant_case,
)

import lqcd
from lqcd import Dirac, GaugeField, SpinorField

SMALL = (4, 2, 4, 8)
ANISOTROPIC = {"xi": 2.5, "nu": 1.2, "csw": 1.4, "csw_t": 0.9}
# Dirac's keywords. Those with cF are on open links.
CASES = {
    "open": {"cF": 1},
    "open_twisted": {"cF": 1, "mu": 0.2},
    "open_improved": {"cF": 1.3},
    "open_clover": {"cF": 1.2, "csw": 1.7},
    "open_doublet": {"cF": 1, "mu": 0.2, "epsilon": 0.1},
    "exponential": {"csw": 1.9, "exponential": True},
    "anisotropic": ANISOTROPIC | {"boundary": (1, 1j, 1, 1)},
    "only_temporal": {"csw_t": 1.1, "mu": 0.1},
    "all_twisted": ANISOTROPIC | {"cF": 0.9, "exponential": True, "mu": 0.2},
    "all_doublet": ANISOTROPIC | {"cF": 1.2, "exponential": True, "mu": 0.2, "epsilon": 0.1},
}
every_case = pytest.mark.parametrize("name", CASES)


def operator(name, extents=SMALL, **format):
    make = make_open_links if "cF" in CASES[name] else make_links
    return Dirac(make(make_lattice(extents), **format), kappa=0.13, **CASES[name])


@functools.cache
def reference(name, extents=SMALL):
    """The doublet is two singlets of opposite twist, which epsilon mixes on the interior."""
    keywords = dict(CASES[name])
    links = open_links_array(extents) if "cF" in keywords else links_array(extents)
    keywords["exponential_clover"], epsilon = (
        keywords.pop("exponential", False),
        keywords.pop("epsilon", None),
    )
    own = variants.Variant(links, 0.13, **keywords)
    if epsilon is not None:
        other = variants.Variant(links, 0.13, **keywords | {"mu": -own.mu})
        flip = np.broadcast_to(-0.26 * epsilon * own.inside * np.eye(12), own.A.shape)
        own.A = np.block([[own.A, flip], [flip, other.A]])
        own.A_inverse = np.linalg.inv(own.A)
    return own


@pytest.mark.split
@every_case
def test_the_operator_and_its_parts(name):
    D, expected = operator(name), reference(name)
    array = spinor_array(SMALL, flavours(CASES[name]))
    psi = upload(SpinorField, D.lattice, array)
    assert_close((D @ psi).gather(), expected.apply(array))
    assert_close((D.H @ psi).gather(), expected.apply(array, True))
    assert_close((D.hop @ psi).gather(), expected.hop(array))
    assert_close((D.local_inverse @ psi).gather(), expected.local(array, inverse=True))
    assert_close((D.schur().H @ psi.even).gather(), expected.schur(array, adjoint=True))
    np.testing.assert_allclose(D.log_det_local(), expected.log_det_local(), rtol=1e-12, atol=1e-11)


@pytest.mark.parametrize(
    ("extents", "precision", "reconstruct"),
    [((4, 4, 4, 4), "single", 12), ((2, 2, 2, 6), "double", 8), (SMALL, "half", 8), (SMALL, "half", 18)],
)
def test_other_formats_and_lanes(extents, precision, reconstruct):
    D = operator("all_twisted", extents, precision=precision, reconstruct=reconstruct)
    expected, array = reference("all_twisted", extents), on_parity(0, spinor_array(extents))
    found = D.dslash(upload(SpinorField, D.lattice, array, precision=precision).even)
    assert_close(found.gather(), expected.local(expected.hop(array), inverse=True), TOLERANCE[precision])


@pytest.mark.parametrize("csw", [1e-9, 12])
def test_the_exponential_of_small_and_large_terms(csw):
    U, array = make_links(make_lattice(SMALL), 1.0), spinor_array(SMALL)
    expected = variants.Variant(links_array(SMALL, 1.0), 0.25, csw, exponential_clover=True).local(array)
    D = Dirac(U, kappa=0.25, csw=csw, exponential=True)
    assert_close((D.local @ upload(SpinorField, U.lattice, array)).gather(), expected)


@pytest.mark.parametrize("name", ["open", "open_clover", "anisotropic", "only_temporal", "all_doublet"])
def test_the_pullback_is_the_derivative_by_any_change_of_links(name):
    D = operator(name)
    chi, psi = (SpinorField.gaussian(D.lattice, seed, flavours(CASES[name])) for seed in (1, 2))
    links, change, G = D.U.gather(), noise(4, *SMALL[::-1], 3, 3), D.pullback(chi, psi).gather()
    if D.U.open_time:
        change[3, -1] = 0
        assert not G[3, -1].any()

    def product(step):
        U = upload(GaugeField, D.lattice, links + step * change, open_time=D.U.open_time)
        return np.sum(chi.vdot(D.replace(U=U) @ psi)).real

    slope = np.dot([product(k * 1e-3) for k in (-2, -1, 1, 2)], [1, -8, 8, -1]) / 12e-3
    assert_close(np.vdot(G, change).real, slope, 1e-9)
    expected = -formulas.traceless_antihermitian(G @ formulas.dagger(links)) / 2
    assert_close(D.force(chi, psi).gather(), expected)


TERMS = {
    "ratio": lambda: lqcd.TwoFlavors(
        kappa=0.12, csw=1.5, cF=1.2, exponential=True, mu=0.1, over={"kappa": 0.1, "cF": 1, "mu": 0}
    ),
    "regulated": lambda: lqcd.TwoFlavors(kappa=0.12, csw=1.5, cF=1.2, regulator=0.1, over={"regulator": 0.5}),
    "two_families": lambda: lqcd.TwoFlavors(mass=0.5, **ANISOTROPIC, over={"mass": 1, "csw_t": 0.3}),
    "smeared": lambda: lqcd.Stout(lqcd.OneFlavor(mass=0.5, **ANISOTROPIC), 0.14, 2, spatial=True),
    "doublet": lambda: lqcd.Doublet(kappa=0.11, csw=1.5, cF=1.1, exponential=True, mu=0.2, epsilon=0.1),
}


@pytest.mark.parametrize("term", TERMS.values(), ids=TERMS)
def test_forces_of_terms_on_open_links(term):
    lqcd.testing.assert_force(term(), make_open_links(make_lattice((4, 2, 4, 4))))


def test_a_spatial_stout_term_sees_spatially_smeared_links():
    U, inner = make_links(make_lattice(SMALL)), lqcd.GaugeAction(6.0)
    smeared = upload(GaugeField, U.lattice, variants.spatial_stout(links_array(SMALL), 0.14))
    assert_close(lqcd.Stout(inner, 0.14, spatial=True).action(U), inner.action(smeared))


def test_parameters_are_kept_and_shown():
    U = make_open_links(lqcd.Lattice(SMALL))
    D = Dirac(U, mass=0.04, cF=1.1, exponential=True, **ANISOTROPIC)
    assert D.kappa == pytest.approx(variants.anisotropic_kappa(0.04, 2.5, 1.2), rel=1e-15)
    assert (D.cF, D.exponential, D.xi, D.nu, D.csw_t) == (1.1, True, 2.5, 1.2, 0.9)
    psi = SpinorField.gaussian(U.lattice, 1)
    assert_close(pickle.loads(pickle.dumps(D)) @ psi, D @ psi)
    assert "cF=1.1" in repr(D) and "cF" not in repr(D.replace(cF=1))
    assert repr(lqcd.TwoFlavors(kappa=0.1, cF=1, xi=1)) == "TwoFlavors(kappa=0.1)"
    assert repr(lqcd.OneFlavor(kappa=0.1, cF=1.5)) == "OneFlavor(kappa=0.1, cF=1.5)"


def test_a_ready_clover_term_is_one_on_the_boundaries():
    U = make_open_links(make_lattice(SMALL))
    psi, clover = SpinorField.gaussian(U.lattice, 1), lqcd.CloverField.from_gauge(make_links(U.lattice), 0.2)
    for ready in clover, clover.squared():
        expected = (ready @ psi).gather()
        expected[[0, -1]] = psi.gather()[[0, -1]]
        assert_close((Dirac(U, kappa=0.1, clover=ready).local @ psi).gather(), expected)


def test_bad_input():
    U = make_open_links(lattice := make_lattice(SMALL))
    periodic = make_links(lattice)
    for message, call in [
        ("open_time=True", lambda: Dirac(periodic, kappa=0.1, cF=1.1)),
        ("open_time=True", lambda: lqcd.TwoFlavors(kappa=0.1, cF=1.1).refresh(periodic, 0)),
        ("four slices", lambda: Dirac(GaugeField.unit(lqcd.Lattice((2,) * 4), open_time=True), kappa=0.1)),
        ("xi", lambda: Dirac(U, kappa=0.1, xi=0)),
        ("infinite", lambda: Dirac(U, mass=-2.5, xi=2)),
        ("at most", lambda: Dirac(U, kappa=0.1, csw=100, exponential=True)),
        ("ready clover", lambda: Dirac(U, kappa=0.1, cF=2, clover=lqcd.CloverField.from_gauge(U, 0.1))),
        ("from t = 1 to 6", lambda: Dirac(U, kappa=0.1).propagator(lqcd.point_source(lattice))),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.parametrize("name", ["open_clover", "all_doublet"])
def test_propagators_vanish_on_the_boundaries(name):
    D, array = operator(name), spinor_array(SMALL, flavours(CASES[name]))
    found = D.propagator(upload(SpinorField, D.lattice, array)).gather()
    assert not found[..., [0, -1], :, :, :, :, :].any()
    assert_close(reference(name).apply(found), 0.26 * reference(name).inside * array, 1e-9)


def from_case(name):
    U, p, values = variant_case(name)
    if p.get("spatial_stout"):
        U = U.stout(**p["spatial_stout"], spatial=True)
    keywords = {key: p[key] for key in ("csw", "mu", "cF", "xi", "nu", "csw_t") if p.get(key) is not None}
    keywords |= {"mass": p["mass"]} if "mass" in p else {"kappa": p["kappa"]}
    return Dirac(U, exponential=p.get("exponential_clover", False), **keywords), p, values


@pytest.mark.split
@pytest.mark.parametrize(
    "name", ["open_clover", "open_exponential", "open_twisted_clover", "periodic_exponential"]
)
def test_openqcd(name):
    D, p, values = from_case(name)
    lattice, plain = D.lattice, D.replace(mu=0)
    np.testing.assert_allclose(D.log_det_local(), values["log_det_local"], rtol=1e-11, atol=1e-11)
    squares = (abs((plain.local @ lqcd.volume_source(lattice, (0, 0, 0, 0))).gather()) ** 2).sum(
        (0, 1, 3, 4, 5, 6, 7)
    )
    inside = slice(1, -1) if D.U.open_time else slice(None)
    assert_close(squares[inside], values["clover_norm"][inside], 1e-12)

    source = lqcd.point_source(lattice, p["source"])
    S = D.propagator(source, rtol=1e-13)
    np.testing.assert_allclose(lqcd.pion(S), values["pion"], rtol=1e-10)
    assert_close(np.sum(source.vdot(S.gamma("g5"))), complex(*values["trace_gamma5_S"]), 1e-10)

    y = 2 * D.kappa * D.H.solve(source, rtol=1e-13).x
    assert_close(y.norm2(), values["pseudofermion_action"], 1e-10)
    force = -2 * D.force(y, D.solve(y, rtol=1e-13).x)
    for found, part in zip(slice_norms2(force), ("spatial", "temporal"), strict=True):
        np.testing.assert_allclose(found, values[f"pseudofermion_force_{part}"], rtol=1e-8)
        assert_close(found, values[f"pseudofermion_force_{part}"], 1e-10)


@pytest.mark.split
def test_chroma_and_hadspec():
    D, _, values = from_case("anisotropic_clover")
    source = lqcd.smear(lqcd.point_source(D.lattice), D.U, 0.2, 5)
    np.testing.assert_allclose(lqcd.pion(D.propagator(source)), values["pion"], rtol=4.2e-6)
    D, _, values = from_case("hadspec_rough")
    assert_close(D.log_det_local(), values["log_det_local"], 1e-11)
    S = D.propagator(lqcd.point_source(D.lattice), rtol=1e-13)
    np.testing.assert_allclose(lqcd.pion(S), values["pion"], rtol=1e-10)


def test_chroma_s_determinant():
    D, _, values = from_case("anisotropic_log_det")
    assert_close(D.log_det_local()[0], values["log_det_local_even"], 2.3e-8)
