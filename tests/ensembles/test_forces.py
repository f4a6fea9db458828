import itertools

import formulas
import numpy as np
import pytest
from support import (
    assert_close,
    every_action,
    flavours,
    links_array,
    make_lattice,
    make_links,
    noise,
    spinor_array,
    upload,
)

import lqcd

pytestmark = pytest.mark.split

SMALL = (4, 2, 6, 4)
PHASES = (np.exp(0.3j), 0, -1, np.exp(-1.1j))
PAIRS = list(itertools.permutations((1, 2, 3, 4), 2))
ODD_LOOPS = {(1, 2, 3, -1, -2, -3): 0.7, (-4, -4, -4, 2, 4, 4, 4, -2): -0.4, (3, 1, -3, -1) * 2: 0.2}
CLOVER = {"kappa": 0.12, "csw": 1.3}
TERMS = {
    "wilson gauge": lambda: lqcd.GaugeAction(5.5),
    "iwasaki": lambda: lqcd.GaugeAction.iwasaki(1.9),
    "loops": lambda: lqcd.GaugeAction.from_loops(ODD_LOOPS),
    "two wilson": lambda: lqcd.TwoFlavors(mass=0.1),
    "two clover": lambda: lqcd.TwoFlavors(**CLOVER, boundary=PHASES),
    "two twisted": lambda: lqcd.TwoFlavors(kappa=0.13, mu=0.1),
    "two twisted clover": lambda: lqcd.TwoFlavors(**CLOVER, mu=-0.1),
    "ratio of twists": lambda: lqcd.TwoFlavors(**CLOVER, over={"mu": 0.8}),
    "ratio of masses": lambda: lqcd.TwoFlavors(**CLOVER, mu=0.1, over={"mass": 1.0, "csw": 0.5}),
    "ratio by gcr": lambda: lqcd.TwoFlavors(kappa=0.12, mu=0.1, over={"mu": 1}, solver={"method": "gcr"}),
    "two in mixed precision": lambda: lqcd.TwoFlavors(**CLOVER, solver={"method": "cg", "sloppy": "single"}),
    "one wilson": lambda: lqcd.OneFlavor(kappa=0.12),
    "one twisted clover": lambda: lqcd.OneFlavor(**CLOVER, mu=0.1, solver={"sloppy": "single"}),
    "doublet": lambda: lqcd.Doublet(kappa=0.12, mu=0.3, epsilon=0.2),
    "doublet clover": lambda: lqcd.Doublet(**CLOVER, mu=0.2, epsilon=0.3),
    "stout gauge": lambda: lqcd.Stout(lqcd.GaugeAction.symanzik(3.3), 0.4, steps=2),
    "stout quarks": lambda: lqcd.Stout(lqcd.TwoFlavors(kappa=0.11, csw=1), 0.1),
}


@pytest.mark.parametrize("name", TERMS)
def test_force_is_the_derivative_of_the_action(name):
    assert lqcd.check_force(TERMS[name](), make_links(make_lattice(SMALL))) < 2e-7


@pytest.mark.parametrize("name", ["iwasaki", "loops", "two clover", "stout gauge"])
def test_forces_on_vector_lanes(name):
    assert lqcd.check_force(TERMS[name](), make_links(make_lattice((4, 4, 4, 8)))) < 2e-7


def loop_action(links, loops):
    return sum(
        c * (1 - formulas.trace(formulas.path(links, path)).real / 3).sum() for path, c in loops.items()
    )


@pytest.mark.parametrize(
    ("action", "c1"),
    [
        (lqcd.GaugeAction(2), 0),
        (lqcd.GaugeAction.symanzik(2), -1 / 12),
        (lqcd.GaugeAction.iwasaki(2), -0.331),
    ],
)
def test_gauge_actions_are_their_loops(U, action, c1):
    loops = {(m, n, -m, -n): 2 * (1 - 8 * c1) for m, n in PAIRS if m < n}
    loops |= {(m, m, n, -m, -m, -n): 2 * c1 for m, n in PAIRS if c1}
    spelled_out = lqcd.GaugeAction.from_loops(loops)
    assert action.action(U) == pytest.approx(loop_action(links_array(), loops), rel=1e-13)
    assert spelled_out.action(U) == pytest.approx(action.action(U), rel=1e-13)
    assert_close(action.force(U), spelled_out.force(U))


def test_wilson_force_is_the_flow_generator(U):
    assert_close(lqcd.GaugeAction(6).force(U), formulas.flow_generator(links_array()))


def test_action_of_long_loops(U):
    expected = loop_action(links_array(), ODD_LOOPS)
    assert lqcd.GaugeAction.from_loops(ODD_LOOPS).action(U) == pytest.approx(expected, rel=1e-13)


@every_action
def test_dirac_force_against_numpy(action):
    lattice, links = make_lattice(SMALL), links_array(SMALL)
    chi, psi = (spinor_array(SMALL, (2, *flavours(action)), seed) for seed in (1, 2))
    X = formulas.traceless_antihermitian(noise(*links.shape, seed=3))

    def moved(step):
        D = formulas.Dirac(formulas.exponential(step * X) @ links, **action, boundary=PHASES)
        return np.vdot(chi, D.apply(psi)).real

    D = lqcd.Dirac(make_links(lattice), **action, boundary=PHASES)
    force = D.force(*(upload(lqcd.SpinorField, lattice, array) for array in (chi, psi))).gather()
    assert 2 * formulas.trace(X @ force).sum() == pytest.approx((moved(1e-5) - moved(-1e-5)) / 2e-5, rel=1e-7)


def test_dirac_force_takes_parities_broadcasts_and_sees_updates(U):
    D, chi = lqcd.Dirac(U, **CLOVER), lqcd.SpinorField.gaussian(U.lattice, 1)
    psi = lqcd.SpinorField.gaussian(U.lattice, 2, 2)
    whole = D.force(chi, psi)
    assert_close(D.force(chi.even, psi[0] + psi[1]) + D.force(chi.odd, psi), whole)
    psi *= 2
    assert_close(D.force(chi, psi), 2 * whole)
    with pytest.raises(ValueError, match="csw="):
        lqcd.Dirac(U, kappa=0.12, clover=lqcd.CloverField.from_gauge(U, 0.1)).force(chi, psi)


@pytest.mark.parametrize("options", [{"reconstruct": 12}, {"precision": "single"}])
def test_other_formats_of_links(options):
    U = make_links(make_lattice(SMALL))
    for term in (TERMS["wilson gauge"](), TERMS["two wilson"]()):
        term.refresh(U, 1)
        assert_close(term.force(U.convert(**options)), term.force(U), 2e-6)


def test_evolved(U):
    momenta = lqcd.MatrixField.momenta(U.lattice, 1)
    expected = formulas.exponential(-0.7 * momenta.gather()) @ links_array()
    assert_close(U.evolved(momenta, -0.7), expected)
    compressed = U.convert(reconstruct=12).evolved(momenta, -0.7)
    assert compressed.reconstruct == 12
    assert_close(compressed, expected)
    with pytest.raises(ValueError, match=r"batch \(4,\)"):
        U.evolved(momenta[0], 0.1)


@pytest.mark.parametrize(
    "spoil",
    [lambda F, U: -F, lambda F, U: 2 * F, lambda F, U: 0 * F, lambda F, U: F + U[:] + U[:].H],
    ids=["sign", "factor", "zero", "hermitian part"],
)
def test_check_force_sees_a_wrong_force(U, spoil):
    class Wrong(lqcd.GaugeAction):
        def force(self, U):
            return spoil(super().force(U), U)

    assert lqcd.check_force(Wrong(6), U) > 0.3


def test_check_force_where_the_force_vanishes(lattice):
    assert lqcd.check_force(lqcd.GaugeAction(6), lqcd.GaugeField.unit(lattice)) < 1e-6


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: lqcd.GaugeAction(float("nan")), ValueError, "beta"),
        (lambda: lqcd.GaugeAction.from_loops({(1, 2, -1): 1}), ValueError, "not closed"),
        (lambda: lqcd.GaugeAction.from_loops({(0, 1, -1): 1}), ValueError, "steps out of"),
        (lambda: lqcd.TwoFlavors(), ValueError, "kappa or mass"),
        (lambda: lqcd.TwoFlavors(kappa=0.1, epsilon=0.1), TypeError, "epsilon"),
        (lambda: lqcd.TwoFlavors(kappa=0.1, over={"twist": 1}), ValueError, "twist"),
        (lambda: lqcd.TwoFlavors(kappa=0.1, solver={"tol": 1}), ValueError, "tol"),
        (lambda: lqcd.TwoFlavors(kappa=0.1, solver={"rtol": 0}), ValueError, "rtol"),
        (lambda: lqcd.OneFlavor(kappa=0.1, solver={"method": "gcr"}), ValueError, "multishift"),
        (lambda: lqcd.Stout(lqcd.GaugeAction, 0.1), TypeError, "action term"),
        (lambda: lqcd.TwoFlavors(kappa=0.1).force(make_links(make_lattice())), ValueError, "refresh"),
    ],
)
def test_bad_terms(make, error, message):
    with pytest.raises(error, match=message):
        make()
