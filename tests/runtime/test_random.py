"""Random numbers against Philox in plain Python, and against their distributions."""

import pickle

import formulas
import numpy as np
import pytest
from support import LANE_EXTENTS, assert_close, make_lattice

import lqcd
from lqcd import GaugeField, MatrixField, Random, SpinorField


def philox(counter, key):
    (a, b, c, d), (k, m) = counter, key
    for _ in range(10):
        (high, low), (upper, lower) = divmod(0xD2511F53 * a, 2**32), divmod(0xCD9E8D57 * c, 2**32)
        a, b, c, d = upper ^ b ^ k, lower, high ^ d ^ m, low
        k, m = (k + 0x9E3779B9) % 2**32, (m + 0xBB67AE85) % 2**32
    return a, b, c, d


def gaussian_spinor(seed, draw, item, site):
    numbers = []
    for call in range(12):
        words = philox((site % 2**32, (site >> 32) + (call << 16), item, draw), divmod(seed, 2**32)[::-1])
        radial, angular = (((words[i] << 20 | words[i + 1] >> 12) + 0.5) / 2**52 for i in (0, 2))
        numbers.append(np.sqrt(-np.log(radial)) * np.exp(2j * np.pi * angular))
    return np.reshape(numbers, (4, 3))


def test_the_reference_gives_the_published_known_answer():
    assert philox((0, 0, 0, 0), (0, 0)) == (0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8)


@pytest.mark.split
@pytest.mark.parametrize("extents", LANE_EXTENTS)
def test_numbers_follow_from_seed_draw_item_and_global_site(extents):
    lattice, seed = make_lattice(extents), 2**64 - 12345
    rng = Random(seed)
    for draw in range(2):
        drawn = SpinorField.gaussian(lattice, rng, 2).gather().reshape(2, -1, 4, 3)
        for item, site in [(0, 0), (1, 77), (0, lattice.volume // 2 + 5), (1, lattice.volume - 1)]:
            assert_close(drawn[item, site], gaussian_spinor(seed, draw, item, site))


def test_sites_beyond_32_bits_have_numbers_of_their_own():
    """One small block of a huge lattice, as one of very many ranks would hold it."""
    block = lqcd.Lattice((2, 2, 2, 2))
    block._core = lqcd._core.Lattice(block._device, (2,) * 4, (0, 0, 0, 4), (1024,) * 4, 0, None)
    drawn = SpinorField.gaussian(block, 7).to_array()[0, 0, 0, 0]
    assert_close(drawn, gaussian_spinor(7, 0, 0, 2**32))
    assert abs(drawn - gaussian_spinor(7, 0, 0, 0)).min() > 1e-3


def test_a_state_carries_the_stream_on(lattice):
    rng = Random(3)
    first = SpinorField.gaussian(lattice, rng)
    copies = [Random.from_state(np.array(rng.state)), pickle.loads(pickle.dumps(rng))]
    second = SpinorField.gaussian(lattice, rng)
    assert abs(first.vdot(second)) < 5 * np.sqrt(12 * lattice.volume)
    assert_close(SpinorField.gaussian(lattice, 3), first, 0)
    for copy in copies:
        assert_close(SpinorField.gaussian(lattice, copy), second, 0)


def test_bad_seeds_and_states_are_refused(lattice):
    for call in (lambda: Random(-1), lambda: Random(2**64), lambda: Random.from_state((99, 0, 0))):
        with pytest.raises(ValueError, match=r"seed|version"):
            call()
    with pytest.raises(TypeError, match="Random or an integer seed"):
        SpinorField.gaussian(lattice, np.random.default_rng())
    with pytest.raises(ValueError, match="another seed"):
        SpinorField.gaussian(lattice, Random.from_state((1, 0, 2**32)))


def assert_mean(samples, expected):
    assert abs(samples.mean() - expected) < 4 * samples.std() / np.sqrt(samples.size)


def test_gaussian_moments(lattice):
    z = SpinorField.gaussian(lattice, 0, 4).gather()
    for samples, expected in [(z, 0), (z**2, 0), (abs(z) ** 2, 1), (abs(z) ** 4, 2)]:
        assert_mean(samples, expected)


def test_random_links_have_the_moments_of_the_haar_measure(lattice):
    links = GaugeField.random(lattice, 0).gather()
    assert_close(links @ formulas.dagger(links), np.broadcast_to(np.eye(3), links.shape))
    assert_close(np.linalg.det(links), np.ones(links.shape[:-2]))
    trace = formulas.trace(links)
    for samples, expected in [(trace, 0), (abs(trace) ** 2, 1), (trace**3, 1), (abs(trace) ** 4, 2)]:
        assert_mean(samples, expected)


def test_momenta_have_a_kinetic_energy_of_16_a_site(lattice):
    P = MatrixField.momenta(lattice, 5).gather()
    assert_close(formulas.traceless_antihermitian(P), P)
    assert_mean(-formulas.trace(P @ P).real.sum(axis=0), 16)
    assert_close(GaugeField.random(lattice, 5, width=0.3), formulas.exponential(0.3 * P))
