"""Multigrid with open boundaries, the exponential clover term and anisotropy."""

import numpy as np
import pytest
from support import assert_close, fitted_blocks, make_lattice, make_links, make_open_links

import lqcd
from lqcd._multigrid.grids import default_block

EXTENTS = (4, 4, 4, 8)
ALL = {"mass": 0.0, "csw": 1.4, "csw_t": 0.9, "xi": 2.5, "nu": 1.2, "cF": 1.2, "exponential": True}


def iterations(D, mg):
    b = lqcd.SpinorField.gaussian(D.lattice, 1, (2,) * D.doublet)
    solution = D.solve(b, method=mg)
    assert_close(D @ solution.x, b, 1e-10)
    return solution.iterations


@pytest.mark.split
def test_one_set_up_serves_twists_and_masses():
    D = lqcd.Dirac(make_open_links(make_lattice(EXTENTS)), **ALL)
    mg = lqcd.Multigrid(D, levels=2, vectors=8)
    for other in D, D.replace(mu=0.05), D.replace(mu=0.1, epsilon=0.05), D.replace(mass=0.1):
        assert iterations(other, mg) <= 12
    assert "0 of the coarse operators alone" in str(mg)


@pytest.mark.parametrize("edge", [1, 2])
def test_open_propagators_with_thin_blocks_and_a_set_up_for_periodic_links(edge):
    lattice, (block,) = make_lattice(EXTENTS), fitted_blocks(EXTENTS, [(2, 2, 2, edge)])
    D = lqcd.Dirac(make_links(lattice), kappa=0.13, csw=1.3)
    mg = lqcd.Multigrid(D, levels=2, block=block, vectors=8)
    D, source = D.replace(U=make_open_links(lattice)), lqcd.point_source(lattice, (0, 0, 0, 1))[0, 0]
    np.testing.assert_allclose(
        D.propagator(source, method=mg).gather(), D.propagator(source).gather(), atol=1e-9
    )
    assert iterations(D, mg) <= 12


def test_regulated_terms_and_their_factor_are_the_same_with_multigrid():
    U, physics = make_open_links(make_lattice(EXTENTS)), {"kappa": 0.135, "csw": 1.3, "cF": 1.1}
    mg, results = lqcd.Multigrid(D := lqcd.Dirac(U, **physics), levels=2, vectors=8), []
    for options in {"method": "bicgstab"}, {"method": mg}:
        term = lqcd.TwoFlavors(
            **physics, regulator=0.05, over={"regulator": 0.3}, solver=options, force_rtol=1e-10
        )
        term.refresh(U, 1)
        results.append((term.force(U), lqcd.reweighting_factor(D, 0.2, 1, sources=2, **options).mean))
    assert term.iterations <= 30
    for by_bicgstab, by_multigrid in zip(*results, strict=True):
        assert_close(by_multigrid, by_bicgstab, 1e-7)


def test_default_blocks_are_long_in_time_on_anisotropic_lattices():
    assert default_block((24, 24, 24, 128), 3.4) == (3, 3, 3, 8)
    assert default_block((16, 20, 4, 36), 3.4) == (4, 5, 2, 6)
    assert default_block((24, 24, 24, 128), 1.5) == (4, 4, 4, 4)
    D = lqcd.Dirac(make_links(lqcd.Lattice((4, 2, 2, 16))), mass=0.1, xi=3)
    assert "2x1x1x8" in str(lqcd.Multigrid(D, levels=2, vectors=8))
