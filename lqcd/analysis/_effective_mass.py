"""The mass that follows from the ratio of a correlator on two neighbouring time slices."""

import math

import numpy as np
import pyerrors
from scipy.optimize import brentq


def effective_mass(correlator: pyerrors.Corr, t: int, variant: str) -> pyerrors.Obs | None:
    """The m for which C(t) / C(t + 1) is the ratio of `variant`, or None if no m gives that ratio.

    "cosh" and "sinh" need t + 1 <= T / 2.
    """
    here, ahead = correlator[t], correlator[t + 1]
    if here is None or ahead is None or np.sign(here.value) * np.sign(ahead.value) != 1:
        return None
    sign = math.copysign(1, here.value)
    mass = np.log(sign * here) - np.log(sign * ahead)
    if variant != "log":
        mass = _with_backward_wave(mass, correlator.T / 2 - t, variant)
    if mass is not None:
        mass.gamma_method()
    return mass


def _with_backward_wave(log_ratio: pyerrors.Obs, distance: float, variant: str) -> pyerrors.Obs | None:
    """Solves log f(m d) - log f(m (d - 1)) = `log_ratio`, for f = cosh or sinh, `distance` d from T / 2."""
    far, near, target = distance, distance - 1, log_ratio.value
    if variant == "sinh" and near == 0:
        return None

    def rest(x: float) -> float:
        """log(2 f(x)) - x, which never overflows."""
        return math.log1p(math.exp(-2 * x)) if variant == "cosh" else math.log(-math.expm1(-2 * x))

    def rate(x: float) -> float:
        """The derivative of log f."""
        return math.tanh(x) if variant == "cosh" else 1 / math.tanh(x)

    def excess(m: float) -> float:
        return m + rest(m * far) - rest(m * near) - target

    # The left side rises with m and stays above m - log 2, so these two enclose the root if there is one.
    lightest, heaviest = 1e-7, target + 1
    if not excess(lightest) < 0:
        return None
    mass = brentq(excess, lightest, heaviest, xtol=1e-15)
    return mass + (log_ratio - target) / (far * rate(mass * far) - near * rate(mass * near))
