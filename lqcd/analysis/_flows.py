"""The Wilson flow over an ensemble: scales with errors, and plots."""

from collections.abc import Iterable, Iterator
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pyerrors
from matplotlib.figure import Figure
from scipy.interpolate import CubicSpline

from lqcd._gauge.flow import Flow, first_crossing, t0_curve, w0_curve
from lqcd._runtime import checks
from lqcd.analysis._samples import FEWEST_SAMPLES, observable

GRID_POINTS = 1000


def _each(flows: Flow | Iterable[Flow]) -> Iterator[Flow]:
    return (
        checks.instance("each flow", flow, Flow) for flow in ([flows] if isinstance(flows, Flow) else flows)
    )


def _mean_curve(curves: list[Any]) -> CubicSpline:
    """Adaptive flows have their own times, so they are averaged on a fine grid that all of them cover."""
    if not curves:
        raise ValueError("there are no flows")
    times = np.linspace(0, min(curve.x[-1] for curve in curves), GRID_POINTS)
    return CubicSpline(times, np.mean([curve(times) for curve in curves], axis=0))


def _crossing(curves: list[Any], name: str, reference: float, ensemble: str) -> pyerrors.Obs:
    """Where the mean curve meets `reference`, with the error of its height there over its slope."""
    mean = _mean_curve(curves)
    time = first_crossing(mean, name, reference)
    slope = float(mean(time, 1))
    if not slope > 0:
        raise ValueError(f"{name} only touches {reference:g} at t = {time:g}; choose a lower reference")
    height = observable([curve(time) for curve in curves], ensemble=ensemble)
    crossing = time - (height - reference) / slope
    crossing.gamma_method()
    return crossing


def t0(flows: Iterable[Flow], reference: float = 0.3, *, ensemble: str = "ensemble") -> pyerrors.Obs:
    """The time at which the ensemble's mean of t² E is `reference`, with its autocorrelated error.

    `flows` are in the chain's order. From a generator, the links of each are freed as the next is made.
    """
    return _crossing([t0_curve(flow) for flow in _each(flows)], "t² E", reference, ensemble)


def w0(flows: Iterable[Flow], reference: float = 0.3, *, ensemble: str = "ensemble") -> pyerrors.Obs:
    """The root of the time at which the mean of t d(t² E)/dt is `reference`; otherwise as `t0`."""
    scale = np.sqrt(_crossing([w0_curve(flow) for flow in _each(flows)], "t d(t² E)/dt", reference, ensemble))
    scale.gamma_method()
    return scale


def plot_flow(flows: Flow | Iterable[Flow], reference: float = 0.3) -> Figure:
    """Plots t² E and the topological charge against flow time, for one flow or for an ensemble's.

    t0 is marked if the mean of t² E reaches `reference`.
    """
    histories = [(t0_curve(flow), flow.charge) for flow in _each(flows)]
    curves = [curve for curve, _ in histories]
    mean, many = _mean_curve(curves), len(curves) > 1
    figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.6), layout="constrained")
    style: dict[str, Any] = {"color": "C0", "linewidth": 0.8, "alpha": 0.4} if many else {"color": "C0"}
    for curve, charge in histories:
        left.plot(curve.x, curve(curve.x), **style)
        right.plot(curve.x, charge, **style)
    if many:
        left.plot(mean.x, mean(mean.x), color="black", label=f"mean of {len(curves)} flows")
    left.axhline(reference, color="gray", linestyle=":")
    if mean(mean.x).max() > reference:
        time = first_crossing(mean, "t² E", reference)
        shown = (
            _crossing(curves, "t² E", reference, "flows") if len(curves) >= FEWEST_SAMPLES else f"{time:.4g}"
        )
        left.plot(time, reference, "o", color="C3", label=f"$t_0 / a^2$ = {shown}")
    if left.get_legend_handles_labels()[0]:
        left.legend()
    left.set(xlabel="flow time $t / a^2$", ylabel="$t^2 E$")
    right.set(xlabel="flow time $t / a^2$", ylabel="topological charge $Q$")
    right.grid(axis="y", linestyle=":")
    return figure
