"""What the ranks of a lattice do together. All of it is collective, and free for a process alone."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lqcd._runtime import agreement, comm
from lqcd._runtime.lattice import Lattice, is_whole
from lqcd._runtime.random import Random, as_random, next_key


def own_communicator(lattice: Lattice) -> Any:
    """A duplicate of the lattice's communicator that no user's message can reach, or None."""
    return None if lattice._group is None else lattice._group.comm


def describe_transport(lattice: Lattice) -> str:
    return str(lattice._transport)


def global_sum(lattice: Lattice, values: NDArray[np.float64]) -> NDArray[np.float64]:
    """The sum over ranks, with the same bits on each."""
    return values if lattice._group is None else lattice._group.collect(values).sum(axis=0)


def global_max(lattice: Lattice, values: NDArray[np.float64]) -> NDArray[np.float64]:
    return values if lattice._group is None else lattice._group.collect(values).max(axis=0)


def together(lattice: Lattice) -> AbstractContextManager[None]:
    """An exception on any rank inside the block is raised on all, if no collective call follows it there."""
    return nullcontext() if lattice._group is None else comm.raising_on_all(lattice._group.comm)


def require_same(lattice: Lattice, /, **named_values: object) -> None:
    """Raises ValueError on every rank if one of the values differs between ranks.

    It compares numbers, strings, paths, arrays, Randoms, and lists and dicts of them.
    """
    if lattice._group is not None and not is_whole(lattice):
        agreement.compare_ranks(lattice._group, named_values)


def random_key(lattice: Lattice, rng: Random | int) -> tuple[int, int]:
    """The `key` for one launch of a random kernel, from a stream that all ranks share."""
    require_same(lattice, rng=rng)
    return next_key(as_random(rng))
