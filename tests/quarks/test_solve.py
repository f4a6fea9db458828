"""Dirac.solve against dense algebra, and on what makes solvers go wrong."""

import functools

import formulas
import numpy as np
import pytest
from support import (
    ACTIONS,
    assert_close,
    dense,
    flavours,
    links_array,
    make_lattice,
    make_links,
    on_parity,
    spinor_array,
    upload,
)

import lqcd
from lqcd import Dirac, GaugeField, SpinorField

pytestmark = pytest.mark.split
SMALL = (2, 2, 4, 4)
every_method = pytest.mark.parametrize("method", ["cg", "bicgstab", "gcr"])
every_sloppy = pytest.mark.parametrize("sloppy", [None, "single", "half"])


@functools.cache
def dense_problem(name):
    """Two sources and their solutions."""
    action = ACTIONS[name]
    b = spinor_array(SMALL, (2, *flavours(action)))
    matrix = dense(formulas.Dirac(links_array(SMALL), **action).apply, b.shape[1:])
    return b, np.linalg.solve(matrix, b.reshape(2, -1).T).T.reshape(b.shape)


def problem(name="clover", **formats):
    lattice, (b, x) = make_lattice(SMALL), dense_problem(name)
    D = Dirac(make_links(lattice, **formats), **ACTIONS[name])
    return D, upload(SpinorField, lattice, b, precision=D.U.precision), x


def relative_residuals(D, x, b):
    return [np.sqrt(r.norm2() / source.norm2()) for r, source in zip(b - D @ x, b, strict=True)]


@pytest.mark.parametrize("name", ACTIONS)
def test_every_method_and_sloppy_precision_equals_dense_algebra(name):
    D, b, x = problem(name)
    for method in ("auto", "cg", "bicgstab", "gcr"):
        for sloppy in (None, "single", "half"):
            solution = D.solve(b, rtol=1e-12, method=method, sloppy=sloppy)
            assert_close(solution.x, x, 2e-11)
            assert solution.residual <= 1e-12
            assert solution.residual == pytest.approx(max(relative_residuals(D, solution.x, b)), 1e-2, 0)
            assert solution.history[0] > 1e-3 and solution.history[-1] <= 1e-12 and solution.seconds > 0


@every_method
def test_the_iterations_are_those_that_ran(method):
    D, b, _ = problem()
    with lqcd.profile() as profile:
        solution = D.solve(b[0], method=method, sloppy="single")
    once_an_iteration = "minimal_residual" if method == "gcr" else f"{method}_residual"
    (calls,) = (row.calls for row in profile.kernels if row.kernel == once_an_iteration)
    assert calls == solution.iterations == len(solution.history)


@pytest.mark.parametrize("sloppy", [None, "half"])
def test_a_solve_in_single_precision(sloppy):
    D, b, x = problem(precision="single", reconstruct=12)
    solution = D.solve(b, sloppy=sloppy)
    assert solution.x.precision == "single" and 1e-7 < solution.residual <= 1e-5
    assert_close(solution.x, x, 1e-4)


@every_method
def test_mixed_precision_costs_few_iterations(method, U):
    D, b = Dirac(U, kappa=0.13, csw=1.0), SpinorField.gaussian(U.lattice, 0)
    plain, *mixed = (
        D.solve(b, method=method, sloppy=sloppy).iterations for sloppy in (None, "single", "half")
    )
    assert max(mixed) <= 1.15 * plain + 2


@pytest.mark.parametrize("sloppy", [None, "half"])
def test_cg_ends_as_soon_as_its_krylov_space_holds_a_solution(sloppy):
    """GCR on S S† has the least residuals there are in that space. Those of CG itself are larger."""
    D = Dirac(GaugeField.random(make_lattice((4, 4, 4, 4)), 1), kappa=0.21)
    S, b = D.schur(), SpinorField.gaussian(D.lattice, 0, parity="even")
    plain = lqcd.solvers.cg(S @ S.H, b, rtol=1e-11, sloppy=None).history
    least = (1 + np.cumsum(plain**-2.0)) ** -0.5
    np.testing.assert_allclose(least[18:26], lqcd.solvers.gcr(S @ S.H, b, restart=32).history[18:26], 1e-4)
    soonest, latest = (1 + np.argmax(history < 0.9e-10) for history in (least, plain))
    assert D.solve(b, method="cg", sloppy=sloppy).iterations <= soonest + 2 < latest


def test_the_free_pion():
    lattice = make_lattice((4, 4, 4, 8))
    S = Dirac(GaugeField.unit(lattice), mass=0.1).propagator(lqcd.point_source(lattice), rtol=1e-12)
    momentum_sum = [0.8436024983, 0.0758158952, 0.0397738995, 0.0346644433, 0.0337225961]
    np.testing.assert_allclose(lqcd.pion(S), momentum_sum + momentum_sum[3:0:-1], rtol=0, atol=1e-10)


@every_method
@every_sloppy
def test_each_column_has_its_own_scale_and_may_be_zero(method, sloppy):
    D, b, x = problem()
    scales = [1e30, 0, 1e-30, 1]
    sources = SpinorField.zeros(D.lattice, 4)
    for column, scale in enumerate(scales):
        sources[column] = scale * b[0]
    solved = D.solve(sources, method=method, sloppy=sloppy).x
    for column, scale in enumerate(scales):
        assert_close(solved[column], scale * x[0], 2e-9)


@pytest.mark.parametrize("scale", [1e-145, 1e-155, 1e-300])
def test_a_source_whose_squares_underflow_is_refused(scale):
    D, b, _ = problem()
    sources = SpinorField.zeros(D.lattice, 3)
    sources[0], sources[1] = b[0], scale * b[0]
    with pytest.raises(ValueError, match="scale it up"):
        D.solve(sources)


def test_a_subnormal_source_is_not_taken_for_zero():
    D, *_ = problem("wilson")
    with pytest.raises(ValueError, match="scale it up"):
        D.solve(upload(SpinorField, D.lattice, 1e-310 * spinor_array(SMALL)))


def test_a_tiny_source_in_single_precision_is_solved():
    D, b, x = problem("wilson")
    D, b = Dirac(D.U.convert(precision="single"), kappa=D.kappa), (1e-25 * b).convert(precision="single")
    assert_close(1e25 * D.solve(b).x.convert(precision="double"), x, 1e-4)


@every_sloppy
def test_sources_that_are_zero_empty_or_on_one_parity(sloppy):
    D, b, x = problem()
    nothing = D.solve(0 * b, sloppy=sloppy, guess=b)
    assert (nothing.x.norm2(), nothing.iterations, nothing.residual) == (0, 0, 0)
    assert D.solve(b[:0], sloppy=sloppy).x.batch == (0,)
    even, odd = (D.solve(part, sloppy=sloppy).x for part in (b.even, b.odd))
    assert_close(even + odd, x, 2e-9)
    assert_close(D @ odd, on_parity(1, b.gather()), 1e-10)


@pytest.mark.parametrize("name", ["wilson", "doublet"])
def test_a_wide_batch_is_solved_in_parts(name):
    D, *_ = problem(name)
    b = SpinorField.gaussian(D.lattice, 0, (5, 7, *flavours(ACTIONS[name])))
    x = D.solve(b).x
    assert x.batch == b.batch and max(relative_residuals(D, x, b)) <= 1e-10


def test_a_guess_saves_iterations_and_is_left_alone():
    D, b, x = problem()
    rough, cold = D.solve(b, rtol=1e-6), D.solve(b)
    guess = rough.x.copy()
    warm = D.solve(b, guess=guess)
    assert_close(warm.x, x, 2e-9)
    assert_close(guess, rough.x, 0)
    assert warm.iterations < 0.7 * cold.iterations and D.solve(b, guess=warm.x, rtol=1e-9).iterations == 0


@every_sloppy
def test_links_from_32_bit_numbers_reach_1e_12(sloppy):
    lattice, links, b = make_lattice(SMALL), links_array(SMALL).astype(np.complex64), spinor_array(SMALL)
    D = Dirac(upload(GaugeField, lattice, links), **ACTIONS["clover"])
    x = D.solve(upload(SpinorField, lattice, b), rtol=1e-12, sloppy=sloppy).x
    assert_close(formulas.Dirac(links.astype(complex), **ACTIONS["clover"]).apply(x.gather()), b, 1e-12)


@pytest.mark.parametrize("action", [{"kappa": 0.25}, {"kappa": 0.2, "mu": 0.002}], ids=["breakdown", "twist"])
def test_the_default_solve_recovers_where_half_precision_and_bicgstab_stall(action):
    """Beyond the critical kappa, the spectrum surrounds the origin."""
    lattice = make_lattice((4, 4, 4, 4))
    D, b = Dirac(make_links(lattice), **action), SpinorField.gaussian(lattice, 0, 1)
    assert relative_residuals(D, D.solve(b, sloppy="half").x, b)[0] <= 1e-10


def test_a_point_source_that_breaks_bicgstab_down():
    """With 1 - gamma_t and 1 + gamma_t projecting, the first residual comes out orthogonal to the source."""
    lattice = make_lattice((4, 4, 4, 8))
    D, b = Dirac(make_links(lattice), kappa=0.12), lqcd.point_source(lattice)[0]
    solution = D.solve(b, method="bicgstab")
    assert max(relative_residuals(D, solution.x, b)) <= 1e-10 and solution.iterations < 60


@every_method
def test_too_few_iterations_give_the_partial_solution(method):
    D, b, _ = problem()
    with pytest.raises(lqcd.ConvergenceError, match="maxiter") as caught:
        D.solve(b, method=method, maxiter=3)
    partial = caught.value.solution
    assert partial.iterations == 3 and 1e-10 < partial.residual < 1
    assert_close(partial.residual, max(relative_residuals(D, partial.x, b)), 1e-10)


@every_sloppy
def test_a_tolerance_beyond_the_precision_is_never_claimed(sloppy):
    D, b, x = problem()
    with pytest.raises(lqcd.ConvergenceError, match="stalled") as caught:
        D.solve(b, rtol=1e-20, sloppy=sloppy)
    assert_close(caught.value.solution.x, x)


@every_method
@every_sloppy
def test_nan_is_noticed_at_once(method, sloppy):
    D, b, _ = problem("wilson")
    with pytest.raises(ValueError, match="NaN"):
        D.solve(b * 1e300 * 1e300 * 0, method=method, sloppy=sloppy)
    broken = Dirac(GaugeField.from_matrices(D.U[:] * 1e300 * 1e300 * 0), kappa=0.1)
    with pytest.raises(lqcd.ConvergenceError, match="NaN") as caught:
        broken.solve(b, method=method, sloppy=sloppy)
    assert caught.value.solution.iterations < 5


def test_bad_arguments_are_named():
    D, b, _ = problem()
    for options in [
        {"rtol": 0},
        {"rtol": np.nan},
        {"maxiter": -1},
        {"method": "sor"},
        {"sloppy": "quarter"},
        {"guess": b[0]},
        {"guess": b * 1e300 * 1e300},
    ]:
        with pytest.raises(ValueError, match=next(iter(options))):
            D.solve(b, **options)
    with pytest.raises(ValueError, match="sloppy='half'"):
        Dirac(D.U.convert(precision="half"), kappa=0.1).solve(b.convert(precision="half"))


def test_a_singular_operator_is_not_blamed_on_maxiter():
    lattice = lqcd.Lattice((4, 4, 4, 4))
    D = Dirac(GaugeField.unit(lattice), kappa=0.125, boundary=(1, 1, 1, 1))
    with pytest.raises(lqcd.ConvergenceError) as caught:
        D.solve(lqcd.point_source(lattice)[0, 0])
    assert "raise maxiter" not in str(caught.value)
