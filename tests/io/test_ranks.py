"""Files on split lattices. The checks run as a script under mpiexec."""

import os
import pickle
import sys
from pathlib import Path
from unittest import mock

import file_formats as ff
import numpy as np
import pytest
import support
from numpy.testing import assert_array_equal

import lqcd
from lqcd._io import atomic, blocks, funnel, source

EXTENTS = (4, 8, 12, 4)
GRIDS = {3: [(1, 1, 3, 1)], 4: [(2, 1, 1, 2), (1, 2, 2, 1), (1, 4, 1, 1)]}


@pytest.mark.parametrize("ranks", GRIDS)
def test_files_under_mpi(ranks, tmp_path):
    U, psi = fields(lqcd.Lattice(EXTENTS))
    for format in ff.FORMATS:
        U.write(tmp_path / format, format)
    psi.write(tmp_path / "spinor")
    order = np.random.default_rng(0).permutation(U.lattice.volume).tolist()
    (tmp_path / "checkpoint").write_bytes(ff.milc(ff.random_links(EXTENTS), ranks=order))
    damaged = bytearray((tmp_path / "milc").read_bytes())
    damaged[-4] ^= 1
    (tmp_path / "damaged").write_bytes(damaged)
    assert support.run_python("-m", "mpi4py", __file__, tmp_path, ranks=ranks).count("done") == ranks


def fields(lattice):
    return (
        support.upload(lqcd.GaugeField, lattice, ff.random_links(EXTENTS)),
        support.upload(lqcd.SpinorField, lattice, ff.random_spinors(EXTENTS, (2,))),
    )


def check_writing_gives_the_bytes_of_one_rank(lattice, folder):
    U, psi = fields(lattice)
    for name in (*ff.FORMATS, "spinor"):
        psi.write(folder / "new") if name == "spinor" else U.write(folder / "new", name)
        assert (folder / "new").read_bytes() == (folder / name).read_bytes(), name


def check_each_rank_reads_its_block(lattice, folder):
    counts, fill = [], source.Source.fill
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(source.Source, "fill", lambda *a: (counts.append(a[-1].nbytes), fill(*a)))
        lqcd.read_gauge(folder / "ildg", comm=lattice.comm, grid=lattice.grid)
    assert sum(counts) == 576 * lattice.volume // lattice.comm.size
    for name in (*ff.FORMATS, "checkpoint"):
        U = lqcd.read_gauge(folder / name, comm=lattice.comm, grid=lattice.grid)
        assert_array_equal(U.gather(), ff.as_stored(U.metadata["format"], ff.random_links(EXTENTS)))
    psi = lqcd.read_spinor(folder / "spinor", lattice)
    assert_array_equal(psi.gather(), ff.random_spinors(EXTENTS, (2,)))


def check_every_rank_raises(lattice, folder):
    is_last = lattice.rank == lattice.comm.size - 1
    with pytest.raises(FileNotFoundError):
        lqcd.read_gauge(folder / ("absent" if is_last else "ildg"), comm=lattice.comm)
    with pytest.raises(lqcd.ChecksumError, match="damaged: the checksum"):
        lqcd.read_gauge(folder / "damaged", comm=lattice.comm)
    U, _ = fields(lattice)
    with pytest.raises(ValueError, match="pickling needs the whole lattice"):
        pickle.dumps(U)

    def full_disk(*arguments):
        raise OSError(28, "No space left on device")

    before = (folder / "ildg").read_bytes()
    for culprit, module, name in [
        (-1, blocks.SiteArray, "write"),
        (0, blocks.SiteArray, "write"),
        (0, os, "fsync"),
    ]:
        with pytest.MonkeyPatch.context() as patch:
            if lattice.rank == culprit % lattice.comm.size:
                patch.setattr(module, name, full_disk)
            for format in ff.FORMATS:
                with pytest.raises(OSError, match="No space"):
                    U.write(folder / "ildg", format)
    lattice.comm.Barrier()
    assert (folder / "ildg").read_bytes() == before
    assert not list(folder.glob(".*"))


def check_only_the_first_rank_opens_a_new_file(lattice, folder):
    spy = mock.Mock(wraps=open)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(atomic, "open", spy, raising=False)
        for field in fields(lattice):
            field.write(folder / "new")
    assert sum(call.args[0].endswith(".part") for call in spy.call_args_list) == (
        2 if lattice.rank == 0 else 0
    )


def check_ranks_that_disagree_are_refused(lattice, folder):
    (U, psi), comm = fields(lattice), lattice.comm
    before = (folder / "ildg").read_bytes()

    def differing(usual, other):
        return other if lattice.rank == 1 else usual

    path = folder / differing("ildg", "scidac")
    for name, call in [
        ("path", lambda: U.write(path)),
        ("path", lambda: psi.write(path)),
        ("format", lambda: U.write(folder / "ildg", differing("ildg", "unknown"))),
        ("precision", lambda: U.write(folder / "ildg", precision=differing("double", "single"))),
        ("batch", lambda: differing(psi, psi[0]).write(folder / "ildg")),
        ("path", lambda: lqcd.read_gauge(path, comm=comm)),
        ("format", lambda: lqcd.read_gauge(folder / "openqcd", comm=comm, format=differing(None, "openqcd"))),
        ("verify", lambda: lqcd.read_gauge(folder / "ildg", comm=comm, verify=differing(True, False))),
        ("verify", lambda: lqcd.read_spinor(folder / "spinor", lattice, verify=differing(True, False))),
    ]:
        with pytest.raises(ValueError, match=f"{name} must be the same on every rank"):
            call()
    assert (folder / "ildg").read_bytes() == before


if __name__ == "__main__":
    from mpi4py import MPI

    blocks._SLAB_BYTES, funnel._PARCEL_BYTES = 1, 10_000
    for grid in GRIDS[MPI.COMM_WORLD.size]:
        split = lqcd.Lattice(EXTENTS, comm=MPI.COMM_WORLD, grid=grid)
        check_writing_gives_the_bytes_of_one_rank(split, Path(sys.argv[1]))
        check_each_rank_reads_its_block(split, Path(sys.argv[1]))
    check_every_rank_raises(split, Path(sys.argv[1]))
    check_only_the_first_rank_opens_a_new_file(split, Path(sys.argv[1]))
    check_ranks_that_disagree_are_refused(split, Path(sys.argv[1]))
    print("done")
