"""Plots of an HMC chain: whether it is healthy, and where its time goes."""

import re
import textwrap

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from lqcd._ensembles.history import History, acceptance_text
from lqcd._runtime import checks
from lqcd.analysis._samples import FEWEST_SAMPLES, observable

TERM_PANELS = {
    "force_norm": "rms force on a link",
    "iterations": "solver iterations",
    "term_seconds": "seconds",
}


def _mean(samples: np.ndarray) -> str:
    enough = len(samples) >= FEWEST_SAMPLES and np.isfinite(samples).all()
    return str(observable(samples)) if enough else f"{samples.mean():.4g}"


def _label(term: str) -> str:
    return textwrap.fill(re.sub(r"\d+\.\d{8,}", lambda number: f"{float(number[0]):.6g}", term), 130)


def _plot_delta_h(ax: Axes, index: np.ndarray, delta_h: np.ndarray, accepted: np.ndarray) -> None:
    finite = np.isfinite(delta_h)
    ax.axhline(0, color="gray", linestyle=":")
    ax.plot(index[accepted], delta_h[accepted], ".", color="black", markersize=3)
    if (rejected := finite & ~accepted).any():
        ax.plot(index[rejected], delta_h[rejected], "x", color="red", label="rejected")
    if not finite.all():
        top = ax.get_xaxis_transform()
        ax.plot(
            index[~finite],
            np.full((~finite).sum(), 0.97),
            "^",
            color="red",
            transform=top,
            label="not finite",
        )
    if not accepted.all():
        ax.legend()
    if (abs(delta_h[finite]) > 10).any():
        ax.set_yscale("symlog", linthresh=1)
    ax.set_ylabel(r"$\Delta H$")


def plot_history(history: History, *, skip: int = 0) -> Figure:
    """Plots the plaquette and delta H of `hmc.history`, and each term's force, iterations and time.

    The first `skip` trajectories are left out, of the means in the titles too.
    """
    count = checks.instance("history", history, History).index.size
    if checks.integer("skip", skip, 0) >= count:
        raise ValueError(f"the history has {count} trajectories, so skip={skip} leaves none to plot")
    shown = {name: values[skip:] for name, values in history.items()}
    index, delta_h, accepted = shown["index"], shown["delta_h"], shown["accepted"]
    heights = 3, 3 + 0.2 * len(history.terms)  # with room for the legend
    figure = plt.figure(figsize=(10, sum(heights)), layout="constrained")
    grid = figure.add_gridspec(2, 1, height_ratios=heights)
    upper, lower = figure.add_subfigure(grid[0]), figure.add_subfigure(grid[1])

    left, right = upper.subplots(1, 2)
    left.plot(index, shown["plaquette"], color="black", linewidth=0.8)
    left.set(ylabel="plaquette", title=f"mean {_mean(shown['plaquette'])}")
    _plot_delta_h(right, index, delta_h, accepted)
    with np.errstate(over="ignore"):
        weights = np.where(np.isfinite(delta_h), np.exp(-delta_h), 0)
    acceptance = acceptance_text(history, skip)
    right.set_title(rf"{acceptance}, $\langle e^{{-\Delta H}} \rangle$ = {_mean(weights)}")

    names = [name for name in TERM_PANELS if name != "iterations" or shown[name].any()]
    for ax, name in zip(lower.subplots(1, len(names)), names, strict=True):
        lines, means = ax.plot(index, shown[name], linewidth=0.8), shown[name].mean(axis=0)
        ax.set_ylabel(TERM_PANELS[name])
        if means.size and 0 < 20 * means.min() < means.max():
            ax.set_yscale("log")
        else:
            ax.set_ylim(bottom=0)
    lower.legend(lines, map(_label, history.terms), loc="outside lower center", frameon=False)
    for ax in figure.axes:
        ax.set_xlabel("trajectory")
        ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    return figure
