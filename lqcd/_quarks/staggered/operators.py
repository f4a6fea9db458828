"""The operators of naive and HISQ staggered quarks."""

import functools
import math
import time
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from lqcd._expressions.traced_arrays import real_number
from lqcd._fields.base import empty_like
from lqcd._fields.batched import on_all_sites, set_sum
from lqcd._fields.boundary import Boundary, checked_boundary, simplified
from lqcd._fields.color import ColorField
from lqcd._fields.matrix import MatrixField
from lqcd._fields.space import Space
from lqcd._fields.vector import V, VectorField
from lqcd._gauge.field import GaugeField
from lqcd._operators.operator import Operator, check_operand
from lqcd._quarks.base import QuarkOperator, with_slice_rtol
from lqcd._quarks.built_in import BuiltInQuarks, parameter
from lqcd._quarks.determinants import PositiveForm
from lqcd._quarks.even_odd import INVERSE, LOCAL, Summand
from lqcd._quarks.staggered.derivative import HisqDerivative, NaiveDerivative
from lqcd._quarks.staggered.fattening import smeared_links
from lqcd._quarks.staggered.hops import HisqHops, NaiveHops
from lqcd._quarks.staggered.solve import EvenSiteSolver, NormalOperator, multishift_guesses
from lqcd._quarks.traced import become_traced
from lqcd._runtime import checks, core
from lqcd._runtime.errors import SingularError
from lqcd._runtime.lattice import EVEN
from lqcd._runtime.ranks import require_same
from lqcd._runtime.tracing import holds_traced
from lqcd.solvers._attempts import inner_precision
from lqcd.solvers._deflation import Deflation, Eigenpairs
from lqcd.solvers._driver import DEFAULT_RTOL, Driver
from lqcd.solvers._reduced import Preconditioning, Solve, settled_solution
from lqcd.solvers._solution import Solution

KAPPA = -1  # M = A - kappa H, with A = 2 mass and H = D
LIGHTEST_FOR_HALF = 0.004  # below this mass, CG in 16 bits takes twice the iterations of single precision


def _require_mass(mass: float) -> float:
    if not mass:
        raise SingularError(
            "solves and determinants of staggered quarks divide by the mass, so it must not be 0; "
            "the operator, schur() and its eigenvalues work at mass 0"
        )
    return mass


def _checked_phases(boundary: Any) -> Boundary:
    """With a modulus of exactly 1 or 0, which keeps D anti-Hermitian and its links unitary."""
    phases = checked_boundary(boundary)
    if any(phase and abs(abs(phase) - 1) > 1e-7 for phase in phases):
        raise ValueError(f"a staggered boundary phase must have modulus 1, or be 0, not {boundary}")
    return simplified(tuple(phase and phase / abs(phase) for phase in phases))


class Staggered(BuiltInQuarks):
    """M = 2 mass + D on a ColorField, with MILC's phases: D is anti-Hermitian, and has no factor 1/2.

    `boundary[mu]` is the phase in chi(x + L_mu) = boundary[mu] chi(x), or 0 for no hopping across that edge.
    `reconstruct` is the reals in which the kernel keeps a unitary link: 18, 12, 9, or by default the fastest
    that loses no accuracy.
    """

    _hops: NaiveHops
    _kernels_attribute = "_hops"

    def __init__(
        self,
        U: GaugeField,
        *,
        mass: float,
        boundary: Sequence[complex] = (1, 1, 1, -1),
        reconstruct: int | str = "auto",
    ) -> None:
        self._set_up(U, mass=mass, boundary=boundary, reconstruct=reconstruct)

    def _set_up(self, U: GaugeField, **keywords: Any) -> None:
        space = Space(checks.instance("U", U, GaugeField).lattice, ColorField)
        if U.open_time:
            raise ValueError("staggered quarks need periodic links, but these have open_time")
        keywords["mass"] = real_number("mass", keywords["mass"])
        keywords["boundary"] = _checked_phases(keywords["boundary"])
        self._keywords = keywords
        if holds_traced((self, U, *keywords.values())):
            become_traced(self, U, space, KAPPA, keywords)
            return
        QuarkOperator.__init__(self, U, space, KAPPA)
        self._hops = self._new_hops(self.boundary, keywords["reconstruct"])

    def _new_hops(self, boundary: Boundary, reconstruct: Any) -> NaiveHops:
        return NaiveHops(self._U, boundary, reconstruct)

    mass = parameter("mass", "The bare mass.")
    boundary = parameter("boundary", "The phases along (x, y, z, t).")

    def _shown_keywords(self) -> dict[str, Any]:
        return {name: value for name, value in self._keywords.items() if value != "auto"}

    def schur(self, parity: str = "even", *, symmetric: bool = True) -> Operator:
        """K = 4 mass² - D² on one parity, which is Hermitian and positive. If not symmetric, K / (2 mass)."""
        K = NormalOperator(self._hops, self.mass, checks.one_of("parity", parity, ("even", "odd")))
        return K if symmetric else K * self._factor(INVERSE)

    def prepare(self, b: V) -> V:
        """The source of `schur()` whose solution is the even part of M⁻¹ b."""
        whole = on_all_sites(check_operand(self, "b", b))
        return self._hops.combine(empty_like(whole, parity=EVEN), -1, whole, 2 * self.mass, whole)

    def log_det_local(self) -> tuple[float, float]:
        """The sums of log |det 2 mass| over even and over odd sites."""
        each = -1.5 * self.lattice.volume * math.log(abs(self._factor(INVERSE)))
        return each, each

    def solve_masses(self, b: ColorField, masses: Iterable[float], **solve_options: Any) -> Solution:
        """Solves M x = b with each of the masses in place of this one's, for about the price of the lightest.

        The solution's `x` is a list, in the order of `masses`. Each member meets the options, which are
        those of `solve` but for `guess` and `deflation`.
        """
        start, values = time.perf_counter(), [_require_mass(checks.real("a mass", mass)) for mass in masses]
        checks.integer("the number of masses", len(values), 1, core.MAX_SHIFTS)
        require_same(self.lattice, masses=values)
        for name in solve_options:
            checks.one_of(
                "an option of solve_masses",
                name,
                ("rtol", "slice_rtol", "method", "sloppy", "maxiter", "progress"),
            )
        rtol, precision = solve_options.get("rtol"), check_operand(self, "b", b).precision
        rtol = DEFAULT_RTOL.get(precision, 1) if rtol is None else checks.positive("rtol", rtol)
        shared = {
            name: solve_options[name] for name in ("sloppy", "maxiter", "progress") if name in solve_options
        }
        guesses, iterations = multishift_guesses(self._hops, b, values, rtol, **shared)
        solutions = [
            self.replace(mass=mass).solve(b, guess=guesses.pop(0), **solve_options) for mass in values
        ]
        return Solution(
            [solution.x for solution in solutions],
            iterations + sum(solution.iterations for solution in solutions),
            max(solution.residual for solution in solutions),
            time.perf_counter() - start,
            np.concatenate([solution.history for solution in solutions]),
        )

    def propagators(
        self, source: ColorField, masses: Iterable[float], **solve_options: Any
    ) -> list[ColorField]:
        """What `propagator` gives, for each of the masses, through `solve_masses`."""
        return [
            self._normalisation() * x
            for x in self.solve_masses(source, masses, **with_slice_rtol(solve_options)).x
        ]

    def _factor(self, factor: int) -> float:
        if factor == INVERSE:
            return 1 / (2 * _require_mass(self.mass))
        return 2 * self.mass if factor == LOCAL else 1

    def _combine(
        self,
        out: VectorField,
        hopped: Summand | None = None,
        local: Summand | None = None,
        dagger: bool = False,
    ) -> VectorField:
        b, y = (local[0] * self._factor(local[1]), local[2]) if local else (0, None)
        if hopped is None:
            assert y is not None
            return set_sum(out, b, y)
        a, factor, psi = hopped
        return self._hops.combine(out, (-a if dagger else a) * self._factor(factor), psi, b, y)

    def _compiled(self, precision: str) -> core.Operator:
        return self._hops.kernel(precision).form(1, 2 * self.mass, False)

    def _methods(self) -> tuple[str, ...]:
        return ("cg",)

    def _sloppy(self, asked: str | None) -> str | None:
        too_light = asked == "auto" and abs(self.mass) < LIGHTEST_FOR_HALF
        return "single" if too_light and inner_precision(self, "double", asked) == "half" else asked

    def _scaled_schur(self, unit_form: Operator) -> Operator:
        return unit_form * (4 * self.mass**2)

    def _normalisation(self) -> float:
        return 2

    def _determinant(self) -> PositiveForm:
        _require_mass(self.mass)
        return PositiveForm(self, self.schur(), factor=2 * self.mass, diagonal=4 * self.mass**2)

    def _derivative(self, projected: bool) -> NaiveDerivative:
        return NaiveDerivative(self._U, projected)

    def _solve(
        self,
        driver: Driver,
        methods: tuple[str, ...] | Preconditioning,
        guess: VectorField | None,
        deflation: Eigenpairs | None,
        slice_rtol: float | None,
        progress: bool,
    ) -> Solution:
        if isinstance(methods, Preconditioning):
            raise TypeError("multigrid does not serve staggered quarks; deflation= does")
        even_sites = EvenSiteSolver(self._hops, _require_mass(self.mass))
        solver = driver if deflation is None else Deflation(driver, even_sites.op, deflation, False)

        def new_solve() -> Solve:
            converge = functools.partial(solver.converge, attempts=driver.attempts(*methods))
            return functools.partial(even_sites.converge, converge)

        return settled_solution(driver, new_solve, even_sites.residuals, guess, slice_rtol)

    def _solve_adjoint(self, b: VectorField, **options: Any) -> Solution:
        """M† is -M at the opposite mass."""
        return self.replace(mass=-self.mass).solve(-check_operand(self, "b", b), **options)


class HISQ(Staggered):
    """Highly improved staggered quarks: `Staggered` on twice smeared links, with Naik's hops of three sites.

    `naik_epsilon` corrects those for a heavy quark; see `charm_epsilon`. The smeared links are made on first
    use, and stay with U for all its operators. `reconstruct` is for the long links.
    """

    _hops: HisqHops

    def __init__(
        self,
        U: GaugeField,
        *,
        mass: float,
        naik_epsilon: float = 0,
        boundary: Sequence[complex] = (1, 1, 1, -1),
        reconstruct: int | str = "auto",
    ) -> None:
        epsilon = real_number("naik_epsilon", naik_epsilon)
        self._set_up(U, mass=mass, naik_epsilon=epsilon, boundary=boundary, reconstruct=reconstruct)

    @staticmethod
    def charm_epsilon(mass: float) -> float:
        """The `naik_epsilon` that makes a free quark's speed of light 1, by MILC's series in the mass."""
        series = (0, -27 / 40, 327 / 1120, -15607 / 268800, -73697 / 3942400)
        return float(np.polynomial.polynomial.polyval(checks.real("mass", mass) ** 2, series))

    naik_epsilon = parameter("naik_epsilon", "The correction to the long hops.")

    @property
    def fat(self) -> MatrixField:
        """The links of the hops of one site, of batch (4,), without staggered or boundary signs."""
        W, X = smeared_links(self._U)
        return X + self.naik_epsilon / 8 * W

    @property
    def long(self) -> MatrixField:
        """The same for the hops of three sites, each at the site where it starts."""
        products = (W @ (W @ W.shift(mu)).shift(mu) for mu, W in enumerate(smeared_links(self._U).unitary))
        return self._hops.long_weight * MatrixField.stack(products)

    def _new_hops(self, boundary: Boundary, reconstruct: Any) -> HisqHops:
        return HisqHops(self._U, boundary, reconstruct, self.naik_epsilon)

    def _derivative(self, projected: bool) -> HisqDerivative:
        return HisqDerivative(self._U, projected)
