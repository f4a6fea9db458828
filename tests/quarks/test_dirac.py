"""The Dirac operator against formulas.py and QUDA."""

import functools
import json

import formulas
import numpy as np
import pytest
from support import (
    ACTIONS,
    EXTENTS,
    LANE_EXTENTS,
    TOLERANCE,
    assert_close,
    data_file,
    every_action,
    every_precision,
    flavours,
    links_array,
    make_lattice,
    make_links,
    spinor_array,
    upload,
)

import lqcd
from lqcd import Dirac, GaugeField, SpinorField

pytestmark = pytest.mark.split
PHASES = (np.exp(0.3j), 0, 1j, -1)


@functools.lru_cache(2)
def _reference(extents, action):
    return formulas.Dirac(links_array(extents), **dict(action))


def setup(action, extents=EXTENTS, batch=(), precision="double", reconstruct=18, **lattice_options):
    lattice = make_lattice(extents, **lattice_options)
    array = spinor_array(extents, batch + flavours(action))
    D = Dirac(make_links(lattice, precision=precision, reconstruct=reconstruct), **action)
    return (
        D,
        upload(SpinorField, lattice, array, precision=precision),
        _reference(extents, tuple(action.items())),
        array,
    )


def on(parity, array):
    return array * formulas.parity_mask(array.shape[-6:-2], parity)


@pytest.mark.parametrize("extents", LANE_EXTENTS)
@every_action
def test_every_operator_equals_the_formulas(action, extents):
    D, psi, reference, array = setup(action, extents)
    for adjoint in (False, True):

        def form(op, adjoint=adjoint):
            return op.H if adjoint else op

        assert_close(form(D) @ psi, reference.apply(array, adjoint))
        assert_close(form(D.hop) @ psi, reference.hop(array, adjoint))
        assert_close(form(D.local) @ psi, reference.local(array, adjoint))
        assert_close(form(D.local_inverse) @ psi, reference.local(array, adjoint, inverse=True))
        assert_close(form(D.schur()) @ psi.even, reference.schur(array, 0, True, adjoint))
        assert_close(
            form(D.schur("odd", symmetric=False)) @ psi.odd, reference.schur(array, 1, False, adjoint)
        )
    np.testing.assert_allclose(D.log_det_local(), reference.log_det_local(), rtol=1e-12, atol=1e-9)


@pytest.mark.parametrize("reconstruct", [18, 12, 8])
@every_precision
@every_action
def test_every_variant_of_dslash(action, precision, reconstruct):
    D, psi, reference, array = setup(action, precision=precision, reconstruct=reconstruct)
    hop, inverse = reference.hop, functools.partial(reference.local, inverse=True)
    variants = [
        ({}, inverse(hop(array))),
        ({"dagger": True}, hop(inverse(array, True), True)),
        ({"dagger": True, "asymmetric": True}, inverse(hop(array, True), True)),
    ]
    for options, expected in variants:
        assert_close(D.dslash(psi.even, **options), on(1, expected), TOLERANCE[precision])
        assert_close(D.dslash(psi.odd, **options), on(0, expected), TOLERANCE[precision])
    assert_close(
        D.dslash(psi.odd, x=psi.even, k=-0.3), on(0, array - 0.3 * variants[0][1]), TOLERANCE[precision]
    )


@every_precision
@every_action
def test_a_large_lattice_agrees_with_a_small_one_repeated(action, precision):
    """From 12^4 sites on, a GPU compiles the extents in and tunes."""
    small, copies, action = (4, 6, 4, 8), (2, 6, 2, 4), action | {"boundary": (1, 1, 1, 1)}
    lattice, array = make_lattice((16, 12, 24, 16)), spinor_array(small, flavours(action))
    U = upload(
        GaugeField, lattice, np.tile(links_array(small), (*copies, 1, 1)), precision=precision, reconstruct=12
    )
    psi = upload(SpinorField, lattice, np.tile(array, (*copies, 1, 1)), precision=precision)
    expected = formulas.Dirac(links_array(small), **action).schur(array)
    assert_close(
        Dirac(U, **action).schur() @ psi.even, np.tile(expected, (*copies, 1, 1)), TOLERANCE[precision]
    )


@pytest.mark.parametrize("extents", LANE_EXTENTS)
@pytest.mark.parametrize("precision", ["double", "half"])
def test_boundary_phases_with_compressed_links(extents, precision):
    D, psi, reference, array = setup(ACTIONS["wilson"] | {"boundary": PHASES}, extents, (), precision, 12)
    assert_close(D @ psi, reference.apply(array), TOLERANCE[precision])
    assert_close(D.H @ psi, reference.apply(array, True), TOLERANCE[precision])


@pytest.mark.parametrize("force_halo", ["x", "yz", "t", "xyzt"])
@pytest.mark.parametrize("extents", LANE_EXTENTS)
@every_precision
def test_the_halo_path_changes_nothing(precision, extents, force_halo):
    action = ACTIONS["doublet_clover"] | {"boundary": (np.exp(0.3j), -1, 1j, -1)}
    D, psi, reference, array = setup(action, extents, (), precision, force_halo=force_halo)
    assert_close(D @ psi, reference.apply(array), TOLERANCE[precision])
    assert_close(D.schur().H @ psi.even, reference.schur(array, adjoint=True), TOLERANCE[precision])


def test_directions_left_out_of_communicate_lose_their_hops_between_blocks():
    D, psi, _, array = setup(ACTIONS["wilson"], force_halo="xz")
    cut = links_array().copy()
    block = D.lattice.local_shape[1]
    cut[2, :, block - 1 :: block] = 0
    assert_close(D.dslash(psi.even, communicate="xyt"), on(1, formulas.Dirac(cut, 0.125).hop(array)))


@pytest.mark.parametrize("batch", [(3,), (2, 4), (0,)])
@pytest.mark.parametrize("name", ["clover", "doublet_clover"])
def test_batches(name, batch):
    D, psi, reference, array = setup(ACTIONS[name], (4, 6, 4, 4), batch)
    assert_close(D @ psi, reference.apply(array) if array.size else array)


def test_a_plane_wave_on_unit_links_has_the_free_eigenvalue():
    lattice, angles, n = make_lattice(), np.array([0.3, 0, -1.1, np.pi]), np.array([1, 2, 0, 3])
    p = (2 * np.pi * n + angles) / EXTENTS
    wave = (
        np.exp(1j * np.tensordot(p[::-1], np.indices(lattice.shape), 1))[..., None, None]
        * spinor_array()[0, 0, 0, 0]
    )
    D = Dirac(GaugeField.unit(lattice, reconstruct=8), mass=0.1, boundary=np.exp(1j * angles))
    free = (0.1 + np.sum(1 - np.cos(p))) * np.eye(4) + 1j * np.tensordot(np.sin(p), formulas.GAMMA, 1)
    assert_close(D @ upload(SpinorField, lattice, wave), 2 * D.kappa * free @ wave)


@pytest.mark.parametrize("mu, epsilon", [(-0.3, 0.1), (0.1, 0.9), (0.2, 0.0), (0.0, 0.0), (0.1, 5.0)])
@pytest.mark.parametrize("csw", [0, 1.3])
def test_doublet_limits(csw, mu, epsilon):
    D, psi, reference, array = setup({"kappa": 0.125, "csw": csw, "mu": mu, "epsilon": epsilon}, (4, 6, 4, 4))
    assert_close(D.local_inverse @ psi, reference.local(array, inverse=True), 1e-10 if epsilon > 1 else 1e-13)
    np.testing.assert_allclose(D.log_det_local(), reference.log_det_local(), atol=1e-8)
    if epsilon == 0:
        assert_close((D @ psi)[1], Dirac(D.U, kappa=0.125, csw=csw, mu=-mu) @ psi[1])


@pytest.mark.parametrize("csw", [0, 1.0])
def test_a_singular_doublet_is_refused(lattice, csw):
    D = Dirac(GaugeField.unit(lattice), kappa=0.1, csw=csw, mu=12, epsilon=13)
    with pytest.raises(lqcd.SingularError, match="singular"):
        D.local_inverse @ SpinorField.gaussian(lattice, 0, 2)


def test_a_ready_clover_term_stands_for_csw(U):
    clover = lqcd.CloverField.from_array(U.lattice, lqcd.CloverField.from_gauge(U, 0.125 * 1.3).to_array())
    _, psi, reference, array = setup(ACTIONS["twisted_clover"])
    assert_close(Dirac(U, kappa=0.125, mu=0.11, clover=clover).schur() @ psi.even, reference.schur(array))


def test_operators_do_not_disturb_each_other():
    cases = [setup(ACTIONS["clover"]), setup(ACTIONS["twisted"] | {"boundary": PHASES}, (4, 6, 4, 4))]
    alone = [(D @ psi).gather() for D, psi, *_ in cases]
    for (D, psi, *_), expected in 2 * list(zip(cases, alone, strict=True)):
        assert np.array_equal((D @ psi).gather(), expected)


def test_out_is_filled_and_may_be_x():
    D, psi, reference, array = setup(ACTIONS["clover"])
    out, x = SpinorField.zeros(D.lattice), psi.even
    assert D.apply(psi, out=out) is out
    assert_close(out, reference.apply(array))
    expected = D.dslash(psi.odd, x=x, k=2)
    assert_close(D.dslash(psi.odd, x=x, k=2, out=x), expected, 0)


def test_bad_arguments_are_named():
    D, psi, *_ = setup(ACTIONS["wilson"])
    even, other = psi.even, SpinorField.zeros(lqcd.Lattice((2, 2, 2, 2)))
    cases = {
        "kappa or mass": lambda: Dirac(D.U, kappa=0.1, mass=0.1),
        "finite": lambda: Dirac(D.U, kappa=np.nan),
        "modulus between": lambda: Dirac(D.U, kappa=0.1, boundary=(1, 1, 1, 1e40)),
        "must not be psi": lambda: D.apply(psi, out=psi),
        "neighbouring": lambda: D.dslash(even, out=even),
        "lies on": lambda: D @ other,
        "precision": lambda: D @ psi.convert(precision="single"),
        "one parity": lambda: D.dslash(psi),
        "dagger=True": lambda: D.dslash(even, asymmetric=True),
        "parity odd": lambda: D.dslash(even, x=psi.even),
        "even sites": lambda: D.schur() @ psi.odd,
        "flavour": lambda: Dirac(D.U, kappa=0.1, epsilon=0) @ psi,
        "letters": lambda: D.dslash(even, communicate="w"),
    }
    for message, call in cases.items():
        with pytest.raises(ValueError, match=message):
            call()
    with pytest.raises(TypeError, match="GaugeField"):
        Dirac(links_array(), kappa=0.1)


@pytest.mark.parametrize("name", ACTIONS)
def test_quda_values(name, lattice):
    values = json.loads(data_file("reference/quda_values.json").read_text())[name]
    action, array = values.pop("parameters"), np.load(data_file("reference/doublet.npy"))
    array = array if flavours(action) else array[0]
    U = upload(GaugeField, lattice, np.load(data_file("reference/links.npy")))
    D, psi = Dirac(U, **action), upload(SpinorField, lattice, array)
    results = {
        "M": lambda: D @ psi,
        "M.H": lambda: D.H @ psi,
        "schur_symmetric": lambda: D.schur() @ psi.even,
        "schur_symmetric.H": lambda: D.schur().H @ psi.even,
        "schur_asymmetric": lambda: D.schur(symmetric=False) @ psi.even,
        "schur_asymmetric.H": lambda: D.schur(symmetric=False).H @ psi.even,
        "dslash_to_odd": lambda: D.dslash(psi.even),
        "dslash_to_odd_dagger": lambda: D.dslash(psi.even, dagger=True),
        "dslash_to_odd_dagger_asymmetric": lambda: D.dslash(psi.even, dagger=True, asymmetric=True),
        "solution": lambda: D.solve(psi, rtol=1e-14).x,
    }
    if "log_det" in values:
        factor = 2 if name == "twisted_clover" else 1
        assert_close(factor * np.array(D.log_det_local()), values.pop("log_det"), 1e-12)
    for key, expected in values.items():
        r = results[key]().gather()
        overlap = np.vdot(np.roll(array, 1, axis=-3), r)
        assert_close(
            [np.vdot(r, r).real, overlap.real, overlap.imag], expected, 1e-11 if key == "solution" else 1e-13
        )


@every_action
@pytest.mark.parametrize("precision, open_time", [("double", False), ("single", True), ("half", False)])
def test_a_lone_column_equals_one_of_many_where_a_gpu_shares_its_sites_among_crews(
    action, precision, open_time
):
    U = GaugeField.random(make_lattice((4, 8, 8, 16)), 1, width=0.4, open_time=open_time)
    D = Dirac(U.convert(precision=precision), **action, boundary=PHASES)
    psi = SpinorField.gaussian(U.lattice, 2, (5,) + (2,) * D.doublet, precision=precision, parity="even")
    for N in (D.schur(symmetric=False), D.schur(symmetric=True).H):
        assert_close(N @ psi[3], (N @ psi)[3], TOLERANCE[precision])
