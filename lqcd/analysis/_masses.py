"""Masses from the plateaus of effective masses, and their plots."""

import matplotlib.pyplot as plt
import numpy as np
import pyerrors
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from lqcd._runtime import checks
from lqcd.analysis._effective_mass import effective_mass


def _latest_time(correlator: pyerrors.Corr, variant: str) -> int:
    """The last t that has an effective mass."""
    checks.one_of("variant", variant, ("cosh", "sinh", "log"))
    if checks.instance("correlator", correlator, pyerrors.Corr).N != 1:
        raise ValueError("the correlator is a matrix; choose an entry with item(), or use projected()")
    return int(correlator.T - 2 if variant == "log" else correlator.T // 2 - 1)


def mass(correlator: pyerrors.Corr, plateau: tuple[int, int], *, variant: str = "cosh") -> pyerrors.Obs:
    """The weighted mean of the masses that follow from C(t) / C(t + 1), for t in `plateau` (first, last).

    `variant` is "cosh" for a periodic correlator, "sinh" for an antiperiodic one, or "log" for one that only
    decays, whose plateau may go beyond T / 2. The source must be at t = 0; `correlator.roll(-t)` moves it
    there. Raises ValueError if no mass gives the ratio on some slice of the plateau.
    """
    latest, (first, last) = _latest_time(correlator, variant), plateau
    first = checks.integer("the plateau's first t", first, 0, latest)
    last = checks.integer("the plateau's last t", last, first, latest)
    if variant == "sinh" and 2 * (last + 1) == correlator.T and first < last:
        last -= 1  # sinh is zero at T / 2 for every mass.
    masses = []
    for t in range(first, last + 1):
        if (found := effective_mass(correlator, t, variant)) is None:
            raise ValueError(
                f"the correlator has no effective mass at t = {t}, as no mass gives its C({t}) / C({t + 1}) "
                f"with variant={variant!r}; end the plateau before that"
            )
        masses.append(found)
    errors = np.array([found.dvalue for found in masses])
    weights = (errors.min() / errors) ** 2 if errors.all() else 1.0 * (errors == 0)
    mean = np.dot(weights / weights.sum(), masses)
    mean.gamma_method()
    return mean


def plot_effective_mass(
    correlator: pyerrors.Corr,
    *,
    variant: str = "cosh",
    plateau: tuple[int, int] | None = None,
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plots the mass that follows from C(t) / C(t + 1), at t + 1/2, up to T / 2 or the plateau's end.

    The `mass` over the `plateau` is drawn as a band and shown in the legend. Points that are undefined, or
    whose error exceeds half their value, are left out. To overlay correlators, pass the result as `ax`.
    """
    end = min(_latest_time(correlator, variant) + 1, correlator.T // 2)
    if plateau is not None:
        mean, end = mass(correlator, plateau, variant=variant), max(end, plateau[1] + 1)
        label = f"{label}: {mean}" if label else str(mean)
    masses = [(t, effective_mass(correlator, t, variant)) for t in range(end)]
    points = [(t + 0.5, m.value, m.dvalue) for t, m in masses if m is not None and m.dvalue < m.value / 2]
    if not points:
        raise ValueError("no effective mass stands out from its error; the correlator needs more samples")

    ax = plt.subplots(layout="constrained")[1] if ax is None else ax
    times, values, errors = np.transpose(points)
    color = ax.errorbar(times, values, errors, fmt="o", markersize=4, capsize=3, label=label)[0].get_color()
    if plateau is not None:
        band = mean.value - mean.dvalue, mean.value + mean.dvalue
        ax.fill_between([plateau[0], plateau[1] + 1], *band, color=color, alpha=0.25, linewidth=0)
    ax.set(xlabel="$t / a$", ylabel=r"$a\,m_\mathrm{eff}$", xlim=(0, end))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    if label:
        ax.legend()
    return ax
