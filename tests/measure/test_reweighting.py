"""The twisted-mass reweighting factor, against dense determinants and openQCD."""

import functools

import formulas
import numpy as np
import pytest
import variants
from support import (
    assert_close,
    dense,
    make_lattice,
    make_open_links,
    on_parity,
    open_links_array,
    spinor_array,
    upload,
    variant_case,
)

import lqcd
from lqcd._measure.reweighting import exponents

TINY, PHYSICS = (2, 2, 2, 4), {"kappa": 0.13, "csw": 1.7, "cF": 1.2}
REFERENCE = variants.Variant(open_links_array(TINY), **PHYSICS)


@pytest.fixture
def D():
    return lqcd.Dirac(make_open_links(make_lattice(TINY)), **PHYSICS)


@functools.cache
def spectrum(even_odd):
    """Of X, on the interior."""
    shape = (*TINY[::-1], 4, 3)
    operator = functools.partial(REFERENCE.schur, symmetric=False) if even_odd else REFERENCE.apply
    sites = REFERENCE.inside * (formulas.parity_mask(shape[:4], 0) if even_odd else 1)
    kept = np.flatnonzero(np.broadcast_to(sites, shape))
    return (np.linalg.svd(dense(operator, shape)[np.ix_(kept, kept)], compute_uv=False) / 0.26) ** 2


@pytest.mark.parametrize(
    ("kind", "even_odd", "mu"), [(1, True, [0.1, 0.15]), (2, True, 0.8), (2, False, (0.3, 0.5))]
)
def test_the_factor_is_a_ratio_of_determinants(D, kind, even_odd, mu):
    X, shift = spectrum(even_odd), np.max(mu) ** 2
    exact = np.prod(X / (X + shift) * ((X + 2 * shift) / (X + shift) if kind == 2 else 1))
    mean, error = lqcd.reweighting_factor(D, mu, 1, kind=kind, even_odd=even_odd, sources=18)
    assert abs(mean - exact) < 4 * error < 0.3 * (1 - exact)


@pytest.mark.parametrize("kind", [1, 2])
def test_the_exponent_of_a_step(D, kind):
    array = on_parity(0, REFERENCE.inside * spinor_array(TINY))
    eta = upload(lqcd.SpinorField, D.lattice, array).even
    expected = variants.reweighting_exponent(REFERENCE, array, 0.2, 0.5, kind, True)
    for options in {}, {"method": "gcr"}:
        assert_close(exponents(D, eta, 0.2, 0.5, kind, **options), expected, 1e-9)


def test_bad_input(D):
    for message, call in [
        ("no twist", lambda: lqcd.reweighting_factor(D.replace(mu=0.1), 0.1, 0)),
        ("rises", lambda: lqcd.reweighting_factor(D, [0.2, 0.1], 0)),
        ("kind", lambda: lqcd.reweighting_factor(D, 0.1, 0, kind=3)),
        ("sources", lambda: lqcd.reweighting_factor(D, 0.1, 0, sources=1)),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.split
def test_openqcd():
    U, p, values = variant_case("open_clover")
    D, source = lqcd.Dirac(U, **PHYSICS), lqcd.point_source(U.lattice, p["source"])
    for kind in 1, 2:
        for eta, ending in (source, ""), (source.even, "_even_odd"):
            found = exponents(D, eta, *p["reweighting_mu"], kind, rtol=1e-12).sum()
            assert_close(found, values[f"reweighting_exponent_{kind}{ending}"], 1e-10)
    _, p, values = variant_case("reweighting_factor")
    for kind in 1, 2:
        mean, error = lqcd.reweighting_factor(D, p["reweighting_mu"][1], 1, kind=kind, sources=12)
        assert abs(mean - np.exp(values[f"log_W{kind}_even_odd"])) < 4 * error
    assert error == pytest.approx(values["W2_even_odd_estimate"][1] * np.sqrt(200 / 12), rel=0.6)
