"""What the pickles of lattices, fields and random numbers share.

A pickle holds plain values and arrays in the lexicographic order, nothing that depends on a device or on how
lqcd stores a field. It names its loader by a module that never moves, and the loaders accept every version.
"""

from collections.abc import Callable
from typing import Any, TypeVar

from lqcd._runtime.errors import FileFormatError

PICKLE_VERSION = 1

Loader = TypeVar("Loader", bound=Callable[..., Any])


def pickled_from(module: str) -> Callable[[Loader], Loader]:
    """Makes pickles name a function or class as a member of that module, which must import it."""

    def rename(loader: Loader) -> Loader:
        loader.__module__ = module
        return loader

    return rename


def check_pickle_version(version: int) -> None:
    if version > PICKLE_VERSION:
        raise FileFormatError(
            f"the pickle has version {version} of lqcd's format; loading it needs a newer lqcd"
        )
