import dataclasses
import gc
import itertools
import math
import signal
import threading

import numpy as np
import pytest
from support import assert_close, make_lattice, make_links

import lqcd
from lqcd._validation.dynamics import _strong_coupling_plaquette
from lqcd._validation.ensembles import ENSEMBLES

SMALL = (2, 2, 2, 4)
split = pytest.mark.split


class Saboteur(lqcd.GaugeAction):
    """Adds nothing to the action, but passes its results through `spoil` while that is set."""

    def __init__(self):
        super().__init__(0)
        self.spoil = {}

    def action(self, U):
        return self.spoil.get("action", float)(0.0)

    def force(self, U):
        return self.spoil.get("force", lambda force: force)(super().force(U))


def make_chain(*more, extents=SMALL, **options):
    terms = [lqcd.TwoFlavors(kappa=0.12, csw=1, mu=0.2), *more]
    integrator = lqcd.OMF2(terms, 2, inner=lqcd.OMF2([lqcd.GaugeAction(5)], 2))
    return lqcd.HMC(make_links(make_lattice(extents)), integrator, **{"length": 0.5, "seed": 1} | options)


def finished(hmc, n, **options):
    for _ in hmc.run(n, **options):
        pass
    return hmc


def assert_same_chain(hmc, other):
    assert_close(hmc.U, other.U, 0)
    np.testing.assert_array_equal(hmc.history.delta_h, other.history.delta_h)


def mean_and_error(samples, bins=20):
    means = np.reshape(samples, (bins, -1)).mean(axis=1)
    return means.mean(), means.std(ddof=1) / math.sqrt(bins)


def test_a_short_run_of_ensemble_a():
    ensemble = dataclasses.replace(ENSEMBLES["ensemble A"], thermalization=30, length=300)
    series = ensemble.measure(make_lattice(ensemble.extents, device="cpu"))  # on 4^4 a GPU only waits
    plaquette, error = mean_and_error(series["plaquette"], 15)
    assert abs(plaquette - ensemble.known["plaquette"][0]) < 3 * error < 0.005
    weight, error = mean_and_error(np.exp(-series["delta_h"]))
    assert abs(weight - 1) < 3 * error < 0.02
    assert series["accepted"].mean() > 0.9


def test_the_accept_test_makes_up_for_coarse_steps():
    def chain(**options):
        U = lqcd.GaugeField.random(make_lattice((4, 2, 4, 4)), 0)
        return finished(lqcd.HMC(U, lqcd.Leapfrog([lqcd.GaugeAction(2)], 4), length=1.0), 3100, **options)

    history, expected = chain().history, _strong_coupling_plaquette(2)
    assert 0.3 < history.accepted.mean() < 0.8
    weight, error = mean_and_error(np.exp(-history.delta_h[100:]))
    assert abs(weight - 1) < 3 * error < 0.15
    plaquette, error = mean_and_error(history.plaquette[100:])
    assert abs(plaquette - expected) < 3 * error
    assert abs(chain(thermalize=3100).history.plaquette[100:].mean() - expected) > 5 * error


@split
def test_steps_and_history_agree_and_a_rejection_keeps_the_links():
    U = make_links(make_lattice(SMALL))
    hmc = lqcd.HMC(U, lqcd.Leapfrog([lqcd.GaugeAction(6)], 3))
    steps = [*hmc.run(8, thermalize=3), *hmc.run(12), *hmc.run(5)]
    assert [step.index for step in steps] == list(range(1, 13))
    for name in ("index", "accepted", "delta_h", "plaquette"):
        np.testing.assert_array_equal(hmc.history[name], [getattr(step, name) for step in steps])
    assert hmc.history.accepted[:3].all() and not hmc.history.accepted.all()
    for before, step in itertools.pairwise(steps):
        assert (step.U is not before.U) == step.accepted and step.plaquette == step.U.plaquette().total
    assert hmc.U is steps[-1].U


@split
def test_the_acceptance_leaves_out_trajectories_without_a_test():
    hmc = lqcd.HMC(lqcd.GaugeField.unit(make_lattice((4, 4, 4, 4))), lqcd.Leapfrog([lqcd.GaugeAction(6)], 5))
    history = finished(hmc, 10, thermalize=10).history
    assert math.isnan(history.acceptance) and "no accept test" in repr(history)
    history = finished(hmc, 20, thermalize=10).history
    assert history.tested.tolist() == [False] * 10 + [True] * 10
    assert history.acceptance == history.accepted[10:].mean() < history.accepted.mean()
    assert f"{history.acceptance:.0%} accepted of the 10 tested" in repr(history)


@split
def test_history_has_each_terms_force_iterations_and_time():
    U, glue, quarks = make_links(make_lattice(SMALL)), lqcd.GaugeAction(5), lqcd.TwoFlavors(kappa=0.1)
    history = finished(lqcd.HMC(U, lqcd.OMF2([quarks], 1, lqcd.OMF2([glue], 1)), length=1e-6), 2).history
    assert history.terms == ("TwoFlavors(kappa=0.1)", "GaugeAction(beta=5)")
    assert history.iterations.sum(axis=0).tolist() == [quarks.iterations, 0] and quarks.iterations > 0
    expected = math.sqrt(glue.force(U).norm2() / (4 * U.lattice.volume))
    np.testing.assert_allclose(history.force_norm[:, 1], expected, rtol=1e-5)
    assert (history.term_seconds > 0).all() and (history.term_seconds.sum(axis=1) < history.seconds).all()
    assert all(term in repr(history) for term in history.terms)


@split
@pytest.mark.parametrize(
    "spoil",
    [
        {"action": lambda _: math.nan},
        {"action": lambda _: math.inf},
        {"force": lambda F: 1e200 * lqcd.MatrixField.momenta(F.lattice, 0) * 1e200},
    ],
    ids=["NaN action", "infinite action", "infinite force"],
)
def test_a_delta_h_that_is_not_finite_is_rejected_even_while_thermalising(spoil):
    hmc = make_chain(saboteur := Saboteur())
    start, saboteur.spoil = hmc.U, spoil
    with pytest.warns(RuntimeWarning, match="delta H is nan in trajectory 1") as caught:
        (step,) = hmc.run(1, thermalize=5)
    assert not step.accepted and step.U is start and caught[0].filename == __file__
    saboteur.spoil = {}
    assert next(hmc.run(2, thermalize=5)).accepted


@split
def test_a_failed_solve_raises_and_leaves_the_chain_as_it_was():
    def chain():
        quarks = lqcd.TwoFlavors(kappa=0.1)
        return make_chain(quarks), quarks

    hmc, quarks = chain()
    before = finished(hmc, 2).U
    quarks._solver["maxiter"] = 2
    with pytest.raises(lqcd.ConvergenceError):
        finished(hmc, 4)
    assert hmc.U is before and hmc.history.index.size == 2
    del quarks._solver["maxiter"]
    assert_same_chain(finished(hmc, 4), finished(chain()[0], 4))


@split
def test_ctrl_c_on_one_rank_stops_a_trajectory_which_is_then_made_again():
    def interrupt(force):
        if force.lattice.rank == 0:
            signal.raise_signal(signal.SIGINT)
        return force

    hmc = finished(make_chain(saboteur := Saboteur()), 1)
    saboteur.spoil = {"force": interrupt}
    with pytest.raises(KeyboardInterrupt):
        finished(hmc, 3)
    assert hmc.history.index.size == 1
    saboteur.spoil = {}
    assert_same_chain(finished(hmc, 3), finished(make_chain(Saboteur()), 3))


def test_ctrl_c_at_any_moment_leaves_the_chain_and_its_checkpoint_whole(tmp_path, monkeypatch):
    def press_ctrl_c(delay):
        threading.Timer(delay, signal.raise_signal, [signal.SIGINT]).start()

    def press_again(dropped):
        """Python drops an exception that lands in a finaliser, such as one of another test's garbage."""
        if dropped.exc_type is KeyboardInterrupt:
            press_ctrl_c(0.01)

    monkeypatch.setattr("sys.unraisablehook", press_again)
    hmc = make_chain(checkpoint=tmp_path)
    for delay in np.linspace(0.001, 0.03, 12):
        with pytest.raises(KeyboardInterrupt):
            press_ctrl_c(delay)
            finished(hmc, 2000)
        assert hmc.history.index.size - make_chain(checkpoint=tmp_path).history.index.size in (0, 1)
    count = hmc.history.index.size + 1
    assert_same_chain(finished(hmc, count), finished(make_chain(), count))
    assert_same_chain(make_chain(checkpoint=tmp_path), hmc)


@split
def test_chains_do_not_feel_each_other_or_measurements_with_their_terms():
    def chain(term, **options):
        return make_chain(lqcd.Stout(term, 0.1), **options)

    shared = lqcd.OneFlavor(kappa=0.1)
    first, second = chain(shared), chain(shared, extents=(2, 2, 4, 4), seed=2)
    for step, _ in zip(first.run(3), second.run(3), strict=True):
        shared.refresh(lqcd.GaugeField.unit(step.U.lattice), 7)
        lqcd.Dirac(step.U, kappa=0.12, csw=1).solve(lqcd.point_source(step.U.lattice)[0, 0])
    assert_same_chain(first, finished(chain(lqcd.OneFlavor(kappa=0.1)), 3))
    assert_same_chain(second, finished(chain(lqcd.OneFlavor(kappa=0.1), extents=(2, 2, 4, 4), seed=2), 3))


@split
def test_the_seed_decides_the_chain():
    assert finished(make_chain(seed=1), 1).history.delta_h != finished(make_chain(seed=2), 1).history.delta_h


def test_memory_is_flat_without_the_garbage_collector():
    hmc = make_chain(lqcd.Stout(lqcd.Doublet(kappa=0.08, mu=0.3, epsilon=0.2), 0.1))
    gc.collect()
    gc.disable()
    try:
        used = [lqcd._core.memory_usage(step.U.lattice._device)[0] for step in hmc.run(24, thermalize=24)]
    finally:
        gc.enable()
    assert max(used[4:]) <= max(used[:4])


def test_links_of_a_32_bit_file_end_in_su3():
    U = make_links(make_lattice(SMALL), precision="single")
    links = finished(lqcd.HMC(U, lqcd.OMF4([lqcd.GaugeAction(5)], 3)), 2).U[:]
    assert_close(links @ links.H, lqcd.GaugeField.unit(U.lattice)[:], 1e-15)


@split
@pytest.mark.parametrize(
    "physics", [{"csw": 1.0}, {"mu": 0.05, "over": {"mu": 0.5}}], ids=["clover", "ratio"]
)
def test_multigrid_follows_the_links_and_gives_the_same_chain(physics):
    U, physics = make_links(make_lattice((4, 4, 4, 8))), physics | {"kappa": 0.125}

    def chain(method):
        quarks = lqcd.TwoFlavors(**physics, solver={"method": method}, force_rtol=1e-10)
        hmc = lqcd.HMC(U, lqcd.OMF2([quarks], 3, inner=lqcd.OMF4([lqcd.GaugeAction(5.6)], 1)))
        return finished(hmc, 2, thermalize=2)

    mg = lqcd.Multigrid(lqcd.Dirac(U, kappa=0.125, csw=physics.get("csw", 0)), levels=2, vectors=8)
    hmc, plain = chain(mg), chain("gcr")
    assert_close(hmc.U, plain.U, 1e-8)
    np.testing.assert_allclose(hmc.history.delta_h, plain.history.delta_h, atol=1e-6)
    assert (3 * hmc.history.iterations[:, 0] < plain.history.iterations[:, 0]).all()
    with pytest.raises(ValueError, match="multishift"):
        lqcd.OneFlavor(kappa=0.1, solver={"method": mg})


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda U, scheme: lqcd.HMC(U, scheme.terms), TypeError, "integrator"),
        (lambda U, scheme: lqcd.HMC(U, scheme, length=0), ValueError, "length"),
        (lambda U, scheme: lqcd.HMC(U, scheme, keep_every=2), ValueError, "checkpoint"),
        (lambda U, scheme: lqcd.HMC(U, scheme, checkpoint=""), ValueError, "empty path"),
        (lambda U, scheme: lqcd.HMC(U, scheme, checkpoint=True), TypeError, "checkpoint"),
        (lambda U, scheme: lqcd.HMC(U, scheme).run(-1), ValueError, "n must"),
        (
            lambda U, scheme: lqcd.HMC(lqcd.GaugeField.from_matrices(1.1 * U[:]), scheme),
            ValueError,
            r"SU\(3\)",
        ),
    ],
)
def test_bad_chains(make, error, message):
    with pytest.raises(error, match=message):
        make(make_links(make_lattice(SMALL)), lqcd.OMF2([lqcd.GaugeAction(6)], 1))
