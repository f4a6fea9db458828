"""Checkpoints notice other physics, and keep the terms' own states."""

import json
import shutil

import numpy as np
import pytest
from support import assert_close, data_file, make_lattice, make_links, run_python

import lqcd

SMALL = (2, 2, 2, 4)
split = pytest.mark.split


def chain(folder, *terms, n=0):
    hmc = lqcd.HMC(make_links(make_lattice(SMALL)), lqcd.OMF2(terms, 3), length=0.5, checkpoint=folder)
    list(hmc.run(n, thermalize=2))
    return hmc


class Scaled(lqcd.GaugeAction):
    def __init__(self, factor):
        super().__init__(5)
        self.factor = factor

    def action(self, U):
        return self.factor * super().action(U)

    def force(self, U):
        return self.factor * super().force(U)


class Wrapper:
    """Its arguments say nothing of its physics."""

    def __init__(self, **options):
        quarks = lqcd.TwoFlavors(**options)
        self.refresh, self.action, self.force = quarks.refresh, quarks.action, quarks.force


class Bias:
    """Metadynamics in the plaquette. Each refresh adds a hill."""

    def __init__(self, hills=(), growing=True, **shape):
        self.hills, self.growing, self.sharpness = list(hills), growing, shape.get("sharpness", 5000)
        self.fails = False

    def refresh(self, U, rng):
        if self.growing:
            self.hills.append(U.plaquette().total + 0.005)

    def _heights(self, U):
        distances = U.plaquette().total - np.array(self.hills)
        return distances, 0.3 * np.exp(-self.sharpness * distances**2)

    def action(self, U):
        return self._heights(U)[1].sum()

    def force(self, U):
        if self.fails:
            raise ArithmeticError
        slope = -2 * self.sharpness * np.dot(*self._heights(U))
        return -slope / (6 * U.lattice.volume) * lqcd.GaugeAction(1).force(U)

    def state(self):
        return {"hills": self.hills}

    def restore(self, state):
        self.hills = state["hills"]


class Keeper(lqcd.GaugeAction):
    def __init__(self, kept=None):
        super().__init__(5)
        self.kept = kept or {}

    def state(self):
        return self.kept

    def restore(self, state):
        self.kept = state


@split
@pytest.mark.parametrize(
    ("make", "first", "second"),
    [
        (Scaled, 1, 1.0001),
        (lambda factor: lqcd.Stout(Scaled(factor), 0.1), 1, 3),
        (lambda kappa: Wrapper(kappa=kappa), 0.12, 0.12001),
        (lambda sharpness: Bias(sharpness=sharpness), 5000, 6000),
    ],
    ids=["subclass", "stout", "quarks", "bias"],
)
def test_other_physics_under_the_same_description_is_refused(folder, make, first, second):
    chain(folder, make(first), lqcd.GaugeAction(1), n=2)
    with pytest.raises(ValueError, match="other physics"):
        chain(folder, other := make(second), lqcd.GaugeAction(1))
    assert not getattr(other, "hills", None)
    assert chain(folder, make(first), lqcd.GaugeAction(1), n=3).history.index.size == 3


@split
def test_another_tolerance_or_order_is_the_same_physics(folder):
    first = chain(folder, Wrapper(kappa=0.12), Scaled(0.2), Scaled(0.8), n=1)
    second = chain(folder, Scaled(0.8), Scaled(0.2), Wrapper(kappa=0.12, solver={"rtol": 1e-4}))
    np.testing.assert_array_equal(second.history.force_norm, first.history.force_norm[:, ::-1])


def test_measuring_a_term_leaves_no_trace_in_it(folder):
    class Counting(Scaled):
        def refresh(self, U, rng):
            self.draws.append(self.generator.random())

    term = Counting(1)
    term.draws, term.generator = [], np.random.default_rng(1)
    chain(folder, term, n=2)
    assert term.draws == np.random.default_rng(1).random(2).tolist()


@split
@pytest.mark.parametrize(
    "wrap", [lambda term: term, lambda term: lqcd.Stout(term, 0.1)], ids=["bare", "stout"]
)
def test_a_growing_bias_goes_on_with_the_same_bits(folder, wrap):
    def run(folder, n, bias):
        return chain(folder, wrap(bias), Wrapper(kappa=0.1), lqcd.GaugeAction(5), n=n)

    whole = run(None, 6, expected := Bias())
    run(folder, 2, reused := Bias())
    run(folder, 3, reused)
    assert_close(run(folder, 6, bias := Bias()).U, whole.U, 0)
    assert bias.hills == expected.hills and len(bias.hills) == 6
    assert len(list(folder.glob("terms-*.npz"))) == 1


@split
def test_what_the_loop_adds_to_a_state_is_kept(folder):
    def run(folder, n):
        for step in chain(folder, bias := Bias(growing=False), lqcd.GaugeAction(5)).run(n, thermalize=2):
            bias.hills.append(step.plaquette)
        return bias.hills

    run(folder, 2)
    assert run(folder, 4) == run(None, 4)


@split
def test_a_failed_trajectory_is_taken_out_of_the_state():
    hmc = chain(None, bias := Bias(), n=1)
    bias.fails = True
    with pytest.raises(ArithmeticError):
        next(hmc.run(2))
    assert len(bias.hills) == 1


def fields(lattice):
    U = lqcd.GaugeField.random(lattice, 1, 0.3)
    return {
        "links": U.convert(reconstruct=12),
        "matrices": U[:2],
        "odd": lqcd.SpinorField.gaussian(lattice, 2, (2, 1), precision="single", parity="odd"),
        "colour": lqcd.ColorField.gaussian(lattice, 3, 2),
        "scalar": U[0].trace(),
        "clover": lqcd.CloverField.from_gauge(U, 0.1),
    }


@split
def test_a_state_keeps_its_values_and_types(folder):
    plain = {"n": 2**70, "x": 0.1, "z": 1j, "name": "é", "on": True, "no": None, "bins": {(1, 2): [-np.inf]}}
    plain |= {
        "scalars": [np.float32(0.1), np.int8(1), np.complex64(1j)],
        "array": np.arange(6, dtype=np.int16).reshape(2, 3).T,
    }
    stored = fields(make_lattice(SMALL))
    chain(folder, Keeper(plain | stored), n=1)
    chain(folder, keeper := Keeper())
    assert repr(keeper.kept) == repr(plain | stored)
    for name, field in stored.items():
        assert_close(keeper.kept[name], field, 1e-15)


SCRIPT = """
import runpy, sys, lqcd, numpy as np, pytest
from mpi4py import MPI
ours = runpy.run_path(sys.argv[1])
lattice = lqcd.Lattice((2, 2, 2, 4), comm=MPI.COMM_WORLD)
U, rank = lqcd.GaugeField.unit(lattice), lattice.rank
terms = [keeper := ours["Keeper"](), ours["Wrapper"](kappa=0.1)]
hmc = lqcd.HMC(U, lqcd.OMF2(terms, 3), checkpoint=sys.argv[2])
for name, field in ours["fields"](lattice).items():
    ours["assert_close"](keeper.kept[name], field, 1e-14)
assert [step.index for step in hmc.run(2)] == [2]

def glue(beta=5, steps=2, scheme=lqcd.OMF2):
    return lqcd.Leapfrog([], 1, inner=scheme([lqcd.GaugeAction(beta)], steps))

class Local(lqcd.GaugeAction):
    def action(self, links):
        return 0 if links is U else 1e3 * (2 * rank - 1)

folder, P = sys.argv[2] + "-new", lqcd.MatrixField.momenta(lattice, 0)
for name, call in [
    ("seed", lambda: lqcd.HMC(U, glue(), seed=rank)),
    ("length", lambda: lqcd.HMC(U, glue(), length=1 + rank)),
    ("length", lambda: lqcd.HMC(U, glue(), length=rank)),
    ("length", lambda: glue().integrate(U, P, 1 + rank)),
    ("steps", lambda: glue(steps=1 + rank).integrate(U, P, 1)),
    ("steps", lambda: lqcd.HMC(U, glue(steps=1 + rank))),
    ("terms", lambda: lqcd.HMC(U, glue(beta=5 + rank))),
    ("integrator", lambda: lqcd.HMC(U, glue(scheme=(lqcd.OMF2, lqcd.OMF4)[rank]))),
    ("checkpoint", lambda: lqcd.HMC(U, glue(), checkpoint=(folder, None)[rank])),
    ("checkpoint_every", lambda: lqcd.HMC(U, glue(), checkpoint=folder, checkpoint_every=1 + rank)),
    ("keep_every", lambda: lqcd.HMC(U, glue(), checkpoint=folder, keep_every=1 + rank)),
    ("n", lambda: hmc.run(3 + rank)),
    ("thermalize", lambda: hmc.run(3, thermalize=rank)),
    ("its fields,", lambda: lqcd.HMC(U, lqcd.OMF2([ours["Keeper"]({"a": rank})], 1), checkpoint=folder)),
    ("actions", lambda: next(lqcd.HMC(U, lqcd.OMF2([Local(0)], 1)).run(1))),
]:
    with pytest.raises(ValueError, match=f"{name} must be"):
        call()
"""


def test_two_ranks_carry_states_on_and_refuse_arguments_that_differ(folder):
    stored = fields(make_lattice(SMALL))
    chain(folder, Keeper(stored), Wrapper(kappa=0.1), n=1)
    run_python("-m", "mpi4py", "-c", SCRIPT, __file__, folder, ranks=2, timeout=90, LQCD_DEVICE="cpu")
    hmc = chain(folder, keeper := Keeper(), Wrapper(kappa=0.1))
    assert hmc.history.index.size == 2
    for name, field in stored.items():
        assert_close(keeper.kept[name], field, 1e-14)


@pytest.mark.parametrize("value", [object(), np.array([None]), {1, 2}], ids=["object", "objects", "set"])
def test_a_state_that_would_need_a_pickle_is_refused_at_once(folder, value):
    with pytest.raises(TypeError, match=r"state\(\)\['bad'\]"):
        chain(folder, Keeper({"bad": value}))
    assert not folder.exists()


def test_a_state_is_not_lost_in_silence(folder, monkeypatch):
    chain(folder, Keeper({"a": 1}), n=1)
    monkeypatch.delattr(Keeper, "restore")
    with pytest.warns(UserWarning, match="no method restore"), pytest.raises(ValueError, match="had a state"):
        chain(folder, Keeper())


@pytest.mark.parametrize("damage", [lambda data: data[:-30], lambda data: data.replace(b"*", b"+")])
def test_a_damaged_state_is_refused(folder, damage):
    chain(folder, Keeper({"a": np.full(100, ord("*"))}), n=1)
    (path,) = folder.glob("terms-*.npz")
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(lqcd.ChecksumError, match=path.name):
        chain(folder, Keeper())


def test_version_1_goes_on_as_version_2(folder):
    def released():
        quarks = [
            lqcd.TwoFlavors(kappa=0.12, csw=1.0, mu=0.05, over={"mu": 0.3}),
            lqcd.OneFlavor(kappa=0.11),
            lqcd.Stout(lqcd.Doublet(kappa=0.12, mu=0.3, epsilon=0.2), 0.1),
        ]
        scheme = lqcd.OMF2(quarks, steps=4, inner=lqcd.OMF4([lqcd.GaugeAction.iwasaki(2.0)], steps=1))
        return lqcd.HMC(lqcd.GaugeField.unit(lqcd.Lattice((4, 2, 2, 4))), scheme, seed=3, checkpoint=folder)

    shutil.copytree(data_file("released/b6e3323/checkpoint"), folder, copy_function=shutil.copyfile)
    folder.chmod(0o755)
    (step,) = (hmc := released()).run(4, thermalize=2)
    assert hmc.history.tested.tolist() == [False, False, True, True]
    assert json.loads((folder / "state.json").read_text())["version"] == 3
    assert [path.name for path in folder.glob("*.ildg")] == ["latest-000004.ildg"]
    assert_close(released().U, step.U, 0)
