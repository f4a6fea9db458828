"""Run by each of three ranks: communicators, and failures that only one rank sees."""

import pickle
import signal

import numpy as np
import pytest
from mpi4py import MPI
from support import assert_close, links_array, make_links

import lqcd
from lqcd import CloverField, Dirac, GaugeField, Lattice, SpinorField

WORLD, EXTENTS = MPI.COMM_WORLD, (2, 4, 4, 12)
CULPRIT = WORLD.rank == 1


@pytest.fixture
def lattice():
    return Lattice(EXTENTS, comm=WORLD)


@pytest.fixture(autouse=True)
def ranks_are_in_step_afterwards():
    yield
    assert GaugeField.unit(Lattice(EXTENTS, comm=WORLD)).plaquette().total == 1


def assert_equals_one_process(lattice):
    def result(lattice):
        return Dirac(make_links(lattice), kappa=0.1, csw=1) @ SpinorField.gaussian(lattice, 0)

    assert_close(result(lattice), result(Lattice(lattice.extents)))


def test_a_rank_holds_its_block(lattice, U):
    assert (lattice.grid, lattice.rank, lattice.local_shape) == ((1, 1, 1, 3), WORLD.rank, (4, 4, 4, 2))
    assert lattice.local_slices[0] == slice(4 * WORLD.rank, 4 * WORLD.rank + 4)
    assert np.array_equal(U.to_array(), links_array(EXTENTS)[:, lattice.local_slices[0]])
    assert U.nbytes == links_array(EXTENTS).nbytes // 3 and lattice == Lattice(EXTENTS, comm=WORLD)


def test_coords_place_the_ranks():
    lattice = Lattice(EXTENTS, comm=WORLD, grid=(1, 1, 1, 3), coords=(0, 0, 0, 2 - WORLD.rank))
    assert lattice.local_slices[0].start == 8 - 4 * WORLD.rank
    assert_equals_one_process(lattice)


def test_communicators_of_one_and_two_ranks_work_side_by_side():
    comm = WORLD.Split(CULPRIT)
    assert_equals_one_process(Lattice(EXTENTS, comm=comm, force_halo="yt"))
    comm.Free()


def test_a_users_messages_are_left_alone(lattice):
    received = np.zeros(1)
    pending = WORLD.Irecv(received, MPI.ANY_SOURCE, MPI.ANY_TAG)
    assert_equals_one_process(lattice)
    WORLD.Send(np.array([7.0]), (WORLD.rank + 1) % 3)
    pending.Wait()
    assert received[0] == 7


def test_what_needs_the_whole_lattice_refuses_a_split_one(U):
    for call in (lambda: np.asarray(U), lambda: pickle.dumps(U), Dirac(U, kappa=0.1).to_scipy):
        with pytest.raises(ValueError, match="split"):
            call()


@pytest.mark.parametrize(
    "extents, options, message",
    [
        ((4, 4, 4, 8), {}, r"2 would work, with the grid \(1, 1, 1, 2\)"),
        ((4, 4, 8, 6), {"grid": (1, 1, 3, 1)}, r"these do: \(1, 1, 1, 3\)"),
        ((4, 4, 4, 7 if CULPRIT else 6), {}, "even"),
        ((4, 4, 4, 12 if CULPRIT else 6), {}, "different extents"),
        (EXTENTS, {"coords": (0, 0, 0, WORLD.rank // 2)}, "same coords"),
    ],
    ids=range(5),
)
def test_an_illegal_split_is_refused_on_every_rank(extents, options, message):
    with pytest.raises(ValueError, match=message):
        Lattice(extents, comm=WORLD, **options)


def test_one_ranks_bad_array_is_raised_on_all(lattice, U):
    array, spinors = U.to_array(), np.ones((2, *lattice.local_shape, 4, 3))
    for kind, good, bad, options, message in [
        (GaugeField, array, array[:3], {}, "shape"),
        (GaugeField, array, array * np.nan, {}, "NaN"),
        (GaugeField, array, 1.1 * array, {"reconstruct": 12}, r"SU\(3\)"),
        (SpinorField, spinors, spinors[0], {}, "batches"),
    ]:
        with pytest.raises(ValueError, match=message):
            kind.from_array(lattice, bad if CULPRIT else good, **options)


def test_one_ranks_singular_site_is_named_on_all(lattice):
    blocks = np.tile(np.eye(6), (*lattice.local_shape, 2, 1, 1))
    blocks[1, 2, 3, 0, 0, 4, 4] = not CULPRIT
    with pytest.raises(lqcd.SingularError, match=r"\(0, 3, 2, 5\)"):
        CloverField.from_array(lattice, blocks).inverse()


def test_one_ranks_missing_file_is_raised_on_all(U, tmp_path):
    folder = WORLD.bcast(tmp_path)
    U.write(folder / "links.ildg")
    with pytest.raises(FileNotFoundError, match="elsewhere"):
        lqcd.read_gauge(folder / ("elsewhere" if CULPRIT else "links.ildg"), comm=WORLD)
    assert_close(lqcd.read_gauge(folder / "links.ildg", comm=WORLD), U, 0)


@pytest.mark.parametrize("error", [KeyError, KeyboardInterrupt])
def test_one_ranks_failure_or_ctrl_c_in_a_solve_stops_all(U, error):
    D, calls = Dirac(U, kappa=0.12), []
    signal.signal(signal.SIGINT, signal.default_int_handler)

    def apply(psi):
        calls.append(D @ psi)
        if CULPRIT and len(calls) == 4:
            signal.raise_signal(signal.SIGINT) if error is KeyboardInterrupt else {}["missing"]
        return calls[-1]

    with pytest.raises(error):
        lqcd.solvers.bicgstab(
            lqcd.Operator.from_function(apply, U.lattice), SpinorField.gaussian(U.lattice, 0)
        )
    assert len(calls) == 4


@pytest.mark.parametrize("name", ["hyp", "stout", "set-up", "refresh", "new links"])
def test_ctrl_c_amid_one_ranks_messages_stops_all(U, name, monkeypatch):
    D, psi, nearby = Dirac(U, kappa=0.12), SpinorField.gaussian(U.lattice, 0), make_links(U.lattice, 0.401)
    mg, transport = lqcd.Multigrid(D, vectors=8), U.lattice._transport
    work = {
        "hyp": U.hyp,
        "stout": lambda: U.stout(0.1, 10),
        "set-up": lambda: lqcd.Multigrid(D, vectors=8),
        "refresh": lambda: mg.refresh(D),
        "new links": lambda: Dirac(nearby, kappa=0.12).solve(psi, method=mg),
    }

    def press_and_start(*arguments):
        monkeypatch.undo()
        signal.raise_signal(signal.SIGINT)
        transport.start(*arguments)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    if CULPRIT:
        monkeypatch.setattr(transport, "start", press_and_start)
    with pytest.raises(KeyboardInterrupt):
        work[name]()
    assert_close(D @ D.solve(psi, method=mg).x, psi, 1e-10)
