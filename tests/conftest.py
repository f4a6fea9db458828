import functools
import hashlib
import os
import signal
from pathlib import Path

import pytest
import support

import lqcd
from lqcd._runtime import services

lqcd._core.poison_memory(True)
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with Ctrl-C ignored

if "PYTEST_XDIST_WORKER" in os.environ:
    services.compiler.threads = 0  # the other workers keep the cores busy

LAUNCHES = os.environ.get("LQCD_TEST_LAUNCHES") and Path(os.environ["LQCD_TEST_LAUNCHES"]).resolve()


def record_launches(function):
    """Calls it, and keeps the CUDA source of each kernel that it launched, for `make kernels`."""
    large_and_split = lqcd.Lattice((12, 12, 12, 12), device="cpu", force_halo="xyzt")
    LAUNCHES.mkdir(parents=True, exist_ok=True)
    for source in lqcd._core.sources_needed(large_and_split._core, function):
        path = LAUNCHES / f"{hashlib.sha256(source.encode()).hexdigest()}.cu"
        if not path.exists():
            path.write_text(source)


def pytest_itemcollected(item):
    if LAUNCHES:
        item.setup = functools.partial(record_launches, item.setup)
        item.runtest = functools.partial(record_launches, item.runtest)


@pytest.fixture
def lattice():
    return support.make_lattice()


@pytest.fixture
def U(lattice):
    return support.make_links(lattice)


@pytest.fixture
def folder(tmp_path):
    """The name of a new folder, the same on all ranks."""
    return (support.world().bcast(tmp_path) if support.world() else tmp_path) / "my run"
