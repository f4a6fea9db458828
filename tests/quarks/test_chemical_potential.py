"""Boundary phases whose modulus is not 1."""

import formulas
import numpy as np
import pytest
from support import assert_close, links_array, make_lattice, make_links, spinor_array, upload

import lqcd

pytestmark = pytest.mark.split

EXTENTS = (4, 2, 4, 4)
PHASES = (0.5j, 1, 0, -np.exp(0.3 * 4))
PHYSICS = {"kappa": 0.12, "csw": 1.2, "mu": 0.1}


@pytest.fixture
def U():
    return make_links(make_lattice(EXTENTS))


def test_it_is_the_usual_operator_with_the_potential_on_every_time_link(U):
    """That has exp(mu) on each hop forwards and exp(-mu) on each back, and is similar to ours."""
    potential, psi = 0.3, spinor_array(EXTENTS)
    growth = np.exp(potential * np.arange(4))[:, None, None, None, None, None]
    D = lqcd.Dirac(U, kappa=0.12, boundary=(1, 1, 1, -np.exp(potential * 4)))
    links = links_array(EXTENTS)
    spatial = formulas.Dirac(links * np.array([1, 1, 1, 0])[:, *[None] * 6], kappa=0.12).apply(psi)
    in_time = formulas.Dirac(links * np.array([0, 0, 0, 1])[:, *[None] * 6], kappa=0.12)
    weights = np.cosh(potential) * np.eye(4) - np.sinh(potential) * formulas.GAMMA[3]
    expected = spatial - 0.12 * weights @ in_time.hop(psi)
    assert_close((D @ upload(lqcd.SpinorField, U.lattice, growth * psi)).gather() / growth, expected)


@pytest.mark.parametrize("epsilon", [None, 0.2])
def test_adjoints_and_their_solves(U, epsilon):
    D = lqcd.Dirac(U, **PHYSICS, epsilon=epsilon, boundary=PHASES)
    chi, psi = lqcd.SpinorField.gaussian(U.lattice, 1, (2, 2))
    assert chi.vdot(D @ psi) == pytest.approx((D.H @ chi).vdot(psi), rel=1e-12)
    assert chi.even.vdot(D.schur() @ psi.even) == pytest.approx((D.schur().H @ chi.even).vdot(psi), rel=1e-12)
    for op in D, D.H:
        assert_close(op @ op.solve(psi, sloppy="half").x, psi, 1e-9)


def test_multigrid():
    U = make_links(make_lattice((4, 4, 4, 8)))
    D, b = lqcd.Dirac(U, kappa=0.13, boundary=(1, 1, 1, -3)), lqcd.SpinorField.gaussian(U.lattice, 1)
    solution = D.solve(b, method=lqcd.Multigrid(D, vectors=4))
    assert_close(D @ solution.x, b, 1e-9)
    assert solution.iterations < 20


@pytest.mark.parametrize("steps", [-1, 2, -9, 450])
def test_shifts(U, steps):
    psi, phase = spinor_array(EXTENTS), 1.1 * np.exp(0.4j)
    windings = ((np.arange(4) + steps) // 4)[:, None, None, None, None, None]
    shifted = upload(lqcd.SpinorField, U.lattice, psi).shift(3, steps, (1, 1, 1, phase))
    assert_close(shifted, phase**windings * np.roll(psi, -steps, axis=0))


def test_force(U):
    assert lqcd.check_force(lqcd.TwoFlavors(kappa=0.11, csw=1, boundary=PHASES), U) < 1e-7
