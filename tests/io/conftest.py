import pytest


@pytest.fixture
def saved(tmp_path):
    """A function that puts bytes in a file, whose name says nothing about its format, and gives the path."""

    def save(content):
        path = tmp_path / "configuration.1"
        path.write_bytes(content)
        return path

    return save
