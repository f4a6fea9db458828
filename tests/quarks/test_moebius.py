"""Domain-wall quarks against NumPy, the overlap operator, and Grid's and Chroma's numbers."""

import json
import pickle

import domain_wall_formulas as formulas
import numpy as np
import pytest
from support import (
    TOLERANCE,
    assert_close,
    data_file,
    every_precision,
    links_array,
    make_lattice,
    make_links,
    noise,
    on_parity,
    spinor_array,
    upload,
)

import lqcd
from lqcd import testing
from lqcd._quarks.moebius import action

SMALL, TINY = (4, 2, 4, 4), (2, 2, 2, 2)
KINDS = {
    "moebius": {"mass": 0.1, "Ls": 4},
    "shamir": {"mass": 0.1, "Ls": 4, "M5": 1.4, "b5": 1, "c5": 0},
    "complex": {"mass": 0.1, "Ls": 4, "b5": 1.5 + 0.2 * noise(4), "c5": 0.5 + 0.2 * noise(4)},
}
every_kind = pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)


def operators(extents, kind, precision="double", **lattice_options):
    """Ours and NumPy's."""
    U = make_links(make_lattice(extents, **lattice_options)).convert(precision=precision)
    return lqcd.Moebius(U, **kind), formulas.Moebius(links_array(extents), **kind)


def spinors(D, *columns):
    array = spinor_array(D.lattice.extents, (*columns, D.Ls))
    return upload(lqcd.SpinorField, D.lattice, array).convert(precision=D.U.precision), array


@pytest.mark.split
@every_precision
@every_kind
def test_operator_and_its_even_odd_forms(kind, precision):
    D, reference = operators(SMALL, kind, precision)
    (psi, array), tolerance = spinors(D, 2), TOLERANCE[precision]
    for dagger in (False, True):
        assert_close((D.H if dagger else D) @ psi, reference.apply(array, dagger), tolerance)
        for symmetric, parity in ((True, "even"), (False, "odd")):
            S = D.schur(parity, symmetric=symmetric)
            expected = reference.schur(array, parity == "odd", symmetric, dagger)
            assert_close((S.H if dagger else S) @ getattr(psi, parity), expected, tolerance)


@pytest.mark.split
@pytest.mark.parametrize(
    ("extents", "Ls", "halo"),
    [((4, 8, 4, 4), 2, "yt"), ((6, 2, 10, 4), 6, "xyzt"), ((4, 2, 4, 4), 14, ""), ((2, 2, 2, 4), 48, "")],
)
def test_any_even_length_with_phases_and_halos(extents, Ls, halo):
    kind = {"mass": 0.05, "Ls": Ls, "b5": np.linspace(1, 2, Ls), "boundary": (1j, 1, np.exp(0.3j), -1)}
    D, reference = operators(extents, kind, force_halo=halo)
    psi, array = spinors(D)
    assert_close(D.schur() @ psi.even, reference.schur(array))


def test_parts():
    D, reference = operators(SMALL, KINDS["complex"])
    psi, array = spinors(D)
    assert_close(D.hop @ psi.odd, -2 * reference.between_parities(on_parity(1, array)))
    assert_close(D.local @ psi, formulas.along_s(reference.A, array))
    assert_close(D.local_inverse.H @ psi, formulas.along_s(reference.A_inverse, array, True))
    assert_close(D.log_det_local(), 2 * [3 * np.linalg.slogdet(reference.A)[1].sum() * D.lattice.volume / 2])
    even = lqcd.solvers.cg((S := D.schur()).H @ S, S.H @ D.prepare(psi), rtol=1e-13).x
    assert_close(reference.apply(D.reconstruct(even, psi).gather()), array, 1e-11)


@pytest.mark.parametrize("sloppy", ["half", "single", None])
def test_solve_of_an_uneven_batch(sloppy):
    D, reference = operators(SMALL, KINDS["moebius"])
    array = spinors(D, 3)[1] * np.reshape([1, 0, 1e-20], (3, 1, 1, 1, 1, 1, 1, 1))
    solution = D.solve(upload(lqcd.SpinorField, D.lattice, array), sloppy=sloppy)
    image = reference.apply(solution.x.gather())
    assert not image[1].any()
    for column in (0, 2):
        assert_close(image[column], array[column], 1e-10)


@pytest.mark.split
@every_kind
def test_adjoint_solve_and_guess(kind):
    D, reference = operators(SMALL, kind)
    b, array = spinors(D)
    assert_close(reference.apply(D.H.solve(b).x.gather(), True), array, 1e-10)
    assert D.solve(b, guess=D.solve(b, rtol=1e-12).x).iterations == 0
    with pytest.raises(lqcd.ConvergenceError) as caught:
        D.solve(b, maxiter=20)
    missing = reference.apply(caught.value.solution.x.gather()) - array
    assert caught.value.solution.residual == pytest.approx(np.linalg.norm(missing) / np.linalg.norm(array))


def test_deflation_saves_iterations():
    D, reference = operators((2, 2, 2, 4), {"mass": 0.01, "Ls": 4, "boundary": (1, 1, 1, 1)})
    (b, array), S = spinors(D), D.schur()
    deflated = D.solve(b, deflation=lqcd.solvers.eigsh(S.H @ S, 24, rtol=1e-4))
    assert_close(reference.apply(deflated.x.gather()), array, 1e-10)
    assert deflated.iterations < 0.8 * D.solve(b).iterations


@every_kind
def test_propagator_is_that_of_the_overlap_operator(kind, monkeypatch):
    D, reference = operators(TINY, kind)
    monkeypatch.setattr(action, "SPINORS_IN_A_PART", 4 * D.Ls * np.prod(D.lattice.local_shape))
    eta = spinor_array(TINY, (3, 2))
    columns = eta.reshape(6, -1).T
    expected = (np.linalg.solve(reference.overlap(), columns) - columns) / (1 - D.mass)
    source = upload(lqcd.SpinorField, D.lattice, eta)
    S = D.propagator(source, rtol=1e-12)
    assert_close(S, expected.T.reshape(eta.shape), 1e-10)
    assert_close(D.correlators(source)[0], lqcd.pion(S), 1e-9)


def test_determinant_over_pauli_villars_is_that_of_the_overlap_operator():
    D, reference = (
        lqcd.Moebius(make_links(lqcd.Lattice(TINY)), mass=0.1, Ls=2),
        formulas.Moebius(links_array(TINY), 0.1, 2),
    )
    light, heavy = (np.linalg.slogdet(op.to_scipy() @ np.eye(384))[1] for op in (D, D.replace(mass=1)))
    assert_close(light - heavy, np.linalg.slogdet(reference.overlap())[1], 1e-12)


def test_ward_identity_and_a_residual_mass_that_falls():
    U = make_links(make_lattice((2, 4, 4, 4)), width=0.3)
    source, residual_masses = lqcd.point_source(U.lattice)[0], []
    for Ls in (2, 6):
        D = lqcd.Moebius(U, mass=0.2, Ls=Ls)
        (pion, midpoint), S = D.correlators(source, rtol=1e-12), D.propagator(source, rtol=1e-12)
        assert_close((D.mass * pion + midpoint).sum(), source.vdot(S).real, 1e-11)
        residual_masses.append(D.residual_mass(source)[2])
    assert 0 < residual_masses[1] < residual_masses[0] / 5


@pytest.mark.split
def test_pullback_is_the_derivative_by_any_change_of_the_links():
    D, reference = operators(SMALL, KINDS["complex"])
    (psi, array), chi = spinors(D, 2), spinor_array(SMALL, (2, 4), seed=5)
    change = noise(*reference.U.shape, seed=6)
    moved = formulas.Moebius(reference.U + change, **KINDS["complex"])  # D is linear in the links
    G = D.pullback(upload(lqcd.SpinorField, D.lattice, chi), psi).gather()
    assert_close(
        np.vdot(G, change).real, np.vdot(chi, moved.apply(array) - reference.apply(array)).real, 1e-11
    )


def test_is_covariant_and_can_be_replaced_and_pickled():
    U = make_links(lqcd.Lattice(SMALL))
    testing.assert_gauge_covariant(lambda links: lqcd.Moebius(links, **KINDS["complex"]), U)
    D = pickle.loads(pickle.dumps(lqcd.Moebius(U, **KINDS["complex"]).replace(mass=1)))
    psi, array = spinors(D)
    assert_close(D @ psi, formulas.Moebius(links_array(SMALL), **KINDS["complex"] | {"mass": 1}).apply(array))
    assert repr(lqcd.Moebius(U, mass=0.1, Ls=2)).endswith(
        "Ls=2, M5=1.8, b5=1.5, c5=0.5, boundary=(1, 1, 1, -1))"
    )


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"Ls": 5}, ValueError, "Ls must be even"),
        ({"Ls": 50}, ValueError, "Ls must be at most 48"),
        ({"Ls": 4.0}, TypeError, "Ls must be an integer"),
        ({"b5": [1, 2, 3]}, ValueError, "b5 must be one number, or one for each of the 4 slices, not 3"),
        ({"c5": [0, 0, np.nan, 0]}, ValueError, "each of c5 must be finite"),
        ({"c5": np.ones((4, 4))}, TypeError, "each of c5 must be a number"),
        ({"mass": 1j}, TypeError, "mass must be a real number"),
        ({"M5": 4, "mass": -1}, lqcd.SingularError, "fifth dimension's term .* is singular"),
        ({"M5": 5, "b5": 1, "c5": 0}, lqcd.SingularError, "too near singular"),
    ],
)
def test_bad_parameters(keywords, error, message):
    with pytest.raises(error, match=message):
        lqcd.Moebius(make_links(make_lattice(SMALL)), **{"mass": 0.1, "Ls": 4} | keywords)


def test_bad_fields():
    D, _ = operators(SMALL, KINDS["moebius"])
    source = lqcd.point_source(D.lattice)
    for call in (D.apply, D.solve, D.H.solve, D.export_solution):
        with pytest.raises(ValueError, match=r"must be five-dimensional, .* Ls = 4 .*propagator"):
            call(source)
    with pytest.raises(ValueError, match="a guess is five-dimensional"):
        D.propagator(source, guess=source)
    with pytest.raises(TypeError, match="source must be a SpinorField"):
        D.correlators(lqcd.ColorField.zeros(D.lattice))
    with pytest.raises(ValueError, match="open_time"):
        D.replace(U=lqcd.GaugeField.unit(D.lattice, open_time=True))
    with pytest.raises(TypeError, match="Moebius"):
        lqcd.Multigrid(D)


def patterned(*shape):
    n = np.arange(np.prod(shape))
    return ((n * n + 3 * n) % 1009 / 1009 - 0.5 + 1j * ((7 * n * n + n) % 1013 / 1013 - 0.5)).reshape(shape)


def digest(result, given):
    result = result.gather()
    overlap = np.vdot(np.roll(given, 1, axis=-3), result)
    return [np.vdot(result, result).real, overlap.real, overlap.imag]


@pytest.mark.split
@pytest.mark.parametrize(
    "name", ["moebius_links", "moebius_4x4x4x4", "shamir", "complex_moebius", "shamir_chroma"]
)
def test_equals_grid_and_chroma(name):
    case = json.loads(data_file("reference/other_quarks/values.json").read_text(encoding="utf-8"))[
        "domain_wall"
    ][name]
    path, given, expected = data_file(case["gauge"]), case["parameters"], case["expected"]
    links = np.load(path) if path.suffix == ".npy" else lqcd.read_gauge(path).to_array().astype(complex)
    lattice, scales = make_lattice(links.shape[4:0:-1]), [*3 * [given.get("spatial_links_times", 1)], 1]
    b5, c5 = (np.dot(given[key], [1, 1j]) if np.ndim(given[key]) else given[key] for key in ("b5", "c5"))
    U = upload(lqcd.GaugeField, lattice, links * np.reshape(scales, (4, 1, 1, 1, 1, 1, 1)))
    D = lqcd.Moebius(U, mass=given["mass"], Ls=given["Ls"], M5=given["M5"], b5=b5, c5=c5)

    array, eta = patterned(D.Ls, *lattice.shape, 4, 3), patterned(*lattice.shape, 4, 3)
    psi, source = upload(lqcd.SpinorField, lattice, array), lqcd.point_source(lattice)
    found = {
        "D": digest(D @ psi, array),
        "D.H": digest(D.H @ psi, array),
        "schur_asymmetric": digest(D.schur(symmetric=False) @ psi.even, array),
        "schur_symmetric": digest(D.schur() @ psi.even, array),
    }
    if "propagate" in expected:
        found["propagate"] = digest(D.propagator(upload(lqcd.SpinorField, lattice, eta), rtol=1e-12), eta)
    if "sources" in given:
        source = lqcd.smear(source, upload(lqcd.GaugeField, lattice, links), 0.2, 5)
    if "pion" in expected:
        solution = D.solve(D.import_source(source), rtol=1e-13).x
        S, midpoint = D.export_solution(solution), D.export_solution(solution, midpoint=True)
        found |= {
            "pion": lqcd.pion(S),
            "midpoint": lqcd.pion(midpoint),
            "trace_at_source": source.vdot(S).real,
        }
    for key, value in expected.items():
        tolerance = max(10 * case["agreement"].get(key, 0), 1e-10)
        np.testing.assert_allclose(found[key], value, rtol=tolerance, err_msg=key)
