import numpy as np
import pytest
from support import make_links

import lqcd

pytestmark = pytest.mark.usefixtures("interpreted")


@pytest.mark.parametrize("action", [lqcd.Staggered, lqcd.HISQ])
def test_grad_reaches_the_links_and_the_mass(action, lattice):
    U, b, X = make_links(lattice), lqcd.ColorField.gaussian(lattice, 2), lqcd.MatrixField.momenta(lattice, 1)

    def function(links, mass):
        D = action(links.stout(0.1, 1), mass=mass)
        heavier = D.replace(mass=0.3)
        return D.propagator(b, rtol=1e-13).norm2() + (D.schur() @ b.even).norm2() + (heavier.H @ b).norm2()

    value, (by_links, by_mass) = lqcd.value_and_grad(function, (0, 1))(U, 0.2)
    assert value == pytest.approx(function(U, 0.2), rel=1e-12)
    ahead, behind = (function(U.evolved(X, step), 0.2 + step) for step in (1e-6, -1e-6))
    slope = np.vdot(by_links.gather(), X.gather()).real + by_mass
    assert slope == pytest.approx((ahead - behind) / 2e-6, rel=1e-7)


def test_grad_reaches_epsilon_and_refuses_the_rest(lattice):
    U, b = make_links(lattice), lqcd.ColorField.gaussian(lattice, 2)

    def function(epsilon):
        return (lqcd.HISQ(U, mass=0.1, naik_epsilon=epsilon) @ b).norm2()

    assert lqcd.grad(function)(0.0) == pytest.approx((function(1) - function(-1)) / 2)
    for step in (
        lambda D: D.fat,
        lambda D: D.long,
        lambda D: D.solve_masses(b, [0.1]).x[0],
        lambda D: D.prepare(b),
    ):
        with pytest.raises(TypeError, match="jit or grad"):
            lqcd.grad(lambda links, step=step: step(lqcd.HISQ(links, mass=0.1)).norm2())(U)
