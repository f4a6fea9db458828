"""Eigenvalues by thick-restart Lanczos (Wu and Simon, 2000), on a Chebyshev polynomial of the operator."""

import math

import numpy as np

from lqcd._fields.batched import set_sum
from lqcd._fields.vector import VectorField
from lqcd.solvers._basis import Basis
from lqcd.solvers._driver import Floats
from lqcd.solvers._modes import ModeSearch, Polynomial

GAIN = 3.0  # the polynomial is about cosh(GAIN) at the lowest eigenvalue
MAX_DEGREE = 100


def _damping(lowest: float, cut: float, highest: float) -> Polynomial:
    if not lowest < cut < highest:
        return Polynomial()
    return Polynomial.damping(cut, highest).reaching(GAIN, lowest, MAX_DEGREE)


class Lanczos:
    """`projected` is the polynomial of sign * op in the first `size` columns of `basis`."""

    def __init__(self, search: ModeSearch, size: int) -> None:
        self.search, self.space, self.size = search, search.space, size
        self.basis = Basis(self.space, self.space.zeros(size + 1, precision=search.precision))
        self.projected = np.zeros((size, size), complex)
        self.polynomial = Polynomial()
        self.append(0, search.random_columns(1))

    def filtered(self, v: VectorField) -> VectorField:
        degree, centre, radius = self.polynomial
        earlier = None
        for _ in range(degree):
            image, factor = self.search.apply(v), (1 if earlier is None else 2) / radius
            set_sum(image, -self.search.sign * factor, image, centre * factor, v)
            earlier, v = v, image if earlier is None else set_sum(image, 1, image, -1, earlier)
        return v

    def append(self, j: int, w: VectorField) -> tuple[np.ndarray, float]:
        """Makes column j from w. Returns w's components along the earlier columns, and along the new one."""
        earlier, overlaps = self.basis.head(j), np.zeros(j, complex)
        for _ in range(2 if j else 0):
            found = earlier.overlaps(w)
            earlier.add_to(w, -found)
            overlaps += found[0]
        norm = math.sqrt(w.norm2())
        if norm <= self.search.noise * np.linalg.norm(overlaps):  # the columns span an invariant space
            self.append(j, self.search.random_columns(1))
            return overlaps, 0.0
        set_sum(self.basis.columns(j, 1), 1 / norm, w)
        return overlaps, norm

    def cycle(self, kept: int, keep: int) -> tuple[Floats, float]:
        """Fills the basis from column `kept` on, then shrinks it to the `keep` best Ritz vectors and the next
        direction. Returns the polynomial's Ritz values, descending, and the norm of what lay outside."""
        outside = 0.0
        for j in range(kept, self.size):
            overlaps, outside = self.append(j + 1, self.filtered(self.basis.columns(j, 1)))
            self.projected[: j + 1, j] = overlaps
        values, vectors = np.linalg.eigh(-self.projected, "U")
        self.basis.columns(0, keep)[...] = self.basis.head(self.size).combinations(vectors.T[:keep])
        self.basis.columns(keep, 1)[...] = self.basis.columns(self.size, 1)
        self.projected[:keep, :keep] = np.diag(-values[:keep])
        return -values, outside

    def rayleigh_quotients(self, count: int) -> tuple[Floats, Floats]:
        """The eigenvalue that each of the first columns stands for, and its true residual."""
        values, residuals = np.empty(count), np.empty(count)
        for j in range(count):
            v = self.basis.columns(j, 1)
            image = self.search.apply(v)
            values[j] = v.vdot(image).real / v.norm2()
            residuals[j] = self.space.norms(set_sum(image, 1, image, -values[j], v))[0]
        return self.search.sign * values, residuals


def lanczos_modes(search: ModeSearch) -> tuple[Floats, VectorField]:
    """The wanted eigenvalues of sign * op, and a field whose first columns are their vectors."""
    k = search.k
    keep = k + max(4, k // 4)
    kept, highest, norm, candidates = 0, math.nan, math.nan, None
    lanczos = Lanczos(search, 2 * keep + 12)
    while True:
        ritz, outside = lanczos.cycle(kept, keep)
        if math.isnan(highest):  # the first polynomial is -x
            highest, norm = outside - ritz[-1], np.abs(ritz).max()
        values, residuals = lanczos.rayleigh_quotients(keep)
        allowed = search.allowed(values, norm, lanczos.size)
        converged = (residuals[:k] <= allowed).all()
        if converged and (k == 1 or (candidates is not None and (values[:k] >= candidates).all())):
            return values[:k], lanczos.basis.field
        search.go_on(values, residuals, allowed)
        better, kept = _damping(values.min(), values.max(), highest), keep
        if converged:  # one starting vector finds a repeated eigenvalue only once, so try another
            candidates, kept = values[:k] - allowed, k
            lanczos.append(k, search.random_columns(1))
        elif candidates is None and better.degree > 1.5 * lanczos.polynomial.degree:
            lanczos.polynomial, kept = better, 0
            lanczos.append(0, lanczos.basis.head(keep).combinations(np.ones((1, keep))))
