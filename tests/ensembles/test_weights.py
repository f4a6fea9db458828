"""Each quark term against the dense determinant that it stands for, on 2^4."""

import formulas
import numpy as np
import pytest
from support import dense, flavours, links_array

import lqcd
from lqcd._ensembles.approximation import power as approximation

TINY = (2, 2, 2, 2)
CLOVER = {"kappa": 0.13, "csw": 1.5}
CASES = {
    "two wilson": (lqcd.TwoFlavors, {"kappa": 0.14}),
    "two clover": (lqcd.TwoFlavors, CLOVER),
    "two twisted": (lqcd.TwoFlavors, {"kappa": 0.14, "mu": 0.3}),
    "two twisted clover": (lqcd.TwoFlavors, CLOVER | {"mu": 0.5}),
    "ratio of twists": (lqcd.TwoFlavors, CLOVER | {"mu": 0.1, "over": {"mu": 2.0}}),
    "ratio of masses": (lqcd.TwoFlavors, CLOVER | {"over": {"kappa": 0.09}}),
    "one wilson": (lqcd.OneFlavor, {"kappa": 0.14}),
    "one twisted clover": (lqcd.OneFlavor, CLOVER | {"mu": 0.5}),
    "doublet": (lqcd.Doublet, {"kappa": 0.14, "mu": 0.6, "epsilon": 0.4}),
    "doublet clover": (lqcd.Doublet, CLOVER | {"mu": 0.4, "epsilon": 0.6}),
    "stout": (lqcd.TwoFlavors, CLOVER | {"rho": 0.05}),
}


def log_weight(links, kind, over=None, rho=0, **physics):
    if over:
        return log_weight(links, kind, **physics) - log_weight(links, kind, **physics | over)
    D = formulas.Dirac(formulas.stout(links, rho), **physics)
    power = 2 if kind is lqcd.TwoFlavors else 1
    return power * np.linalg.slogdet(dense(D.apply, (*flavours(physics), *TINY, 4, 3)))[1]


def make_term(kind, rho=0, **keywords):
    return lqcd.Stout(kind(**keywords), rho) if rho else kind(**keywords)


def upload(links):
    return lqcd.GaugeField.from_array(lqcd.Lattice(TINY), links)


def downhill(term, U, rng):
    """Nearby links. Along the mean force the weight changes most for a given variance of its estimate."""
    mean = 0 * U[:]
    for _ in range(12):
        term.refresh(U, rng)
        mean += term.force(U) / 12
    return U.evolved(mean, 0.2 / mean.norm2())


@pytest.mark.parametrize(("kind", "keywords"), CASES.values(), ids=CASES)
def test_mean_over_refreshes_is_the_ratio_of_weights(kind, keywords):
    U, term, rng = upload(links_array(TINY)), make_term(kind, **keywords), lqcd.Random(1)
    V = downhill(term, U, rng)
    links = U.gather(), V.gather()
    samples = []
    for _ in range(150):
        term.refresh(U, rng)
        samples.append(np.exp(term.action(U) - term.action(V)))
    expected = np.exp(log_weight(links[1], kind, **keywords) - log_weight(links[0], kind, **keywords))
    error = np.std(samples) / np.sqrt(len(samples))
    assert abs(np.mean(samples) - expected) < 3.5 * error
    assert abs(expected - 1) > 8 * error, "the test could not tell this weight from none"


@pytest.mark.parametrize(("kind", "keywords"), list(CASES.values())[:-1], ids=list(CASES)[:-1])
def test_refresh_gives_the_action_of_gaussian_noise(kind, keywords):
    """If phi has the right distribution, its action has the mean and the variance of |eta|^2."""
    U, term, rng = upload(links_array(TINY)), make_term(kind, **keywords), lqcd.Random(2)
    copy, values = upload(links_array(TINY)), []
    for _ in range(60):
        term.refresh(U, rng)
        values.append(term.action(copy))
    assert term.action(U) == pytest.approx(values[-1], abs=1e-7)
    term._phi *= 0
    components = 96 * (1 + (kind is lqcd.Doublet))
    assert abs(np.mean(values) - term.action(copy) - components) < 3.5 * np.sqrt(components / 60)


@pytest.mark.parametrize("ratio", [0.3, 1e-3, 1e-7, 1e-12])
@pytest.mark.parametrize("error", [1e-4, 1e-11, 1e-20])
def test_zolotarev(ratio, error):
    rational, y = approximation(-0.5, 5 * ratio, 5, error), np.geomspace(5 * ratio, 5, 3000)[:, None]
    constant, weights, poles = rational.fractions()
    values = constant + (weights / (y + poles)).sum(axis=1)
    worst = np.abs(values * np.sqrt(y[:, 0]) - 1).max()
    assert worst < max(error, 1e-13) and (weights > 0).all() and poles.size < 65
    assert worst > 1e-4 * error, "more poles than needed"
    root = 1 + (1j * rational.root_weights / (np.sqrt(y) + 1j * np.sqrt(rational.zeros))).sum(axis=1)
    np.testing.assert_allclose(np.abs(root) ** 2 * values, rational.scale, rtol=1e-8)


def test_range_follows_a_spectrum_that_leaves_it():
    physics = {"kappa": 0.124, "boundary": (1, 1, 1, 1)}
    rough, smooth = links_array(TINY, 1.0), links_array(TINY, 0.01)
    term = lqcd.OneFlavor(**physics)
    term.refresh(upload(rough), 1)
    first = term.range
    D = formulas.Dirac(smooth, **physics)
    N = dense(lambda psi: D.schur(psi, symmetric=False), (*TINY, 4, 3))
    values, vectors = (part[..., 96:] for part in np.linalg.eigh(N.conj().T @ N))
    expected = np.sum(np.abs(vectors.conj().T @ term._phi.gather().ravel()) ** 2 / np.sqrt(values))
    assert term.action(upload(smooth)) == pytest.approx(expected, rel=1e-9)
    assert term.range[0] < values[0] < first[0] / 100 and values[-1] < term.range[1]


def test_singular_operator_is_refused():
    U = lqcd.GaugeField.unit(lqcd.Lattice(TINY))
    with pytest.raises(lqcd.SingularError, match="singular"):
        lqcd.OneFlavor(mass=0, boundary=(1, 1, 1, 1)).refresh(U, 0)
