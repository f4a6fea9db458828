"""Matrix fields against NumPy."""

import operator

import formulas
import numpy as np
import pytest
import scipy.linalg
from support import (
    LANE_EXTENTS,
    TOLERANCE,
    assert_close,
    every_precision,
    links_array,
    make_lattice,
    noise,
    on_parity,
    spinor_array,
    upload,
)

from lqcd import GaugeField, MatrixField, SpinorField

pytestmark = pytest.mark.split


def pair(lattice, batch=(), seed=0, **options):
    array = noise(*batch, *lattice.shape, 3, 3, seed=seed)
    return upload(MatrixField, lattice, array, **options), array


@every_precision
def test_algebra(lattice, precision):
    (A, a), (B, b) = pair(lattice, (2, 1), precision=precision), pair(lattice, (3,), 1, precision=precision)
    tolerance = TOLERANCE[precision]
    assert_close(A @ B, a @ b, tolerance)
    assert_close(1j * A - B.H, 1j * a - formulas.dagger(b), tolerance)
    assert_close(A.traceless_antihermitian(), formulas.traceless_antihermitian(a), tolerance)
    assert_close(B.norm2(), np.vdot(b, b).real, tolerance)


def test_matrices_act_on_colour(lattice):
    (A, a), array = pair(lattice, (2, 1)), spinor_array(batch=(3,))
    psi, expected = upload(SpinorField, lattice, array), array @ a.swapaxes(-1, -2)
    assert_close(A @ psi, expected)
    assert_close(A @ psi.odd, on_parity(1, expected))


@pytest.mark.parametrize("size", [0, 1e-9, 0.3, 5])
def test_the_exponential_of_any_matrix(size):
    A, a = pair(make_lattice((4, 4, 4, 4)))
    assert_close((size * A).exp(), scipy.linalg.expm(size * a))


@pytest.mark.parametrize("extents", LANE_EXTENTS)
def test_shifts_are_periodic(extents):
    A, a = pair(make_lattice(extents), (2,))
    for mu in range(4):
        for steps in (1, -2, extents[mu] + 1):
            assert_close(A.shift(mu, steps), formulas.ahead(a, mu, steps), 0)


def test_links_go_to_matrices_and_back(U):
    assert_close(U[2], links_array()[2], 0)
    assert_close(U.convert(reconstruct=12)[1:3], links_array()[1:3])
    assert_close(
        GaugeField.from_matrices(MatrixField.stack(U[mu] for mu in (3, 2, 1, 0))), links_array()[::-1], 0
    )
    loop = U[0] @ U[3].shift(0) @ U[0].shift(3).H @ U[3].H
    assert_close(loop, formulas.path(links_array(), [1, 4, -1, -4]))


def test_matrices_are_values(lattice):
    A, a = pair(lattice)
    before = A
    A += A
    A *= 2
    assert_close(before, a, 0)
    assert_close(A, 4 * a, 0)


def test_bad_arguments_are_named(U):
    for error, message, call in [
        (ValueError, "same batch", lambda: MatrixField.stack([U[0], U[:2]])),
        (ValueError, "one or more", lambda: MatrixField.stack([])),
        (ValueError, "precision", lambda: U[0] @ U[0].convert(precision="single")),
        (ValueError, r"batch of \(4,\)", lambda: GaugeField.from_matrices(U[:3])),
        (TypeError, "unsupported", lambda: U[0] + SpinorField.zeros(U.lattice)),
        (TypeError, "assignment", lambda: operator.setitem(U, 0, U[1])),
    ]:
        with pytest.raises(error, match=message):
            call()
