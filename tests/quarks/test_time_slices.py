"""A propagator is right on every time slice, against the hopping expansion in NumPy."""

import functools

import formulas
import numpy as np
import pytest
from support import links_array, make_lattice, make_links, upload

import lqcd
from lqcd import Dirac, SpinorField

pytestmark = pytest.mark.split
LONG = (2, 2, 2, 48)


def slice_sizes(array):
    """Without squares that could underflow."""
    return np.hypot.reduce(np.abs(array).reshape(*array.shape[:-5], -1), axis=-1)


def source_array(action, t):
    b = np.zeros((*(2,) * ("epsilon" in action), *LONG[::-1], 4, 3), complex)
    b.reshape(-1, *b.shape[-6:])[0, t, 1, 0, 0, 2, 1] = 1
    return b


@functools.cache
def expansion(t, **action):
    """M⁻¹ b = A⁻¹ (b + kappa H M⁻¹ b), iterated. No slice is ever the difference of larger numbers."""
    M, b = formulas.Dirac(links_array(LONG), **action), source_array(action, t)
    x = b
    for _ in range(2000):
        earlier, x = x, M.local(b + action["kappa"] * M.hop(x), inverse=True)
        if (slice_sizes(x - earlier) < 1e-9 * slice_sizes(x)).all():
            return 2 * action["kappa"] * x
    raise AssertionError("the expansion does not converge")


def worst_slice(action, precision="double", t=3, **options):
    lattice, exact = make_lattice(LONG), expansion(t, **action)
    D = Dirac(make_links(lattice, precision=precision), **action)
    S = D.propagator(upload(SpinorField, lattice, source_array(action, t), precision=precision), **options)
    return (slice_sizes(S.gather() - exact) / slice_sizes(exact)).max()


@pytest.mark.parametrize(
    "action",
    [
        {"kappa": 0.1},
        {"kappa": 0.03, "csw": 1.5},
        {"kappa": 1e-10},
        {"kappa": 0.11, "mu": 2.0},
        {"kappa": 0.08, "mu": 0.3, "epsilon": 1e-7, "csw": 1.0},
    ],
    ids=["charm", "bottom", "squares underflow", "twisted", "faint second flavour"],
)
def test_every_slice_is_right_however_steeply_it_falls(action):
    assert worst_slice(action) < 1e-5
    assert worst_slice(action, slice_rtol=None) > 1e-3


@pytest.mark.parametrize("sloppy", [None, "half"])
@pytest.mark.parametrize("method", ["cg", "bicgstab", "gcr"])
def test_with_each_method(method, sloppy):
    assert worst_slice({"kappa": 0.08}, method=method, sloppy=sloppy) < 1e-5


def test_in_single_precision_and_to_other_tolerances():
    assert worst_slice({"kappa": 0.08}, "single") < 1e-5
    assert worst_slice({"kappa": 0.08}, rtol=1e-2) < 1e-2
    assert worst_slice({"kappa": 0.08}, slice_rtol=1e-8) < 1e-8


def test_each_column_of_a_batch_has_its_own_slices():
    lattice, action = make_lattice(LONG), {"kappa": 0.08}
    sources = np.array(
        [source_array(action, 3), 1e-30 * source_array(action, 26), 0 * source_array(action, 0)]
    )
    S = Dirac(make_links(lattice), **action).propagator(upload(SpinorField, lattice, sources)).gather()
    for found, exact in (S[0], expansion(3, **action)), (1e30 * S[1], expansion(26, **action)):
        assert (slice_sizes(found - exact) < 1e-5 * slice_sizes(exact)).all()
    assert not S[2].any()


def test_light_quarks_take_no_more_iterations(U):
    D, b = Dirac(U, kappa=0.13, csw=1.0), lqcd.point_source(U.lattice)[0]
    plain, checked = D.solve(b), D.solve(b, slice_rtol=1e-5)
    assert checked.iterations == plain.iterations and (checked.x - plain.x).norm2() == 0


def test_a_slice_that_cancels_to_nothing_is_left_at_rounding():
    """The solution lies on one slice, so on all others it is only the difference of two roundings."""
    lattice = make_lattice((2, 2, 2, 16))
    x = lqcd.SpinorField.gaussian(lattice, 0)
    x = lqcd.ScalarField.plane_wave(lattice, (0, 0, 0), t=4) * x
    D = Dirac(make_links(lattice), kappa=0.1)
    solution = D.solve(D @ x, slice_rtol=1e-5)
    assert (solution.x - x).norm2() < 1e-20 * x.norm2() and solution.iterations < 500


def test_running_out_of_iterations_is_reported():
    lattice = make_lattice(LONG)
    D, b = Dirac(make_links(lattice), kappa=0.05), lqcd.point_source(lattice)[0, 0]
    with pytest.raises(lqcd.ConvergenceError, match=r"time slices.*raise maxiter") as caught:
        D.propagator(b, maxiter=D.solve(b).iterations + 1)
    assert caught.value.solution.residual <= 1e-10
    with pytest.raises(ValueError, match="slice_rtol"):
        D.solve(b, slice_rtol=0)
