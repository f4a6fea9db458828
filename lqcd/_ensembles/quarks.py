"""What all quark terms share, and two degenerate flavours.

det M = det A_odd det N, with the even-odd operator N = A - kappa² H A⁻¹ H. Pseudofermions on the even sites
stand for det N, and log det A_odd is part of the action.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from lqcd import _checks
from lqcd._dirac import Dirac
from lqcd._ensembles.quark_force import QuarkForce
from lqcd._ensembles.term import OwnTerm, in_double
from lqcd._fields import storage as stored
from lqcd._fields.gauge import GaugeField
from lqcd._fields.matrix import MatrixField
from lqcd._fields.spinor import SpinorField
from lqcd._lattice import BOTH, EVEN, ODD
from lqcd._operators import Operator
from lqcd._random import Random
from lqcd.solvers import cg
from lqcd.solvers._even_odd import INVERSE, Preconditioning
from lqcd.solvers._run import LADDER
from lqcd.solvers._solution import Solution

ANTIPERIODIC = (1, 1, 1, -1)
DEFAULT_RTOL = 1e-11
FORCE_LOOSENING, LOOSEST_FORCE_RTOL = 1e3, 1e-5


def checked_physics(
    kappa: float | None, mass: float | None, csw: float, mu: float, boundary: Sequence[complex]
) -> dict[str, Any]:
    """Dirac's keywords, with kappa for the mass."""
    return {
        "kappa": _checks.hopping_parameter(kappa, mass),
        "csw": _checks.real("csw", csw),
        "mu": _checks.real("mu", mu),
        "boundary": _checks.boundary(boundary),
    }


def changed(physics: Mapping[str, Any], model: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in physics.items() if value != model.get(name)}


def sibling(D: Dirac, keywords: Mapping[str, Any]) -> Dirac:
    """Another operator on the links of D, which shares as much of its clover term as is the same."""
    other = Dirac(D.U, **keywords)
    if other.kappa * other._csw == D.kappa * D._csw:
        other._clover = D._clover
        if abs(other._twist) == abs(D._twist):
            other._inverted, other._sloppy_clover = D._inverted, D._sloppy_clover
    return other


def opposite_twist(D: Dirac) -> Dirac:
    keywords = {"kappa": D.kappa, "csw": D._csw, "mu": -D._mu, "boundary": D._boundary}
    return sibling(D, keywords) if D._twist else D


def even_odd(D: Dirac) -> Operator:
    return D.schur(symmetric=False)


def with_odd_sites(D: Dirac, whole: SpinorField, dagger: bool) -> SpinorField:
    """Fills the odd sites in, so that M or M† gives zero there, and on the even sites N or N†."""
    D._hop(whole._view(parity=ODD), (D.kappa, INVERSE, whole._view(parity=EVEN)), dagger=dagger)
    return whole


def extended(D: Dirac, even: SpinorField, dagger: bool = False) -> SpinorField:
    """A whole field for which Re chi† M psi has the derivative of Re chi† N psi; chi takes `dagger`."""
    whole = even._like(parity=BOTH)
    stored.copy(even.lattice, stored.part(whole._storage, parity=EVEN), even._storage)
    return with_odd_sites(D, whole, dagger)


class QuarkTerm(OwnTerm):
    """`iterations` counts those of all its solves so far."""

    def __init__(
        self, physics: dict[str, Any], solver: Mapping[str, Any] | None, force_rtol: float | None
    ) -> None:
        self._keywords, self._solver = physics, dict(solver or {})
        for name in self._solver:
            _checks.one_of("a key of solver", name, ("rtol", "method", "sloppy", "maxiter", "progress"))
        rtol = self._solver.pop("rtol", None)
        self._rtol = DEFAULT_RTOL if rtol is None else _checks.positive("rtol", rtol)
        looser = max(self._rtol, min(FORCE_LOOSENING * self._rtol, LOOSEST_FORCE_RTOL))
        self._force_rtol = looser if force_rtol is None else _checks.positive("force_rtol", force_rtol)
        self._method = self._solver.pop("method", "auto")
        _checks.one_of("sloppy", self._solver.get("sloppy"), ("auto", None, *LADDER))
        self._solver.setdefault("progress", False)
        self._phi: SpinorField | None = None
        self.iterations = 0

    def _physics(self) -> dict[str, Any]:
        return changed(self._keywords, {"csw": 0, "mu": 0, "boundary": ANTIPERIODIC})

    def _dirac(self, U: GaugeField) -> Dirac:
        return Dirac(in_double(U), **self._keywords)

    def _pseudofermion(self) -> SpinorField:
        if self._phi is None:
            raise ValueError(f"{self} has no pseudofermion yet; call refresh(U, rng) first")
        return self._phi

    def _counted(self, solution: Solution) -> Any:
        self.iterations += solution.iterations
        return solution.x


class TwoFlavors(QuarkTerm):
    """The weight det(M† M), or with `over` det(M† M) / det(M'† M'), where M' differs in those keywords.

    The physical keywords are Dirac's. `solver` holds options of `Dirac.solve`. Its `rtol`, by default 1e-11,
    is for actions; forces take `force_rtol`, by default 1000 times that but no more than 1e-5.
    A `Multigrid` as its `method` follows the links by itself, and may be shared with other terms.
    `iterations` counts those of all solves so far.
    """

    def __init__(
        self,
        *,
        kappa: float | None = None,
        mass: float | None = None,
        csw: float = 0,
        mu: float = 0,
        boundary: Sequence[complex] = ANTIPERIODIC,
        over: Mapping[str, Any] | None = None,
        solver: Mapping[str, Any] | None = None,
        force_rtol: float | None = None,
    ) -> None:
        super().__init__(checked_physics(kappa, mass, csw, mu, boundary), solver, force_rtol)
        if not isinstance(self._method, Preconditioning):
            _checks.one_of("method", self._method, ("auto", "cg", "bicgstab", "gcr"))
        self._over = None
        if over is not None:
            for name in dict(over):
                _checks.one_of("a key of over", name, ("mass", *self._keywords))
            unset: dict[str, Any] = {"kappa" if "mass" in over else "mass": None}
            self._over = checked_physics(**self._keywords | unset | dict(over))
        self._refreshed: tuple[GaugeField, float] | None = None  # links whose action needs no solve

    def _physics(self) -> dict[str, Any]:
        return super()._physics() | {"over": self._over and changed(self._over, self._keywords)}

    def _operators(self, U: GaugeField) -> tuple[Dirac, Dirac | None]:
        """M, and M' if there is one."""
        D = self._dirac(U)
        return D, None if self._over is None else sibling(D, self._over)

    def _log_det(self, D: Dirac, over: Dirac | None) -> float:
        return 2 * (D.log_det_local()[1] - (over.log_det_local()[1] if over else 0))

    def _solve(self, D: Dirac, b: SpinorField, rtol: float) -> SpinorField:
        """N⁻¹ b, which is the even part of M⁻¹ b."""
        return self._counted(D.solve(b, rtol=rtol, method=self._method, **self._solver)).even

    def _solve_adjoint(self, D: Dirac, b: SpinorField, rtol: float) -> SpinorField:
        """N†⁻¹ b. M† is gamma5 M gamma5 at the opposite twist."""
        return self._solve(opposite_twist(D), b.gamma("g5"), rtol).gamma("g5")

    def _solve_twice(self, D: Dirac, b: SpinorField, rtol: float) -> tuple[SpinorField, SpinorField]:
        """N†⁻¹ b and (N† N)⁻¹ b. Where the method would be CG, one solve gives both."""
        if self._method == "cg" or (self._method == "auto" and D._twist):
            N = even_odd(D)
            x = self._counted(cg(N.H @ N, b, rtol=rtol, **self._solver))
            return N @ x, x
        y = self._solve_adjoint(D, b, rtol)
        return y, self._solve(D, y, rtol)

    def _source(self, over: Dirac | None) -> SpinorField:
        return even_odd(over).H @ self._pseudofermion() if over else self._pseudofermion()

    def refresh(self, U: GaugeField, rng: Random | int) -> None:
        """Draws the pseudofermion phi = N'†⁻¹ N† eta, with Gaussian eta and the even-odd operators N, N'."""
        D, over = self._operators(U)
        eta = SpinorField.gaussian(U.lattice, rng, parity="even")
        phi = even_odd(D).H @ eta
        phi = self._solve_adjoint(over, phi, self._rtol) if over else phi
        self._phi, self._refreshed = phi, (U, eta.norm2() - self._log_det(D, over))

    def action(self, U: GaugeField) -> float:
        """|N†⁻¹ N'† phi|² - 2 log |det A / det A'| on the odd sites."""
        if self._refreshed and self._refreshed[0] is U:
            return self._refreshed[1]
        D, over = self._operators(U)
        return self._solve_adjoint(D, self._source(over), self._rtol).norm2() - self._log_det(D, over)

    def force(self, U: GaugeField) -> MatrixField:
        """F, where U -> exp(e X) U changes the action by 2 e sum tr(X F)."""
        D, over = self._operators(U)
        y, x = self._solve_twice(D, self._source(over), self._force_rtol)
        force = QuarkForce(D.U)
        force.add_product(D, extended(D, y, True), extended(D, x), -2)
        force.add_odd_log_det(D, -2)
        if over:
            force.add_product(over, extended(over, self._pseudofermion(), True), extended(over, x), 2)
            force.add_odd_log_det(over, 2)
        return force.total()
