import numpy as np
import pytest
from support import GRID, assert_close, make_lattice, make_links

import lqcd
from lqcd._ensembles.heatbath import overrelaxation_sweep, working_copy
from lqcd._gauge.observables import LoopWeights


def mean_plaquette(U, beta, count, overrelax):
    """The mean and its error, from 20 blocks."""
    rng = lqcd.Random(3)
    U = lqcd.heatbath(U, beta, rng, sweeps=30, overrelax=overrelax)
    values = [(U := lqcd.heatbath(U, beta, rng, overrelax=overrelax)).plaquette().total for _ in range(count)]
    blocks = np.reshape(values, (20, -1)).mean(axis=1)
    return blocks.mean(), blocks.std(ddof=1) / np.sqrt(20)


def single_plaquette(beta):
    """<Re tr / 3> under exp(beta Re tr / 3), by Weyl's integral over the eigenvalues."""
    angles = np.linspace(0, 2 * np.pi, 64, endpoint=False)
    a, b = np.exp(1j * np.array(np.meshgrid(angles, angles)))
    c = 1 / (a * b)
    trace = (a + b + c).real / 3
    weight = np.abs((a - b) * (a - c) * (b - c)) ** 2 * np.exp(beta * trace)
    return np.average(trace, weights=weight)


@pytest.mark.parametrize("beta", [0, 1, 2])
def test_strong_coupling(beta):
    u = single_plaquette(beta)
    mean, error = mean_plaquette(lqcd.GaugeField.unit(lqcd.Lattice((4, 4, 4, 4))), beta, 300, 0)
    assert error < 5e-4
    assert abs(mean - (u + 4 * u**5)) < 3.5 * error  # the second term is that of a cube


def test_weak_coupling():
    lattice, beta = lqcd.Lattice((4, 4, 4, 4)), 1e4
    mean, error = mean_plaquette(lqcd.GaugeField.unit(lattice), beta, 200, 1)
    assert beta * error < 3e-3
    assert beta * (1 - mean) == pytest.approx(2, abs=3 * beta * error + 2 / lattice.volume)


def test_plaquette_at_beta_6():
    # Boyd et al. (hep-lat/9602007) have 0.593678(24) on 16^4. The 5e-4 allows for the smaller volume.
    mean, error = mean_plaquette(lqcd.GaugeField.unit(lqcd.Lattice((8, 8, 8, 8))), 6.0, 60, 3)
    assert error < 5e-4
    assert abs(mean - 0.593678) < 5e-4 + 3 * error


@pytest.mark.split
def test_overrelaxation_moves_the_links_and_keeps_the_action(U):
    links = working_copy(U)
    overrelaxation_sweep(links, LoopWeights())
    assert links.plaquette().total == pytest.approx(U.plaquette().total, abs=1e-14)
    assert np.abs(links.gather() - U.gather()).mean() > 0.1


@pytest.mark.split
def test_result_is_that_of_one_cpu_rank(U):
    alone = lqcd.Lattice(U.lattice.extents, device="cpu", force_halo="" if GRID else "xt")
    before = U.gather()
    results = [lqcd.heatbath(links, 5.7, 1, overrelax=1) for links in (U, make_links(alone))]
    assert_close(*results, 1e-11)
    assert np.array_equal(U.gather(), before)


def test_sweeps_can_be_taken_in_parts(U):
    rng = lqcd.Random(2)
    parts = lqcd.heatbath(lqcd.heatbath(U, 6, rng, overrelax=0), 6, rng, overrelax=0)
    assert_close(parts, lqcd.heatbath(U, 6, 2, sweeps=2, overrelax=0), 1e-11)


@pytest.mark.parametrize(("precision", "reconstruct"), [("double", 12), ("single", 18)])
def test_format_is_kept(precision, reconstruct):
    U = lqcd.GaugeField.unit(make_lattice((4, 4, 4, 4)), precision=precision, reconstruct=reconstruct)
    new = lqcd.heatbath(U, 6, 0)
    assert (new.precision, new.reconstruct) == (precision, reconstruct)
    assert new.plaquette().total == pytest.approx(
        lqcd.heatbath(lqcd.GaugeField.unit(U.lattice), 6, 0).plaquette().total, abs=1e-4
    )


def test_bad_input(U):
    with pytest.raises(ValueError, match="beta"):
        lqcd.heatbath(U, -1, 0)
    with pytest.raises(ValueError, match="sweeps"):
        lqcd.heatbath(U, 6, 0, sweeps=-1)
    with pytest.raises(ValueError, match=r"SU\(3\)"):
        lqcd.heatbath(lqcd.GaugeField.from_matrices(1.1 * U[:]), 6, 0)
