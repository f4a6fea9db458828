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
from lqcd.analysis._samples import FEWEST_SAMPLES, checked_weights, observable

GRID_POINTS = 1000


def _each(flows: Flow | Iterable[Flow]) -> Iterator[Flow]:
    return (
        checks.instance("each flow", flow, Flow) for flow in ([flows] if isinstance(flows, Flow) else flows)
    )


def _mean_curve(curves: list[Any], weights: list[float] | None = None) -> CubicSpline:
    """Adaptive flows have their own times, so they are averaged on a fine grid that all of them cover."""
    if not curves:
        raise ValueError("there are no flows")
    times = np.linspace(0, min(curve.x[-1] for curve in curves), GRID_POINTS)
    return CubicSpline(times, np.average([curve(times) for curve in curves], axis=0, weights=weights))


def _crossing(
    curves: list[Any],
    name: str,
    reference: float,
    ensemble: str,
    weights: Iterable[float] | None = None,
    configurations: Iterable[int] | None = None,
) -> pyerrors.Obs:
    """Where the mean curve meets `reference`, with the error of its height there over its slope."""
    weights = None if weights is None else checked_weights(weights, len(curves)).tolist()
    mean = _mean_curve(curves, weights)
    time = first_crossing(mean, name, reference)
    slope = float(mean(time, 1))
    if not slope > 0:
        raise ValueError(f"{name} only touches {reference:g} at t = {time:g}; choose a lower reference")
    height = observable(
        [curve(time) for curve in curves], ensemble=ensemble, weights=weights, configurations=configurations
    )
    crossing = time - (height - reference) / slope
    crossing.gamma_method()
    return crossing


def t0(
    flows: Iterable[Flow],
    reference: float = 0.3,
    *,
    ensemble: str = "ensemble",
    weights: Iterable[float] | None = None,
    configurations: Iterable[int] | None = None,
) -> pyerrors.Obs:
    """The time at which the ensemble's mean of t² E is `reference`, with its autocorrelated error.

    `flows` are in the chain's order. From a generator, the links of each are freed as the next is made.
    The keywords are those of `observable`.
    """
    return _crossing(
        [t0_curve(flow) for flow in _each(flows)], "t² E", reference, ensemble, weights, configurations
    )


def w0(
    flows: Iterable[Flow],
    reference: float = 0.3,
    *,
    ensemble: str = "ensemble",
    weights: Iterable[float] | None = None,
    configurations: Iterable[int] | None = None,
) -> pyerrors.Obs:
    """The root of the time at which the mean of t d(t² E)/dt is `reference`; otherwise as `t0`."""
    curves = [w0_curve(flow) for flow in _each(flows)]
    scale = np.sqrt(_crossing(curves, "t d(t² E)/dt", reference, ensemble, weights, configurations))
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
