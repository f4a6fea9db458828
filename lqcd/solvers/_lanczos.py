"""Eigenvalues by thick-restart Lanczos (Wu and Simon, 2000), on a Chebyshev polynomial of the operator."""

import math
from typing import Any, NamedTuple

import numpy as np

from lqcd._fields import storage as stored
from lqcd._fields.batched import set_sum
from lqcd._fields.vector import VectorField
from lqcd._operators.operator import Operator, act, precision_of, space_of
from lqcd._runtime import checks
from lqcd._runtime.errors import ConvergenceError
from lqcd._runtime.long_work import long_work
from lqcd._runtime.random import Random, as_random
from lqcd.solvers._basis import Basis
from lqcd.solvers._driver import Floats
from lqcd.solvers._solution import Solution

DEFAULT_RTOL = {"double": 1e-8, "single": 1e-3}
NOISE = 100  # what rounding leaves of a residual, in roundings of the operator's norm
GAIN = 3.0  # the polynomial is about cosh(GAIN) at the lowest eigenvalue
MAX_DEGREE = 100


class Polynomial(NamedTuple):
    """T_degree((centre - x) / radius): at most 1 within the radius, and growing fast below it."""

    degree: int = 1
    centre: float = 0.0
    radius: float = 1.0

    @classmethod
    def damping(cls, lowest: float, cut: float, highest: float) -> "Polynomial":
        """The one that damps all from `cut` to `highest`."""
        if not lowest < cut < highest:
            return cls()
        degree = GAIN / 2 * math.sqrt((highest - cut) / (cut - lowest))
        return cls(min(math.ceil(degree), MAX_DEGREE), (highest + cut) / 2, (highest - cut) / 2)


class Lanczos:
    """The lowest modes of sign * op. `projected` is the polynomial in the first `size` columns of `basis`."""

    def __init__(self, op: Operator, sign: int, size: int, rng: Random) -> None:
        self.op, self.sign, self.size, self.rng = op, sign, size, rng
        self.space, self.precision = space_of(op), precision_of(op) or "double"
        self.noise = NOISE * stored.ROUNDING[self.precision]
        self.basis = Basis(self.space, self.space.zeros(size + 1, precision=self.precision))
        self.projected = np.zeros((size, size), complex)
        self.polynomial, self.applications = Polynomial(), 0

    def random_column(self) -> VectorField:
        return self.space.gaussian(self.rng, 1, precision=self.precision)

    def require_hermitian(self) -> None:
        x, y = self.random_column(), self.random_column()
        x_image, y_image = self.op @ x, self.op @ y
        scale = math.sqrt(x_image.norm2())  # of <y, op x> for random y
        if not math.isfinite(scale):
            raise ValueError("op gives NaN or overflows")
        if abs(y.vdot(x_image) - y_image.vdot(x)) > math.sqrt(self.noise) * scale:
            raise ValueError("op is not Hermitian; for singular values, pass op.H @ op")

    def filtered(self, v: VectorField) -> VectorField:
        degree, centre, radius = self.polynomial
        earlier = None
        for _ in range(degree):
            image, factor = act(self.op, v), (1 if earlier is None else 2) / radius
            set_sum(image, -self.sign * factor, image, centre * factor, v)
            earlier, v = v, image if earlier is None else set_sum(image, 1, image, -1, earlier)
        self.applications += degree
        return v

    def append(self, j: int, w: VectorField) -> tuple[np.ndarray, float]:
        """Makes column j from w. Returns w's components along the earlier columns, and along the new one."""
        earlier, overlaps = self.basis.head(j), np.zeros(j, complex)
        for _ in range(2 if j else 0):
            found = earlier.overlaps(w)
            earlier.add_to(w, -found)
            overlaps += found[0]
        norm = math.sqrt(w.norm2())
        if norm <= self.noise * np.linalg.norm(overlaps):  # the columns span an invariant space
            self.append(j, self.random_column())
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
            image = act(self.op, v)
            values[j] = v.vdot(image).real / v.norm2()
            residuals[j] = self.space.norms(set_sum(image, 1, image, -values[j], v))[0]
        self.applications += count
        return self.sign * values, residuals


def eigsh(
    op: Operator,
    k: int,
    which: str = "smallest",
    *,
    rtol: float | None = None,
    maxiter: int = 200000,
    seed: Random | int = 0,
    progress: bool = True,
) -> tuple[Floats, Any]:
    """The k "smallest" or "largest" eigenvalues of a Hermitian `op`, ascending, and their eigenvectors.

    The vectors are orthonormal, with batch (k,), or (k, 2) for a doublet. Each has |op v - value v| at most
    rtol |value|, or else at the level of rounding; `rtol` is by default 1e-8 in double and 1e-3 in single.
    After `maxiter` applications of `op` this raises ConvergenceError. It holds about 4 k + 30 vectors.
    """
    same = {"k": k, "which": which, "rtol": rtol, "maxiter": maxiter}
    with long_work(checks.instance("op", op, Operator).lattice, "eigsh", progress, same=same) as work:
        sign = 1 if checks.one_of("which", which, ("smallest", "largest")) == "smallest" else -1
        k = checks.integer("k", k, 1, space_of(op).dimension // 4)
        if (precision := precision_of(op) or "double") == "half":
            raise ValueError("eigsh needs an operator in double or single precision; convert its links")
        rtol = DEFAULT_RTOL[precision] if rtol is None else checks.positive("rtol", rtol)
        maxiter, keep = checks.integer("maxiter", maxiter, 0), k + max(4, k // 4)
        kept, highest, norm, candidates = 0, math.nan, math.nan, None
        lanczos = Lanczos(op, sign, 2 * keep + 12, as_random(seed))
        lanczos.require_hermitian()
        lanczos.append(0, lanczos.random_column())
        while True:
            ritz, outside = lanczos.cycle(kept, keep)
            if math.isnan(highest):  # the first polynomial is -x
                highest, norm = outside - ritz[-1], np.abs(ritz).max()
            values, residuals = lanczos.rayleigh_quotients(keep)
            allowed = np.maximum(rtol * np.abs(values[:k]), lanczos.noise * norm * lanczos.size**0.5)
            converged = (residuals[:k] <= allowed).all()
            if converged and (k == 1 or (candidates is not None and (values[:k] >= candidates).all())):
                break
            if lanczos.applications >= maxiter:
                worst = float((residuals[:k] / np.maximum(np.abs(values[:k]), allowed)).max())
                partial = Solution(None, lanczos.applications, worst, math.nan, np.empty(0))
                message = f"the residual is {worst:.2e} after {partial.iterations} applications of op"
                raise ConvergenceError(f"{message}, but rtol is {rtol:.2e}; raise maxiter", partial)
            work.show(converged=f"{(residuals[:k] <= allowed).sum()}/{k}")
            better, kept = Polynomial.damping(values.min(), values.max(), highest), keep
            if converged:  # one starting vector finds a repeated eigenvalue only once, so try another
                candidates, kept = values[:k] - allowed, k
                lanczos.append(k, lanczos.random_column())
            elif candidates is None and better.degree > 1.5 * lanczos.polynomial.degree:
                lanczos.polynomial, kept = better, 0
                lanczos.append(0, lanczos.basis.head(keep).combinations(np.ones((1, keep))))
    order = np.argsort(sign * values[:k])
    return sign * values[order], lanczos.basis.field[order]
