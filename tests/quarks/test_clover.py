"""The clover term against formulas.py, dense algebra and a closed form."""

import formulas
import numpy as np
import pytest
from support import (
    EXTENTS,
    LANE_EXTENTS,
    TOLERANCE,
    assert_close,
    every_precision,
    links_array,
    make_lattice,
    make_links,
    noise,
    on_parity,
    spinor_array,
    upload,
)

import lqcd
from lqcd import CloverField, GaugeField, SpinorField

pytestmark = pytest.mark.split


def blocks_of(C):
    return np.stack([C[..., :6, :6], C[..., 6:, 6:]], axis=-3)


def log_dets(blocks):
    per_site = np.linalg.slogdet(blocks)[1].sum(axis=-1)
    return [per_site[formulas.parity_mask(per_site.shape, parity)[..., 0, 0]].sum() for parity in (0, 1)]


def assert_equal_to_dense_algebra(lattice, precision):
    clover = CloverField.from_gauge(make_links(lattice, precision=precision), 0.3)
    C, array = formulas.clover(links_array(lattice.extents), 0.3), spinor_array(lattice.extents, (2,))
    blocks, tolerance = blocks_of(C), TOLERANCE[precision]
    assert_close(clover, blocks, tolerance)
    assert_close(clover.inverse(), np.linalg.inv(blocks), tolerance)
    assert_close(clover.squared(0.2), blocks @ blocks + 0.2 * np.eye(6), tolerance)
    np.testing.assert_allclose(clover.log_det(), log_dets(blocks), rtol=0, atol=tolerance * lattice.volume)
    psi = upload(SpinorField, lattice, array, precision=precision)
    assert_close(clover @ psi, formulas.on_sites(C, array), tolerance)
    assert_close(clover.inverse() @ (clover @ psi.odd), on_parity(1, array), tolerance)


@every_precision
def test_every_precision(lattice, precision):
    assert_equal_to_dense_algebra(lattice, precision)


@pytest.mark.parametrize("extents", [extents for extents in LANE_EXTENTS if extents != EXTENTS])
def test_four_different_extents(extents):
    assert_equal_to_dense_algebra(make_lattice(extents), "double")


@pytest.mark.parametrize("mu, nu", formulas.PLANES)
def test_a_constant_abelian_background_has_the_closed_form(lattice, mu, nu):
    """U_nu = exp(i q angle x_mu) makes that plane's plaquettes exp(i q angle), and F = i sin(q angle)."""
    charges, angle = np.array([1, 2, -3]), 2 * np.pi / EXTENTS[mu]
    phases = np.zeros((4, *lattice.shape, 3))
    phases[nu] = angle * np.indices(lattice.shape)[3 - mu, ..., None] * charges
    U = upload(GaugeField, lattice, np.exp(1j * phases)[..., None] * np.eye(3))
    F = np.diag(1j * np.sin(charges * angle))
    expected = blocks_of(np.eye(12) - 0.2 * np.kron(formulas.GAMMA[mu] @ formulas.GAMMA[nu], F))
    assert_close(CloverField.from_gauge(U, 0.2), np.broadcast_to(expected, (*lattice.shape, 2, 6, 6)))
    assert_close(U.plaquette().total, (5 + np.cos(charges * angle).mean()) / 6)


def assert_inverts(clover, blocks):
    error = np.linalg.norm(clover.inverse().gather() @ blocks - np.eye(6), axis=(-1, -2))
    assert (error < 1e-13 * np.linalg.cond(blocks)).all()
    assert_close(clover.log_det(), log_dets(blocks), 1e-11)


def test_an_indefinite_term_on_hot_links(lattice):
    blocks = blocks_of(formulas.clover(links_array(width=3.0), 1.0))
    assert np.linalg.eigvalsh(blocks).min() < -0.1
    assert_inverts(CloverField.from_gauge(make_links(lattice, 3.0), 1.0), blocks)


def test_blocks_with_a_zero_diagonal(lattice):
    upper = np.triu(noise(*lattice.shape, 2, 6, 6), 1)
    blocks = upper + formulas.dagger(upper)
    assert_inverts(upload(CloverField, lattice, blocks), blocks)


@pytest.mark.parametrize("precision", ["double", "single"])
def test_a_singular_block_is_named(lattice, precision):
    blocks, vectors = blocks_of(formulas.clover(links_array(), 0.3)), noise(6, 5)
    blocks[7, 5, 2, 3, 1] = vectors @ formulas.dagger(vectors)
    clover = upload(CloverField, lattice, blocks, precision=precision)
    with pytest.raises(lqcd.SingularError, match=r"\(3, 2, 5, 7\)"):
        clover.inverse()
    assert_close(
        clover.squared(1).inverse(), np.linalg.inv(blocks @ blocks + np.eye(6)), TOLERANCE[precision]
    )


def test_blocks_must_be_hermitian(lattice):
    with pytest.raises(ValueError, match="Hermitian"):
        upload(CloverField, lattice, noise(*lattice.shape, 2, 6, 6))
