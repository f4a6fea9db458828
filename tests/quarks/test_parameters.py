"""What a Dirac operator tells about itself, and the operators and systems that follow from it."""

import pickle

import formulas
import numpy as np
import pytest
from support import (
    ACTIONS,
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
from lqcd import Dirac, GaugeField, SpinorField

SMALL = (2, 4, 2, 4)
PHASES = (1j, 1, np.exp(0.3j), -1)


def kernels_of(call):
    with lqcd.profile() as profile:
        call()
    return {row.kernel for row in profile.kernels}


def test_the_parameters_can_be_read_but_not_changed(U):
    D = Dirac(U, mass=0, csw=1.5, mu=0.1, epsilon=0.2, boundary=(1, 1j, 1, -1))
    assert (D.kappa, D.csw, D.mu, D.epsilon, D.boundary) == (0.125, 1.5, 0.1, 0.2, (1, 1j, 1, -1))
    assert repr(D) == f"Dirac({U!r}, kappa=0.125, csw=1.5, mu=0.1, epsilon=0.2, boundary=(1, 1j, 1, -1))"
    assert Dirac(U, kappa=0.1).epsilon is None
    with pytest.raises(AttributeError, match=r"replace\(mu="):
        D.mu = 0.3


@pytest.mark.split
@pytest.mark.parametrize(
    "change",
    [{"mu": -0.11}, {"mu": 0}, {"kappa": 0.1}, {"csw": 0}, {"epsilon": 0.05}, {"boundary": PHASES}],
    ids=str,
)
def test_replace_equals_the_reference(change):
    lattice, action = make_lattice(SMALL), ACTIONS["twisted_clover"]
    D, psi = Dirac(make_links(lattice), **action), spinor_array(SMALL, (2,))
    before = D.local_inverse @ upload(SpinorField, lattice, psi)
    other, reference = D.replace(**change), formulas.Dirac(links_array(SMALL), **action | change)
    assert_close(other @ upload(SpinorField, lattice, psi), reference.apply(psi))
    assert_close(other.local_inverse @ upload(SpinorField, lattice, psi), reference.local(psi, inverse=True))
    assert_close(D.local_inverse @ upload(SpinorField, lattice, psi), before, 0)


def test_replace_shares_what_stays_the_same(U):
    D = Dirac(U, **ACTIONS["twisted_clover"])
    D.log_det_local()
    assert kernels_of(D.replace(mu=-D.mu).log_det_local) == set()
    assert kernels_of(D.replace(mu=0.3).log_det_local) == {"invert_clover"}
    smeared = U.stout(0.1)
    assert D.replace(U=smeared).log_det_local() == Dirac(smeared, **ACTIONS["twisted_clover"]).log_det_local()
    assert D.replace(mass=1).kappa == 0.1
    with pytest.raises(TypeError, match="kapa"):
        D.replace(kapa=0.1)


@pytest.mark.split
@every_action
def test_the_adjoint_is_solved(action):
    lattice = make_lattice(SMALL)
    D, b = (
        Dirac(make_links(lattice), **action, boundary=PHASES),
        SpinorField.gaussian(lattice, 0, (3, *flavours(action))),
    )
    solution = D.H.solve(b, rtol=1e-12)
    assert_close(D.H @ solution.x, b, 1e-12)
    assert D.H.solve(b, guess=solution.x).iterations == 0
    with pytest.raises(lqcd.ConvergenceError) as caught:
        D.H.solve(b, maxiter=12)
    assert_close(D.H @ caught.value.solution.x, b, 1.001 * caught.value.solution.residual)


@pytest.mark.split
@every_action
def test_prepare_and_reconstruct_lead_through_the_even_sites(action):
    lattice = make_lattice(SMALL)
    D, b = Dirac(make_links(lattice), **action), SpinorField.gaussian(lattice, 0, (3, *flavours(action)))
    even = lqcd.solvers.gcr(D.schur(), D.prepare(b), rtol=1e-13).x
    assert_close(D @ D.reconstruct(even, b), b, 1e-12)


@pytest.mark.split
@every_action
def test_the_pullback_is_the_derivative_off_the_group(action):
    lattice, shape = make_lattice(SMALL), links_array(SMALL).shape
    links, change = links_array(SMALL) + 0.2 * noise(*shape, seed=5), noise(*shape, seed=6)
    chi, psi = (spinor_array(SMALL, (2, *flavours(action)), seed) for seed in (1, 2))
    D = Dirac(upload(GaugeField, lattice, links), **action, boundary=PHASES)
    fields = upload(SpinorField, lattice, chi), upload(SpinorField, lattice, psi)
    G = D.pullback(*fields).gather()

    def value(step):
        return np.vdot(chi, formulas.Dirac(links + step * change, **action, boundary=PHASES).apply(psi)).real

    slope = np.dot([value(k * 0.01) for k in (-2, -1, 1, 2)], [1, -8, 8, -1]) / 0.12  # exact for a quartic
    assert_close(np.vdot(G, change).real, slope, 1e-10)
    assert_close(D.force(*fields), formulas.traceless_antihermitian(-G @ formulas.dagger(links) / 2))


class Strange(Dirac):
    def __init__(self, U, mu):
        self.mu = f"{mu} in lattice units"
        super().__init__(U, kappa=0.1, csw=1.0, mu=mu)


def test_a_subclass_may_have_its_own_constructor_and_attributes(U):
    D, b = Strange(U, 0.2), SpinorField.gaussian(U.lattice, 0)
    assert D.mu == "0.2 in lattice units"
    assert_close(Dirac(U, kappa=0.1, csw=1.0, mu=0.2) @ D.solve(b).x, b, 1e-10)
    assert_close(D.H @ D.H.solve(b).x, b, 1e-10)
    assert type(D.replace(mu=0.3)) is Strange and D.replace(mu=0.3).mu == 0.3


class Charm(lqcd.HISQ):
    def __init__(self, U):
        super().__init__(U, mass=0.6, naik_epsilon=-0.2)


class Shamir(lqcd.Moebius):
    def __init__(self, U):
        super().__init__(U, mass=0.6, Ls=2, b5=1, c5=0)


@pytest.mark.parametrize(("kind", "field"), [(Charm, lqcd.ColorField), (Shamir, SpinorField)])
def test_so_may_a_subclass_of_any_action(kind, field):
    lattice = lqcd.Lattice(SMALL)
    D, b = kind(make_links(lattice)), field.gaussian(lattice, 0, 2)
    assert_close(D.H @ D.H.solve(b).x, b, 1e-10)
    lighter, copy = D.replace(mass=0.3), pickle.loads(pickle.dumps(D))
    assert (type(lighter), lighter.mass, D.mass, type(copy)) == (kind, 0.3, 0.6, kind)
    assert_close(copy @ b, D @ b, 0)


@pytest.mark.parametrize(
    "make", [lambda U: Strange(U, 0.2), lambda U: Strange(U, 0.2).schur().H + 1], ids=["M", "S† + 1"]
)
def test_an_operator_pickles_after_it_was_used(make):
    lattice = lqcd.Lattice(SMALL)
    op, psi = make(make_links(lattice)), SpinorField.gaussian(lattice, 0, parity="even")
    image = op @ psi
    assert_close(pickle.loads(pickle.dumps(op)) @ psi, image, 0)


@pytest.mark.parametrize(
    "huge",
    [{"mu": 1e200}, {"epsilon": -1e200}, {"kappa": 1e200, "mu": 1e200}, {"kappa": 1e200}, {"csw": 1e200}],
    ids=str,
)
def test_a_parameter_that_overflows_gives_one_of_our_errors(huge):
    lattice = lqcd.Lattice(SMALL)
    with pytest.raises((ValueError, lqcd.Error)):
        Dirac(make_links(lattice), **{"kappa": 0.1} | huge).solve(SpinorField.gaussian(lattice, 0, 2))
