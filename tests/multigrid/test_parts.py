"""Inverses, smoothers and the filter, each against NumPy or SciPy."""

import numpy as np
import pytest
from scipy.special import eval_jacobi
from support import ACTIONS, assert_close, make_lattice, make_links, noise

import lqcd
from lqcd._fields.base import empty_like, storage_of
from lqcd._multigrid import vectors
from lqcd._multigrid.levels import inverted
from lqcd._multigrid.smoothers import fine_smoother
from lqcd._multigrid.storage import Coarse
from lqcd._operators.operator import space_of
from lqcd._quarks.base import coarsening_of

pytestmark = pytest.mark.split


def device_inverses(lattice, matrices, span):
    """For matrices as (matrix, row, column), whose rows run through `span` sites."""
    count, size, _ = matrices.shape
    field = Coarse.from_array(lattice, matrices.reshape(count * span, size // span, size).swapaxes(1, 2))
    return inverted(lattice, field).to_array(lattice).swapaxes(1, 2).reshape(matrices.shape)


@pytest.mark.parametrize(("count", "size", "span"), [(5, 16, 1), (3, 48, 1), (1, 144, 3), (2, 128, 2)])
def test_inverses_need_no_diagonal(lattice, count, size, span):
    matrices = noise(count, size, size, seed=size) * (1 - np.eye(size))
    assert_close(device_inverses(lattice, matrices, span), np.linalg.inv(matrices), 1e-4)


@pytest.mark.parametrize("entry", [0, np.nan])
def test_one_singular_matrix_on_one_rank_raises_on_all(lattice, entry):
    matrices = noise(3, 16, 16, seed=0)
    if lattice.rank == 0:
        matrices[1, :, 11] = entry
    with pytest.raises(lqcd.SingularError, match="change the mass"):
        device_inverses(lattice, matrices, 1)


@pytest.mark.parametrize("epsilon", [None, 0.1])
def test_a_smoother_is_its_polynomial_and_beats_the_geometric_series(epsilon):
    D = lqcd.Dirac(make_links(make_lattice((4, 4, 4, 8))), **ACTIONS["twisted_clover"], epsilon=epsilon)
    S, coefficients = D.schur(), fine_smoother(D.schur(), 5)
    r = space_of(S).gaussian(7, 2)
    powers, x = [r], empty_like(r)
    for _ in coefficients:
        powers.append(powers[-1] - S @ powers[-1])
    coarsening_of(D).smoother(coefficients, "double").apply(
        storage_of(x), storage_of(r), 1 + D.doublet, False
    )
    assert_close(x, sum(c * power.gather() for c, power in zip(coefficients, powers, strict=False)), 1e-13)
    assert (r - S @ x).norm2() < powers[-1].norm2()


def test_the_filter_is_a_jacobi_polynomial_over_the_whole_spectrum():
    lattice = make_lattice((4, 4, 4, 4))
    D = lqcd.Dirac(lqcd.GaugeField.unit(lattice), kappa=0.11, boundary=(1, 1, 1, 1))
    low_pass, degree = vectors.Filter(D), 6
    # On a constant field, N = 1 - (8 kappa)². The largest |N| has n momenta of pi / 2.
    largest = np.abs(1 - 0.11**2 * np.array([(2 * (4 - n) + 2j * n**0.5) ** 2 for n in range(5)])).max() ** 2
    assert largest < low_pass._bound < 1.11 * largest
    constant = lqcd.SpinorField.from_array(
        lattice, np.ones((*lattice.local_shape, 4, 3)), precision="single"
    ).even
    filtered, x = constant.copy(), 1 - 2 * (1 - 0.88**2) ** 2 / low_pass._bound
    low_pass.apply(filtered, degree)
    at_x, at_1 = eval_jacobi(degree, vectors.STEEPNESS, -0.5, [x, 1])
    assert_close(filtered, constant * (at_x / at_1), 1e-3)
