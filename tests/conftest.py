import signal

import pytest
import support

import lqcd

lqcd._core.poison_memory(True)
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with Ctrl-C ignored


@pytest.fixture
def lattice():
    return support.make_lattice()


@pytest.fixture
def U(lattice):
    return support.make_links(lattice)
