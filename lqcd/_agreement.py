"""Refuses arguments that differ between ranks, which would otherwise hang or mix two computations."""

import hashlib
import os
import textwrap
from collections.abc import Mapping

import numpy as np

from lqcd._comm import Transport
from lqcd._random import Random


def _spelled(value: object) -> str:
    """A text that is equal for equal values, such as 1, 1.0 and NumPy's 1. Other objects give their type."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, complex) and not value.imag:
        value = value.real
    if isinstance(value, int) or (isinstance(value, float) and value.is_integer() and abs(value) < 2**64):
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


def require_same(transport: Transport, named_values: Mapping[str, object]) -> None:
    """Collective. Ranks that agree exchange one number."""
    own = {name: _spelled(value) for name, value in named_values.items()}
    digest = hashlib.blake2b(repr(own).encode(), digest_size=6).digest()  # 48 bits fit a double
    digests = transport.collect(np.array([int.from_bytes(digest)], np.float64))[:, 0].tolist()
    if len(set(digests)) == 1:
        return
    rank = next(rank for rank, theirs in enumerate(digests) if theirs != digests[0])
    everyones = transport.comm.allgather(own)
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
