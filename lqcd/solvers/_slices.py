"""Making a solution right on every time slice, however small it is there.

A global residual says nothing about the slices far from the source, where a heavy quark's solution is smaller
still. The error on slice t is sum_s G(t, s) r(s), and the inverse G falls as the solution x does. So where
|r(s)| <= f |x(s)| on every slice, that error is at most about f T |x(t)|.

Slices that miss this bound are solved again, with the residual of all others left out and the rest scaled to
norm 1. The rounding errors of the large slices then set no limit to the small ones.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lqcd._fields import storage as stored
from lqcd._fields.base import empty_like, storage_of, zeros_like
from lqcd._fields.batched import view
from lqcd._fields.slices import scale_slices, slice_norms
from lqcd._fields.vector import VectorField
from lqcd.solvers._driver import Driver, Floats, Solve, System

DEFAULT_SLICE_RTOL = 1e-5
ROUNDINGS = 10  # what computing a residual leaves of it, in roundings of x
# The least and the most by which one pass reduces its residual.
SHALLOWEST, DEEPEST = 0.1, {"double": 1e-8, "single": 1e-3}

ResidualParts = Callable[[VectorField, VectorField], Iterator[VectorField]]  # of x and b, on disjoint sites


class SliceRefinement:
    """Improves a system that meets its targets already. Arrays are (column, member of its group, t)."""

    def __init__(
        self,
        driver: Driver,
        system: System,
        residual_parts: ResidualParts,
        slice_rtol: float,
    ) -> None:
        self._driver, self._system, self._residual_parts = driver, system, residual_parts
        slices, precision = system.b.lattice.shape[0], system.b.precision
        self._shape = (system.norms.size, driver.space.group, slices)
        self._fraction = max(slice_rtol / (2 * slices), ROUNDINGS * stored.ROUNDING[precision])
        self._rounding = np.zeros(self._shape)  # residuals that a pass could not reduce
        self._measure()

    def _norms(self, field: VectorField) -> Floats:
        return slice_norms(field).reshape(self._shape)

    def _measure(self) -> None:
        _, x, b, *_ = self._system
        self._residuals = np.hypot.reduce(list(map(self._norms, self._residual_parts(x, b))))
        self._allowed = self._fraction * self._norms(x)

    def column_residuals(self) -> Floats:
        return np.hypot.reduce(self._residuals, axis=(1, 2))

    def _unsettled(self) -> NDArray[np.bool_]:
        missed_target = (self.column_residuals() > self._system.targets)[:, None, None]
        return ((self._residuals > self._allowed) | missed_target) & (self._residuals > self._rounding)

    def _per_item(self, values: NDArray[Any]) -> NDArray[Any]:
        return np.broadcast_to(values, self._shape).reshape(*self._system.b.batch, -1)

    def _correct(self, unsettled: NDArray[np.bool_], solve: Solve) -> bool:
        """One pass. Returns whether it came closer."""
        op, x, b, norms, *_ = self._system
        before = self._residuals
        sizes = np.hypot.reduce(np.where(unsettled, before, 0), axis=(1, 2), keepdims=True)
        active, scales = sizes.ravel() > 0, np.where(sizes > 0, sizes, 1)
        needed = np.where(unsettled, self._allowed, np.inf).min(axis=(1, 2)) / scales.ravel()
        targets = np.clip(needed, DEEPEST[b.precision], SHALLOWEST)

        source, correction = empty_like(b), zeros_like(b)
        for part in self._residual_parts(x, b):
            view(source, parity=storage_of(part).parity)[...] = part
        scale_slices(source, self._per_item(unsettled / scales))
        history = self._driver.history
        start = len(history)
        reached = solve(System(op, correction, source, active.astype(float), targets, False))
        history[start:] = np.multiply(history[start:], (sizes.ravel()[active] / norms[active]).max()).tolist()
        if not (reached < 0.5).all():
            return False
        scale_slices(correction, self._per_item(sizes))
        x += correction
        self._measure()
        stuck = unsettled & (self._residuals > np.maximum(before / 2, 4 * reached[:, None, None] * sizes))
        self._rounding[stuck] = 4 * self._residuals[stuck]
        return True

    def settle(self, solve: Solve) -> list[int]:
        """Makes passes with `solve`. Returns the slices left wrong."""
        while (unsettled := self._unsettled()).any():
            if not self._correct(unsettled, solve):
                break
        return np.flatnonzero(unsettled.any(axis=(0, 1))).tolist()
