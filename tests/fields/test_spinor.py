"""Spinor fields against NumPy."""

import copy

import formulas
import numpy as np
import pytest
from support import (
    LANE_EXTENTS,
    TOLERANCE,
    assert_close,
    every_precision,
    make_lattice,
    noise,
    on_parity,
    spinor_array,
    upload,
)

import lqcd
from lqcd import SpinorField

pytestmark = pytest.mark.split
INDICES = [1, -1, (2, 0), np.s_[::-1], np.s_[1:, None], np.s_[..., 1], [2, 0], np.eye(3, 2) > 0, np.s_[:0]]


def pair(lattice, batch=(), seed=1, **options):
    array = spinor_array(lattice.extents, batch, seed)
    return upload(SpinorField, lattice, array, **options), array


@every_precision
def test_vector_space(lattice, precision):
    (psi, a), (chi, b) = (pair(lattice, (2,), seed, precision=precision) for seed in (1, 2))
    tolerance = TOLERANCE[precision]
    assert_close(psi + chi, a + b, tolerance)
    assert_close(np.float64(2) * psi - chi * (0.5 - 1j), 2 * a - b * (0.5 - 1j), tolerance)
    assert_close(-psi / 4j, -a / 4j, tolerance)
    assert_close(psi.norm2(), np.vdot(a, a).real, tolerance)
    assert_close((psi + 1j * chi).vdot(chi), np.vdot(a + 1j * b, b), tolerance)


def test_updates_in_place_leave_copies_alone(lattice):
    (psi, a), (chi, b) = pair(lattice, (2,)), pair(lattice, seed=2)
    same, copies = psi, [psi.copy(), copy.copy(psi), copy.deepcopy(psi), psi[...], psi.convert()]
    psi += chi
    psi *= 2j
    psi -= chi.odd
    psi += psi
    psi /= 4
    assert psi is same
    assert_close(psi, (2j * (a + b) - on_parity(1, b)) / 2)
    for earlier in copies:
        assert_close(earlier, a, 0)


def test_batches_broadcast(lattice):
    (psi, a), (chi, b) = pair(lattice, (3, 1)), pair(lattice, (2,), seed=2)
    assert (psi - chi).batch == (3, 2)
    assert_close(psi - chi, a - b)
    assert_close(psi.vdot(chi), np.sum(a.conj() * b))
    assert [member.batch for member in psi] == [(1,)] * 3


@pytest.mark.parametrize("index", INDICES, ids=map(str, range(len(INDICES))))
def test_batches_index_as_in_numpy(lattice, index):
    (psi, a), (chi, b) = pair(lattice, (3, 2)), pair(lattice, (3, 2), seed=2)
    items = np.arange(6).reshape(3, 2)[index]
    a, b = a.reshape(6, *a.shape[2:]), b.reshape(6, *a.shape[2:])
    assert_close(psi[index], a[items], 0)
    psi[index] = chi[index]
    a[items] = b[items]
    assert_close(psi.gather().reshape(a.shape), a, 0)


@pytest.mark.parametrize("precision", ["double", "half"])
def test_assigned_items_broadcast_and_may_overlap(lattice, precision):
    psi = SpinorField.gaussian(lattice, 0, 3, precision=precision)
    a = psi.gather()
    psi[::-1] = psi
    assert_close(psi, a[::-1], 0)
    psi[:2] = psi[2]
    assert_close(psi, a[[0, 0, 0]], 0)


def test_parities(lattice):
    psi, a = pair(lattice, (2,))
    even, odd = psi.even, psi.odd
    assert (psi.parity, even.parity, odd.parity, (even + odd).parity) == (None, "even", "odd", None)
    assert_close(even, on_parity(0, a), 0)
    assert_close(even + odd, a, 0)
    assert_close(psi - odd, on_parity(0, a), 0)
    assert even.odd.norm2() == 0 and even.vdot(odd) == 0
    assert_close(psi.vdot(odd), odd.norm2())
    psi[0] = odd[1]
    assert_close(psi[0], on_parity(1, a[1]), 0)
    even += odd
    assert_close(even, a, 0)


def test_assign_refills_the_field_unless_the_array_is_refused(lattice):
    (psi, _), (chi, b) = pair(lattice, (2,)), pair(lattice, (2,), seed=2)
    psi.assign(chi.to_array("qdp"), order="qdp")
    for refused in (chi.to_array() * np.nan, chi.to_array()[0]):
        with pytest.raises(ValueError, match=r"NaN|shape"):
            psi.assign(refused)
    assert_close(psi, b, 0)


def test_gamma_matrices(lattice):
    psi, a = pair(lattice)
    x, y, z, t = formulas.GAMMA
    names = {"1": np.eye(4), "gx": x, "gy": y, "gz": z, "gt": t, "g5": formulas.GAMMA5, "gygt": y @ t}
    for name, matrix in names.items():
        assert_close(psi.gamma(name), matrix @ a)
    assert_close(psi.odd.gamma(noise(4, 4)), on_parity(1, noise(4, 4) @ a))


def shifted(array, mu, steps, phase):
    extent = array.shape[-3 - mu]
    windings = (np.arange(extent) + steps) // extent
    factors = np.where(windings >= 0, phase, np.conj(phase)) ** abs(windings)
    return formulas.ahead(array, mu, steps) * factors.reshape(-1, *[1] * (mu + 2))


@pytest.mark.parametrize("extents", LANE_EXTENTS)
def test_shifts_carry_the_boundary_phase(extents):
    (psi, a), boundary = pair(make_lattice(extents)), (np.exp(0.3j), 0, 1j, -1)
    for mu, phase in enumerate(boundary):
        for steps in (0, 1, -1, 3, -extents[mu] - 2):
            assert_close(psi.shift(mu, steps, boundary), shifted(a, mu, steps, phase))
    assert psi.even.shift(3).parity == "odd"
    assert_close(psi.even.shift(3), shifted(on_parity(0, a), 3, 1, -1))


def test_bad_arguments_are_named(lattice):
    psi, other = SpinorField.zeros(lattice, 3), SpinorField.zeros(lqcd.Lattice((2, 2, 2, 2)))
    for error, message, call in [
        (ValueError, "different lattices", lambda: psi + other),
        (ValueError, "precision", lambda: psi.vdot(psi.convert(precision="single"))),
        (ValueError, "broadcast", lambda: psi + psi[:2]),
        (ValueError, "in place", lambda: psi[0].__iadd__(psi)),
        (ValueError, "does not fit", lambda: psi.__setitem__(0, psi)),
        (ValueError, r"\.even", lambda: psi.even.__setitem__(0, psi[0])),
        (ValueError, "finite", lambda: psi * np.nan),
        (ValueError, "unknown gamma", lambda: psi.gamma("g1")),
        (ValueError, "mu", lambda: psi.shift(4)),
        (ValueError, "at least 0", lambda: SpinorField.zeros(lattice, -1)),
        (IndexError, "out of bounds", lambda: psi[3]),
        (TypeError, "unsupported", lambda: psi * psi),
        (TypeError, "SpinorField", lambda: psi.vdot(1)),
        (TypeError, "no batch", lambda: list(psi[0])),
        (TypeError, "from_array", SpinorField),
        (TypeError, "Lattice", lambda: SpinorField.zeros((4, 4, 4, 4))),
    ]:
        with pytest.raises(error, match=message):
            call()


@pytest.mark.parametrize("windings", [101, 10**15 + 1, -(10**15) - 3, 10**400 + 2], ids=range(4))
def test_any_number_of_windings_keeps_the_boundary_phase_exact(lattice, windings):
    psi, steps = SpinorField.gaussian(lattice, 0), windings * lattice.extents[3]
    for phase in (-1, 1j):
        assert_close(psi.shift(3, steps, (1, 1, 1, phase)), phase ** (windings % 4) * psi, 0)
    assert psi.shift(3, steps, (1, 1, 1, 0)).norm2() == 0
    assert psi.shift(3, steps, (1, 1, 1, np.exp(0.3j))).norm2() == pytest.approx(psi.norm2(), rel=1e-13)
