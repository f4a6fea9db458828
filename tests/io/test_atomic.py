"""A write that fails leaves the old file whole."""

import errno
import os
import resource
import signal
import stat
import subprocess
import sys

import file_formats as ff
import pytest

import lqcd

EXTENTS = (4, 4, 4, 4)

KILLED_WHILE_WRITING = """
import os, signal, sys
import lqcd
from lqcd._io.blocks import SiteArray

def write_and_die(*arguments, write=SiteArray.write):
    write(*arguments)
    os.kill(os.getpid(), signal.SIGKILL)

SiteArray.write = write_and_die
lqcd.read_gauge(sys.argv[1], device="cpu").write(sys.argv[1])
"""


@pytest.fixture
def U():
    return lqcd.GaugeField.from_array(lqcd.Lattice(EXTENTS), ff.random_links(EXTENTS))


@pytest.mark.parametrize("format", ff.FORMATS)
def test_running_out_of_space(format, U, saved):
    U.plaquette(), U.link_trace(), U.write(path := saved(b""), format)  # Fill any kernel cache first.
    path.write_bytes(b"old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
    try:
        with pytest.raises(OSError) as raised:
            U.write(path, format)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (raised.value.errno, raised.value.filename) == (errno.EFBIG, str(path))
    assert path.read_bytes() == b"old"
    assert list(path.parent.iterdir()) == [path]


def test_being_killed(saved):
    content = ff.milc(ff.random_links(EXTENTS))
    path = saved(content)
    assert subprocess.run([sys.executable, "-c", KILLED_WHILE_WRITING, path]).returncode == -signal.SIGKILL
    assert path.read_bytes() == content


def test_links_and_permissions_are_kept(U, saved):
    path = saved(b"old")
    path.chmod(0o640)
    link = path.with_name("latest")
    link.symlink_to(path)
    U.write(link, "milc")
    assert link.is_symlink()
    assert stat.S_IMODE(path.stat().st_mode) == 0o640
    assert path.read_bytes() == ff.milc(ff.random_links(EXTENTS))


def test_only_regular_files_are_replaced(U, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(OSError, match="Not a regular file"):
        U.write(tmp_path / "pipe")
    with pytest.raises(IsADirectoryError):
        U.write(tmp_path)
    with pytest.raises(IsADirectoryError):
        U.write(f"{tmp_path}/absent/")
    with pytest.raises(FileNotFoundError, match="absent/out"):
        U.write(tmp_path / "absent" / "out")
    assert [path.is_fifo() for path in tmp_path.iterdir()] == [True]
