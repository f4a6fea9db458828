"""Refuses arguments that differ between ranks, which would otherwise hang or mix two computations."""

import functools
import hashlib
import os
import textwrap
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from lqcd._runtime.comm import Group
from lqcd._runtime.random import Random

IMMUTABLE = frozenset({bool, int, float, complex, str, type(None)})


def _spelled(value: object) -> str:
    """A text that is equal for equal values, such as 1, 1.0 and NumPy's 1. Other objects give their type."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, complex) and not value.imag:
        value = value.real
    if isinstance(value, int) or (isinstance(value, float) and value.is_integer()):
        return str(int(value))
    if value is None or isinstance(value, float | complex | str | bytes | Random):
        return repr(value)
    if isinstance(value, os.PathLike):
        return repr(os.fspath(value))
    if isinstance(value, list | tuple | range):
        return f"({', '.join(map(_spelled, value))})"
    if isinstance(value, Mapping):
        return _spelled(sorted((_spelled(key), _spelled(item)) for key, item in value.items()))
    return f"a {type(value).__name__}"


def _digest(*named_values: tuple[str, object]) -> NDArray[np.float64]:
    """48 bits, which fit a double."""
    text = repr([(name, _spelled(value)) for name, value in named_values])
    return np.array([int.from_bytes(hashlib.blake2b(text.encode(), digest_size=6).digest())], np.float64)


_recent_digest = functools.lru_cache(256)(_digest)  # for quick calls that repeat, such as a shift


def compare_ranks(group: Group, named_values: Mapping[str, object]) -> None:
    """Collective. Ranks that agree exchange one number."""
    digest = _recent_digest if IMMUTABLE.issuperset(map(type, named_values.values())) else _digest
    digests = group.collect(digest(*named_values.items()))[:, 0].tolist()
    if len(set(digests)) == 1:
        return
    rank = next(rank for rank, theirs in enumerate(digests) if theirs != digests[0])
    everyones = group.comm.allgather({name: _spelled(value) for name, value in named_values.items()})
    first, other = everyones[0], everyones[rank]
    if list(first) != list(other):
        raise ValueError(
            f"the ranks are in different calls: rank 0 is in one that takes {', '.join(first)}, "
            f"and rank {rank} in one that takes {', '.join(other)}"
        )
    name = next(name for name in first if first[name] != other[name])
    here, there = (textwrap.shorten(values[name], 200) for values in (first, other))
    raise ValueError(
        f"{name} must be the same on every rank, but it is {here} on rank 0 and {there} on rank {rank}"
    )
