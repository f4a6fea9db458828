"""The numbers and arrays, of any library, that multiply a field."""

import numbers
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lqcd._runtime import checks
from lqcd._runtime.lattice import Lattice


def as_factor(value: Any, lattice: Lattice) -> complex | NDArray[np.complex128] | None:
    """A number, or an array over a field's batch. None if `value` is neither."""
    if isinstance(value, numbers.Complex):
        return checks.number("a field's factor", value)
    if not hasattr(value, "tolist"):  # which arrays of NumPy, JAX, PyTorch and CuPy have, on any device
        return None
    shape = tuple(value.shape)
    if any(shape[axis : axis + 4] in (lattice.shape, lattice.local_shape) for axis in range(len(shape))):
        raise ValueError(
            f"an array beside a field runs over its batch, but this one of shape {shape} has site axes; "
            "make it a field first, as with ScalarField.from_array(lattice, array)"
        )
    array = np.array(value.tolist(), complex).reshape(shape)
    if not np.isfinite(array).all():
        raise ValueError(f"a field's factor must be finite, not {value}")
    return array if shape else complex(array)
