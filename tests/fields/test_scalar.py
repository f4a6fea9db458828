import pickle

import formulas
import numpy as np
import pytest
from support import TOLERANCE, assert_close, every_precision, links_array, noise, spinor_array, upload

import lqcd
from lqcd import ScalarField

pytestmark = pytest.mark.split


@every_precision
def test_arrays_go_in_and_out(lattice, precision):
    z = noise(2, 3, *lattice.shape)
    assert_close(upload(ScalarField, lattice, z, precision=precision), z, TOLERANCE[precision])


def test_real_arrays_go_in(lattice):
    counts = np.arange(lattice.volume).reshape(lattice.shape)
    assert_close(upload(ScalarField, lattice, counts), counts, 0)


def test_arithmetic_broadcasts(lattice):
    a, b = noise(2, 1, *lattice.shape), noise(3, *lattice.shape, seed=1)
    A, B = upload(ScalarField, lattice, a), upload(ScalarField, lattice, b)
    assert_close(A * B.conj() + 2j * A - B / 3, a * b.conj() + 2j * a - b / 3)
    assert_close((1 - A) * (B + 0.5j) - 2 + sum(B), (1 - a) * (b + 0.5j) - 2 + b.sum(axis=0))
    assert_close(np.float64(2) * A.real + 3 * B.imag, 2 * a.real + 3 * b.imag)
    assert_close(B.shift(1, -2)[2], np.roll(b[2], 2, axis=-2))


def test_sums(lattice):
    z = noise(2, 3, *lattice.shape)
    field = upload(ScalarField, lattice, z)
    assert_close(field.slice_sums(), z.sum(axis=(-3, -2, -1)))
    assert_close(field.sum(), z.sum())


def test_products_with_other_fields(U):
    z, psi = noise(*U.lattice.shape), spinor_array(batch=(2,))
    field, spinors, factor = (
        upload(ScalarField, U.lattice, z),
        upload(lqcd.SpinorField, U.lattice, psi),
        z[..., None, None],
    )
    assert_close(field * spinors, factor * psi)
    assert_close(spinors.odd * field, factor * psi * formulas.parity_mask(z.shape, 1))
    assert_close(U[1] * field, factor * links_array()[1])
    assert_close(field * U.convert(reconstruct=12), factor * links_array())
    with pytest.raises(ValueError, match="differ in precision"):
        field * spinors.convert(precision="single")
    with pytest.raises(TypeError):
        field + spinors


def test_traces_and_inner_products(U):
    assert_close(U[:].trace(), formulas.trace(links_array()))
    psi, chi = spinor_array(batch=(2, 1)), spinor_array(batch=(3,), seed=2)
    left, right = (upload(lqcd.SpinorField, U.lattice, array) for array in (psi, chi))
    assert_close(left.inner(right), (psi.conj() * chi).sum(axis=(-2, -1)))
    assert_close(left.even.inner(right) + left.inner(right.odd), left.inner(right))


def test_plane_waves(lattice):
    t, z, y, x = np.indices(lattice.shape)
    wave = np.exp(2j * np.pi * (x / 4 + 2 * y / 6 - z / 8))
    assert_close(ScalarField.plane_wave(lattice, (1, 2, -1)), wave)
    assert_close(ScalarField.plane_wave(lattice, (1, 2, -1), t=8), wave * (t == 8))
    assert_close(ScalarField.plane_wave(lattice, (1, 2, -1, 0.5)), wave * np.exp(1j * np.pi * t / 10))
    with pytest.raises(ValueError, match="momentum must be 3 or 4 numbers"):
        ScalarField.plane_wave(lattice, 1)


def test_pickle_and_repr():
    field = ScalarField.from_array(lqcd.Lattice((4, 2, 2, 2), device="cpu"), noise(3, 2, 2, 2, 4))
    assert_close(pickle.loads(pickle.dumps(field)), field, 0)
    assert repr(field) == "<ScalarField: 4x2x2x2 on cpu, double, batch (3,)>"
