"""Rooted staggered flavours in HMC."""

import numpy as np
import pytest
import staggered_formulas as reference
from support import dense, make_lattice, make_links

import lqcd
from lqcd import testing

EXTENTS = (4, 2, 4, 4)


def hisq(mass, **options):
    return lambda U: lqcd.HISQ(U, mass=mass, **options)


TERMS = {
    "two naive flavours": lambda: lqcd.Determinant(lambda U: lqcd.Staggered(U, mass=0.2), 2 / 4),
    "four flavours": lambda: lqcd.Determinant(hisq(-0.2), 1),
    "a ratio of masses": lambda: lqcd.Determinant(hisq(0.1), 2 / 4, over=hisq(0.3)),
    "charm over a regulator": lambda: lqcd.Determinant(hisq(0.6, naik_epsilon=-0.2), 1 / 4, over=hisq(1)),
    "derived links": lambda: lqcd.Determinant(lambda U: lqcd.Staggered(U.stout(0.1, 1), mass=0.3), 1),
    "stout": lambda: lqcd.Stout(lqcd.Determinant(lambda U: lqcd.Staggered(U, mass=0.2), 1 / 4), 0.15, 2),
}


@pytest.mark.parametrize("term", TERMS.values(), ids=TERMS)
def test_forces_against_finite_differences(term):
    testing.assert_force(term(), make_links(make_lattice(EXTENTS)))


@pytest.mark.parametrize(("power", "over"), [(1 / 4, None), (2 / 4, 0.3)])
def test_the_weight_is_a_root_of_the_determinant(power, over):
    """With phi drawn on U, the mean of exp(S(U) - S(V)) is the ratio of the weights of V and U."""
    lattice = lqcd.Lattice((2, 2, 2, 2))
    U = make_links(lattice)
    V = U.evolved(lqcd.MatrixField.momenta(lattice, 1), 0.1)

    def log_det(links, mass):
        return np.linalg.slogdet(dense(reference.Staggered(links.gather(), mass).apply, (2, 2, 2, 2, 3)))[1]

    expected = power * (
        log_det(V, 0.1) - log_det(U, 0.1) - (log_det(V, over) - log_det(U, over) if over else 0)
    )
    light, heavy = (lambda links, mass=mass: lqcd.Staggered(links, mass=mass) for mass in (0.1, over))
    term, rng, ratios = lqcd.Determinant(light, power, over=over and heavy), lqcd.Random(1), []
    for _ in range(100):
        term.refresh(U, rng)
        ratios.append(np.exp(term.action(U) - term.action(V)))
    assert abs(np.mean(ratios) - np.exp(expected)) < 4 * np.std(ratios) / 10


@pytest.mark.split
def test_a_trajectory_is_reversible_and_conserves_energy_at_second_order():
    U, errors = make_links(make_lattice(EXTENTS), width=0.6), []
    for steps in (4, 8):
        terms = [
            TERMS["a ratio of masses"](),
            lqcd.Determinant(hisq(0.3), 3 / 4),
            lqcd.GaugeAction.symanzik(3.6),
        ]
        hmc = lqcd.HMC(U, lqcd.Leapfrog(terms, steps), seed=1, length=0.2)
        next(hmc.run(1, progress=False))
        errors.append(hmc.history.delta_h[0])
    assert errors[0] / errors[1] == pytest.approx(4, rel=0.1)
    testing.assert_reversible(terms[0], U)


def test_a_zero_mass_is_refused():
    with pytest.raises(lqcd.SingularError, match="must not be 0"):
        lqcd.Determinant(hisq(0), 1 / 4).refresh(make_links(make_lattice(EXTENTS)), 1)
