import formulas
import numpy as np
import pytest
from support import (
    ACTIONS,
    assert_close,
    dense,
    every_action,
    flavours,
    links_array,
    make_lattice,
    make_links,
)

import lqcd
from lqcd.solvers import _eigsh, eigsh

SMALL = (2, 2, 2, 4)


def dense_normal(action):
    reference = formulas.Dirac(links_array(SMALL), **action)
    matrix = dense(reference.apply, (*flavours(action), *SMALL[::-1], 4, 3))
    return matrix.conj().T @ matrix


@pytest.mark.split
@every_action
def test_eigenpairs_equal_dense_algebra(action):
    D, matrix = lqcd.Dirac(make_links(make_lattice(SMALL)), **action), dense_normal(action)
    spectrum = np.linalg.eigvalsh(matrix)
    for which, expected in (("smallest", spectrum[:5]), ("largest", spectrum[-2:])):
        values, vectors = eigsh(D.H @ D, len(expected), which)
        np.testing.assert_allclose(values, expected, rtol=1e-12)
        assert vectors.batch == (len(expected), *flavours(action))
        columns = vectors.gather().reshape(len(expected), -1).T
        assert_close(columns.conj().T @ columns, np.eye(len(expected)), 1e-12)
        assert_close(matrix @ columns, columns * values, 1e-8)


@pytest.mark.split
@pytest.mark.parametrize(
    ("name", "which", "sloppy"), [("clover", "smallest", "half"), ("doublet", "largest", "single")]
)
def test_batches_in_low_precision_reach_double_precision(name, which, sloppy, monkeypatch):
    monkeypatch.setattr(_eigsh, "inner_precision", lambda *_: sloppy)
    monkeypatch.delattr(_eigsh, "lanczos_modes")
    D, matrix = lqcd.Dirac(make_links(make_lattice(SMALL)), **ACTIONS[name]), dense_normal(ACTIONS[name])
    values, vectors = eigsh(D.H @ D, 18, which, rtol=1e-10)
    spectrum, columns = np.linalg.eigvalsh(matrix), vectors.gather().reshape(18, -1).T
    np.testing.assert_allclose(values, spectrum[:18] if which == "smallest" else spectrum[-18:], rtol=1e-12)
    assert_close(columns.conj().T @ columns, np.eye(18), 1e-12)
    assert_close(matrix @ columns, columns * values, 1e-10)


def test_batches_give_way_to_lanczos_within_one_level(monkeypatch):
    monkeypatch.setattr(_eigsh, "inner_precision", lambda *_: "half")
    D = lqcd.Dirac(lqcd.GaugeField.unit(lqcd.Lattice((2, 2, 2, 2))), kappa=0.1, boundary=(1, 1, 1, 1))
    np.testing.assert_allclose(eigsh(D.H @ D, 16)[0], [0.2**2] * 12 + [0.6**2] * 4, rtol=1e-12)


def test_an_indefinite_operator_of_the_users_own():
    action, lattice = ACTIONS["clover"], lqcd.Lattice(SMALL)
    D, reference = lqcd.Dirac(make_links(lattice), **action), formulas.Dirac(links_array(SMALL), **action)
    Q = lqcd.Operator.from_function(lambda psi: (D @ psi).gamma("g5"), lattice)
    matrix = dense(lambda psi: np.diag([1, 1, -1, -1]) @ reference.apply(psi), (*SMALL[::-1], 4, 3))
    np.testing.assert_allclose(eigsh(Q, 3)[0], np.linalg.eigvalsh(matrix)[:3], rtol=1e-12)


def test_repeated_eigenvalues_are_all_found():
    """On unit links the lowest level has p = (0, 0, 0, +-pi / 4), and so 24 states."""
    D = lqcd.Dirac(lqcd.GaugeField.unit(lqcd.Lattice(SMALL)), kappa=0.1)
    lowest = (1 - 0.2 * (3 + np.cos(np.pi / 4))) ** 2 + (0.2 * np.sin(np.pi / 4)) ** 2
    values = eigsh(D.H @ D, 25)[0]
    np.testing.assert_allclose(values[:24], lowest, rtol=1e-12)
    assert values[24] > 1.5 * lowest


def test_a_multiple_of_the_identity():
    D = lqcd.Dirac(lqcd.GaugeField.unit(lqcd.Lattice(SMALL)), kappa=0.1)
    np.testing.assert_allclose(eigsh(3 * D.local, 2)[0], [3, 3], rtol=1e-13)


def test_single_precision():
    action = ACTIONS["wilson"]
    D = lqcd.Dirac(make_links(lqcd.Lattice(SMALL), precision="single"), **action)
    values, vectors = eigsh(D.H @ D, 3)
    assert vectors.precision == "single"
    np.testing.assert_allclose(values, np.linalg.eigvalsh(dense_normal(action))[:3], rtol=1e-4)


@pytest.mark.split
@pytest.mark.parametrize("action", [{"kappa": 0.17}, {"kappa": 0.17, "mu": 0.02, "epsilon": 0.01}])
def test_deflation_shortens_a_solve(action):
    lattice = make_lattice((4, 4, 4, 4))
    D = lqcd.Dirac(make_links(lattice, 0.5), **action)
    S, b = D.schur(), lqcd.SpinorField.gaussian(lattice, 1, (2, *flavours(action)))
    pairs = eigsh(S.H @ S, 24 * (1 + D.doublet), rtol=1e-6)
    deflated = D.solve(b, deflation=pairs)
    assert_close(D @ deflated.x, b, 1e-10)
    assert deflated.iterations < 0.75 * D.solve(b, method="cg").iterations
    deflated = lqcd.solvers.cg(S.H @ S, b.even, deflation=pairs)
    assert_close(S.H @ S @ deflated.x, b.even, 1e-10)
    assert deflated.iterations < 0.75 * lqcd.solvers.cg(S.H @ S, b.even).iterations


def test_bad_input():
    lattice = lqcd.Lattice(SMALL)
    D, b = lqcd.Dirac(make_links(lattice), kappa=0.125), lqcd.SpinorField.gaussian(lattice, 1)
    with pytest.raises(ValueError, match="not Hermitian"):
        eigsh(D, 1)
    with pytest.raises(ValueError, match="k must be at most"):
        eigsh(D.H @ D, 10**6)
    with pytest.raises(ValueError, match="which"):
        eigsh(D.H @ D, 1, "SA")
    with pytest.raises(lqcd.ConvergenceError, match="maxiter"):
        eigsh(D.H @ D, 2, maxiter=3)
    values, vectors = eigsh(D.H @ D, 2, rtol=0.1)
    with pytest.raises(ValueError, match="schur"):
        D.solve(b, deflation=(values, vectors))
    with pytest.raises(ValueError, match="shape"):
        D.solve(b, deflation=(values[:1], vectors.even))
    with pytest.raises(ValueError, match="positive"):
        D.solve(b, deflation=(-values, vectors.even))
    with pytest.raises(TypeError, match="pair"):
        D.solve(b, deflation=vectors)


def test_an_operator_in_half_precision_is_refused(U):
    S = lqcd.Dirac(U.convert(precision="half"), kappa=0.1).schur()
    with pytest.raises(ValueError, match="double or single"):
        lqcd.solvers.eigsh(S.H @ S, 2)
