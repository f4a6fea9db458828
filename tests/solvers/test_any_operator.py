"""CG, BiCGStab, GCR and multi-shift CG on operators of any kind, against dense algebra."""

import functools

import formulas
import numpy as np
import pytest
import scipy.sparse.linalg
from support import (
    ACTIONS,
    assert_close,
    dense,
    flavours,
    links_array,
    make_lattice,
    make_links,
    spinor_array,
    upload,
)

import lqcd
from lqcd import Dirac, Operator, SpinorField
from lqcd.solvers import bicgstab, cg, gcr, multishift_cg
from lqcd.solvers._krylov import preconditioned_cg
from lqcd.solvers._multishift import solve_shifted

pytestmark = pytest.mark.split
SMALL = (2, 2, 2, 4)
every_sloppy = pytest.mark.parametrize("sloppy", [None, "single", "half"])


@functools.cache
def dense_schur(name):
    """The even-odd operator, with the identity on the odd sites."""
    reference = formulas.Dirac(links_array(SMALL), **ACTIONS[name])
    odd = formulas.parity_mask(reference.shape, 1)
    return dense(
        lambda psi: reference.schur(psi) + odd * psi, (*flavours(ACTIONS[name]), *reference.shape, 4, 3)
    )


def problem(name="twisted_clover"):
    lattice, action = make_lattice(SMALL), ACTIONS[name]
    b = upload(SpinorField, lattice, spinor_array(SMALL, (2, *flavours(action))), parity="even")
    return Dirac(make_links(lattice), **action).schur(), b, dense_schur(name)


def solved(matrix, b):
    array = b.gather()
    return np.linalg.solve(matrix, array.reshape(len(array), -1).T).T.reshape(array.shape)


def in_python(op):
    return Operator.from_function(
        op.apply, op.lattice, adjoint=op.H.apply, parity=op.parity, doublet=op.doublet
    )


@every_sloppy
@pytest.mark.parametrize("wrap", [lambda op: op, in_python], ids=["compiled", "python"])
@pytest.mark.parametrize("name", ["twisted_clover", "doublet"])
def test_each_method_equals_dense_algebra(name, wrap, sloppy):
    S, b, matrix = problem(name)
    S, adjoint, one = wrap(S), formulas.dagger(matrix), np.eye(len(matrix))
    for solver, op, expected in [
        (cg, S.H @ S, adjoint @ matrix),
        (cg, S @ S.H + 0.3, matrix @ adjoint + 0.3 * one),
        (bicgstab, S.H, adjoint),
        (gcr, 2 * S + 0.1j, 2 * matrix + 0.1j * one),
    ]:
        solution = solver(op, b, rtol=1e-12, sloppy=sloppy)
        assert solution.x.parity == "even" and solution.residual <= 1e-12
        assert_close(solution.x, solved(expected, b), 5e-11)


FORMS = {
    "S": lambda S: S,
    "S†": lambda S: S.H,
    "S† S": lambda S: S.H @ S,
    "S S†": lambda S: S @ S.H,
    "S† S + 0.3": lambda S: S.H @ S + 0.3,
    "(S† S)†": lambda S: (S.H @ S).H,
    "(S + 0.3)† (S + 0.3)": lambda S: (lambda A: A.H @ A)(S + 0.3),
    "(S† S)²": lambda S: (lambda A: A.H @ A)(S.H @ S),
}


@pytest.mark.parametrize("form", FORMS)
def test_compiled_operators_take_the_same_steps_as_wrapped_ones(form):
    S, b, _ = problem()
    op = FORMS[form](S)
    multishift = functools.partial(multishift_cg, shifts=[0, 0.1])
    for solver in (bicgstab, gcr, *(() if form in ("S", "S†") else (cg, multishift))):
        fast, slow = (solver(A, b, rtol=1e-6, sloppy=None) for A in (op, in_python(op)))
        np.testing.assert_allclose(fast.history[:6], slow.history[:6], rtol=1e-7)
        assert fast.iterations <= 1.2 * slow.iterations + 1


@every_sloppy
def test_a_solve_that_diverges_stops_at_once(sloppy):
    S, b, _ = problem()
    with pytest.raises(lqcd.ConvergenceError, match="diverged") as caught:
        cg(1j * S + 0.1, b, sloppy=sloppy)
    assert caught.value.solution.iterations < 300


def test_the_first_steps_are_those_of_scipy():
    """A wrong recurrence can still converge, only more slowly. GCR has the residuals of GMRES."""
    S, b, matrix = problem()
    source, minimal, stabilised = b[0].gather().ravel(), [], []

    def record(x):
        stabilised.append(np.linalg.norm(source - matrix @ x) / np.linalg.norm(source))

    scipy.sparse.linalg.gmres(matrix, source, rtol=1e-10, callback=minimal.append, callback_type="pr_norm")
    scipy.sparse.linalg.bicgstab(matrix, source, rtol=1e-10, callback=record)
    for solver, expected in (gcr, minimal), (bicgstab, stabilised):
        np.testing.assert_allclose(solver(S, b[0], sloppy=None).history[:4], expected[:4], rtol=1e-6)


def test_the_whole_operator_without_preconditioning():
    lattice = make_lattice(SMALL)
    D, b = Dirac(make_links(lattice), **ACTIONS["clover"]), SpinorField.gaussian(lattice, 0)
    for source in (b, b.odd):
        assert_close(bicgstab(D, source).x, D.solve(source).x, 2e-9)


@every_sloppy
def test_a_preconditioner_saves_iterations_and_need_not_be_linear(sloppy):
    S, b, matrix = problem()
    plain = gcr(S, b, sloppy=sloppy, restart=4)
    for preconditioner in (2 - S, lambda r: bicgstab(S, r, rtol=1e-2).x):
        solution = gcr(S, b, preconditioner, sloppy=sloppy, restart=4)
        assert_close(solution.x, solved(matrix, b), 2e-9)
        assert solution.iterations < 0.7 * plain.iterations


@every_sloppy
@pytest.mark.parametrize("name", ["twisted_clover", "doublet"])
def test_multishift_equals_dense_algebra(name, sloppy):
    (S, b, matrix), shifts = problem(name), [0.5, 0, 1e6, 0.01, 0.5, -0.01]
    b[1] = 1e-20 * b[1]
    solution = multishift_cg(S.H @ S, b, shifts, sloppy=sloppy)
    assert solution.residual <= 1e-10
    for shift, x in zip(shifts, solution.x, strict=True):
        expected = solved(formulas.dagger(matrix) @ matrix + shift * np.eye(len(matrix)), b)
        for column in range(2):
            assert_close(x[column], expected[column], 5e-9)


def test_many_shifts_cost_the_iterations_of_the_smallest():
    S, b, _ = problem()
    many = multishift_cg(in_python(S.H @ S), b[0], np.geomspace(0.01, 100, 65))
    assert len(many.x) == 65 and many.iterations <= cg(S.H @ S + 0.01, b[0]).iterations + 2
    assert [x.norm2() for x in multishift_cg(S.H @ S, 0 * b, [0, 1]).x] == [0, 0]


def test_unchecked_shifts_meet_their_own_tolerances_in_falling_precision():
    (S, b, matrix), shifts, rtols = problem("doublet"), np.array([0, 0.1, 3]), np.array([1e-10, 1e-6, 1e-9])
    normal, ends = formulas.dagger(matrix) @ matrix, []
    with lqcd.profile() as profile:
        xs = solve_shifted(
            S.H @ S, b[0], shifts, rtols, checked=False, sloppy="half", see_spectrum=lambda *e: ends.extend(e)
        ).x
    steps = {row.precision: row.calls for row in profile.kernels if row.kernel == "lanczos_step"}
    assert steps["half"] > steps["double"] > steps["single"] > 0
    source = b[0].gather().ravel()
    for shift, rtol, x in zip(shifts, rtols, xs.gather().reshape(3, -1), strict=True):
        assert_close(normal @ x + shift * x, source, 2 * rtol)
    np.testing.assert_allclose(ends, np.linalg.eigvalsh(normal)[[0, -1]], rtol=0.03)


def test_falling_precision_costs_no_iterations_once_the_low_modes_are_gone():
    """On so few sites the residual rests, and then drops. Rounding must not bring those modes back."""
    lattice = make_lattice((4, 4, 4, 4))
    K = lqcd.HISQ(make_links(lattice), mass=1e-4, boundary=(1, 1, 1, 1)).schur()
    b = lqcd.ColorField.gaussian(lattice, 0).even
    double, falling = (
        solve_shifted(K, b, np.zeros(1), np.array([1e-8]), checked=False, sloppy=sloppy)
        for sloppy in (None, "half")
    )
    assert falling.iterations <= double.iterations + 3
    assert_close(K @ falling.x[0], b, 1e-7)


@pytest.mark.parametrize("size", [1e-15, 1e15])
def test_multishift_bears_an_operator_of_any_size(size):
    S, b, _ = problem()
    plain, scaled = (multishift_cg(c * (S.H @ S), b[0], [0, c], sloppy="single") for c in (1, size))
    assert scaled.iterations <= plain.iterations + 2
    assert_close(size * scaled.x[1], plain.x[1], 1e-9)


@every_sloppy
def test_a_preconditioner_undoes_a_bad_scaling(sloppy):
    S, b, matrix = problem()
    D = Dirac(S._whole.U, kappa=0.1, csw=4.0)
    scaled = (S @ D.local).H @ (S @ D.local)
    solution = preconditioned_cg(scaled, b, D.local_inverse @ D.local_inverse, rtol=1e-10, sloppy=sloppy)
    assert_close(D.local @ solution.x, solved(formulas.dagger(matrix) @ matrix, D.local_inverse @ b), 5e-9)
    assert solution.iterations <= cg(S.H @ S, b).iterations + 4 < cg(scaled, b).iterations


def test_failures_are_reported():
    S, b, _ = problem()
    calls = []

    def failing(psi):
        calls.append(psi)
        return S @ psi if len(calls) < 3 else {}["missing"]

    with pytest.raises(KeyError, match="missing"):
        bicgstab(Operator.from_function(failing, S.lattice, parity="even"), b)
    for solver in (cg, bicgstab, gcr):
        with pytest.raises(lqcd.ConvergenceError):
            solver(0 * S, b, maxiter=500)
    with pytest.raises(lqcd.ConvergenceError, match="maxiter") as caught:
        multishift_cg(S.H @ S, b, [0, 1], maxiter=3)
    assert len(caught.value.solution.x) == 2


def test_bad_arguments_are_named():
    S, b, _ = problem()
    for error, message, call in [
        (ValueError, r"b\.even", lambda: cg(S, b + b.odd)),
        (ValueError, "shifts", lambda: multishift_cg(S, b, [])),
        (ValueError, "at most 65", lambda: multishift_cg(S, b, range(66))),
        (TypeError, "real", lambda: multishift_cg(S, b, [1j])),
        (ValueError, "restart", lambda: gcr(S, b, restart=0)),
        (ValueError, "preconditioner", lambda: gcr(S, b, S._whole.hop)),
        (TypeError, "Operator", lambda: cg(np.eye(3), b)),
    ]:
        with pytest.raises(error, match=message):
            call()
