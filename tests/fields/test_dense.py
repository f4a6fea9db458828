"""Dense algebra on time slices, and the Fourier transform."""

import numpy as np
import pytest
from support import LANE_EXTENTS, TOLERANCE, assert_close, every_precision, make_lattice, noise, upload

import lqcd
from lqcd._fields.slice_algebra import slice_combinations, slice_overlaps
from lqcd._fields.vector import VectorField


class Widest(VectorField):
    _site_shape = (6, 6)


class Odd(VectorField):
    _site_shape = (5, 1)


SITE_SHAPES = {
    lqcd.ScalarField: (),
    lqcd.ColorField: (3,),
    lqcd.SpinorField: (4, 3),
    lqcd.MatrixField: (3, 3),
    Widest: (6, 6),
    Odd: (5, 1),
}


def random_field(kind, lattice, *batch, seed=0, **options):
    return upload(kind, lattice, noise(*batch, *lattice.shape, *SITE_SHAPES[kind], seed=seed), **options)


def by_slice(field):
    """As (t, item, number)."""
    return field.gather().astype(complex).reshape(len(field), field.lattice.shape[0], -1).swapaxes(0, 1)


def check_slice_algebra(left, right):
    tolerance, a = TOLERANCE[left.precision], by_slice(left)
    overlaps = slice_overlaps(left, right)
    assert_close(overlaps, (a.conj() @ by_slice(right).swapaxes(1, 2)).transpose(1, 2, 0), tolerance)
    assert np.array_equal(overlaps, slice_overlaps(left, right))
    factors = noise(*overlaps.shape)
    combined = slice_combinations(left, factors)
    assert (type(combined), combined.precision) == (type(left), left.precision)
    assert_close(by_slice(combined), factors.T @ a, tolerance)


@pytest.mark.parametrize("precision", ["double", "single"])
@pytest.mark.parametrize(
    "extents, kind, rows, columns",
    [
        (LANE_EXTENTS[0], lqcd.ScalarField, 19, 16),
        (LANE_EXTENTS[1], lqcd.ColorField, 1, 7),
        (LANE_EXTENTS[2], lqcd.ColorField, 27, 35),
        (LANE_EXTENTS[3], lqcd.SpinorField, 3, 1),
        ((4, 4, 4, 4), Widest, 2, 5),
        ((4, 2, 2, 4), Odd, 300, 9),
    ],
)
def test_overlaps_and_combinations_on_each_slice(extents, kind, rows, columns, precision):
    lattice = make_lattice(extents)
    check_slice_algebra(
        *(random_field(kind, lattice, n, seed=n, precision=precision) for n in (rows, columns))
    )


@pytest.mark.split
def test_slice_algebra_on_parities_and_in_half_precision():
    lattice = make_lattice((4, 4, 4, 8))
    left, right = (random_field(lqcd.ColorField, lattice, n, seed=n) for n in (2, 3))
    for pair in (left, right), (left.odd, right), (left, right.even), (left.odd, right.odd):
        check_slice_algebra(*pair)
    check_slice_algebra(left.convert(precision="half"), right.convert(precision="half"))
    assert not slice_overlaps(left.even, right.odd).any()
    assert slice_overlaps(left[:0], right).shape == (0, 3, 8)
    assert slice_combinations(left[:0], np.zeros((0, 2, 8))).norm2() == 0


def check_fft(field, directions):
    array, tolerance = field.gather().astype(complex), TOLERANCE[field.precision]
    axes = [len(field.batch) + "tzyx".index(letter) for letter in directions]
    assert_close(field.fft(directions), np.fft.fftn(array, axes=axes), tolerance)
    assert_close(field.ifft(directions), np.fft.ifftn(array, axes=axes), tolerance)


@pytest.mark.parametrize(
    "extents", [*LANE_EXTENTS, (24, 4, 4, 32), (34, 48, 2, 2), (4, 4, 4, 36), (2, 2, 514, 2), (4, 4, 2, 512)]
)
def test_fft_of_any_even_extents(extents):
    check_fft(random_field(lqcd.ScalarField, make_lattice(extents), 2), "xyzt")


@pytest.mark.split
@every_precision
def test_fft_of_each_kind_along_some_directions(precision):
    lattice = make_lattice((4, 4, 8, 24))
    psi = random_field(lqcd.SpinorField, lattice, 2, 1, precision=precision)
    check_fft(psi, "xyzt")
    check_fft(psi.odd, "tx")
    check_fft(random_field(lqcd.MatrixField, lattice, precision=precision), "xyz")
    check_fft(random_field(Odd, lattice, precision=precision), "t")


def test_a_plane_wave_transforms_to_its_momentum(lattice):
    spectrum = lqcd.ScalarField.plane_wave(lattice, (1, 2, 3, -1)).fft()
    assert spectrum.at((1, 2, 3, 9)) == pytest.approx(lattice.volume)
    assert spectrum.norm2() == pytest.approx(lattice.volume**2)


@pytest.mark.parametrize("directions", ["", "xx", "w", 3, ["x"]])
def test_fft_refuses_other_directions(lattice, directions):
    with pytest.raises(ValueError, match="distinct letters of 'xyzt'"):
        lqcd.ScalarField.coordinate(lattice, 0).fft(directions)
