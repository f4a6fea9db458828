"""The Wilson flow, by the third-order Runge-Kutta scheme of arXiv:1006.4518."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lqcd._fields import storage as stored
from lqcd._fields.base import empty, empty_like
from lqcd._fields.matrix import MatrixField
from lqcd._fields.open_time import boundary_weight, central_slices
from lqcd._gauge.field import GaugeField
from lqcd._gauge.formulas import FLOW_STAGES
from lqcd._gauge.links import in_format_of
from lqcd._gauge.observables import densities, energy_and_charge
from lqcd._runtime import checks, core, kernels
from lqcd._runtime.errors import ConvergenceError
from lqcd._runtime.fork_safe import fork_waits
from lqcd._runtime.long_work import LongWork, long_work
from lqcd._runtime.ranks import global_max
from lqcd._runtime.tracing import traceable

MEASURED = ("times", "energy", "charge", "plaquette", "energy_slices", "charge_slices")
FIRST_STEP = 0.01
LARGEST_STEP = 0.15  # the fastest mode decays as exp(-16 t), and the scheme is stable up to 2.51 / 16
SMALLEST_STEP = 1e-7


def first_crossing(curve: Any, name: str, reference: float) -> float:
    """The first time at which a piecewise polynomial of SciPy's rises to the value `reference`."""
    with fork_waits:
        from scipy.optimize import brentq

    # Between two of these times the curve only rises or only falls, so no crossing can hide there.
    turns = curve.derivative().roots(extrapolate=False)
    times, end = np.union1d(curve.x, turns[np.isfinite(turns)]), curve.x[-1]
    reached = curve(times) >= checks.positive("reference", reference)
    if not reached.any():
        raise ValueError(
            f"{name} does not reach {reference:g} by t = {end:g}, where it is {curve(end):.3g}; "
            "call flow() with a larger time"
        )
    if reached[0]:
        raise ValueError(f"{name} has passed {reference:g} before the flow's first time, t = {times[0]:g}")
    after = reached.argmax()
    return float(brentq(lambda t: curve(t) - reference, times[after - 1], times[after], xtol=1e-15))


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Flow:
    """The clover `energy` E, the topological `charge` and the `plaquette` at each of the flow `times`.

    `times` starts at 0, and `U` holds the links at its end. If the flow was given `slices`, or time is open,
    `energy` is the mean over some time slices only. Then `energy_slices` has the mean of E on every slice and
    `charge_slices` the sum of the charge, both as (flow time, t).
    """

    times: NDArray[np.float64]
    energy: NDArray[np.float64]
    charge: NDArray[np.float64]
    plaquette: NDArray[np.float64]
    U: GaugeField
    energy_slices: NDArray[np.float64] | None = None
    charge_slices: NDArray[np.float64] | None = None

    def t0(self, reference: float = 0.3) -> float:
        """The first time at which t² E = `reference`, in units of a², from a cubic spline."""
        return first_crossing(t0_curve(self), "t² E", reference)

    def w0(self, reference: float = 0.3) -> float:
        """The root of the first time at which t d(t² E)/dt = `reference`, in units of a."""
        return math.sqrt(first_crossing(w0_curve(self), "t d(t² E)/dt", reference))

    def __repr__(self) -> str:
        t = self.times[-1]
        end = f"t² E = {t * t * self.energy[-1]:.4f} and Q = {self.charge[-1]:.3f}"
        return f"<Flow: {len(self.times) - 1} steps to t = {t:g}, where {end}>"


def t0_curve(history: Flow) -> Any:
    """t² E as a piecewise polynomial in t."""
    with fork_waits:
        from scipy.interpolate import CubicSpline

    if len(history.times) < 2:
        raise ValueError("this flow has taken no step; call flow() with a larger time")
    return CubicSpline(history.times, history.times**2 * history.energy)


def w0_curve(history: Flow) -> Any:
    """t d(t² E)/dt. On each interval, t is its start plus the polynomial's own variable."""
    with fork_waits:
        from scipy.interpolate import PPoly

    slope = t0_curve(history).derivative()
    product = np.pad(slope.c, ((0, 1), (0, 0))) + np.pad(slope.c * slope.x[:-1], ((1, 0), (0, 0)))
    return PPoly(product, slope.x)


def flow_step(links: GaugeField, step: float, drift: float = 0.0) -> tuple[GaugeField, float]:
    """The links a step later, and their largest distance |U - U'| / 9 from a second-order step.

    `drift` is that of `GaugeField._drift`. It is undone once a step, in the last stage.
    """
    lattice = links.lattice
    first, second = (
        empty(MatrixField, lattice, (4,), links.precision, reals=core.ALGEBRA_REALS) for _ in range(2)
    )
    stage = functools.partial(kernels.flow_stage, lattice, 4, inward=1 / boundary_weight(links.open_time))
    others: list[dict[str, Any]] = [
        {"exponent": first, "drift": 0},
        {"previous": first, "exponent": second, "drift": 0},
        {"previous": second, "first": first, "drift": drift},
    ]
    for (weight, carry), members in zip(FLOW_STAGES, others, strict=True):
        start, links = links, empty_like(links)
        squares = stage(out=links, links=start, weight=weight * step, carry=carry, **members)
    return links, math.sqrt(global_max(lattice, squares).max()) / 9


def averaged_slices(U: GaugeField, slices: Sequence[int] | None) -> list[int] | None:
    """The time slices whose energy a flow takes, or None if it is the whole lattice's."""
    if slices is None:
        return list(central_slices(U.lattice)) if U.open_time else None
    if not np.iterable(slices) or not (listed := list(slices)):
        raise ValueError(f"slices must be one or more time slices, such as range(20, 44), not {slices!r}")
    return [checks.integer("a time slice", t, 0, U.lattice.extents[3] - 1) for t in listed]


def measured(links: GaugeField, time: float, slices: list[int] | None) -> tuple[Any, ...]:
    """A row of Flow's arrays, in the order of MEASURED."""
    plaquette = links.plaquette(weighted=True).total
    if slices is None:
        return time, *energy_and_charge(links), plaquette
    energies, charges = (density.slice_sums().real for density in densities(links))
    energies = energies / math.prod(links.lattice.extents[:3])
    return time, energies[slices].mean(), charges.sum(), plaquette, energies, charges


def _step_end(now: float, size: float, time: float, fixed_count: int | None) -> float:
    """Where a step ends. With fixed steps that is a multiple of their size, so that no rounding adds up."""
    later = now + size if fixed_count is None else fixed_count * size
    return float(time) if later > time - 1e-6 * size else later


def fixed_times(time: float, step: float) -> NDArray[np.float64]:
    times, size, end = [0.0], checks.positive("step", step), checks.real("time", time)
    while times[-1] < end:
        times.append(_step_end(times[-1], size, end, len(times)))
    return np.array(times)


@traceable
def flow(
    U: GaugeField,
    time: float,
    *,
    step: float | None = None,
    tol: float = 1e-5,
    progress: bool = True,
    slices: Sequence[int] | None = None,
) -> Flow:
    """Integrates dU/dt = Z(U) U, the gradient flow of the Wilson action, from 0 to `time`.

    Each step is chosen so that on every link |U - U'| / 9 stays below `tol`, where U' is the result of a
    second-order step and |.| the Frobenius norm. A fixed `step` is used as it is, except that the last one
    ends at `time`; beyond 0.15 it is unstable. Observables are measured after every step.

    The energy, and so t0, is that of the time `slices`: by default of all, or under open time of the middle
    half.
    """
    lattice = checks.instance("U", U, GaugeField).lattice
    same = {"time": time, "step": step, "tol": tol, "slices": slices}
    with long_work(lattice, "flow", progress, total=100, unit="%", same=same) as work:
        return _integrate(U, time, step, tol, averaged_slices(U, slices), work)


def _integrate(
    U: GaugeField, time: float, step: float | None, tol: float, slices: list[int] | None, work: LongWork
) -> Flow:
    links = U._for_updates()
    if checks.real("time", time) < 0:
        raise ValueError(f"time must not be negative, as the flow only runs forwards; it is {time}")
    if checks.positive("tol", tol) < stored.ROUNDING[links.precision] and step is None:
        raise ValueError(f"tol = {tol:g} is below the rounding of {links.precision} precision; raise it")
    size = FIRST_STEP if step is None else checks.positive("step", step)

    now, rows = 0.0, [measured(links, 0.0, slices)]

    def result() -> Flow:
        times, energy, charge, plaquette, *by_slice = map(np.array, zip(*rows, strict=True))
        return Flow(times, energy, charge, plaquette, in_format_of(links, U) if now else U, *by_slice)

    while now < time:
        later = _step_end(now, size, time, None if step is None else len(rows))
        size_taken = later - now
        flowed, distance = flow_step(links, size_taken, U._drift)
        if step is None:
            growth = 0.9 * (tol / distance) ** (1 / 3) if distance else 2
            size = min(size_taken * min(growth, 2), LARGEST_STEP)
        if step is not None or distance <= tol:
            links, now = flowed, later
            rows.append(measured(links, now, slices))
            work.show(round(100 * now / time) - round(100 * rows[-2][0] / time))
        elif not size > SMALLEST_STEP:
            raise ConvergenceError(
                f"at t = {now:g} the flow finds no step that meets tol = {tol:g}; "
                "raise tol, and check that the links are in SU(3)",
                result(),
            )
    return result()
