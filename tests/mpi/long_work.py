"""Run by each of two ranks: Ctrl-C on one of them, and arguments that differ between them."""

import itertools
import signal

import numpy as np
import pytest
from mpi4py import MPI
from support import make_links

import lqcd
from lqcd import Dirac, GaugeField, Lattice, MatrixField, Random, SpinorField
from lqcd._runtime import launcher
from lqcd._runtime.comm import Group
from lqcd._runtime.long_work import long_work
from lqcd._runtime.ranks import require_same, together
from lqcd._runtime.transports import Mpi

WORLD = MPI.COMM_WORLD
RANK, LATTICE = WORLD.rank, Lattice((2, 2, 2, 4), comm=WORLD)
PSI = SpinorField.gaussian(LATTICE, 0)


@pytest.fixture
def U():
    return make_links(LATTICE)


@pytest.fixture(autouse=True)
def nothing_is_left_over():
    yield
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert GaugeField.unit(LATTICE).stout(0.1).plaquette().total == 1


LONG_CALLS = {
    "flow": lambda U: lqcd.flow(U, 0.02),
    "heatbath": lambda U: lqcd.heatbath(U, 5.0, 1, overrelax=0),
    "stout": lambda U: U.stout(0.1, 2),
    "ape": lambda U: U.ape(0.1, 2),
    "hyp": lambda U: U.hyp(),
    "smear": lambda U: lqcd.smear(PSI, U, 0.1, 2),
    "fix_gauge": lambda U: U.fix_gauge("landau", tol=0.1),
    "wilson_loop": lambda U: U.wilson_loop(1, 1),
    "gather": lambda U: U.gather(),
    "solve": lambda U: Dirac(U, kappa=0.05).solve(PSI, rtol=0.1),
}


@pytest.mark.parametrize("call", LONG_CALLS.values(), ids=LONG_CALLS)
def test_ctrl_c_before_any_message_or_sum_stops_both_ranks(call, monkeypatch):
    steps, pressed_at = [], None

    def watched(method):
        def step(*arguments):
            steps.append(method)
            if RANK == 1 and len(steps) == pressed_at:
                signal.raise_signal(signal.SIGINT)
            return method(*arguments)

        return step

    for kind, name in ((Mpi, "start"), (Group, "collect")):
        monkeypatch.setattr(kind, name, watched(getattr(kind, name)))
    for count in itertools.count(1):
        pressed_at = None
        U, pressed_at = make_links(LATTICE), count
        steps.clear()
        try:
            call(U)
        except KeyboardInterrupt:
            stopped = True
        else:
            stopped = False
        assert WORLD.allgather(stopped) == [pressed_at <= len(steps)] * 2
        if not stopped:
            break
    assert pressed_at > 2


def test_nested_work_stops_at_its_next_step():
    done = []
    with (
        pytest.raises(KeyboardInterrupt),
        long_work(LATTICE),
        long_work(Lattice((2, 2, 2, 4), comm=WORLD)) as work,
    ):
        for step in range(5):
            if (RANK, step) == (1, 2):
                signal.raise_signal(signal.SIGINT)
            work.advance()
            done.append(step)
    assert done == [0, 1]


def test_ctrl_c_in_work_that_fails_does_not_stop_a_later_call():
    with pytest.raises(KeyError), long_work(LATTICE):
        if RANK == 1:
            signal.raise_signal(signal.SIGINT)
        raise KeyError


def test_what_a_programs_own_handler_raises_stops_all():
    def handler(*_):
        raise TimeoutError

    signal.signal(signal.SIGINT, handler)
    with pytest.raises(TimeoutError), long_work(LATTICE):
        if RANK == 1:
            signal.raise_signal(signal.SIGINT)
    assert signal.signal(signal.SIGINT, signal.default_int_handler) is handler


def test_ctrl_c_acts_as_usual_between_trajectories(U):
    for _ in lqcd.HMC(U, lqcd.Leapfrog([lqcd.GaugeAction(5.0)], 2)).run(2):
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


DISAGREEMENTS = [
    ("rng", lambda U: GaugeField.random(LATTICE, RANK)),
    ("rng", lambda U: GaugeField.random(LATTICE, -RANK, 0.1)),
    ("rng", lambda U: MatrixField.momenta(LATTICE, Random(RANK))),
    ("rng", lambda U: SpinorField.gaussian(LATTICE, Random.from_state((1, 7, RANK)))),
    ("rng", lambda U: lqcd.noise_source(LATTICE, 2**63 + RANK)),
    ("rng", lambda U: lqcd.heatbath(U, 5.0, RANK)),
    ("beta", lambda U: lqcd.heatbath(U, 5.0 + 1e-15 * RANK, 1)),
    ("sweeps", lambda U: lqcd.heatbath(U, 5.0, 1, sweeps=-RANK)),
    ("time", lambda U: lqcd.flow(U, 0.1 * RANK)),
    ("step", lambda U: lqcd.flow(U, 0.1, step=0.1 if RANK else None)),
    ("steps", lambda U: U.stout(0.1, RANK)),
    ("spatial", lambda U: U.ape(0.1, spatial=bool(RANK))),
    ("alphas", lambda U: U.hyp((0.7, 0.6, 0.1 * RANK))),
    ("steps", lambda U: lqcd.smear(PSI, U, 0.1, RANK)),
    ("tol", lambda U: U.fix_gauge("landau", tol=0.1 + RANK)),
    ("t", lambda U: U.wilson_loop(1, 1 + RANK)),
    ("steps", lambda U: PSI.shift(3, RANK)),
    ("boundary", lambda U: PSI.shift(3, 1, (1, 1, 1, 1j**RANK))),
    ("site", lambda U: lqcd.point_source(LATTICE, (0, 0, 0, 2 * RANK))),
    ("t", lambda U: lqcd.wall_source(LATTICE, RANK)),
]


@pytest.mark.parametrize("name, call", DISAGREEMENTS)
def test_an_argument_that_differs_is_named_on_every_rank(U, name, call):
    with pytest.raises(ValueError, match=f"^{name} must be the same on every rank"):
        call(U)


def test_equal_values_of_different_types_agree():
    values = [(1, [0.5, np.nan], 0.0), (np.float32(1), np.array([0.5, np.nan]), -0.0)]
    require_same(LATTICE, values=values[RANK])
    with pytest.raises(ValueError, match="different calls"):
        require_same(LATTICE, **{"ab"[RANK]: 1})


def test_one_ranks_convergence_error_keeps_its_type_on_the_other():
    with pytest.raises(lqcd.ConvergenceError, match="stalled"), together(LATTICE):
        if RANK == 1:
            raise lqcd.ConvergenceError("stalled", PSI)


def test_the_launcher_gives_the_rank_within_the_node():
    assert (launcher.rank_in_node(), launcher.ranks_in_node()) == (RANK, 2)


@pytest.mark.parametrize("fails_at", [1, 4])
@pytest.mark.parametrize(
    "use", [lambda op: op @ PSI, lambda op: lqcd.solvers.gcr(op, PSI)], ids=["product", "solve"]
)
def test_a_function_that_raises_on_one_rank_inside_a_product(U, use, fails_at):
    calls = itertools.count(1)

    def fragile(psi):
        return {}["missing"] if next(calls) == fails_at and RANK == 1 else psi

    D, F = Dirac(U, kappa=0.1), lqcd.Operator.from_function(fragile, LATTICE)
    with pytest.raises(KeyError, match="missing"):
        use(D @ F @ D @ F @ (F + D @ F))


SOLVES_BY_RANK = {
    "rtol": lambda D: D.solve(PSI, rtol=(1e-3, 1e-8)[RANK]),
    "method": lambda D: D.solve(PSI, method=("cg", "gcr")[RANK]),
    "maxiter": lambda D: lqcd.solvers.bicgstab(D, PSI, maxiter=100 + RANK),
    "guess": lambda D: D.solve(PSI, guess=(PSI, None)[RANK]),
    "csw": lambda D: D.replace(csw=RANK).propagator(PSI),
    "the batch": lambda D: D.solve(SpinorField.zeros(LATTICE, 1 + RANK)),
    "shifts": lambda D: lqcd.solvers.multishift_cg(D.H @ D, PSI, [0, 1 + RANK]),
    "k": lambda D: lqcd.solvers.eigsh(D.H @ D, 1 + RANK),
    "vectors": lambda D: lqcd.Multigrid(D, vectors=8 + 8 * RANK),
}


@pytest.mark.parametrize("name", SOLVES_BY_RANK)
def test_solves_that_differ_by_rank_are_refused(U, name):
    with pytest.raises(ValueError, match=f"^{name}.* must be the same on every rank"):
        SOLVES_BY_RANK[name](Dirac(U, kappa=0.1))
