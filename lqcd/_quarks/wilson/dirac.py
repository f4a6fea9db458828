"""The Dirac operator, for Wilson, clover, twisted-mass and doublet quarks."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any, Self

from lqcd._expressions.traced_arrays import real_number
from lqcd._fields import storage as stored
from lqcd._fields.base import check_compatible, empty_like, storage_of
from lqcd._fields.boundary import checked_boundary, mirrored, simplified
from lqcd._fields.open_time import check_room_for_quarks
from lqcd._fields.space import Space
from lqcd._fields.spinor import SpinorField
from lqcd._fields.storage import OTHER_PARITY
from lqcd._fields.vector import VectorField
from lqcd._gauge.field import GaugeField
from lqcd._operators.operator import Operator, check_like, check_operand, check_out
from lqcd._quarks.base import QuarkOperator
from lqcd._quarks.built_in import BuiltInQuarks, parameter
from lqcd._quarks.even_odd import INVERSE, ONE, Summand
from lqcd._quarks.traced import become_traced
from lqcd._quarks.wilson.clover import CloverField, Recipe
from lqcd._quarks.wilson.coarsening import WilsonCoarsening
from lqcd._quarks.wilson.derivative import WilsonDerivative
from lqcd._quarks.wilson.local import LocalTerm
from lqcd._quarks.wilson.matrix import WilsonMatrix
from lqcd._quarks.wilson.parameters import VARIANTS, checked_variants, hopping_parameter
from lqcd._runtime import checks, core
from lqcd._runtime.errors import ConvergenceError
from lqcd._runtime.services import announce
from lqcd._runtime.tracing import holds_traced, traceable, traced_form
from lqcd.solvers._solution import Solution


def _recipe(
    kappa: float, csw: float, cF: float, exponential: bool, xi: float, csw_t: float | None, **_: Any
) -> Recipe:
    spatial, temporal = kappa * csw / xi, kappa * (csw if csw_t is None else csw_t)
    return Recipe(spatial, temporal, 1 + 2 * kappa * (cF - 1), exponential and bool(spatial or temporal))


class Dirac(BuiltInQuarks):
    """M = A - kappa H, with A = C + 2 i kappa mu gamma5 tau3 - 2 kappa epsilon tau1.

    Give `kappa`, or `mass` with kappa = 1 / (2 mass + 8). The clover term C comes from `csw`, or is the
    ready field `clover`. Any number for `epsilon` makes it the doublet operator. `boundary[mu]` is the phase
    in psi(x + L_mu) = boundary[mu] psi(x), or 0 for no hopping across that edge. A chemical potential mu_q
    makes the phase in time -exp(mu_q L_t).

    On open links quarks keep off the boundaries, where M is 1, and `cF` improves the slices next to them.
    `exponential` puts exp(C - 1) for C. With the anisotropy `xi`, the spatial hops have the factor `nu` / xi,
    kappa = 1 / (2 mass + 2 + 6 nu / xi), and the clover coefficient is csw / xi in space and `csw_t`, by
    default csw, along time.
    """

    _precision: str
    _kernels_attribute = "_wilson"

    @traceable
    def __init__(
        self,
        U: GaugeField,
        *,
        kappa: float | None = None,
        mass: float | None = None,
        csw: float = 0,
        mu: float = 0,
        epsilon: float | None = None,
        boundary: Sequence[complex] = (1, 1, 1, -1),
        clover: CloverField | None = None,
        cF: float = 1,
        exponential: bool = False,
        xi: float = 1,
        nu: float = 1,
        csw_t: float | None = None,
    ) -> None:
        space = Space(checks.instance("U", U, GaugeField).lattice, SpinorField, 1 if epsilon is None else 2)
        variants = checked_variants(cF, exponential, xi, nu, csw_t)
        spatial_weight = variants["nu"] / variants["xi"]
        QuarkOperator.__init__(self, U, space, kappa := hopping_parameter(kappa, mass, spatial_weight))
        check_room_for_quarks(U.lattice, U.open_time, variants["cF"])
        csw, mu, phases = checks.real("csw", csw), checks.real("mu", mu), checked_boundary(boundary)
        epsilon = None if epsilon is None else checks.real("epsilon", epsilon)
        if clover is not None:
            check_compatible(U, checks.instance("clover", clover, CloverField))
            if csw:
                raise ValueError("give either csw or clover")
            if csw_t or exponential or cF != 1:
                raise ValueError("a ready clover= is taken as it is, so leave out csw_t, exponential and cF")
        self._keywords = {"kappa": kappa, "csw": csw, "mu": mu, "epsilon": epsilon}
        self._keywords |= {"boundary": simplified(phases), "clover": clover} | variants
        local = LocalTerm(
            U, _recipe(**self._keywords), clover, 2 * kappa * mu, 2 * kappa * (epsilon or 0), space.group
        )
        self._wilson = WilsonMatrix(kappa, local, phases, spatial_weight)
        terms = [name for name in ("csw", "mu", "epsilon", "exponential") if self._keywords[name]]
        announce(U.lattice, f"Dirac with {terms}")

    @property
    def kappa(self) -> float:
        """The hopping parameter."""
        return self._kappa

    csw = parameter("csw", "The clover coefficient.")
    mu = parameter("mu", "The twisted mass.")
    epsilon = parameter("epsilon", "The doublet's mass splitting, or None for one flavour.")
    boundary = parameter("boundary", "The phases along (x, y, z, t).")
    cF = parameter("cF", "The improvement coefficient of open boundaries.")
    exponential = parameter("exponential", "Whether the clover term is the exponential one.")
    xi = parameter("xi", "The bare anisotropy.")
    nu = parameter("nu", "The bare speed of light.")
    csw_t = parameter("csw_t", "The clover coefficient along time, or None if it is csw.")

    def _shown_keywords(self) -> dict[str, Any]:
        shown = self._keywords | {"kappa": f"{self._kappa:.8g}"}
        return {name: value for name, value in shown.items() if value != VARIANTS.get(name)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_keywords" not in state:  # pickled by the first release
            names = "kappa", "csw", "mu", "epsilon", "boundary"
            self._keywords = {name: state[f"_{name}"] for name in names} | {"clover": state["_given_clover"]}
        super().__setstate__(state)

    def replace(self, **parameters: Any) -> Self:
        """The operator with other links `U`, or other values for some of the constructor's keywords.

        It shares the clover term and its inverse with this one, as far as they stay the same.
        """
        unset = {"kappa": None} if parameters.get("mass") is not None else {}
        other = super().replace(**unset | parameters)
        if not holds_traced((self, other)):
            other._wilson.local.share_with(self._wilson.local)
        return other

    def log_det_local(self) -> tuple[float, float]:
        """The sums of log |det A| over even and over odd sites."""
        return self._wilson.local.log_det()

    def dslash(
        self,
        psi: SpinorField,
        *,
        dagger: bool = False,
        asymmetric: bool = False,
        x: SpinorField | None = None,
        k: float = 1.0,
        out: SpinorField | None = None,
        communicate: str = "xyzt",
    ) -> SpinorField:
        """x + k B psi, for psi on one parity and x on the other.

        B is A⁻¹ H; with `dagger` H† A⁻†; with `dagger` and `asymmetric` A⁻† H†. Hops between ranks are
        dropped in the directions that `communicate` leaves out. `out` may be x, but not psi.
        """
        parity = OTHER_PARITY[check_operand(self, "psi", psi).parity]
        if parity is None:
            raise ValueError("dslash acts on one parity; pass psi.even or psi.odd")
        if asymmetric and not dagger:
            raise ValueError("asymmetric only changes the adjoint, so it needs dagger=True")
        if x is not None:
            check_like(self, "x", x, psi, parity)
        if out is None:
            out = empty_like(psi, parity=stored.PARITIES[parity])
        else:
            check_out(self, out, psi, parity)
        k = k if type(k) is float and math.isfinite(k) else checks.real("k", k)
        dropped = (
            0
            if communicate == "xyzt"
            else core.ALL_DIRECTIONS - checks.directions("communicate", communicate)
        )
        source: VectorField = psi
        factor = INVERSE
        if dagger and not asymmetric and not self._wilson.local.is_one:
            source, factor = self._combine(empty_like(psi), local=(1, INVERSE, psi), dagger=True), ONE
        added = None if x is None else storage_of(x)
        self._wilson.kernel(self._precision).hop(
            storage_of(out), k, factor, storage_of(source), 1, ONE, added, dagger, dropped
        )
        return out

    def _combine(
        self,
        out: VectorField,
        hopped: Summand | None = None,
        local: Summand | None = None,
        dagger: bool = False,
    ) -> VectorField:
        (a, p, psi), (b, q, y) = hopped or (0, ONE, None), local or (0, ONE, None)
        source, added = None if psi is None else storage_of(psi), None if y is None else storage_of(y)
        self._wilson.kernel(out.precision, INVERSE in (p, q)).hop(
            storage_of(out), a, p, source, b, q, added, dagger, 0
        )
        return out

    def _compiled(self, precision: str) -> core.Operator:
        return self._wilson.kernel(precision, False).whole()

    def _compiled_local(self, precision: str) -> core.Operator:
        return self._wilson.kernel(precision, False).local()

    def _compiled_schur(self, precision: str, symmetric: bool) -> core.Operator:
        return self._wilson.kernel(precision).schur(symmetric)

    def _methods(self) -> tuple[str, ...]:
        """A twist spreads the spectrum along the imaginary axis, where BiCGStab fails."""
        return ("cg",) if self._wilson.local.twist else ("bicgstab", "cg")

    def _normal_preconditioner(self) -> Operator | None:
        """With one twisted flavour it is (C² + twist²)⁻¹, which is at hand."""
        local = self._wilson.local
        inverse = local.clover_inverse(self._precision) if local.twist and not self.doublet else None
        return None if inverse is None else Dirac(self._U, kappa=0, clover=inverse).local

    def _normalisation(self) -> float:
        return 2 * self._kappa

    def _derivative(self, projected: bool) -> WilsonDerivative:
        if self._wilson.local.given is not None:
            raise ValueError("how a ready clover= depends on the links is unknown; give csw= for a force")
        return WilsonDerivative(self._U, projected)

    def _coarsening(self) -> WilsonCoarsening:
        return WilsonCoarsening(self)

    def _solve_adjoint(self, b: Any, **options: Any) -> Solution:
        """M† is gamma5 M gamma5 at the opposite twist and chemical potential, so multigrid serves it too."""
        opposite = {"mu": -self._keywords["mu"], "boundary": mirrored(self._keywords["boundary"])}
        mirror = self if opposite.items() <= self._keywords.items() else Dirac.replace(self, **opposite)
        return solve_mirrored(mirror, b, **options)


def solve_mirrored(mirror: QuarkOperator, b: Any, *, guess: Any = None, **options: Any) -> Solution:
    """Solves gamma5 mirror gamma5 x = b."""
    b = check_operand(mirror, "b", b).gamma("g5")
    guess = None if guess is None else check_operand(mirror, "guess", guess).gamma("g5")
    try:
        solution = QuarkOperator.solve(mirror, b, guess=guess, **options)
    except ConvergenceError as error:
        error.solution = _mirrored(error.solution)
        raise
    return _mirrored(solution)


def _mirrored(solution: Solution) -> Solution:
    return dataclasses.replace(solution, x=solution.x.gamma("g5"))


@traced_form(Dirac.__init__)
def _traced_dirac(D: Dirac, U: GaugeField, **given: Any) -> None:
    keywords = Dirac.__init__.__wrapped__.__kwdefaults__ | given  # type: ignore[attr-defined]
    weight = real_number("nu", keywords["nu"]) / real_number("xi", keywords["xi"])
    keywords["kappa"] = hopping_parameter(keywords["kappa"], keywords.pop("mass"), weight)
    for name in ("csw", "mu", "epsilon"):
        keywords[name] = None if keywords[name] is None else real_number(name, keywords[name])
    lattice, group = checks.instance("U", U, GaugeField).lattice, 1 if keywords["epsilon"] is None else 2
    become_traced(D, U, Space(lattice, SpinorField, group), keywords["kappa"], keywords)
