"""The plaquette and the field strength, against formulas.py and QUDA."""

import json

import formulas
import numpy as np
import pytest
from support import (
    LANE_EXTENTS,
    TOLERANCE,
    assert_close,
    data_file,
    every_precision,
    links_array,
    make_lattice,
    make_links,
    noise,
    upload,
)

from lqcd import GaugeField

pytestmark = pytest.mark.split
PLANES = [(1, 0), (2, 0), (2, 1), (3, 0), (3, 1), (3, 2)]


def assert_equal_to_formulas(U, links, tolerance=1e-13):
    assert_close(U.plaquette(), formulas.plaquette(links), tolerance)
    assert_close(U.field_strength(), [formulas.field_strength(links, *plane) for plane in PLANES], tolerance)


@pytest.mark.parametrize("extents", LANE_EXTENTS)
def test_four_different_extents(extents):
    assert_equal_to_formulas(make_links(make_lattice(extents)), links_array(extents))


@pytest.mark.parametrize("reconstruct", [18, 12, 8])
@every_precision
def test_every_storage_format(lattice, precision, reconstruct):
    U = make_links(lattice, precision=precision, reconstruct=reconstruct)
    assert_equal_to_formulas(U, links_array(), TOLERANCE[precision])


@pytest.mark.parametrize("precision, reconstruct", [("double", 18), ("half", 12)])
def test_ghost_zones_have_corners(precision, reconstruct):
    U = make_links(make_lattice(force_halo="xyzt"), precision=precision, reconstruct=reconstruct)
    assert_equal_to_formulas(U, links_array(), TOLERANCE[precision])


def test_links_need_not_be_unitary(lattice):
    links = links_array() + 0.2 * noise(4, *lattice.shape, 3, 3, seed=5)
    U = upload(GaugeField, lattice, links)
    assert_equal_to_formulas(U, links)
    assert_close(U.link_trace(), formulas.trace(links).real.mean() / 3)


def test_unit_links(lattice):
    U = GaugeField.unit(lattice)
    plaquette = U.plaquette()
    assert (plaquette.total, plaquette.spatial, plaquette.temporal, U.link_trace()) == (1, 1, 1, 1)
    assert U.field_strength().norm2() == 0 and not U.metadata


def test_quda_plaquette(lattice):
    values = json.loads(data_file("reference/quda_values.json").read_text())["gauge"]
    U = upload(GaugeField, lattice, np.load(data_file("reference/links.npy")))
    assert_close(U.plaquette(), values["plaquette"])


def test_reunitarized_links(lattice):
    links = upload(GaugeField, lattice, links_array() + 1e-3 * noise(4, *lattice.shape, 3, 3, seed=5))
    links = links.reunitarized().gather()
    assert_close(links @ formulas.dagger(links), np.broadcast_to(np.eye(3), links.shape))
    assert_close(np.linalg.det(links), np.ones(links.shape[:-2]))
    assert_close(links, links_array(), 3e-3)
    with pytest.raises(ValueError, match="zero or parallel"):
        upload(GaugeField, lattice, 0 * links).reunitarized()


def test_links_do_not_follow_their_array(lattice):
    array = GaugeField.unit(lattice).to_array()
    U = GaugeField.from_array(lattice, array)
    array[...] = 0
    U.to_array()[...] = 0
    assert U.plaquette().total == 1
