"""Zolotarev's best rational approximation to 1 / sqrt(y)."""

import functools
import itertools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lqcd._runtime.fork_safe import fork_waits

Floats = NDArray[np.float64]
SMALLEST_ERROR = 1e-14  # what rounding allows
ROWS = 15  # to each side; the next is below rounding for ranges wider than a factor of 1.2


def _residues(zeros: Floats, poles: Floats) -> Floats:
    """The r_k in prod (y + zero) / (y + pole) = 1 + sum r_k / (y + pole_k)."""
    gaps = poles - poles[:, None] + np.eye(poles.size)
    return np.prod((zeros - poles[:, None]) / gaps, axis=1)


class Rational(NamedTuple):
    """R(y) = scale prod (y + zeros) / (y + poles), with |sqrt(y) R(y) - 1| <= error in its range.

    The zeros and the poles ascend.
    """

    scale: float
    zeros: Floats
    poles: Floats
    error: float

    @property
    def weights(self) -> Floats:
        """R(y) = scale + sum weights / (y + poles). They are positive."""
        return self.scale * _residues(self.zeros, self.poles)

    @property
    def shares(self) -> Floats:
        """For each pole, the most that it makes up of R(y) = 1 / sqrt(y), which is at y = pole."""
        return self.weights / (2 * np.sqrt(self.poles))

    @property
    def root_weights(self) -> Floats:
        """The w_k for which C(h) = 1 + sum i w_k / (h + i sqrt(zero_k)) has |C(h)|² = scale / R(h²)."""
        return _residues(np.sqrt(self.poles), np.sqrt(self.zeros))


def _cs_and_dn(fractions: Floats, ratio: float) -> tuple[Floats, Floats]:
    """Jacobi's cs and dn at fractions of the quarter period K, for the parameter m = 1 - ratio.

    They are summed over their rows of poles, since m itself would lose the digits of a small ratio.
    """
    with fork_waits:
        from scipy.special import ellipk, ellipkm1

    scale = math.pi / (2 * ellipk(ratio))
    angles = scale * ellipkm1(ratio) * (fractions[:, None] + 2 * np.arange(-ROWS, ROWS + 1))
    with np.errstate(divide="ignore", over="ignore"):
        return scale * (1 / np.sinh(angles)).sum(axis=1), scale * (1 / np.cosh(angles)).sum(axis=1)


def _of_degree(low: float, high: float, degree: int) -> Rational:
    """The zeros, the poles and the extrema of the error follow from Jacobi's elliptic functions."""
    ratio = low / high
    # Only the first half of the quarter period is well conditioned; the second follows by y -> ratio / y.
    cs, dn = _cs_and_dn(np.arange(degree + 1) / (2 * degree + 1), ratio)
    upper = cs[1:] ** 2
    roots = high * np.concatenate([upper, ratio / upper[::-1]])
    zeros, poles = roots[0::2][::-1], roots[1::2][::-1]
    extrema = high * dn[:, None] ** 2
    values = np.sqrt(extrema[:, 0]) * np.prod((extrema + zeros) / (extrema + poles), axis=1)
    lowest, highest = float(values.min()), float(values.max())
    return Rational(2 / (highest + lowest), zeros, poles, (highest - lowest) / (highest + lowest))


@functools.lru_cache(maxsize=64)
def inverse_root(low: float, high: float, error: float) -> Rational:
    """The approximation with the fewest poles that has this relative error for low <= y <= high."""
    error = max(error, SMALLEST_ERROR)
    # Each pole gains this factor or more, which bounds the search where rounding hides the true error.
    gain = math.exp(-2 * math.pi**2 / math.log(16 * high / low))
    for degree in itertools.count(1):
        rational = _of_degree(low, high, degree)
        if min(rational.error, 4 * gain ** (degree + 0.5)) <= error:
            break
    return rational
