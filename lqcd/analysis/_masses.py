"""Masses from the plateaus of effective masses, and their plots."""

import matplotlib.pyplot as plt
import numpy as np
import pyerrors
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from lqcd import _checks


def _effective_masses(correlator: pyerrors.Corr, variant: str) -> pyerrors.Corr:
    _checks.one_of("variant", variant, ("cosh", "sinh", "log"))
    masses = _checks.instance("correlator", correlator, pyerrors.Corr).m_eff(variant)
    masses.gamma_method()
    return masses


def _plateau_mean(masses: pyerrors.Corr, plateau: tuple[int, int]) -> pyerrors.Obs:
    first, last = plateau
    _checks.integer("the plateau's first t", first, 0, masses.T // 2 - 1)
    _checks.integer("the plateau's last t", last, first, masses.T // 2 - 1)
    for t in range(first, last + 1):
        if masses[t] is None:
            raise ValueError(f"the correlator has no effective mass at t = {t}; end the plateau before that")
    mean = masses.fit(lambda a, t: a[0], [int(first), int(last)], silent=True)[0]
    mean.gamma_method()
    return mean


def mass(correlator: pyerrors.Corr, plateau: tuple[int, int], *, variant: str = "cosh") -> pyerrors.Obs:
    """The weighted mean of the masses that follow from C(t) / C(t + 1), for t in `plateau` (first, last).

    `variant` is "cosh" for a periodic correlator, "sinh" for an antiperiodic one, or "log" for one that only
    decays. The source must be at t = 0; `correlator.roll(-t)` moves it there.
    """
    return _plateau_mean(_effective_masses(correlator, variant), plateau)


def plot_effective_mass(
    correlator: pyerrors.Corr,
    *,
    variant: str = "cosh",
    plateau: tuple[int, int] | None = None,
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plots the mass that follows from C(t) / C(t + 1), at t + 1/2, up to the middle of the lattice.

    The `mass` over the `plateau` is drawn as a band and shown in the legend. Points that are undefined, or
    whose error exceeds half their value, are left out. To overlay correlators, pass the result as `ax`.
    """
    masses, half = _effective_masses(correlator, variant), correlator.T // 2
    known = [(t, masses[t]) for t in range(half) if masses[t] is not None]
    points = [(t + 0.5, m.value, m.dvalue) for t, m in known if m.dvalue < m.value / 2]
    if not points:
        raise ValueError("no effective mass stands out from its error; the correlator needs more samples")
    if plateau is not None:
        mean = _plateau_mean(masses, plateau)
        label = f"{label}: {mean}" if label else str(mean)

    ax = plt.subplots(layout="constrained")[1] if ax is None else ax
    times, values, errors = np.transpose(points)
    color = ax.errorbar(times, values, errors, fmt="o", markersize=4, capsize=3, label=label)[0].get_color()
    if plateau is not None:
        band = mean.value - mean.dvalue, mean.value + mean.dvalue
        ax.fill_between([plateau[0], plateau[1] + 1], *band, color=color, alpha=0.25, linewidth=0)
    ax.set(xlabel="$t / a$", ylabel=r"$a\,m_\mathrm{eff}$", xlim=(0, half))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    if label:
        ax.legend()
    return ax
