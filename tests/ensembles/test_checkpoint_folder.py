"""The lock on a checkpoint's folder, and which files a checkpoint removes."""

import errno
import fcntl
import os
import shutil
import signal
import stat
import subprocess
import sys

import pytest
from support import assert_close, run_python

import lqcd
from lqcd._ensembles.checkpoint import Checkpoint
from lqcd._io.atomic import replacing

JOB = """
import os, signal, sys, lqcd
U = lqcd.GaugeField.unit(lqcd.Lattice((2, 2, 2, 2), device="cpu"))
hmc = lqcd.HMC(U, lqcd.Leapfrog([lqcd.GaugeAction(5.5)], 4), checkpoint=sys.argv[1])
for step in hmc.run(int(sys.argv[2]), thermalize=9):
    if sys.argv[3:]:
        if not os.fork():  # a worker, which outlives the job
            print("running", flush=True)
            sys.stdin.read()
            os._exit(0)
        signal.pause()
"""


def chain(folder, n=0, **options):
    U = lqcd.GaugeField.unit(lqcd.Lattice((2, 2, 2, 2), device="cpu"))
    hmc = lqcd.HMC(U, lqcd.Leapfrog([lqcd.GaugeAction(5.5)], 4), checkpoint=folder, **options)
    list(hmc.run(n, thermalize=9))
    return hmc


def names(folder):
    return set(os.listdir(folder)) - {"state.json", "history.jsonl"}


def in_a_child(function):
    """The exit code of a forked process, or minus the signal that ended it."""
    if not (pid := os.fork()):
        try:
            function()
            os._exit(0)
        except ValueError:
            os._exit(2)
        finally:
            os._exit(1)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def test_a_second_job_may_look_but_not_run_until_the_first_is_killed(tmp_path):
    command = sys.executable, "-c", JOB, tmp_path, "5", "wait"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([os.path.dirname(lqcd.__path__[0]), *sys.path])}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment) as job:
        try:
            assert job.stdout.readline() == b"running\n"
            second = chain(tmp_path)
            assert second.history.index.size == 1
            with pytest.raises(ValueError, match=f"locked by another run .process {job.pid} on"):
                next(second.run(3))
            assert second.history.index.size == 1
        finally:
            job.kill()
        job.wait()
        assert [step.index for step in second.run(3)] == [2, 3]
    assert names(tmp_path) == {"latest-000003.ildg"}


def test_the_lock_lasts_as_long_as_the_run_whatever_reads_the_folder(tmp_path):
    folder = tmp_path / "run"
    hmc = chain(folder)
    for _ in hmc.run(2, thermalize=9):
        shutil.copytree(folder, tmp_path / "backup", dirs_exist_ok=True)
        assert in_a_child(lambda: chain(folder, 3)) == 2
    run_python("-c", JOB, folder, 3)
    assert chain(folder).history.index.size == 3 and chain(tmp_path / "backup", 4).history.index.size == 4


def test_one_process_may_take_over_from_its_own_unfinished_run(tmp_path):
    unfinished = chain(tmp_path).run(5, thermalize=9)
    next(unfinished)
    assert_close(chain(tmp_path, 3).U, chain(None, 3).U, 0)
    with pytest.raises(ValueError, match="changed by another run"):
        next(unfinished)
    assert names(tmp_path) == {"latest-000003.ildg"}


def test_a_file_system_without_locks_is_warned_of(tmp_path, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.ENOSYS, "no locks")

    monkeypatch.setattr(fcntl, "fcntl", unsupported)
    with pytest.warns(RuntimeWarning, match="without locks"):
        assert chain(tmp_path, 2).history.index.size == 2


def test_a_reader_follows_a_job_that_saves_meanwhile(tmp_path, monkeypatch):
    job, read_links = chain(tmp_path, 1), Checkpoint._read_links

    def overtaken(*arguments):
        list(job.run(2))
        return read_links(*arguments)

    monkeypatch.setattr(Checkpoint, "_read_links", overtaken)
    assert chain(tmp_path).history.index.size == 2


def test_other_files_stay_whatever_their_names(tmp_path):
    (tmp_path / "conf-000001.stout.ildg").touch()
    hmc = chain(tmp_path, 2)
    others = {"latest-000001.ildg", "latest-000002-backup.ildg", "latest-000099.ildg", "terms-0.npz"}
    for name in others:
        (tmp_path / name).touch()
    with replacing(tmp_path / "slow", None) as file:
        list(hmc.run(4))
        file.write(b"whole")
    assert names(tmp_path) == others | {"conf-000001.stout.ildg", "latest-000004.ildg", "slow"}


def test_a_temporary_file_that_was_abandoned_long_ago_is_removed(tmp_path):
    (part := tmp_path / ".lqcd-0123456789abcdef.part").touch()
    os.utime(part, (0, 0))
    chain(tmp_path, 1)
    assert names(tmp_path) == {"latest-000001.ildg"}


def test_kept_links_may_be_archived(tmp_path):
    chain(tmp_path, 4, keep_every=2)
    (tmp_path / "conf-000004.ildg").unlink()
    assert_close(chain(tmp_path, 5, keep_every=2).U, chain(None, 5).U, 0)
    assert names(tmp_path) == {"conf-000002.ildg", "latest-000005.ildg"}


@pytest.mark.parametrize(
    ("call", "count"), [(name, i) for name in ("replace", "rename", "unlink") for i in range(3)]
)
def test_a_kill_during_a_save_loses_nothing_and_leaves_nothing(tmp_path, call, count):
    def killed():
        real, left = getattr(os, call), iter(range(count))

        def dying(*arguments, **options):
            if next(left, None) is None:
                os.kill(os.getpid(), signal.SIGKILL)
            real(*arguments, **options)

        setattr(os, call, dying)
        chain(tmp_path, 2, keep_every=2)

    chain(tmp_path, 1)
    assert in_a_child(killed) == -signal.SIGKILL
    kept = {"conf-000002.ildg"} if chain(tmp_path).history.index.size == 2 else set()
    assert_close(chain(tmp_path, 5, checkpoint_every=5).U, chain(None, 5).U, 0)
    assert names(tmp_path) == {"latest-000005.ildg"} | kept


def test_all_is_on_the_disk_before_the_state_names_it(tmp_path, monkeypatch):
    hmc, synced, fsync = chain(tmp_path, 1), [], os.fsync
    state = (tmp_path / "state.json").read_bytes()

    def noting(descriptor):
        status, is_old = os.fstat(descriptor), (tmp_path / "state.json").read_bytes() == state
        synced.append((status.st_ino, is_old))
        assert not stat.S_ISDIR(status.st_mode) or (tmp_path / "latest-000001.ildg").exists()
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", noting)
    list(hmc.run(2))
    assert {(path.stat().st_ino, True) for path in (tmp_path, *tmp_path.iterdir())} <= set(synced)
    assert synced[-1] == (tmp_path.stat().st_ino, False)
