"""Determinant, for each kind of power and of operator, against dense algebra on 2^4."""

import numpy as np
import pytest
from support import links_array

import lqcd
from lqcd._ensembles.approximation import power as approximation
from lqcd._fields.boundary import PERIODIC
from lqcd._fields.space import Space
from lqcd._gauge.links import sloppy_links
from lqcd._quarks.base import QuarkOperator
from lqcd._quarks.determinants import PositiveForm, SymmetricForm

TINY = (2, 2, 2, 2)


def wilson(kind=lqcd.Dirac, **physics):
    return lambda U: kind(U, **physics)


class Symmetric(lqcd.Dirac):
    def _determinant(self):
        return SymmetricForm(self)


class ColorHops:
    """The force of Re chi† H psi, in NumPy."""

    def __init__(self, U):
        self.U, self.force = U, 0 * U[:]

    def add_product(self, D, chi, psi, factor):
        chi, psi, U = (field.gather() for field in (chi, psi, self.U))
        parts = []
        for mu, axis in enumerate((-2, -3, -4, -5)):
            outer = "k...a,k...b->...ab"
            ahead = np.einsum(outer, np.roll(psi, -1, axis), chi.conj())
            behind = np.einsum(outer, np.roll(chi, -1, axis), psi.conj())
            parts.append(U[mu] @ (ahead - behind))
        whole = lqcd.MatrixField.from_array(self.U.lattice, np.array(parts))
        self.force += factor / 2 * whole.traceless_antihermitian()

    def total(self):
        return self.force


class AntiHermitian(QuarkOperator):
    """M = mass + H on colour vectors, where H† = -H as for staggered quarks."""

    def __init__(self, U, mass):
        super().__init__(U, Space(U.lattice, lqcd.ColorField), -1)
        self.mass = mass

    def _hopping(self, psi, dagger):
        links = sloppy_links(self.U, psi.precision)
        hops = sum(
            u @ psi.shift(mu, 1, PERIODIC) - (u.H @ psi).shift(mu, -1, PERIODIC) for mu, u in enumerate(links)
        )
        return -hops if dagger else hops

    def _local(self, psi, dagger, inverse):
        return psi * self.mass ** (-1 if inverse else 1)

    def _parameters(self):
        return {"mass": self.mass}

    def _derivative(self, projected):
        return ColorHops(self.U)

    def _determinant(self):
        return PositiveForm(self, self.mass * self.schur(symmetric=False), self.mass, self.mass**2)


LIGHT, HEAVY = wilson(kappa=0.13, csw=1.5, mu=0.2), wilson(kappa=0.09, csw=1.0)
WALLS = {"Ls": 2, "b5": [1.5 + 0.3j, 1.2 - 0.2j], "c5": [0.5 + 0.3j, 0.1]}
CASES = {
    "two": (LIGHT, 2, None),
    "four over": (LIGHT, 4, HEAVY),
    "boson": (LIGHT, -2, None),
    "inverse ratio": (LIGHT, -2, HEAVY),
    "a third": (LIGHT, 1 / 3, None),
    "three": (wilson(kappa=0.13, mu=0.4, epsilon=0.2), 3, None),
    "negative": (LIGHT, -1.7, None),
    "one over": (LIGHT, 1, HEAVY),
    "negative over": (LIGHT, -0.6, HEAVY),
    "symmetric": (wilson(Symmetric, kappa=0.13, mu=1), 2, wilson(Symmetric, kappa=0.1, mu=2)),
    "symmetric root": (wilson(Symmetric, kappa=0.13, mu=1), 1, wilson(Symmetric, kappa=0.1, mu=2)),
    "domain walls": (wilson(lqcd.Moebius, mass=0.1, **WALLS), 2, wilson(lqcd.Moebius, mass=1, **WALLS)),
    "one domain wall": (wilson(lqcd.Moebius, mass=0.3, Ls=2), 1, wilson(lqcd.Moebius, mass=1, Ls=2)),
    "positive": (wilson(AntiHermitian, mass=1.5), 1, None),
    "positive rooted": (wilson(AntiHermitian, mass=1.5), 0.75, None),
    "shifted": (wilson(AntiHermitian, mass=1.5), 0.5, wilson(AntiHermitian, mass=3)),
    "shifted down": (wilson(AntiHermitian, mass=3), 1, wilson(AntiHermitian, mass=1.5)),
}


def links(width=0.4, seed=0):
    return lqcd.GaugeField.from_array(lqcd.Lattice(TINY), links_array(TINY, width, seed))


def matrix_of(op):
    """On the sites that it acts on."""
    matrix = op.to_scipy() @ np.eye(op.to_scipy().shape[0])
    used = np.abs(matrix).sum(axis=0) > 0
    return matrix[used][:, used], used


def matrix_power(hermitian, exponent):
    values, vectors = np.linalg.eigh(hermitian)
    return (vectors * values**exponent) @ vectors.conj().T


def dense_action(term, U):
    """The constant and the matrix B of S = constant + phi† B phi for each copy, and the sites of phi."""
    pseudofermion = term._pseudofermion(forms := term._forms(U))
    a, (K, used) = term._power * forms[0].exponent / pseudofermion.copies, matrix_of(forms[0].positive)
    if len(forms) == 1:
        B = matrix_power(K, -a) if a != -1 else (N := matrix_of(forms[0].root)[0]) @ N.conj().T
    else:
        above, below = forms if a > 0 else forms[::-1]
        square = abs(a) == 1 and above.is_square and below.is_square
        side = matrix_of(below.root)[0] if square else matrix_power(matrix_of(below.positive)[0], abs(a) / 2)
        B = side @ matrix_power(matrix_of(above.positive)[0], -abs(a)) @ side.conj().T
    return term._local_action(forms), B, used


@pytest.mark.parametrize(("operator", "power", "over"), CASES.values(), ids=CASES)
def test_action_is_a_gaussian_whose_integral_is_the_weight(operator, power, over):
    term, U, V = lqcd.Determinant(operator, power, over=over), links(), links(0.3, 1)
    term.refresh(U, 5)
    constant, B, used = dense_action(term, V)
    phis = term._phi.gather().reshape(-1, used.size)[:, used]
    assert term.action(V) == pytest.approx(constant + np.vdot(phis, phis @ B.T).real, rel=1e-9)
    above, below = (np.linalg.slogdet(matrix_of(f(V))[0])[1] if f else 0 for f in (operator, over))
    assert -constant - len(phis) * np.linalg.slogdet(B)[1] == pytest.approx(power * (above - below), abs=1e-9)

    # A refresh is linear in its noise, so it has the right distribution if it keeps the norm of any noise.
    space, rng = term._forms(U)[0].space, lqcd.Random(5)
    noise = sum(space.gaussian(rng).norm2() for _ in phis)
    assert term.action(links()) - term._local_action(term._forms(U)) == pytest.approx(noise, rel=1e-9)


@pytest.mark.parametrize(("operator", "power", "over"), CASES.values(), ids=CASES)
def test_force(operator, power, over):
    assert lqcd.check_force(lqcd.Determinant(operator, power, over=over), links(), 3) < 2e-7


@pytest.mark.parametrize(
    "keywords",
    [
        {"regulator": 0.8},
        {"regulator": 0.3, "over": {"regulator": 2}},
        {"over": {"regulator": 1, "kappa": 0.1}},
        {"regulator": 0.3, "over": {"regulator": 2}, "solver": {"method": "gcr"}, "force_rtol": 1e-10},
    ],
    ids=str,
)
def test_regulator(keywords):
    def log_weight(regulator=0, over=None, solver=None, force_rtol=None, **physics):
        if over:
            return log_weight(regulator, **physics) - log_weight(**{"regulator": regulator} | physics | over)
        N = matrix_of((D := lqcd.Dirac(U, **physics)).schur(symmetric=False))[0]
        K = N.conj().T @ N + (2 * D.kappa * regulator) ** 2 * np.eye(len(N))
        return np.linalg.slogdet(K)[1] + 2 * D.log_det_local()[1]

    term, U = lqcd.TwoFlavors(kappa=0.13, csw=1.5, **keywords), links()
    assert lqcd.check_force(term, U) < 2e-7
    constant, B, used = dense_action(term, U)
    phi = term._phi.gather().ravel()[used]
    assert term.action(U) == pytest.approx(constant + np.vdot(phi, B @ phi).real, rel=1e-9)
    assert -constant - np.linalg.slogdet(B)[1] == pytest.approx(log_weight(kappa=0.13, csw=1.5, **keywords))
    assert "regulator" in repr(term)


@pytest.mark.parametrize("exponent", [-1 + 1e-12, -0.75, -0.01, 1e-9, 0.125, 0.5])
@pytest.mark.parametrize(("ratio", "error"), [(0.9, 1e-11), (1e-3, 1e-4), (1e-7, 1e-11)])
def test_approximations(exponent, ratio, error):
    y = np.geomspace(5 * ratio, 5, 2000).astype(np.longdouble)  # the sum below cancels four digits
    constant, weights, poles = approximation(exponent, 5 * ratio, 5, error).fractions()
    assert (
        np.abs((constant + (weights / (y[:, None] + poles)).sum(axis=1)) / y**exponent - 1).max()
        < 1.5 * error
    )
    assert (weights * exponent < 0).all() and (np.diff(poles) > 0).all() and poles[0] > 0


@pytest.mark.parametrize("operator", [LIGHT, wilson(lqcd.Staggered, mass=0.1)], ids=["Wilson", "staggered"])
def test_power_zero_is_no_weight(operator):
    term, U = lqcd.Determinant(operator, 0), links()
    term.refresh(U, 1)
    assert term.action(U) == 0 and term.force(U).norm2() == 0


def test_restart_keeps_the_ranges_and_refuses_another_operator(tmp_path):
    def chain(folder, operator=LIGHT, **options):
        terms = [lqcd.Determinant(operator, 1, over=HEAVY, **options), lqcd.GaugeAction(5.5)]
        return lqcd.HMC(links(), lqcd.Leapfrog(terms, 2), length=0.1, checkpoint=tmp_path / folder)

    whole = list(chain("whole").run(2, progress=False))
    list(chain("parts").run(1, progress=False))
    assert [step.delta_h for step in chain("parts").run(2, progress=False)] == [whole[1].delta_h]
    assert len(chain("parts", solver={"rtol": 1e-9}).history.delta_h) == 2
    with pytest.raises(ValueError, match="other physics"):
        chain("parts", wilson(kappa=0.1301, csw=1.5, mu=0.2))


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"operator": 0.12}, TypeError, "maps links to an Operator"),
        ({"operator": lambda U: U}, TypeError, "must return an Operator"),
        ({"operator": lambda U: LIGHT(U.convert(precision="single"))}, ValueError, "double precision"),
        ({"power": 1j}, TypeError, "power"),
        ({"power": 1e9}, ValueError, "power"),
        ({"over": wilson(kappa=0.1, epsilon=0.1)}, ValueError, "same fields"),
        ({"power": 1, "solver": {"method": "bicgstab"}}, ValueError, "multishift"),
    ],
)
def test_bad_input(arguments, error, message):
    with pytest.raises(error, match=message):
        lqcd.Determinant(**{"operator": LIGHT} | arguments).refresh(links(), 0)
