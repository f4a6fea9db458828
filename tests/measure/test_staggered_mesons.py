import formulas
import numpy as np
import pytest
import staggered_formulas as reference
from support import assert_close, dense, links_array, make_lattice, make_links, noise, upload

import lqcd

EXTENTS = (4, 2, 4, 6)
PIONS = [("g5", "g5"), ("gtg5", "gtg5"), ("g5", "gxg5"), ("gtg5", "gxgy"), ("g5", "gxgt"), ("gtg5", "1")]


@pytest.mark.split
def test_corner_wall():
    lattice = make_lattice(EXTENTS)
    expected = np.zeros((3, *lattice.shape, 3))
    expected[:, 3, ::2, ::2, ::2] = np.eye(3)[:, None, None, None]
    np.testing.assert_array_equal(lqcd.corner_wall_source(lattice, 3).gather(), expected)


@pytest.mark.split
def test_known_operators():
    lattice = make_lattice(EXTENTS)
    U, array = make_links(lattice), noise(*lattice.shape, 3)
    chi, (t, z, y, x) = upload(lqcd.ColorField, lattice, array), np.indices(lattice.shape)[..., None]
    assert_close(lqcd.spin_taste(chi, "g5", "g5"), (-1) ** (x + y + z + t) * array)
    assert_close(lqcd.spin_taste(chi, "gx", "gx"), (-1) ** (y + z + t) * array)
    for mu, name in enumerate(("gx", "gy", "gz", "gt")):  # the taste-singlet current: a hop without its minus
        link, column = reference.Staggered(links_array(EXTENTS), 0).hops[1][mu], array[..., None]
        both_ways = link @ formulas.ahead(column, mu, 1) + formulas.ahead(
            formulas.dagger(link) @ column, mu, -1
        )
        assert_close(lqcd.spin_taste(chi, name, "1", U), both_ways[..., 0] / 2)


def test_free_pions_of_all_tastes_are_alike():
    lattice = make_lattice((4, 4, 4, 8))
    D = lqcd.Staggered(lqcd.GaugeField.unit(lattice), mass=0.2)
    correlators = lqcd.staggered_mesons(D, lqcd.corner_wall_source(lattice, 0)[0], PIONS)
    assert_close(correlators[2::2], correlators[[0, 0]], 1e-9)
    assert_close(correlators[3::2], correlators[[1, 1]], 1e-9)


def test_correlators_are_traces_of_dense_propagators():
    lattice = lqcd.Lattice((2, 2, 2, 4))
    U, shape, start = make_links(lattice), (*lattice.shape, 3), 1
    light, heavy = lqcd.Staggered(U, mass=0.1), lqcd.Staggered(U, mass=0.3)
    S, S_heavy = (
        2 * np.linalg.inv(dense(reference.Staggered(U.gather(), m).apply, shape)) for m in (0.1, 0.3)
    )
    t, _, _, x, _ = np.indices(shape).reshape(5, -1)
    source = lqcd.ColorField.from_array(lattice, np.eye(t.size)[t == start].reshape(-1, *shape) + 0j)
    operators = [("g5", "g5"), ("gx", "gx"), ("g5", "gxg5"), ("gtg5", "gy")]
    correlators = lqcd.staggered_mesons(light, source, operators, antiquark=heavy, momentum=(1, 0, 0))
    for operator, correlator in zip(operators, correlators, strict=True):
        columns = lqcd.ColorField.from_array(lattice, np.eye(t.size).reshape(-1, *shape) + 0j)
        G = lqcd.spin_taste(columns, *operator, U).to_array().reshape(t.size, -1).T
        loops = np.diag(G @ S @ G.conj().T @ np.diag(t == start) @ S_heavy) * (-1) ** x
        assert_close(correlator, loops.reshape(4, -1).sum(axis=1), 1e-8)
    assert_close(lqcd.staggered_mesons(light, source, operators[:1])[0], lqcd.pion(light.propagator(source)))


def test_bad_input():
    lattice = make_lattice(EXTENTS)
    D, source = lqcd.Staggered(make_links(lattice), mass=0.1), lqcd.corner_wall_source(lattice, 0)
    for call, error, message in [
        (lambda: lqcd.spin_taste(source, "g5", "gxg5"), ValueError, "needs the links"),
        (lambda: lqcd.spin_taste(source, "g5", "xi5"), ValueError, "unknown gamma matrix"),
        (lambda: lqcd.staggered_mesons(D, source, ("g5", "g5")), TypeError, r"list of \(spin, taste\)"),
        (
            lambda: lqcd.staggered_mesons(D, lqcd.point_source(lattice), PIONS),
            TypeError,
            "must be a ColorField",
        ),
        (lambda: lqcd.staggered_mesons(D.U, source, PIONS, antiquark=D), TypeError, "D must be a Staggered"),
        (lambda: lqcd.corner_wall_source(lattice, 6), ValueError, "at most 5"),
    ]:
        with pytest.raises(error, match=message):
            call()
