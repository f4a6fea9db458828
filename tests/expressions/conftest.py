import pytest
import support

from lqcd._runtime import generated


@pytest.fixture
def lattice():
    return support.make_lattice((4, 4, 2, 8))


@pytest.fixture
def interpreted(monkeypatch):
    """As on a machine without a C compiler, where NumPy evaluates the same graphs. It is quicker, too."""
    monkeypatch.setattr(generated, "c_compiler", lambda: None)
