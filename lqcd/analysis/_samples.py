"""From the measurements of one Markov chain to pyerrors objects."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyerrors
from numpy.typing import NDArray

from lqcd._runtime import checks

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


def _checked_numbers(configurations: Iterable[int] | None, count: int) -> list[int]:
    if configurations is None:
        return list(range(1, count + 1))
    numbers = [checks.integer("a configuration's number", number) for number in configurations]
    if len(numbers) != count or (np.diff(numbers) <= 0).any():
        raise ValueError(f"configurations must be {count} rising numbers, one for each sample")
    return numbers


def checked_weights(weights: Iterable[float], count: int) -> NDArray[np.float64]:
    factors = np.array(list(weights), float)
    if factors.shape != (count,) or not np.isfinite(factors).all() or not factors.sum():
        raise ValueError(
            f"weights must be {count} finite numbers, one for each sample, whose mean is not zero; "
            "of what reweighting_factor returns, take the mean"
        )
    return factors


def _means(
    array: NDArray[np.float64], ensemble: str, weights: Any, configurations: Iterable[int] | None
) -> NDArray[Any]:
    """An Obs for each entry of the samples, which run along the first axis."""
    numbers = [_checked_numbers(configurations, len(array))]
    means = [pyerrors.Obs([entry], [ensemble], idl=numbers) for entry in array.reshape(len(array), -1).T]
    if weights is not None:
        factors = checked_weights(weights, len(array))
        means = pyerrors.reweight(pyerrors.Obs([factors], [ensemble], idl=numbers), means)
    for mean in means:
        mean.gamma_method()
    return np.array(means, object).reshape(array.shape[1:])


def observable(
    samples: Iterable[complex],
    *,
    ensemble: str = "ensemble",
    weights: Iterable[float] | None = None,
    configurations: Iterable[int] | None = None,
) -> pyerrors.Obs:
    """The mean of one number a configuration, given in the chain's order, with its autocorrelated error.

    Results of the same `ensemble` keep their correlation when combined, so give other chains other names.
    Complex samples give their real part, and are refused if their mean is mostly imaginary.

    With `weights` W, such as reweighting factors, the mean is <O W> / <W>. `configurations` are the samples'
    numbers in the chain, which may have gaps; by default they are 1, 2, 3 and so on.
    """
    return _means(_real_array(samples, ("configuration",)), ensemble, weights, configurations).item()


def correlator(
    samples: Iterable[Any],
    *,
    ensemble: str = "ensemble",
    weights: Iterable[float] | None = None,
    configurations: Iterable[int] | None = None,
) -> pyerrors.Corr:
    """The same as `observable` for one array over time a configuration, such as `pion` gives.

    Arrays of the shape (n, n, t) give a matrix of correlators.
    """
    rows = list(samples)
    is_matrix = bool(rows) and np.ndim(rows[0]) == 3
    array = _real_array(
        rows, ("configuration", "row", "column", "t") if is_matrix else ("configuration", "t")
    )
    if is_matrix and array.shape[1] != array.shape[2]:
        raise ValueError(f"a matrix of correlators has the shape (n, n, t), not {array.shape[1:]}")
    means = np.moveaxis(_means(array, ensemble, weights, configurations), -1, 0)
    return pyerrors.Corr(list(means if means.size > len(means) else means.ravel()))
