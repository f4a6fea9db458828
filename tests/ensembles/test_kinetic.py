"""Other kinetic terms than -tr P²."""

import numpy as np
import pytest
from support import assert_close, make_lattice, make_links

import lqcd

pytestmark = pytest.mark.split

EXTENTS = (2, 4, 6, 4)


class Heavy:
    """T = -tr P² / 4, under which a trajectory is one of half the length."""

    def momenta(self, lattice, rng):
        return 2 * lqcd.MatrixField.momenta(lattice, rng)

    def energy(self, momenta):
        return momenta.norm2() / 4

    def velocity(self, momenta):
        return momenta / 4


@pytest.fixture
def U():
    return make_links(make_lattice(EXTENTS))


def test_fourier_acceleration_against_numpy(U):
    kinetic, noise = lqcd.FourierAcceleration(0.7), lqcd.MatrixField.momenta(U.lattice, 1)
    squared = sum(
        np.meshgrid(*(4 * np.sin(np.pi * np.arange(n) / n) ** 2 for n in EXTENTS[::-1]), indexing="ij")
    )
    speeds, axes = (16.49 / (squared + 0.49))[..., None, None], (1, 2, 3, 4)
    assert_close(
        kinetic.velocity(noise), np.fft.ifftn(speeds * np.fft.fftn(noise.gather(), axes=axes), axes=axes)
    )
    assert kinetic.energy(kinetic.momenta(U.lattice, 1)) == pytest.approx(noise.norm2(), rel=1e-12)


@pytest.mark.parametrize(("scheme", "order"), [(lqcd.Leapfrog, 2), (lqcd.ForceGradient, 4)])
def test_accelerated_trajectories_reverse_and_keep_their_order(U, scheme, order):
    kinetic, glue, errors = lqcd.FourierAcceleration(2), lqcd.GaugeAction(5.5), []
    start = kinetic.momenta(U.lattice, 1)
    for steps in (4, 8):
        V, end = scheme([glue], steps).integrate(U, start, 0.2, kinetic=kinetic)
        errors.append(glue.action(V) + kinetic.energy(end) - glue.action(U) - kinetic.energy(start))
    assert np.log2(errors[0] / errors[1]) == pytest.approx(order, abs=0.3)
    assert_close(scheme([glue], 8).integrate(V, -end, 0.2, kinetic=kinetic)[0], U, 1e-12)


def test_chain_takes_all_three_methods(U):
    integrator = lqcd.ForceGradient([lqcd.GaugeAction(5.5)], 3)
    heavy, plain = (
        next(lqcd.HMC(U, integrator, **options).run(1, thermalize=1, progress=False))
        for options in ({"kinetic": Heavy()}, {"length": 0.5})
    )
    assert_close(heavy.U, plain.U)
    assert heavy.delta_h == pytest.approx(plain.delta_h, abs=1e-9)


def test_bad_input(U):
    integrator, broken = lqcd.Leapfrog([lqcd.GaugeAction(5.5)], 1), Heavy()
    broken.velocity = lambda momenta: momenta[0]
    with pytest.raises(ValueError, match="mass"):
        lqcd.FourierAcceleration(0)
    with pytest.raises(TypeError, match="momenta, energy and velocity"):
        lqcd.HMC(U, integrator, kinetic="fourier")
    with pytest.raises(TypeError, match=r"Heavy\.velocity must return"):
        next(lqcd.HMC(U, integrator, kinetic=broken).run(1))
