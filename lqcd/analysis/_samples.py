"""From the measurements of one Markov chain to pyerrors objects."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyerrors
from numpy.typing import NDArray

FEWEST_SAMPLES = 5  # what pyerrors needs


def _real_array(samples: Iterable[Any], axes: tuple[str, ...]) -> NDArray[np.float64]:
    rows = list(samples)
    if len({np.shape(row) for row in rows}) > 1:
        raise ValueError("the samples differ in length; they must all come from one lattice")
    array = np.array(rows)
    if array.dtype.kind not in "biufc":
        raise TypeError(f"samples must be numbers, not {type(rows[0]).__name__}")
    if array.ndim != len(axes) or len(array) < FEWEST_SAMPLES:
        raise ValueError(
            f"samples must have the axes ({', '.join(axes)}) and at least {FEWEST_SAMPLES} configurations, "
            f"but their shape is {array.shape}"
        )
    if not np.isfinite(array).all():
        raise ValueError(f"sample {np.argwhere(~np.isfinite(array))[0, 0]} is NaN or infinite")
    mean = array.mean(axis=0)
    if np.linalg.norm(mean.imag) > np.linalg.norm(mean.real):
        raise ValueError("the samples' mean is mostly imaginary; pass np.real(samples) or np.imag(samples)")
    return array.real.astype(float)


def observable(samples: Iterable[complex], *, ensemble: str = "ensemble") -> pyerrors.Obs:
    """The mean of one number a configuration, given in the chain's order, with its autocorrelated error.

    Results of the same `ensemble` keep their correlation when combined, so give other chains other names.
    Complex samples give their real part, and are refused if their mean is mostly imaginary.
    """
    result = pyerrors.Obs([_real_array(samples, ("configuration",))], [ensemble])
    result.gamma_method()
    return result


def correlator(samples: Iterable[Any], *, ensemble: str = "ensemble") -> pyerrors.Corr:
    """The same as `observable` for one array over time a configuration, such as `pion` gives."""
    slices = _real_array(samples, ("configuration", "t")).T
    return pyerrors.Corr([observable(values, ensemble=ensemble) for values in slices])
