"""Many eigenvalues by subspace iteration with Chebyshev filters, in batches and in low precision.

Each round multiplies all columns by a polynomial of the operator that damps the unwanted modes, and then
takes the Ritz vectors of their span. For a Ritz pair with op x = value x + r, the product is

    T(op) x = T(value) x + z,

where z is linear in r. Only z is computed in low precision, so rounding errors shrink with the residual.
"""

import math

import numpy as np
from numpy.typing import NDArray

from lqcd._fields import storage as stored
from lqcd._fields.base import empty_like, storage_of
from lqcd._fields.vector import VectorField
from lqcd._runtime import kernels
from lqcd.solvers._basis import Basis
from lqcd.solvers._driver import Floats
from lqcd.solvers._lanczos import Lanczos
from lqcd.solvers._modes import ModeSearch, Polynomial

PANEL = 16  # columns that are filtered together
SPARE = 0.5  # columns beyond the wanted ones, as a fraction of them; they open a gap to the damped modes
BOUNDING_STEPS = 24  # of Lanczos, for the ends of the spectrum
# The logarithm of the most that one round gains on the lowest mode. Rounding grows as much along that mode.
MOST_GAIN = {"half": 9.0, "single": 12.0}
MAX_DEGREE = 400
OVERSHOOT = 4.0  # a round aims this far below the residuals that are allowed
HALF_RESOLVES = 20  # gaps of this many of its roundings of the operator's norm
PATIENCE = 3  # rounds that hardly help, before the search is given up
WELL_CONDITIONED = 1e3  # a Gram matrix from which orthonormal columns come out to rounding


def _ends_of_spectrum(search: ModeSearch) -> tuple[float, float]:
    """A rough value for the lowest eigenvalue, and a likely bound on the highest."""
    ritz, _ = Lanczos(search, BOUNDING_STEPS).cycle(0, 1)
    lowest, highest = -float(ritz[0]), -float(ritz[-1])
    return lowest, highest + 0.03 * (highest - lowest)


class Subspace:
    """Columns that approach the lowest modes of sign * op, with their Ritz `values` and `residuals`."""

    def __init__(self, search: ModeSearch) -> None:
        self.search, self.space = search, search.space
        self.size = PANEL * math.ceil((1 + SPARE) * search.k / PANEL)
        self.panels = [slice(first, first + PANEL) for first in range(0, self.size, PANEL)]
        self.basis = Basis(self.space, search.random_columns(self.size))
        self.values, self.residuals = np.zeros(self.size), np.zeros(self.size)
        self._residual_fields: list[VectorField] = []  # of op itself, for each panel, in single precision

    def _columns(self, panel: slice) -> VectorField:
        return self.basis.columns(panel.start, PANEL)

    def _combine(
        self,
        out: VectorField,
        image: tuple[float, VectorField],
        source: tuple[Floats, VectorField],
        current: tuple[float, VectorField | None] = (0, None),
        earlier: VectorField | None = None,
    ) -> VectorField:
        """The sum of three multiples, less `earlier`. The source has a factor for each column."""
        kernels.chebyshev_step(
            out.lattice,
            storage_of(out).items,
            storage_of(out).parity,
            out=out,
            image=image[1],
            current=current[1],
            earlier=earlier,
            source=source[1],
            of_image=image[0],
            of_current=current[0],
            of_source=np.ascontiguousarray(source[0], float),
            group=self.space.group,
        )
        return out

    def _projections(self) -> NDArray[np.complex128]:
        """The upper triangles of X† X and X† (sign op) X."""
        matrices = np.zeros((2, self.size, self.size), complex)
        matrices[0] = self.basis.overlaps(self.basis.field).T
        for panel in self.panels:
            head, x = self.basis.head(panel.stop), self._columns(panel)
            matrices[1, : panel.stop, panel] = self.search.sign * head.overlaps(self.search.apply(x)).T
        return matrices

    def rayleigh_ritz(self) -> float:
        """Turns the columns into Ritz vectors. Returns how ill-conditioned they were, or inf if too much."""
        self._residual_fields = []
        upper = np.triu(self._projections())
        gram, projected = upper + np.triu(upper, 1).conj().swapaxes(1, 2)
        if not np.isfinite(upper).all() or not gram.diagonal().all():
            return math.inf
        scales = gram.diagonal().real ** -0.5
        sizes, axes = np.linalg.eigh(scales[:, None] * gram * scales)
        if not sizes[0] > self.search.noise * sizes[-1]:
            return math.inf
        orthonormal = scales[:, None] * axes / np.sqrt(sizes)
        self.values, vectors = np.linalg.eigh(orthonormal.conj().T @ projected @ orthonormal)
        self.basis = Basis(self.space, self.basis.combinations((orthonormal @ vectors).T))
        for panel in self.panels:
            x = self._columns(panel)
            r = self.search.apply(x)
            self._combine(r, (self.search.sign, r), (-self.values[panel], x))
            self.residuals[panel] = self.space.norms(r)
            self._residual_fields.append(r.convert(precision="single"))
        return float(sizes[-1] / sizes[0])

    def filter(self, panel: slice, polynomial: Polynomial, precision: str) -> None:
        """x = T(sign op) x. With t = (centre - sign op) / radius, the z of each degree n obey

        z[n + 1] = 2 t z[n] - z[n - 1] - 2 T_n(value) r / radius,  z[0] = 0,  z[1] = -r / radius.
        """
        degree, centre, radius = polynomial
        r, t = self._residual_fields[panel.start // PANEL], polynomial.argument(self.values[panel])
        r = r if r.precision == precision else r.convert(precision=precision)
        earlier_factors, factors = np.ones(PANEL), t
        earlier, z = None, self._combine(empty_like(r), (0, r), (-earlier_factors / radius, r))
        for _ in range(degree - 1):
            image = self.search.apply(z)
            of_image, source = -2 * self.search.sign / radius, (-2 * factors / radius, r)
            earlier, z = z, self._combine(image, (of_image, image), source, (2 * centre / radius, z), earlier)
            earlier_factors, factors = factors, 2 * t * factors - earlier_factors
        x = self._columns(panel)
        self._combine(x, (1, z), (factors, x))


def _degrees(subspace: Subspace, polynomial: Polynomial, allowed: Floats) -> list[int]:
    """For each panel, the degree that its residuals need, up to the polynomial's own.

    The spare columns get the most of any, since the wanted ones are only as free of their modes as they are.
    """
    k, values = allowed.size, subspace.values
    gains = np.log(np.maximum(OVERSHOOT * subspace.residuals[:k] / allowed, 1))
    needed = np.where(
        subspace.residuals[:k] > allowed, gains / np.maximum(polynomial.growth(values[:k]), 1e-9), 0
    )
    needed = np.append(needed, np.full(subspace.size - k, needed.max()))
    return [min(math.ceil(needed[panel].max()), polynomial.degree) for panel in subspace.panels]


def subspace_modes(search: ModeSearch, sloppy: str) -> tuple[Floats, VectorField] | None:
    """The wanted eigenvalues of sign * op, and a field whose first columns are their vectors.

    It gives up with None where it makes no headway, as when the spare columns end within a cluster.
    """
    lowest, highest = _ends_of_spectrum(search)
    subspace, k = Subspace(search), search.k
    norm, best, idle_rounds = max(abs(lowest), abs(highest)), math.inf, 0
    while math.isfinite(condition := subspace.rayleigh_ritz()) and idle_rounds < PATIENCE:
        values, residuals = subspace.values, subspace.residuals
        allowed = search.allowed(values, norm, subspace.size)
        if (residuals[:k] <= allowed).all():
            if condition < WELL_CONDITIONED:
                return values[:k], subspace.basis.field
            idle_rounds += 1
            continue
        search.go_on(values, residuals, allowed)
        worst = residuals[:k][residuals[:k] > allowed].max()
        if worst > best / 2:
            idle_rounds, sloppy = idle_rounds + 1, "single"
        best, lowest, cut = min(best, worst), min(lowest, values[0]), values[-1]
        highest = max(highest, (values + residuals).max())
        if not lowest < cut < highest:
            break
        resolved = cut - lowest > HALF_RESOLVES * stored.ROUNDING["half"] * norm
        precision = sloppy if resolved else "single"
        polynomial = Polynomial.damping(cut, highest).reaching(MOST_GAIN[precision], lowest, MAX_DEGREE)
        for panel, degree in zip(subspace.panels, _degrees(subspace, polynomial, allowed), strict=True):
            if degree:
                subspace.filter(panel, polynomial._replace(degree=degree), precision)
    return None
