"""What all quark terms share, and two degenerate flavours.

det M = det A_odd det N, with the even-odd operator N = A - kappa² H A⁻¹ H. Pseudofermions on the even sites
stand for det N, and log det A_odd is part of the action.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from lqcd._ensembles.term import OwnTerm, in_double
from lqcd._fields.boundary import ANTIPERIODIC, checked_boundary
from lqcd._fields.matrix import MatrixField
from lqcd._fields.spinor import SpinorField
from lqcd._gauge.field import GaugeField
from lqcd._operators.operator import Operator
from lqcd._quarks.base import (
    AdjointQuarks,
    QuarkOperator,
    checked_method,
    default_methods,
    new_force,
    normal_preconditioner,
)
from lqcd._quarks.even_odd import with_odd_sites
from lqcd._quarks.wilson.dirac import Dirac, hopping_parameter
from lqcd._runtime import checks
from lqcd._runtime.random import Random
from lqcd.solvers._attempts import checked_sloppy
from lqcd.solvers._krylov import preconditioned_cg
from lqcd.solvers._solution import Solution

DEFAULT_RTOL = 1e-11
FORCE_LOOSENING, LOOSEST_FORCE_RTOL = 1e3, 1e-5


def checked_physics(
    kappa: float | None, mass: float | None, csw: float, mu: float, boundary: Sequence[complex]
) -> dict[str, Any]:
    """Dirac's keywords, with kappa for the mass."""
    return {
        "kappa": hopping_parameter(kappa, mass),
        "csw": checks.real("csw", csw),
        "mu": checks.real("mu", mu),
        "boundary": checked_boundary(boundary),
    }


def changed(physics: Mapping[str, Any], model: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in physics.items() if value != model.get(name)}


def even_odd(D: QuarkOperator) -> Operator:
    return D.schur(symmetric=False)


class QuarkTerm(OwnTerm):
    """`iterations` counts those of all its solves so far."""

    def __init__(
        self, physics: dict[str, Any], solver: Mapping[str, Any] | None, force_rtol: float | None
    ) -> None:
        self._keywords, self._solver = physics, dict(solver or {})
        for name in self._solver:
            checks.one_of("a key of solver", name, ("rtol", "method", "sloppy", "maxiter", "progress"))
        rtol = self._solver.pop("rtol", None)
        self._rtol = DEFAULT_RTOL if rtol is None else checks.positive("rtol", rtol)
        looser = max(self._rtol, min(FORCE_LOOSENING * self._rtol, LOOSEST_FORCE_RTOL))
        self._force_rtol = looser if force_rtol is None else checks.positive("force_rtol", force_rtol)
        self._method = self._solver.pop("method", "auto")
        checked_sloppy(self._solver.get("sloppy"))
        self._solver.setdefault("progress", False)
        self._phi: SpinorField | None = None
        self.iterations = 0

    def _physics(self) -> dict[str, Any]:
        return changed(self._keywords, {"csw": 0, "mu": 0, "boundary": ANTIPERIODIC})

    def _operator(self, U: GaugeField) -> QuarkOperator:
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
        checked_method(self._method)
        self._over = None
        if over is not None:
            for name in dict(over):
                checks.one_of("a key of over", name, ("mass", *self._keywords))
            unset: dict[str, Any] = {"kappa" if "mass" in over else "mass": None}
            self._over = checked_physics(**self._keywords | unset | dict(over))
        self._refreshed: tuple[GaugeField, float] | None = None  # links whose action needs no solve

    def _physics(self) -> dict[str, Any]:
        return super()._physics() | {"over": self._over and changed(self._over, self._keywords)}

    def _operators(self, U: GaugeField) -> tuple[QuarkOperator, QuarkOperator | None]:
        """M, and M' if there is one."""
        D = self._operator(U)
        return D, None if self._over is None else D.replace(**self._over)

    def _log_det(self, D: QuarkOperator, over: QuarkOperator | None) -> float:
        return 2 * (D.log_det_local()[1] - (over.log_det_local()[1] if over else 0))

    def _solve(self, D: QuarkOperator | AdjointQuarks, b: SpinorField, rtol: float) -> SpinorField:
        """N⁻¹ b, which is the even part of M⁻¹ b; or the same for their adjoints."""
        return self._counted(D.solve(b, rtol=rtol, method=self._method, **self._solver)).even

    def _solve_twice(self, D: QuarkOperator, b: SpinorField, rtol: float) -> tuple[SpinorField, SpinorField]:
        """N†⁻¹ b and (N† N)⁻¹ b. Where the method would be CG, one solve gives both."""
        if self._method == "cg" or (self._method == "auto" and default_methods(D)[0] == "cg"):
            N = even_odd(D)
            x = self._counted(
                preconditioned_cg(N.H @ N, b, normal_preconditioner(D), rtol=rtol, **self._solver)
            )
            return N @ x, x
        y = self._solve(D.H, b, rtol)
        return y, self._solve(D, y, rtol)

    def _source(self, over: QuarkOperator | None) -> SpinorField:
        return even_odd(over).H @ self._pseudofermion() if over else self._pseudofermion()

    def refresh(self, U: GaugeField, rng: Random | int) -> None:
        """Draws the pseudofermion phi = N'†⁻¹ N† eta, with Gaussian eta and the even-odd operators N, N'."""
        D, over = self._operators(U)
        eta = SpinorField.gaussian(U.lattice, rng, parity="even")
        phi = even_odd(D).H @ eta
        phi = self._solve(over.H, phi, self._rtol) if over else phi
        self._phi, self._refreshed = phi, (U, eta.norm2() - self._log_det(D, over))

    def action(self, U: GaugeField) -> float:
        """|N†⁻¹ N'† phi|² - 2 log |det A / det A'| on the odd sites."""
        if self._refreshed and self._refreshed[0] is U:
            return self._refreshed[1]
        D, over = self._operators(U)
        return self._solve(D.H, self._source(over), self._rtol).norm2() - self._log_det(D, over)

    def force(self, U: GaugeField) -> MatrixField:
        """F, where U -> exp(e X) U changes the action by 2 e sum tr(X F)."""
        D, over = self._operators(U)
        y, x = self._solve_twice(D, self._source(over), self._force_rtol)
        # With these odd sites, Re chi† M psi has the derivative of Re chi† N psi.
        force = new_force(D)
        force.add_product(D, with_odd_sites(D, y, True), with_odd_sites(D, x), -2)
        force.add_odd_log_det(D, -2)
        if over:
            force.add_product(
                over, with_odd_sites(over, self._pseudofermion(), True), with_odd_sites(over, x), 2
            )
            force.add_odd_log_det(over, 2)
        return force.total()
