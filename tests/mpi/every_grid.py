"""Run by each rank of mpiexec: every grid of that many ranks, each direction split once at most."""

import itertools
import math

import numpy as np
import pytest
from mpi4py import MPI
from support import ACTIONS, assert_close

import lqcd

WORLD = MPI.COMM_WORLD
GRIDS = [grid for grid in itertools.product((1, 2, 3), repeat=4) if math.prod(grid) == WORLD.size]
PHASES = (np.exp(0.3j), -1, 1j, np.exp(-1.1j))


def results(lattice):
    """Each result, with its tolerance."""
    rng = lqcd.Random(1)
    U, psi = lqcd.GaugeField.random(lattice, rng, 0.4), lqcd.SpinorField.gaussian(lattice, rng, 2)
    D = lqcd.Dirac(U, **ACTIONS["doublet_clover"], boundary=PHASES)
    exact = [U, psi, U.plaquette(), U.field_strength(), D @ psi, D.schur().H @ psi.even, D.log_det_local()]
    exact += [psi.shift(mu, steps, PHASES) for mu, steps in enumerate((1, -3, 2, -1))]
    exact += [
        lqcd.pion(psi),
        psi.vdot(D @ psi),
        lqcd.point_source(lattice, [n - 1 for n in lattice.extents])[1],
    ]
    exact += [U.rectangle(), U.polyakov_loop(), U.stout(0.1), U.hyp()]
    half = lqcd.Dirac(U.convert(precision="half", reconstruct=12), kappa=0.1, csw=1)
    solution = lqcd.Dirac(U, kappa=0.08, boundary=PHASES).solve(psi, sloppy="half", rtol=1e-8)
    assert len(set((lattice.comm or MPI.COMM_SELF).allgather((solution.residual, U.plaquette())))) == 1
    return [(x, 1e-13) for x in exact] + [(half @ psi.convert(precision="half"), 1e-4), (solution.x, 1e-7)]


@pytest.mark.parametrize("split, whole", [(2, (4, 6, 4, 2)), (4, (2, 4, 2, 4))], ids=["thin", "lanes"])
@pytest.mark.parametrize("grid", GRIDS, ids=str)
def test_a_split_lattice_equals_a_whole_one(grid, split, whole):
    """A rank has `split` sites along each split direction. With 4, vector lanes split those as well."""
    extents = [n * split if n > 1 else extent for n, extent in zip(grid, whole, strict=True)]
    ours, expected = results(lqcd.Lattice(extents, comm=WORLD, grid=grid)), results(lqcd.Lattice(extents))
    for (result, tolerance), (alone, _) in zip(ours, expected, strict=True):
        assert_close(result, alone, tolerance)
