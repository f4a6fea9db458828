import dataclasses
import gc

import formulas
import numpy as np
import pytest
from support import (
    assert_close,
    every_action,
    fitted_blocks,
    flavours,
    links_array,
    make_lattice,
    make_links,
    spinor_array,
    upload,
)

import lqcd
from lqcd._multigrid import plans
from lqcd._multigrid.grids import default_block
from lqcd._runtime.lattice import block_of

EXTENTS = (4, 4, 4, 8)
BLOCKS = fitted_blocks(EXTENTS, [(2, 2, 2, 2), (1, 1, 2, 2)])
SMALL = {2: {"levels": 2, "vectors": 8}, 3: {"block": BLOCKS, "vectors": [8, 8]}}
LIGHT = {"kappa": 0.1352, "csw": 1.769}  # critical at beta = 6.0
every_depth = pytest.mark.parametrize("levels", SMALL)


def solve_and_check(D, mg, batch=(), most=15, **options):
    """Also makes sure that multigrid did the work, and not the CG that takes over from a stall."""
    b = lqcd.SpinorField.gaussian(D.lattice, 1, batch + (2,) * D.doublet, precision=D.U.precision)
    solution = D.solve(b, method=mg, **options)
    assert_close(D @ solution.x, b, options.get("rtol", 1e-10))
    assert solution.iterations <= most
    return solution


@pytest.mark.split
@every_depth
@every_action
def test_solutions_meet_rtol_on_the_reference_operator(action, levels):
    lattice = make_lattice(EXTENTS)
    D, b = lqcd.Dirac(make_links(lattice), **action), spinor_array(EXTENTS, (2, *flavours(action)))
    mg = lqcd.Multigrid(D, **SMALL[levels])
    solution = D.solve(upload(lqcd.SpinorField, lattice, b), method=mg)
    assert mg.levels == levels
    assert_close(formulas.Dirac(links_array(EXTENTS), **action).apply(solution.x.gather()), b, 1e-10)
    assert solution.iterations <= 12


@pytest.fixture(scope="module")
def quenched():
    rng = lqcd.Random(2)
    return lqcd.heatbath(
        lqcd.GaugeField.random(make_lattice((8, 8, 8, 8)), rng), 5.9, rng, sweeps=15, overrelax=1
    )


@every_depth
def test_iterations_hardly_grow_towards_the_chiral_limit(quenched, levels):
    operators = [lqcd.Dirac(quenched, mu=mu, **LIGHT) for mu in (0.05, 0.001)]
    mg = lqcd.Multigrid(operators[1], levels=levels, block=(4, 4, 4, 2))
    heavy, light = (solve_and_check(D, mg, most=39).iterations for D in operators)
    assert light <= 2 * heavy
    assert 10 * light < operators[1].solve(lqcd.SpinorField.gaussian(quenched.lattice, 1)).iterations


@pytest.fixture(scope="module")
def D():
    return lqcd.Dirac(make_links(make_lattice(EXTENTS)), kappa=0.135, csw=1.3, mu=0.01)


@pytest.mark.split
@every_depth
def test_other_masses_need_no_new_coarse_operators(D, levels):
    mg = lqcd.Multigrid(D, **SMALL[levels])
    operators = mg._hierarchy.operators
    for mass in ({"kappa": 0.12}, {"kappa": 0.136, "mu": -0.05}, {"kappa": 0.13, "mu": 0.1, "epsilon": 0.05}):
        solve_and_check(lqcd.Dirac(D.U, csw=1.3, **mass), mg)
    assert mg._hierarchy.operators is operators


@pytest.mark.split
@every_depth
def test_it_follows_the_links(D, levels):
    mg, lattice = lqcd.Multigrid(D, **SMALL[levels]), D.lattice
    most, vectors = solve_and_check(D, mg).iterations + 2, mg._hierarchy.transfers
    nearby = lqcd.Dirac(make_links(lattice, 0.405), kappa=0.135, csw=1.3, mu=0.01)
    solve_and_check(nearby, mg, most=most)
    assert mg._hierarchy.transfers is vectors
    mg.refresh(nearby)
    assert mg._hierarchy.transfers is not vectors
    solve_and_check(nearby, mg, most=most)
    vectors, g = mg._hierarchy.transfers, lqcd.GaugeField.random(lattice, 4)[0]
    solve_and_check(lqcd.Dirac(D.U.transformed(g), kappa=0.135, csw=1.3, mu=0.01), mg, most=most)
    assert mg._hierarchy.transfers is not vectors
    solve_and_check(lqcd.Dirac(D.U, kappa=0.125, boundary=(1, 1j, 1, 0)), mg)


@pytest.mark.split
@every_depth
def test_columns_keep_their_own_tolerances(D, levels):
    mg, scales = lqcd.Multigrid(D, **SMALL[levels]), np.array([1, 0, 1e30, 1e-30, 1, 1, 1])
    b = spinor_array(EXTENTS, (7,)) * scales[:, None, None, None, None, None, None]
    guess = lqcd.SpinorField.zeros(D.lattice, 7)
    guess[4] = D.solve(upload(lqcd.SpinorField, D.lattice, b[4]), rtol=1e-8).x
    solution = D.solve(upload(lqcd.SpinorField, D.lattice, b), method=mg, guess=guess)
    assert solution.iterations <= 15
    for image, column in zip((D @ solution.x).gather(), b, strict=True):
        assert_close(image, column, 1e-10)


def test_it_renews_only_what_is_due(D):
    mg, momenta = lqcd.Multigrid(D, **SMALL[3]), lqcd.MatrixField.momenta(D.lattice, 5)
    most = solve_and_check(D, mg).iterations + 2
    for time, mu, vectors, operators in [(0.005, 0.01, 0, 0), (0.06, 0.01, 0, 1), (0.2, 0.3, 1, 1)]:
        solve_and_check(D.replace(U=D.U.evolved(momenta, time), mu=mu), mg, most=most)
        assert f"{vectors} of the vectors, {operators} of the coarse operators" in str(mg)
    assert "mu=0.01," in str(mg)


@pytest.mark.split
@every_depth
@pytest.mark.parametrize("gathered_sites", [0, 2048])
def test_an_iterated_coarsest_level(D, monkeypatch, levels, gathered_sites):
    tuning = dataclasses.replace(lqcd.Multigrid._tuning, direct_size=0, gathered_sites=gathered_sites)
    monkeypatch.setattr(lqcd.Multigrid, "_tuning", tuning)
    monkeypatch.setattr(plans, "on_cpu", lambda lattice: False)
    mg = lqcd.Multigrid(D, **SMALL[levels])
    solve_and_check(D, mg, (2,))
    assert "direct" not in str(mg)
    assert ("each rank solves the whole" in str(mg)) == bool(gathered_sites and block_of(D.lattice).split)


@pytest.mark.split
def test_a_split_lattice_has_the_coarsest_level_of_a_whole_one():
    split = make_lattice(EXTENTS, force_halo="zt")
    whole = lqcd.Lattice(EXTENTS, device=split.device)
    solutions = []
    for lattice in (split, whole):
        quarks = lqcd.Dirac(make_links(lattice), kappa=0.135, csw=1.3, mu=0.01)
        mg = lqcd.Multigrid(quarks, **SMALL[3])
        solutions.append(solve_and_check(quarks, mg))
        assert "direct" in str(mg)
    assert abs(solutions[0].iterations - solutions[1].iterations) <= 1
    assert_close(solutions[0].x.gather(), solutions[1].x.gather(), 1e-8)


def test_precisions(D):
    mg = lqcd.Multigrid(D, vectors=8)
    solve_and_check(D, mg, rtol=1e-13, most=20)
    solve_and_check(D, mg, sloppy=None)
    single = lqcd.Dirac(D.U.convert(precision="single"), kappa=0.135, csw=1.3, mu=0.01)
    solve_and_check(single, lqcd.Multigrid(single, vectors=8), rtol=1e-5)


@pytest.mark.parametrize("kappa", [0.124, 0.01, 0])
def test_unit_links_and_heavy_quarks(kappa):
    D = lqcd.Dirac(lqcd.GaugeField.unit(lqcd.Lattice(EXTENTS)), kappa=kappa)
    solve_and_check(D, lqcd.Multigrid(D, levels=3), most=20)


@pytest.mark.parametrize("extents", [(2, 2, 2, 2), (2, 2, 2, 4), (4, 6, 2, 10), (14, 2, 2, 2)])
def test_small_and_odd_lattices(extents):
    D = lqcd.Dirac(make_links(lqcd.Lattice(extents)), kappa=0.12)
    solve_and_check(D, lqcd.Multigrid(D))


def test_default_blocks_leave_even_extents():
    assert default_block((24, 32, 20, 12)) == (4, 4, 5, 3)
    assert default_block((6, 8, 4, 2)) == (3, 4, 2, 1)


def test_a_set_up_repeats_and_leaves_nothing_behind(D):
    def solution():
        return solve_and_check(D, lqcd.Multigrid(D, **SMALL[3], seed=7)).x.gather()

    first = solution()
    gc.collect()
    in_use = lqcd._core.memory_usage(D.lattice._device)[0]
    np.testing.assert_array_equal(solution(), first)
    assert lqcd._core.memory_usage(D.lattice._device)[0] == in_use


def test_printing(D):
    mg = lqcd.Multigrid(D, **SMALL[3])
    iterations = solve_and_check(D, mg).iterations
    rows = [line.split() for line in str(mg).splitlines()[2:5]]
    assert rows[0][:5] == ["1", "4x4x4x8", "2x2x2x2", "8", str(iterations)]
    assert [row[1] for row in rows[1:]] == ["2x2x2x4", "2x2x1x2"]
    assert all(float(row[-1]) > 0 for row in rows[1:])
    assert "solves so far: 1; renewals: 0 of the vectors" in str(mg)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"block": (3, 2, 2, 2)}, r"does not divide .* \(2, 2, 2, 4\) does, .* t: 1, 2, 4, 8"),
        ({"block": [(2, 2, 2, 2), (4, 1, 1, 1)]}, "does not divide"),
        ({"block": (2, 2, 2)}, "four numbers"),
        ({"block": 0}, "at least 1"),
        ({"block": (1, 1, 1, 2), "vectors": 24}, "room for 8 vectors"),
        ({"block": 1}, "room for 0 vectors"),
        ({"block": EXTENTS, "levels": 3}, "levels=2"),
        ({"levels": 1}, "at least 2"),
        ({"levels": 4}, "at most 3"),
        ({"levels": 2, "vectors": [8, 8]}, "two levels"),
        ({"vectors": 0}, "at least 1"),
        ({"vectors": 10**6}, "at most 128"),
    ],
)
def test_bad_options(D, options, message):
    with pytest.raises(ValueError, match=message):
        lqcd.Multigrid(D, **options)


def test_bad_operators(D):
    with pytest.raises(TypeError, match="must be a Dirac"):
        lqcd.Multigrid(D.schur())
    mg, other = (
        lqcd.Multigrid(D, vectors=8),
        lqcd.Dirac(lqcd.GaugeField.unit(lqcd.Lattice((4, 4, 4, 4))), kappa=0.1),
    )
    with pytest.raises(ValueError, match="was set up on"):
        other.solve(lqcd.SpinorField.gaussian(other.lattice, 0), method=mg)
    with pytest.raises(lqcd.ConvergenceError, match="maxiter"):
        D.solve(lqcd.SpinorField.gaussian(D.lattice, 0), method=mg, maxiter=2)


def test_links_with_nan_are_refused_and_leave_the_old_set_up(D):
    matrices = lqcd.MatrixField.from_array(D.lattice, links_array(EXTENTS)) * 1e200 * 1e200
    good = lqcd.Dirac(D.U, kappa=0.12)
    bad, mg = good.replace(U=lqcd.GaugeField.from_matrices(matrices)), lqcd.Multigrid(good, vectors=8)
    for attempt in (lambda: lqcd.Multigrid(bad), lambda: mg.refresh(bad)):
        with pytest.raises(lqcd.ConvergenceError, match="look for NaN in the links"):
            attempt()
    solve_and_check(good, mg)


def test_a_set_up_that_cannot_fit_says_so_first(D, monkeypatch):
    monkeypatch.setattr(plans, "available_bytes", lambda device: 1e5)
    with (
        lqcd.profile() as profile,
        pytest.raises(MemoryError, match=r"needs about 0.00\d+ GB.*fewer vectors"),
    ):
        lqcd.Multigrid(D, vectors=8)
    assert not profile.kernels


def test_the_memory_that_a_set_up_asks_for_is_about_what_it_takes(quenched):
    D, device = lqcd.Dirac(quenched, mu=0.01, **LIGHT), quenched.lattice._device
    solve_and_check(D, "auto", most=10**4, sloppy="single")
    gc.collect()
    lqcd.release_memory()
    before, mg = lqcd._core.memory_usage(device)[0], lqcd.Multigrid(D, vectors=16)
    with_idle = lqcd._core.memory_usage(device)[2] - before
    assert 0.35 * with_idle < plans.bytes_needed(mg._plans, mg._tuning) < with_idle
