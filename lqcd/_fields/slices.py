"""Sums and factors for each time slice of each member of a batch. Arrays are (*batch, global t)."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lqcd._fields.base import Field
from lqcd._runtime import core, kernels
from lqcd._runtime.lattice import Lattice, is_whole
from lqcd._runtime.ranks import global_sum

SQUARES_UNDERFLOW = 1e-200  # below this, a sum of squares may have lost some of its terms


def _work(field: Field) -> tuple[Lattice, int, int, int]:
    """The leading arguments of a kernel that works by slice."""
    slices, *space = field.lattice.local_shape
    return field.lattice, field._storage.items * slices, field._storage.parity, math.prod(space) // 2


def over_ranks(lattice: Lattice, local: NDArray[Any]) -> NDArray[Any]:
    """Adds up the ranks' sums, whose last axis runs over their own time slices. Collective."""
    if is_whole(lattice):
        return local
    sums = np.zeros((*local.shape[:-1], lattice.shape[0]), local.dtype)
    sums[..., lattice.local_slices[0]] = local
    return global_sum(lattice, sums.view(float)).view(local.dtype)


def _sums(kernel: Callable[..., NDArray[np.float64]], field: Field) -> NDArray[np.float64]:
    """A kernel's sums as (sum, *batch, global t)."""
    local = kernel(*_work(field), source=field).T
    return over_ranks(field.lattice, local.reshape(len(local), *field._batch, field.lattice.local_shape[0]))


def slice_sums(field: Field) -> NDArray[np.float64]:
    """On a last axis, the sums of a site's first number (re, im) and of all its |z|^2. Collective."""
    return np.moveaxis(_sums(kernels.slice_sums, field), 0, -1)


def slice_norms(field: Field) -> NDArray[np.float64]:
    """The norms, even where their squares would underflow. Collective."""
    plain, magnified = _sums(kernels.slice_norms, field)
    return np.where(
        plain < SQUARES_UNDERFLOW, np.sqrt(magnified) / 2.0**core.MAGNIFICATION_BITS, np.sqrt(plain)
    )


def scale_slices(field: Field, factors: NDArray[Any]) -> None:
    """Multiplies in place."""
    lattice = field.lattice
    own = np.broadcast_to(factors, (*field._batch, lattice.shape[0]))[..., lattice.local_slices[0]]
    kernels.scale_slices(*_work(field), field=field, factors=np.ascontiguousarray(own, np.float64))
