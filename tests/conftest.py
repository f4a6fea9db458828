import pytest
import support

import lqcd

lqcd._core.poison_memory(True)


@pytest.fixture
def lattice():
    return support.make_lattice()


@pytest.fixture
def U(lattice):
    return support.make_links(lattice)
