"""Staggered and HISQ operators against NumPy and against MILC."""

import functools
import json
import pickle

import formulas
import numpy as np
import pytest
import staggered_formulas as reference
from support import TOLERANCE, assert_close, data_file, links_array, make_lattice, make_links, noise, upload

import lqcd
from lqcd._quarks.staggered.fattening import unitarized

EXTENTS, THIN = (4, 2, 8, 4), (2, 4, 2, 6)  # the first fills 8 lanes, and the second none
TWISTED = (np.exp(0.3j), -1, np.exp(-1.1j), 1j)
EPSILON = -0.2
ACTIONS = {"naive": lqcd.Staggered, "hisq": functools.partial(lqcd.HISQ, naik_epsilon=EPSILON)}
both_actions = pytest.mark.parametrize("action", ACTIONS)


@functools.cache
def hisq_links(extents):
    return reference.hisq_links(links_array(extents), EPSILON)


def plain(action, extents, mass, boundary=(1, 1, 1, -1)):
    fat, long = hisq_links(extents) if action == "hisq" else (links_array(extents), None)
    return reference.Staggered(fat, mass, long, boundary)


def vectors(lattice, batch=(), seed=1, **options):
    array = noise(*batch, *lattice.shape, 3, seed=seed)
    return array, upload(lqcd.ColorField, lattice, array, **options)


def on_parity(parity, array):
    return array * formulas.parity_mask(array.shape[-5:-1], parity)[..., 0]


@pytest.mark.split
@both_actions
@pytest.mark.parametrize("extents", [EXTENTS, THIN, (8, 6, 2, 12)])
def test_the_operator_and_its_parts(action, extents):
    lattice = make_lattice(extents)
    D, expected = (
        ACTIONS[action](make_links(lattice), mass=0.1, boundary=TWISTED),
        plain(action, extents, 0.1, TWISTED),
    )
    array, chi = vectors(lattice, (2,))
    assert_close(D @ chi, expected.apply(array))
    assert_close(D.H @ chi[0], expected.apply(array[0], adjoint=True))
    assert_close(D.hop @ chi.odd, expected.hop(on_parity(1, array)))
    assert_close(D.schur() @ chi.even, expected.schur(array))
    assert_close(D.schur("odd", symmetric=False) @ chi.odd, expected.schur(array, 1) / 0.2)
    assert_close(D.local_inverse @ chi, array / 0.2)
    if action == "hisq":
        assert_close(D.fat, expected.fat)
        assert_close(D.long, expected.long)


@both_actions
@pytest.mark.parametrize("precision", TOLERANCE)
def test_every_format(action, precision):
    lattice = make_lattice(EXTENTS)
    U, (array, chi) = make_links(lattice, precision=precision), vectors(lattice, precision=precision)
    for reconstruct, boundary in [(18, TWISTED), (12, (0, 1j, 0, -1)), (9, TWISTED)]:
        D = ACTIONS[action](U, mass=0.1, boundary=boundary, reconstruct=reconstruct)
        assert_close(D @ chi, plain(action, EXTENTS, 0.1, boundary).apply(array), TOLERANCE[precision])


@pytest.mark.parametrize("reconstruct", [12, 9])
def test_compression_has_no_singular_links(reconstruct):
    lattice, rng = make_lattice(THIN), np.random.default_rng(0)
    cycles = np.array(
        [np.roll(np.diag(signs), n, 0) for n in range(3) for signs in ((1, 1, 1), (-1, -1, 1), (-1, 1, -1))]
    )
    links = cycles[rng.integers(9, size=(4, *lattice.shape))] * np.exp(
        2j * np.pi / 3 * rng.integers(3, size=(4, *lattice.shape, 1, 1))
    )
    array, chi = vectors(lattice)
    D = lqcd.Staggered(upload(lqcd.GaugeField, lattice, links), mass=0.1, reconstruct=reconstruct)
    assert_close(D @ chi, reference.Staggered(links, 0.1).apply(array))


@pytest.mark.parametrize(
    ("extents", "directions"),
    [(EXTENTS, "xyzt"), (THIN, "xyzt"), ((8, 6, 2, 12), "xt"), ((8, 6, 2, 12), "y")],
)
@both_actions
def test_halos_of_thick_and_thin_blocks(action, extents, directions):
    lattice = make_lattice(extents, force_halo=directions)
    D, expected = (
        ACTIONS[action](make_links(lattice), mass=0.5, boundary=TWISTED),
        plain(action, extents, 0.5, TWISTED),
    )
    array, chi = vectors(lattice, (2,))
    assert_close(D @ chi, expected.apply(array))
    assert_close(expected.apply(D.solve(chi[0], sloppy="half").x.gather()), array[0], 1e-10)


@pytest.mark.parametrize("columns", [3, 5, 8])
def test_batches(columns):
    lattice = make_lattice(EXTENTS)
    array, chi = vectors(lattice, (columns,))
    assert_close(
        ACTIONS["hisq"](make_links(lattice), mass=0.1) @ chi, plain("hisq", EXTENTS, 0.1).apply(array)
    )


def test_links_outside_su3_are_kept_as_they_are():
    lattice, links = make_lattice(THIN), 1.1 * np.exp(0.1j) * links_array(THIN)
    U, (array, chi) = upload(lqcd.GaugeField, lattice, links), vectors(lattice)
    assert_close(
        lqcd.Staggered(U, mass=0.1).solve(chi, sloppy="half").x,
        reference.Staggered(links, 0.1).solve(array),
        1e-8,
    )
    with pytest.raises(ValueError, match=r"must be in SU\(3\)"):
        lqcd.Staggered(U, mass=0.1, reconstruct=12)


@pytest.mark.parametrize(
    "values",
    [(1, 1, 1), (2, 1, 1e-9), (1, 1e-7, 2e-7), (1e-20, 1e-20, 3e-20), (1, 1, 0), (1, 0, 0), (0, 0, 0)],
)
def test_the_projection_is_safe_near_singular_matrices(values):
    lattice, links = make_lattice(EXTENTS), links_array(EXTENTS).copy()
    links[:, 0] = np.eye(3)  # where zeros stay exact
    matrices = np.exp(2j) * links * values @ links[::-1]
    W = unitarized(upload(lqcd.MatrixField, lattice, matrices)).gather()
    assert abs(W @ formulas.dagger(W) - np.eye(3)).max() < 1e-14
    positive = formulas.dagger(links[::-1]) * values @ links[::-1]
    assert abs(W @ positive - matrices).max() <= 1e-14 * max(values)


def test_operators_share_their_links_and_do_not_disturb_each_other():
    lattice = make_lattice(THIN)
    U, (array, chi) = make_links(lattice), vectors(lattice)
    D = ACTIONS["hisq"](U, mass=0.1)
    D @ chi
    with lqcd.profile() as profile:
        heavier = ACTIONS["hisq"](U, mass=0.3) @ chi
    assert {row.kernel for row in profile.kernels} <= {"staggered_hop", "staggered_halo"}
    others = [D.replace(naik_epsilon=0), D.replace(boundary=TWISTED), lqcd.Staggered(U, mass=0.1)]
    assert all((other @ chi - D @ chi).norm2() > 1 for other in others)
    assert_close(heavier, plain("hisq", THIN, 0.3).apply(array))
    assert_close(D.replace(mass=0.2) @ chi, plain("hisq", THIN, 0.2).apply(array))


def test_pickles():
    lattice = lqcd.Lattice(THIN)
    D, (_, chi) = ACTIONS["hisq"](make_links(lattice), mass=0.1, boundary=TWISTED), vectors(lattice)
    assert_close(pickle.loads(pickle.dumps(D)) @ chi, D @ chi)
    assert_close(pickle.loads(pickle.dumps(D.schur())) @ chi.even, D.schur() @ chi.even)


@pytest.mark.split
@pytest.mark.parametrize("sloppy", [None, "single", "half"])
def test_solves(sloppy):
    lattice = make_lattice(EXTENTS)
    D, (_, b) = lqcd.HISQ(make_links(lattice), mass=0.05), vectors(lattice, (4,))
    b[1], b[2], b[3] = 0 * b[1], 1e30 * b[2].odd, 1e-30 * b[3].even
    for M in (D, D.H):
        x = M.solve(b, rtol=1e-12, sloppy=sloppy).x
        assert x[1].norm2() == 0
        for column in (0, 2, 3):
            assert_close(M @ x[column], b[column], 1e-12)
    assert D.H.solve(b, guess=x).iterations == 0
    assert_close(D.reconstruct(lqcd.solvers.cg(D.schur(), D.prepare(b[0])).x, b[0]), D.solve(b[0]).x, 1e-7)


def test_a_light_quark_in_single_precision():
    lattice = make_lattice(EXTENTS)
    D, (_, b) = (
        lqcd.HISQ(make_links(lattice, precision="single"), mass=0.002),
        vectors(lattice, precision="single"),
    )
    assert_close(D @ D.solve(b).x, b, 1e-5)


def test_many_masses_for_the_price_of_the_lightest():
    lattice, masses = make_lattice(EXTENTS), [0.3, 0.02, -0.05]
    D, (_, b) = lqcd.HISQ(make_links(lattice), mass=1), vectors(lattice, (2,))
    solution = D.solve_masses(b, masses)
    for mass, x in zip(masses, solution.x, strict=True):
        assert_close(D.replace(mass=mass) @ x, b, 1e-10)
    assert (
        D.solve_masses(b[0].even, masses).iterations < 1.1 * D.replace(mass=0.02).solve(b[0].even).iterations
    )
    assert_close(D.propagators(b.odd, masses)[0], D.replace(mass=0.3).propagator(b.odd), 1e-9)


def test_deflation():
    lattice = make_lattice(EXTENTS)
    D, (_, b) = lqcd.Staggered(make_links(lattice), mass=0.01), vectors(lattice)
    solution = D.solve(b, deflation=lqcd.solvers.eigsh(D.schur(), 24))
    assert_close(D @ solution.x, b, 1e-10)
    assert solution.iterations < 0.8 * D.solve(b).iterations


@pytest.mark.split
@both_actions
def test_the_ward_identity(action):
    lattice, site = make_lattice(EXTENTS), (1, 0, 2, 2)
    S = ACTIONS[action](make_links(lattice), mass=0.05).propagator(
        lqcd.point_source(lattice, site, kind=lqcd.ColorField)
    )
    assert 0.05 * lqcd.pion(S).sum() == pytest.approx(np.trace(S.at(site)), rel=1e-8)


@pytest.mark.split
@both_actions
@pytest.mark.parametrize(("extents", "halo"), [(EXTENTS, ""), (EXTENTS, "xyzt"), (THIN, "")])
def test_derivatives_against_finite_differences(action, extents, halo):
    lattice = make_lattice(extents, force_halo=halo)
    links, chi, psi = links_array(extents), vectors(lattice, (2,))[1], vectors(lattice, (2,), seed=2)[1]
    D = ACTIONS[action](make_links(lattice), mass=0.1, boundary=TWISTED)

    def slope(change):
        ends = (
            D.replace(U=upload(lqcd.GaugeField, lattice, links + step * change)) for step in (1e-6, -1e-6)
        )
        return chi.vdot(next(ends) @ psi - next(ends) @ psi).real / 2e-6

    change = noise(*links.shape, seed=3)
    assert np.vdot(D.pullback(chi, psi).gather(), change).real == pytest.approx(slope(change), rel=1e-7)
    X = formulas.traceless_antihermitian(change)
    assert -2 * np.vdot(X, D.force(chi, psi).gather()).real == pytest.approx(slope(X @ links), rel=1e-7)


def test_bad_input():
    lattice = make_lattice(THIN)
    U, (_, chi) = make_links(lattice), vectors(lattice)
    D = lqcd.HISQ(U, mass=0)
    assert_close(D @ chi, D.hop @ chi)
    for call, error, message in [
        (lambda: D @ lqcd.SpinorField.zeros(lattice), TypeError, "must be a ColorField, not SpinorField"),
        (lambda: D.solve(chi), lqcd.SingularError, "must not be 0"),
        (lambda: D.solve_masses(chi, [0.1, 0]), lqcd.SingularError, "must not be 0"),
        (lambda: D.solve_masses(chi, []), ValueError, "number of masses"),
        (lambda: D.solve_masses(chi, [0.1], guess=chi), ValueError, "an option of solve_masses"),
        (lambda: D.replace(mass=0.1).solve(chi, maxiter=3), lqcd.ConvergenceError, "after 3 iterations"),
        (lambda: D.replace(U=lqcd.GaugeField.unit(lattice, open_time=True)), ValueError, "open_time"),
        (lambda: D.replace(mass=np.nan), ValueError, "mass must be finite"),
        (lambda: D.replace(boundary=(1, 1, 1, 2)), ValueError, "modulus 1"),
        (lambda: D.replace(reconstruct=13), ValueError, "18, 12, 9"),
        (lambda: D.replace(reconstruct=9, boundary=(1, 1, 1, 0)), ValueError, "closed boundary"),
    ]:
        with pytest.raises(error, match=message):
            call()


@pytest.mark.parametrize("action", ACTIONS.values(), ids=ACTIONS)
def test_a_nan_in_the_links_ends_a_solve_at_once(action):
    lattice, factors = make_lattice(THIN), np.ones(THIN[::-1], complex)
    factors[0, 0, 0, 0] = 0
    factor = upload(lqcd.ScalarField, lattice, factors)
    U = lqcd.GaugeField.from_matrices(factor / factor * make_links(lattice))
    with pytest.raises(lqcd.ConvergenceError, match="NaN") as error:
        action(U, mass=0.1).solve(vectors(lattice)[1], sloppy="half")
    assert error.value.solution.iterations < 3


def digest(result, probe):
    result = result.gather()
    overlap = np.vdot(probe, result)
    return np.array([np.vdot(result, result).real, overlap.real, overlap.imag])


@pytest.mark.split
@pytest.mark.parametrize(
    "name", ["naive_links", "naive_light", "hisq_links", "hisq_light", "hisq_charm", "hisq_sample_output"]
)
def test_milc(name):
    case = json.loads(data_file("reference/other_quarks/values.json").read_text(encoding="utf-8"))[
        "staggered"
    ][name]
    path, given, expected = data_file(case["gauge"]), case["parameters"], case["expected"]
    links = np.load(path) if path.suffix == ".npy" else lqcd.read_gauge(path).to_array()
    lattice, options = (
        make_lattice(links.shape[4:0:-1]),
        {"mass": given["mass"], "boundary": given["boundary"]},
    )
    U = upload(lqcd.GaugeField, lattice, links)
    if given["action"] == "naive":
        D = lqcd.Staggered(U, **options)
    else:
        D = lqcd.HISQ(U, naik_epsilon=given["epsilon"] and lqcd.HISQ.charm_epsilon(given["mass"]), **options)
    S = D.propagator(lqcd.point_source(lattice, given["origin"], kind=lqcd.ColorField), rtol=1e-13)
    tolerance = max(10 * case["agreement"]["pion"], 1e-10)
    np.testing.assert_allclose(
        np.roll(lqcd.pion(S), -given["origin"][3]) / 4, expected["pion"], rtol=tolerance
    )

    n = np.arange(3 * lattice.volume).reshape(*lattice.shape, 3)
    array = (n * n + 3 * n) % 1009 / 1009 - 0.5 + 1j * ((7 * n * n + n) % 1013 / 1013 - 0.5)
    chi, rolled = upload(lqcd.ColorField, lattice, array), np.roll(array, 1, -2)
    digests = {
        "M": lambda: digest(D @ chi, rolled),
        "solution": lambda: digest(D.solve(chi, rtol=1e-13).x, rolled),
        "fat": lambda: digest(D.fat, links),
        "long": lambda: digest(D.long, np.stack([formulas.path(links, [m, m, m]) for m in range(1, 5)])),
    }
    for key in sorted(digests.keys() & expected.keys()):
        assert_close(digests[key](), np.array(expected[key]), 1e-10)
