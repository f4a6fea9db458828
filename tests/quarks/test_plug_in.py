"""An action from outside the library, on a space of its own, gets the solvers and the eigensolver."""

import functools

import formulas
import numpy as np
import pytest
from quarks.toy_action import ColorVectors, ScalarQuarks
from support import assert_close, dense, links_array, make_lattice, make_links, noise

import lqcd
from lqcd import solvers, testing

pytestmark = pytest.mark.split
EXTENTS, KAPPA, DIAGONAL = (4, 2, 4, 4), 0.11, 1 + 0.2j
SHAPE = (*EXTENTS[::-1], 3)


@functools.cache
def dense_hopping():
    def hop(psi):
        total = 0
        for mu, u in enumerate(links_array(EXTENTS)):
            sign = np.where(np.arange(EXTENTS[3]) == EXTENTS[3] - 1, -1 if mu == 3 else 1, 1)
            u = sign[:, None, None, None, None, None] * u
            total = total + np.einsum("...ab,n...b->n...a", u, np.roll(psi, -1, -2 - mu))
            total = total + np.roll(np.einsum("...ba,n...b->n...a", u.conj(), psi), 1, -2 - mu)
        return total

    return dense(hop, SHAPE)


def dense_matrix(diagonal=DIAGONAL):
    return diagonal * np.eye(len(dense_hopping())) - KAPPA * dense_hopping()


def problem(batch, **keywords):
    lattice, b = make_lattice(EXTENTS), noise(*batch, *SHAPE)
    D = ScalarQuarks(make_links(lattice), **{"kappa": KAPPA, "diagonal": DIAGONAL} | keywords)
    return D, ColorVectors.from_array(lattice, b[(..., *lattice.local_slices, slice(None))])


def solved(matrix, b):
    return np.linalg.solve(matrix, b.gather().reshape(-1, len(matrix)).T).T.reshape(*b.batch, *SHAPE)


@pytest.mark.parametrize("sloppy", [None, "single", "half"])
@pytest.mark.parametrize("method", ["cg", "bicgstab", "gcr"])
@pytest.mark.parametrize("batch, group", [((5,), 1), ((2, 3), 3)])
def test_it_is_solved_in_batches_and_mixed_precision(batch, group, method, sloppy):
    D, b = problem(batch, group=group)
    with lqcd.profile() as profile:
        solution = D.solve(b, method=method, sloppy=sloppy, rtol=1e-12)
    assert_close(solution.x, solved(dense_matrix(), b), 2e-11)
    assert (sloppy or "double") in {row.precision for row in profile.kernels if row.kernel == "shift"}


def test_its_adjoint_its_shifts_and_its_other_masses_are_solved():
    (D, b), matrix = problem((2,)), dense_matrix()
    assert_close(D.H.solve(b).x, solved(formulas.dagger(matrix), b), 2e-9)
    assert_close(D.replace(diagonal=2).propagator(b), solved(dense_matrix(2), b), 2e-9)
    for shift, x in zip((0, 0.3), solvers.multishift_cg(D.H @ D, b, (0, 0.3)).x, strict=True):
        assert_close(x, solved(formulas.dagger(matrix) @ matrix + shift * np.eye(len(matrix)), b), 1e-8)


@pytest.mark.parametrize("symmetric", [True, False])
def test_its_even_odd_forms_are_sound(symmetric):
    D, _ = problem(())
    testing.assert_adjoint(D.schur(symmetric=symmetric))
    testing.assert_gauge_covariant(lambda U: D.replace(U=U).schur(symmetric=symmetric), D.U)
    _, b = problem((2,))
    assert_close((D @ D.solve(b.even).x).even, b.even, 1e-9)
    source = D.prepare(b) if symmetric else D.local @ D.prepare(b)
    assert_close(D.schur(symmetric=symmetric) @ D.solve(b, rtol=1e-13).x.even, source, 1e-12)


def test_eigsh_finds_its_modes_and_they_deflate():
    D, b = problem((2,), diagonal=1)
    values, vectors = solvers.eigsh(D, 4)
    np.testing.assert_allclose(values, np.linalg.eigvalsh(dense_matrix(1))[:4], rtol=1e-9)
    assert isinstance(vectors, ColorVectors) and vectors.batch == (4,)
    deflated = solvers.cg(D, b, deflation=(values, vectors))
    assert_close(deflated.x, solved(dense_matrix(1), b), 2e-9)


def test_fields_of_another_space_are_refused():
    D, b = problem((2,), group=3)
    spinor = lqcd.SpinorField.gaussian(D.lattice, 0, 3)
    wilson = lqcd.Dirac(D.U, kappa=0.1)
    for error, message, call in [
        (TypeError, "must be a ColorVectors", lambda: D.solve(spinor)),
        (TypeError, "must be a SpinorField", lambda: wilson @ b),
        (ValueError, "length 3", lambda: D @ b),
        (ValueError, "kind of their fields", lambda: D @ wilson),
        (TypeError, "multigrid does not serve", lambda: lqcd.Multigrid(D)),
    ]:
        with pytest.raises(error, match=message):
            call()
