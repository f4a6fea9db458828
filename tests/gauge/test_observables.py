import itertools

import formulas
import numpy as np
import pytest
import support
from support import TOLERANCE, assert_close, links_array, make_lattice, make_links, upload

import lqcd

pytestmark = pytest.mark.split


def mean_trace(u, steps):
    return formulas.trace(formulas.path(u, steps)).mean() / 3


def loop(u, mu, width, nu, height):
    m, n = mu + 1, nu + 1
    return mean_trace(u, [m] * width + [n] * height + [-m] * width + [-n] * height).real


@pytest.mark.parametrize("extents", support.LANE_EXTENTS)
def test_observables_equal_the_formulas(extents):
    U, u = make_links(make_lattice(extents)), links_array(extents)
    rectangles = [loop(u, mu, 2, nu, 1) for mu, nu in itertools.permutations(range(4), 2)]
    assert_close(U.rectangle(), np.mean(rectangles))
    assert_close(U.polyakov_loop(), mean_trace(u, [4] * extents[3]))
    assert_close((U.energy(), U.topological_charge()), formulas.energy_and_charge(u))


def test_wilson_loops(U):
    assert_close(U.wilson_loop(1, 1), U.plaquette().temporal)
    assert_close(U.wilson_loop(2, 3), np.mean([loop(links_array(), mu, 2, 3, 3) for mu in range(3)]))
    with pytest.raises(ValueError, match="width r must be at least 1"):
        U.wilson_loop(0, 1)
    with pytest.raises(ValueError, match="duration t must be at most 10"):
        U.wilson_loop(1, 10**9)


def test_densities_site_by_site(U):
    G = {
        p: formulas.traceless_antihermitian(formulas.field_strength(links_array(), *p))
        for p in formulas.PLANES
    }
    dual = G[0, 1] @ G[2, 3] - G[0, 2] @ G[1, 3] + G[0, 3] @ G[1, 2]
    assert_close(U.energy_density(), -sum(formulas.trace(g @ g) for g in G.values()))
    assert_close(U.charge_density(), -formulas.trace(dual) / (4 * np.pi**2))


def test_constant_flux_has_the_closed_form(lattice):
    """One quantum of diag(1, -1, 0) through the xy and the zt planes has Q = 2 in the continuum."""
    coordinates, extents = np.indices(lattice.shape)[::-1], lattice.extents
    angles, fluxes = np.zeros((4, *lattice.shape)), []
    for mu, nu in ((0, 1), (2, 3)):
        fluxes.append(2 * np.pi / (extents[mu] * extents[nu]))
        angles[nu] = fluxes[-1] * coordinates[mu]
        angles[mu] = -fluxes[-1] * extents[mu] * coordinates[nu] * (coordinates[mu] == extents[mu] - 1)
    U = upload(lqcd.GaugeField, lattice, np.exp(1j * angles[..., None, None] * [1, -1, 0]) * np.eye(3))
    assert_close(U.energy(), 2 * np.sum(np.sin(fluxes) ** 2))
    assert_close(U.topological_charge(), 2 * lattice.volume * np.prod(np.sin(fluxes)) / (4 * np.pi**2))


def test_unit_links_and_a_centre_transformation(lattice):
    unit = lqcd.GaugeField.unit(lattice)
    assert_close((unit.rectangle(), unit.polyakov_loop(), unit.wilson_loop(3, 2)), (1, 1, 1))
    assert unit.energy() == unit.topological_charge() == 0
    u, centre = unit.gather(), np.exp(2j * np.pi / 3)
    u[3, 7] *= centre
    assert_close(upload(lqcd.GaugeField, lattice, u).polyakov_loop(), centre)


@pytest.mark.parametrize(("precision", "reconstruct"), [("single", 12), ("half", 8)])
def test_observables_in_other_formats(U, precision, reconstruct):
    packed = U.convert(precision=precision, reconstruct=reconstruct)
    values = [(V.rectangle(), V.polyakov_loop(), V.wilson_loop(1, 2), V.energy()) for V in (packed, U)]
    assert_close(*values, TOLERANCE[precision])
    assert_close(packed.charge_density(), U.charge_density(), 2 * TOLERANCE[precision])
