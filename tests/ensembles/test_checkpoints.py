import json
import os

import numpy as np
import pytest
from support import assert_close, make_lattice, make_links, run_python, world

import lqcd

SMALL = (2, 2, 2, 4)
split = pytest.mark.split


def make_chain(folder=None, terms=None, extents=SMALL, **options):
    integrator = lqcd.OMF2(terms or [lqcd.GaugeAction(5)], 3)
    options = {"length": 0.5, "seed": 1, "checkpoint": folder} | options
    return lqcd.HMC(make_links(make_lattice(extents)), integrator, **options)


def finished(hmc, n):
    for _ in hmc.run(n, thermalize=2):
        pass
    return hmc


def contents(folder):
    """As the first rank finds them. After an error, only it knows when its lock is gone."""
    is_first = world() is None or world().rank == 0
    files = {path.name: path.read_bytes() for path in folder.iterdir()} if is_first else None
    return world().bcast(files) if world() else files


def assert_refused(folder, error, message, **options):
    before = contents(folder)
    with pytest.raises(error, match=message) as caught:
        make_chain(folder, **options)
    assert folder.name in str(caught.value) and contents(folder) == before


@split
def test_a_restart_continues_with_the_same_bits_and_ranges(folder):
    def terms():
        strange = lqcd.Stout(lqcd.OneFlavor(kappa=0.1, csw=1), 0.1)
        return [lqcd.TwoFlavors(kappa=0.12, over={"mu": 1}), strange, lqcd.GaugeAction(5)]

    whole = finished(make_chain(None, first := terms()), 10)
    finished(make_chain(folder, terms()), 5)
    restarted = make_chain(folder, second := terms())
    assert [step.index for step in restarted.run(10, thermalize=2)] == [6, 7, 8, 9, 10]
    assert_close(restarted.U, whole.U, 0)
    for name in ("accepted", "delta_h", "plaquette", "force_norm", "iterations"):
        np.testing.assert_array_equal(restarted.history[name], whole.history[name])
    assert second[1]._term.range == first[1]._term.range
    assert list(make_chain(folder, terms()).run(10)) == []


@split
def test_the_integrator_and_solver_may_be_tuned_between_runs(folder):
    first = finished(make_chain(folder, [lqcd.GaugeAction(5), lqcd.OneFlavor(kappa=0.125)]), 2)
    quarks = lqcd.OneFlavor(mass=0.0, solver={"rtol": 1e-9})
    integrator = lqcd.OMF4([quarks], 1, inner=lqcd.Leapfrog([lqcd.GaugeAction(5.0)], 2))
    second = lqcd.HMC(lqcd.GaugeField.unit(first.U.lattice), integrator, seed=1, checkpoint=folder)
    assert_close(second.U, first.U, 0)
    np.testing.assert_array_equal(second.history.iterations, first.history.iterations[:, ::-1])
    assert next(second.run(3)).index == 3


SCRIPT = """
import sys, lqcd
from mpi4py import MPI
U = lqcd.GaugeField.unit(lqcd.Lattice((2, 2, 2, 4), comm=MPI.COMM_WORLD))
terms = [lqcd.GaugeAction(5), lqcd.OneFlavor(kappa=0.1, csw=1)]
hmc = lqcd.HMC(U, lqcd.OMF2(terms, 3), length=0.5, seed=1, checkpoint=sys.argv[1])
assert [step.index for step in hmc.run(4)] == [3, 4]
"""


def test_a_restart_on_two_ranks_and_back_agrees_to_the_solvers_tolerance(folder):
    def chain(folder):
        return make_chain(folder, [lqcd.GaugeAction(5), lqcd.OneFlavor(kappa=0.1, csw=1)])

    finished(chain(folder), 2)
    run_python("-m", "mpi4py", "-c", SCRIPT, folder, ranks=2, LQCD_DEVICE="cpu")
    restarted, whole = finished(chain(folder), 5), finished(chain(None), 5)
    assert_close(restarted.U, whole.U, 1e-8)
    np.testing.assert_allclose(restarted.history.delta_h, whole.history.delta_h, atol=1e-7)


@split
def test_keep_every_leaves_those_links_and_the_latest(folder):
    steps = list(make_chain(folder, keep_every=3, checkpoint_every=100).run(7))
    kept = ["conf-000003.ildg", "conf-000006.ildg", "history.jsonl", "latest-000007.ildg", "state.json"]
    assert sorted(contents(folder)) == kept
    assert_close(lqcd.read_gauge(folder / kept[0]), steps[2].U, 0)


def test_checkpoint_every_sets_how_far_a_killed_run_falls_back(folder):
    steps = make_chain(folder, checkpoint_every=2).run(10)
    links = [next(steps).U for _ in range(3)]
    assert_close(make_chain(folder).U, links[1], 0)


@pytest.mark.parametrize("writes", range(1, 5))
def test_a_failure_at_any_write_leaves_a_checkpoint_to_go_on_from(folder, writes, monkeypatch):
    hmc, replace, left = make_chain(folder), os.replace, iter(range(writes - 1))

    def failing(*paths):
        if next(left, None) is None:
            raise OSError("the disk is full")
        replace(*paths)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="full"):
        patch.setattr(os, "replace", failing)
        finished(hmc, 3)
    assert make_chain(folder).history.index.size == (writes - 1) // 2
    finished(make_chain(folder), 3)
    whole, restarted = finished(make_chain(), 3), make_chain(folder)
    assert_close(restarted.U, whole.U, 0)
    np.testing.assert_array_equal(restarted.history.delta_h, whole.history.delta_h)


class Own:
    def __init__(self, strength):
        self.strength, glue = strength, lqcd.GaugeAction(strength)
        self.refresh, self.action, self.force = glue.refresh, glue.action, glue.force


@split
@pytest.mark.parametrize(
    ("made", "given", "message"),
    [
        (lqcd.GaugeAction(5), lqcd.GaugeAction(5.1), r"beta=5\).*beta=5.1"),
        (lqcd.GaugeAction(2), lqcd.GaugeAction.iwasaki(2), "c1=-0.331"),
        (lqcd.TwoFlavors(kappa=0.1), lqcd.TwoFlavors(kappa=0.1, boundary=(1, 1, 1, 1)), "boundary"),
        (lqcd.TwoFlavors(kappa=0.1, over={"mu": 1}), lqcd.TwoFlavors(kappa=0.1, over={"mu": 2}), "'mu': 2"),
        (lqcd.Stout(Own(1), 0.1), lqcd.Stout(Own(1), 0.2), "rho=0.2"),
        (Own(1), Own(2), r"Own\(strength=2\)"),
    ],
    ids=["beta", "c1", "boundary", "over", "rho", "own term"],
)
def test_other_physics_is_refused_by_name(folder, made, given, message):
    finished(make_chain(folder, [made]), 1)
    assert_refused(folder, ValueError, message, terms=[given])


@split
def test_another_lattice_is_refused_and_another_seed_is_warned_of(folder):
    finished(make_chain(folder), 1)
    assert_refused(folder, ValueError, "extents 2, 2, 2, 4, not 2, 2, 4, 4", extents=(2, 2, 4, 4))
    with pytest.warns(UserWarning, match="seed 1"):
        make_chain(folder, seed=2)


def flip_a_bit(content):
    middle = len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]


@pytest.mark.parametrize("name", ["state.json", "history.jsonl", "latest-000002.ildg"])
@pytest.mark.parametrize(
    "damage", [flip_a_bit, lambda content: content[:200], None], ids=["bit", "cut", "gone"]
)
def test_a_damaged_checkpoint_is_refused_by_name(folder, name, damage):
    finished(make_chain(folder), 2)
    path = folder / name
    path.write_bytes(damage(path.read_bytes())) if damage else path.unlink()
    assert_refused(folder, lqcd.FileFormatError, name)


def test_other_links_under_the_right_name_are_refused(folder):
    lattice = finished(make_chain(folder), 2).U.lattice
    lqcd.GaugeField.unit(lattice).write(folder / "latest-000002.ildg")
    assert_refused(folder, lqcd.ChecksumError, "other links")


def test_the_state_names_its_format_and_a_later_version_is_refused(folder):
    finished(make_chain(folder), 1)
    state = json.loads((folder / "state.json").read_text())
    assert (state["format"], state["version"], state["trajectories"]) == ("lqcd HMC checkpoint", 3, 1)
    (folder / "state.json").write_text(json.dumps(state | {"version": 4}))
    assert_refused(folder, lqcd.FileFormatError, "version 4")


@split
def test_a_second_run_in_the_folder_stops_the_first_from_writing(folder):
    first = finished(make_chain(folder), 1)
    finished(make_chain(folder), 3)
    before = contents(folder)
    with pytest.raises(ValueError, match="another run"):
        finished(first, 2)
    assert contents(folder) == before
