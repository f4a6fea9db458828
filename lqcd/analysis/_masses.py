"""Plots of effective masses."""

import matplotlib.pyplot as plt
import numpy as np
import pyerrors
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from lqcd import _checks


def plot_effective_mass(
    correlator: pyerrors.Corr,
    *,
    variant: str = "cosh",
    plateau: tuple[int, int] | None = None,
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plots the mass that follows from C(t) / C(t + 1), at t + 1/2, up to the middle of the lattice.

    `variant` is "cosh" for a periodic correlator, "sinh" for an antiperiodic one, or "log" for one that only
    decays. The weighted mean over the `plateau` (first t, last t) is drawn as a band and shown in the legend.
    Points that are undefined, or whose error exceeds half their value, are left out. To overlay correlators,
    pass the returned axes as `ax`.
    """
    _checks.instance("correlator", correlator, pyerrors.Corr)
    masses = correlator.m_eff(_checks.one_of("variant", variant, ("cosh", "sinh", "log")))
    masses.gamma_method()
    half = correlator.T // 2
    known = [(t, masses[t]) for t in range(half) if masses[t] is not None]
    points = [(t + 0.5, mass.value, mass.dvalue) for t, mass in known if mass.dvalue < mass.value / 2]
    if not points:
        raise ValueError("no effective mass stands out from its error; the correlator needs more samples")
    if plateau is not None:
        first = _checks.integer("the plateau's first t", plateau[0], 0, half - 1)
        last = _checks.integer("the plateau's last t", plateau[1], first, half - 1)
        mean = masses.plateau([first, last]) if last > first else masses[first]
        mean.gamma_method()
        label = f"{label}: {mean}" if label else str(mean)

    ax = plt.subplots(layout="constrained")[1] if ax is None else ax
    times, values, errors = np.transpose(points)
    color = ax.errorbar(times, values, errors, fmt="o", markersize=4, capsize=3, label=label)[0].get_color()
    if plateau is not None:
        band = mean.value - mean.dvalue, mean.value + mean.dvalue
        ax.fill_between([first, last + 1], *band, color=color, alpha=0.25, linewidth=0)
    ax.set(xlabel="$t / a$", ylabel=r"$a\,m_\mathrm{eff}$", xlim=(0, half))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    if label:
        ax.legend()
    return ax
