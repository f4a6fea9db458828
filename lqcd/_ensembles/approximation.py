"""Rational approximations to powers of a positive number.

They interpolate the power at the points where Zolotarev's best approximation to 1 / sqrt(y) is exact. For
that power the result is Zolotarev's. For the others its error is within a small factor of the least possible.
"""

import decimal
import functools
import itertools
import math
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lqcd._runtime.fork_safe import fork_waits

Floats = NDArray[np.float64]
Polynomial = list[Decimal]  # with the constant first

SMALLEST_ERROR = 1e-14  # what rounding allows
NARROWEST_RANGE = 2
ROWS = 15  # to each side; the next is below rounding for all but narrower ranges
DIGITS = 80  # zeros and poles are sensitive to the values that are interpolated


def _residues(zeros: Floats, poles: Floats) -> Floats:
    """The r_k in prod (y + zero) / (y + pole) = 1 + sum r_k / (y + pole_k)."""
    gaps = poles - poles[:, None] + np.eye(poles.size)
    return np.prod((zeros - poles[:, None]) / gaps, axis=1)


class Rational(NamedTuple):
    """R(y) = scale prod (y + zeros) / (y + poles). The zeros and the poles ascend, and none is negative."""

    scale: float
    zeros: Floats
    poles: Floats

    def __call__(self, y: Floats) -> Floats:
        return self.scale * np.prod((y[:, None] + self.zeros) / (y[:, None] + self.poles), axis=1)

    def reciprocal(self) -> "Rational":
        return Rational(1 / self.scale, self.poles, self.zeros)

    def of_ratio(self, shift: float) -> "Rational":
        """R(y / (y + shift))."""
        scale = self.scale * np.prod((1 + self.zeros) / (1 + self.poles))
        return Rational(float(scale), *(shift * roots / (1 + roots) for roots in (self.zeros, self.poles)))

    def fractions(self) -> "Fractions":
        return Fractions(self.scale, self.scale * _residues(self.zeros, self.poles), self.poles)

    @property
    def root_weights(self) -> Floats:
        """The w_k for which C(h) = 1 + sum i w_k / (h + i sqrt(zero_k)) has |C(h)|² = scale / R(h²)."""
        return _residues(np.sqrt(self.poles), np.sqrt(self.zeros))


class Fractions(NamedTuple):
    """R(y) = constant + sum weights / (y + poles). The poles ascend, and the weights have one sign."""

    constant: float
    weights: Floats
    poles: Floats

    def shares(self, low: float, high: float) -> Floats:
        """For each pole, the most that it makes up of R(y) in that range."""
        parts = self.weights / (np.geomspace(low, high, 64)[:, None] + self.poles)
        return np.abs(parts / (self.constant + parts.sum(axis=1))[:, None]).max(axis=0)


def _quarter_periods(ratio: float) -> tuple[float, float]:
    """K and K' for the parameter m = 1 - ratio."""
    with fork_waits:
        from scipy.special import ellipk, ellipkm1

    return float(ellipkm1(ratio)), float(ellipk(ratio))


def _nodes_and_extrema(low: float, high: float, degree: int) -> tuple[Floats, Floats]:
    """Of Zolotarev's error. They alternate, as high dn² at equal fractions of the quarter period.

    Jacobi's dn is summed over its rows of poles, since m itself would lose the digits of a small ratio.
    """
    period, complement = _quarter_periods(low / high)
    fractions = np.linspace(0, 1, 4 * degree + 3)[:, None] + 2 * np.arange(-ROWS, ROWS + 1)
    with np.errstate(over="ignore"):
        rows = 1 / np.cosh(math.pi / 2 * period / complement * fractions)
    points = high * (math.pi / (2 * complement) * rows.sum(axis=1)) ** 2
    return points[1::2], points[0::2]


def _interpolant(ys: list[Decimal], values: list[Decimal]) -> tuple[Polynomial, Polynomial]:
    """The numerator and denominator of Thiele's c0 + (y - y0) / (c1 + (y - y1) / (c2 + ...))."""
    c = list(values)
    for i, y in enumerate(ys):
        c[i + 1 :] = [
            (later - y) / (value - c[i]) for later, value in zip(ys[i + 1 :], c[i + 1 :], strict=True)
        ]
    above, below = [c[-1]], [Decimal(1)]
    for y, constant in zip(ys[-2::-1], c[-2::-1], strict=True):
        terms = itertools.zip_longest(above, below, [Decimal(0), *below], fillvalue=Decimal(0))
        above, below = [constant * a - y * b + lower_b for a, b, lower_b in terms], above
    return above, below


def _divided(polynomial: Polynomial, y: Decimal) -> tuple[Decimal, Polynomial]:
    """Its value at y, and the quotient by the linear factor that vanishes there."""
    value, *quotient = list(itertools.accumulate(polynomial[::-1], lambda total, c: total * y + c))[::-1]
    return value, quotient


def _negative_roots(polynomial: Polynomial) -> Iterator[float]:
    """Their sizes, ascending. As all are real, Newton's method goes straight to the nearest that is left."""
    y, enough = Decimal(0), Decimal(10) ** (-DIGITS // 2)
    while len(polynomial) > 1:
        value, quotient = _divided(polynomial, y)
        step = value / _divided(quotient, y)[0]
        if abs(step) <= enough * abs(y):
            yield float(-y)
            polynomial = quotient
        y -= step


def _of_degree(exponent: float, low: float, high: float, degree: int) -> tuple[Rational, float]:
    """The approximation and its error."""
    nodes, extrema = _nodes_and_extrema(low, high, degree)
    with decimal.localcontext(decimal.Context(prec=DIGITS)):
        ys = [Decimal(node) for node in nodes.tolist()]
        fraction = _interpolant(ys, [y ** Decimal(exponent) for y in ys])
        rational = Rational(1, *(np.array(list(_negative_roots(part))) for part in fraction))
    values = rational(extrema) / extrema**exponent
    lowest, highest = float(values.min()), float(values.max())
    return rational._replace(scale=2 / (highest + lowest)), (highest - lowest) / (highest + lowest)


@functools.lru_cache(maxsize=64)
def power(exponent: float, low: float, high: float, error: float) -> Rational:
    """y^exponent with that relative error for low <= y <= high. It needs 0 < |exponent| < 1."""
    if exponent > 0:
        return power(-exponent, low, high, error).reciprocal()
    error, high = max(error, SMALLEST_ERROR), max(high, NARROWEST_RANGE * low)
    period, complement = _quarter_periods(low / high)
    # The least error is close to 4 |sin(pi exponent)| exp(-gain (degree + 1/2)).
    gain = 2 * math.pi * complement / period
    least = max(math.ceil(math.log(4 * math.sin(-math.pi * exponent) / error) / gain - 0.5), 1)
    for degree in range(least, least + 3):  # Beyond that, only rounding is left.
        rational, reached = _of_degree(exponent, low, high, degree)
        if reached <= error:
            break
    return rational
