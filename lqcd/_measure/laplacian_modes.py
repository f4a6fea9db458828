"""The Laplacian's low modes, by subspace iteration with Chebyshev filters.

The Laplacian keeps to a time slice, so one batch of colour vectors holds a subspace for every slice. Each
slice has its own polynomial and its own small eigenproblem. Arrays here are (column, global t).
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lqcd._fields import storage as stored
from lqcd._fields.base import storage_of
from lqcd._fields.batched import view
from lqcd._fields.color import ColorField
from lqcd._fields.slice_algebra import slice_combinations, slice_overlaps
from lqcd._fields.slices import over_ranks, scale_slices, slice_norms
from lqcd._gauge.field import GaugeField
from lqcd._measure.laplacian import spatial_hops
from lqcd._runtime import checks, kernels
from lqcd._runtime.errors import ConvergenceError
from lqcd._runtime.long_work import long_work
from lqcd._runtime.random import Random, as_random
from lqcd._runtime.ranks import global_max, together
from lqcd.solvers._modes import NOISE, Polynomial

PANEL = 32  # columns that are filtered together
MOST_GAIN = 13.0  # the logarithm of what a round may gain on a mode; the Gram matrix has its square
SETTLING = 0.05  # below this residual a column is close to a mode
MAX_DEGREE = 300
LEAST_PROGRESS = 4.0  # a round that gains less on the worst residual shows that the subspace is too small
OVERSHOOT = 4.0  # a round aims this far below the residuals that are allowed
WELL_CONDITIONED = 10.0  # a Gram matrix from which orthonormal columns come out to rounding
MAX_ROUNDS = 50

Floats = NDArray[np.float64]
Matrices = NDArray[np.complex128]


def _top_of_spectrum(U: GaugeField) -> float:
    """12 for links in SU(3). Another link's norm is at most 1 + 3 times its distance from there."""
    distance = math.sqrt(
        global_max(U.lattice, kernels.su3_defect(U.lattice, 3, links=U, open_time=False)).max()
    )
    if not math.isfinite(distance):
        raise ValueError("the links hold NaN or infinity")
    return 12 + 18 * distance


def _ritz_pairs(gram: Matrices, projected: Matrices) -> tuple[Floats, Matrices, float]:
    """Solves projected v = value gram v for each slice, and estimates the worst condition of `gram`."""
    squares = np.einsum("tii->ti", gram)
    squares *= 1 + gram.shape[-1] * np.finfo(float).eps  # so that dependent columns do not end the search
    orthonormal = np.linalg.inv(np.linalg.cholesky(gram, upper=True))
    values, vectors = np.linalg.eigh(orthonormal.conj().mT @ projected @ orthonormal)
    return values, orthonormal @ vectors, (squares.real[..., None] * abs(orthonormal) ** 2).sum(axis=1).max()


class SliceSubspaces:
    """Columns that approach each slice's lowest modes, with their Ritz `values`."""

    def __init__(self, U: GaugeField, size: int, rng: Random) -> None:
        self.U, self.rng, self.dimension = U, rng, 3 * math.prod(U.lattice.extents[:3])
        self.columns = ColorField.zeros(U.lattice, 0)
        self.grow(size)

    def __len__(self) -> int:
        return len(self.columns)

    def grow(self, size: int) -> None:
        """Adds random columns."""
        kept, lattice = self.columns, self.U.lattice
        self.columns = ColorField.gaussian(lattice, self.rng, min(4 * math.ceil(size / 4), self.dimension))
        stored.copy(lattice, storage_of(view(self.columns, kept.batch)), storage_of(kept))

    def panels(self, count: int) -> list[tuple[slice, ColorField]]:
        """The first columns in parts, in the same memory."""
        parts = [slice(first, min(first + PANEL, count)) for first in range(0, count, PANEL)]
        return [(part, view(self.columns, (part.stop - part.start,), part.start)) for part in parts]

    def rayleigh_ritz(self) -> float:
        """Turns the columns into Ritz vectors. Returns about how ill-conditioned they were."""
        lattice, size = self.U.lattice, len(self)
        own = lattice.local_slices[0]
        gram, projected = matrices = np.zeros((2, lattice.local_shape[0], size, size), complex)
        for part, x in self.panels(size):
            head = view(self.columns, (part.stop,))
            for matrix, right in zip(matrices, (x, spatial_hops(self.U, x, (-1, 6, 0))), strict=True):
                matrix[:, : part.stop, part] = slice_overlaps(head, right)[..., own].transpose(2, 0, 1)
                matrix[:, part, : part.start] = matrix[:, : part.start, part].conj().mT
        with together(lattice):
            values, vectors, condition = _ritz_pairs(gram, projected)
        factors = np.zeros((lattice.shape[0], size, size), complex)
        factors[own] = vectors
        self.columns = slice_combinations(self.columns, factors.transpose(1, 2, 0))
        self.values = over_ranks(lattice, values.T) / math.prod(lattice.grid[:3])
        return float(global_max(lattice, np.array([condition]))[0])

    def residuals(self, k: int) -> Floats:
        norms = []
        for part, x in self.panels(k):
            multiples = x.copy()
            scale_slices(multiples, self.values[part])
            norms.append(slice_norms(spatial_hops(self.U, x, (-1, 6, -1), multiples)))
        return np.concatenate(norms)

    def filter(self, x: ColorField, polynomial: Polynomial) -> None:
        """x = T(Laplacian) x, by T_n+1 = 2 a T_n - T_n-1 with a = (centre - 6 + hops) / radius."""
        degree, centre, radius = polynomial
        of_hops, of_source = 1 / np.asarray(radius), (centre - 6) / np.asarray(radius)
        weights = np.stack([2 * of_hops, 2 * of_source, -np.ones_like(of_hops)], axis=1)
        earlier, current = x, spatial_hops(self.U, x, weights / 2)
        for _ in range(degree - 1):
            earlier, current = current, spatial_hops(self.U, current, weights, earlier)
        stored.copy(x.lattice, storage_of(x), storage_of(current))

    def improve(self, residuals: Floats, excess: Floats, top: float) -> None:
        """Filters as far as the wanted columns need, whose residuals are `excess` times too large."""
        values, k = self.values, len(excess)
        cuts: Any = np.minimum(values[-1], 0.99 * top)
        polynomial = Polynomial.damping(cuts, top)
        # Early Ritz values lie well above their eigenvalues. A mode that has settled is nearly absent from
        # the other columns, and may gain more.
        growth = polynomial.growth(np.maximum(values[:k] - 3 * residuals, 12 - top))
        room = MOST_GAIN - np.log(np.clip(residuals / SETTLING, 1e-6, 1))
        most = min((room / np.maximum(growth, 1e-9)).min(), MAX_DEGREE)
        gains = np.where(excess > 1, np.log(OVERSHOOT * np.maximum(excess, 1)), 0)
        needed = (gains / np.maximum(polynomial.growth(values[:k]), 1e-9)).max(axis=1)
        degrees = np.minimum(np.append(needed, np.full(len(self) - k, needed.max())), most)
        for part, x in self.panels(len(self)):
            if degree := math.ceil(degrees[part].max()):
                self.filter(x, polynomial._replace(degree=degree))


def laplacian_modes(
    U: GaugeField, k: int, *, rtol: float = 1e-8, rng: Random | int = 0, progress: bool = True
) -> tuple[Floats, ColorField]:
    """The lowest k eigenvalues of `Laplacian(U)` on each time slice, and their vectors.

    The values are an ascending array (k, t). The modes have batch (k,) and are orthonormal on each slice.
    Each residual is at most `rtol` times its eigenvalue, or what rounding leaves. `rng` gives the start.
    """
    lattice = checks.instance("U", U, GaugeField).lattice
    with long_work(lattice, "Laplacian modes", progress, unit="round", same={"k": k, "rtol": rtol}) as work:
        k, rtol = checks.integer("k", k, 1, 3 * math.prod(lattice.extents[:3])), checks.positive("rtol", rtol)
        links = U.convert(precision="double")
        top, subspaces = _top_of_spectrum(links), SliceSubspaces(links, k + max(k // 2, 8), as_random(rng))
        before = math.inf
        for _ in range(MAX_ROUNDS):
            condition, values = subspaces.rayleigh_ritz(), subspaces.values[:k]
            floor = NOISE * stored.ROUNDING["double"] * top * len(subspaces) ** 0.5
            residuals = subspaces.residuals(k)
            excess, worst = residuals / np.maximum(rtol * np.abs(values), floor), residuals.max()
            work.advance(converged=f"{(excess <= 1).all(axis=1).sum()}/{k}")
            if excess.max() <= 1 and condition < WELL_CONDITIONED:
                modes = view(subspaces.columns, (k,))
                return values.copy(), modes.convert(precision=U.precision)
            if excess.max() <= 1 or len(subspaces) == subspaces.dimension:
                continue
            stalled, before = worst > before / LEAST_PROGRESS and worst < SETTLING, worst
            subspaces.improve(residuals, excess, top)
            if stalled:
                subspaces.grow(len(subspaces) * 3 // 2)
                before = math.inf
        raise ConvergenceError(f"a residual is still {worst:.1e} after {MAX_ROUNDS} rounds", (values, None))
