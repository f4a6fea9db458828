"""Sums and factors for each time slice of each member of a batch. Arrays are (*batch, global t)."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lqcd._fields.base import Field
from lqcd._runtime import core, kernels
from lqcd._runtime.lattice import Lattice
from lqcd._runtime.ranks import global_sum

SQUARES_UNDERFLOW = 1e-200  # below this, a sum of squares may have lost some of its terms


def _work(field: Field) -> tuple[Lattice, int, int, int]:
    """The leading arguments of a kernel that works by slice."""
    slices, *space = field.lattice.local_shape
    return field.lattice, field._storage.items * slices, field._storage.parity, math.prod(space) // 2


def _over_ranks(field: Field, local: NDArray[np.float64]) -> NDArray[np.float64]:
    lattice, count = field.lattice, local.shape[-1]
    sums = np.zeros((*field._batch, lattice.shape[0], count))
    sums[..., lattice.local_slices[0], :] = local.reshape(*field._batch, lattice.local_shape[0], count)
    return global_sum(lattice, sums)


def slice_sums(field: Field) -> NDArray[np.float64]:
    """On a last axis, the sums of a site's first number (re, im) and of all its |z|^2. Collective."""
    return _over_ranks(field, kernels.slice_sums(*_work(field), source=field))


def slice_norms(field: Field) -> NDArray[np.float64]:
    """The norms, even where their squares would underflow. Collective."""
    plain, magnified = np.moveaxis(
        _over_ranks(field, kernels.slice_norms(*_work(field), source=field)), -1, 0
    )
    return np.where(
        plain < SQUARES_UNDERFLOW, np.sqrt(magnified) / 2.0**core.MAGNIFICATION_BITS, np.sqrt(plain)
    )


def scale_slices(field: Field, factors: NDArray[Any]) -> None:
    """Multiplies in place."""
    lattice = field.lattice
    own = np.broadcast_to(factors, (*field._batch, lattice.shape[0]))[..., lattice.local_slices[0]]
    kernels.scale_slices(*_work(field), field=field, factors=np.ascontiguousarray(own, np.float64))
