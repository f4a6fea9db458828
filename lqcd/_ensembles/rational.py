"""Quark terms whose weight is a square root, by rational HMC."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from lqcd._ensembles.quarks import QuarkTerm, checked_physics, even_odd
from lqcd._ensembles.zolotarev import Floats, Rational, inverse_root
from lqcd._fields.base import empty_like
from lqcd._fields.batched import products, set_sum, view
from lqcd._fields.boundary import ANTIPERIODIC
from lqcd._fields.matrix import MatrixField
from lqcd._fields.spinor import SpinorField
from lqcd._gauge.field import GaugeField
from lqcd._operators.operator import space_of
from lqcd._quarks.base import QuarkOperator, new_force
from lqcd._quarks.even_odd import fill_even_sites, fill_odd_sites
from lqcd._runtime import checks
from lqcd._runtime.errors import SingularError
from lqcd._runtime.lattice import BOTH, EVEN
from lqcd._runtime.random import Random
from lqcd.solvers._basis import Basis
from lqcd.solvers._multishift import solve_shifted

T = TypeVar("T")

# Factors from the ends of the spectrum that a solve has shown: to what the range must cover, and to where it
# then moves.
NEEDED, GRANTED = (0.7, 1.05), (0.3, 1.3)
# The action's error is the square of its solve's, so this reaches rounding. No mode hides from such a solve.
ACTION_RTOL = 1e-8
FIRST_LOOK_RTOL = 1e-5  # of the solve that finds the first range
WIDEST_RANGE = 1e12
POLES_TOGETHER = 4  # in one pass of the force kernels; each takes two whole fields


def _normal(D: QuarkOperator) -> Any:
    return even_odd(D).H @ even_odd(D)


def _rounded(end: float, direction: Callable[[float], int]) -> float:
    """An end of the range on a coarse scale, so that it is the same on other devices and ranks."""
    return 2 ** (direction(8 * math.log2(end)) / 8)


class RationalTerm(QuarkTerm):
    """S = phi† R(N† N) phi - log |det A_odd|, where R(y) is 1 / sqrt(y) to the solver's tolerance.

    The solves of every refresh and action show the spectrum that their source sees. If the range of R does
    not cover it, the range is widened and the work done again. So the weight is right on whatever links it
    is asked for. Forces use the range as they find it, which keeps a trajectory reversible; a spectrum that
    leaves it on the way only costs acceptance.
    """

    def __init__(
        self, physics: dict[str, Any], solver: Mapping[str, Any] | None, force_rtol: float | None
    ) -> None:
        super().__init__(physics, solver, force_rtol)
        if self._method not in ("auto", "cg"):
            raise ValueError(
                f"{type(self).__name__} solves by multishift CG, so method is 'auto' or 'cg', "
                f"not {self._method!r}"
            )
        self._range: tuple[float, float] | None = None

    @property
    def range(self) -> tuple[float, float] | None:
        """The eigenvalues of N† N that the approximation covers, or None before the first refresh."""
        return self._range

    def _state(self) -> Any:
        return self._range

    def _restore(self, state: Any) -> None:
        self._range = state and tuple(state)

    def _cover(self, lowest: float, highest: float) -> None:
        if not lowest * WIDEST_RANGE > highest:
            raise SingularError(
                f"the operator of {self} is singular on these links: the eigenvalues of its square run from "
                f"{lowest:.1e} to {highest:.1e}; take a heavier quark, or thermalise with one first"
            )
        low, high = self._range or (math.inf, 0)
        self._range = (
            low if low <= NEEDED[0] * lowest else _rounded(GRANTED[0] * lowest, math.floor),
            high if high >= NEEDED[1] * highest else _rounded(GRANTED[1] * highest, math.ceil),
        )

    def _rational(self, error: float) -> Rational:
        assert self._range is not None
        return inverse_root(*self._range, error)

    def _solutions(
        self, D: QuarkOperator, b: SpinorField, shifts: Floats, rtols: Floats | float, for_force: bool = False
    ) -> SpinorField:
        """(N† N + shift)⁻¹ b, as a column for each shift. An error in a force only costs acceptance."""
        solution = solve_shifted(
            _normal(D),
            b,
            shifts,
            np.broadcast_to(rtols, shifts.shape),
            checked=not for_force,
            see_spectrum=None if for_force else self._cover,
            **self._solver,
        )
        return self._counted(solution)

    def _within_range(self, D: QuarkOperator, b: SpinorField, work: Callable[[Rational], T]) -> T:
        """What `work` gives with an approximation whose range its solves do not widen."""
        if self._range is None:
            self._solutions(D, b, np.zeros(1), max(self._rtol, FIRST_LOOK_RTOL))
        while True:
            covered, result = self._range, work(self._rational(self._rtol))
            if self._range == covered:
                return result

    def refresh(self, U: GaugeField, rng: Random | int) -> None:
        """Draws the pseudofermion, with covariance 1 / R(N† N)."""
        D = self._operator(U)
        space = space_of(D).on("even")
        upper, lower = space.gaussian(rng, 2)

        def pseudofermion(rational: Rational) -> SpinorField:
            """The upper half of C(h) eta, for h = [[0, N†], [N, 0]] and with C C† = scale / R(h²)."""
            phi, weights = upper.copy(), rational.root_weights
            for b, factors in ((upper, weights * rational.zeros**0.5), (even_odd(D).H @ lower, 1j * weights)):
                Basis(space, self._solutions(D, b, rational.zeros, self._rtol)).add_to(phi, factors[None])
            return phi / math.sqrt(rational.scale)

        self._phi = self._within_range(D, upper, pseudofermion)

    def action(self, U: GaugeField) -> float:
        """phi† R(N† N) phi - log |det A| on the odd sites."""
        D, phi = self._operator(U), self._pseudofermion()
        space = space_of(D)

        def quadratic_form(rational: Rational) -> float:
            """phi† B⁻¹ phi is the maximum of 2 Re phi† x - x† B x, so the error of x counts only squared."""
            xs = self._solutions(D, phi, rational.poles, max(self._rtol, ACTION_RTOL))
            total = rational.scale * phi.norm2()
            for i, (weight, pole) in enumerate(zip(rational.weights, rational.poles, strict=True)):
                x = view(xs, phi.batch, i * space.group)
                overlap, _, norm2 = products(phi, x).reshape(-1, 3).sum(axis=0)
                total += weight * (2 * overlap - (even_odd(D) @ x).norm2() - pole * norm2)
            return float(total)

        return self._within_range(D, phi, quadratic_form) - D.log_det_local()[1]

    def force(self, U: GaugeField) -> MatrixField:
        """F, where U -> exp(e X) U changes the action by 2 e sum tr(X F)."""
        D, phi = self._operator(U), self._pseudofermion()
        rational, force, group = self._rational(self._force_rtol), new_force(D), space_of(D).group
        rtols = self._force_rtol / np.minimum(2 * rational.shares, 1)
        xs = self._solutions(D, phi, rational.poles, rtols, for_force=True)
        for first in range(0, rational.poles.size, POLES_TOGETHER):
            weights = rational.weights[first : first + POLES_TOGETHER]
            chi, psi = (empty_like(phi, (weights.size, *phi.batch), parity=BOTH) for _ in range(2))
            for i, weight in enumerate(weights):
                x = view(xs, phi.batch, (first + i) * group)
                set_sum(view(psi, phi.batch, i * group, EVEN), math.sqrt(weight), x)
            fill_even_sites(D, chi, fill_odd_sites(D, psi))  # which is N psi
            force.add_product(D, fill_odd_sites(D, chi, True), psi, -2)
        force.add_odd_log_det(D, -1)
        return force.total()


class OneFlavor(RationalTerm):
    """The weight det(M† M)^(1/2), by a Zolotarev approximation whose `range` follows the spectrum.

    The keywords are those of `TwoFlavors`. The approximations are as accurate as `rtol` and `force_rtol`.
    """

    def __init__(
        self,
        *,
        kappa: float | None = None,
        mass: float | None = None,
        csw: float = 0,
        mu: float = 0,
        boundary: Sequence[complex] = ANTIPERIODIC,
        solver: Mapping[str, Any] | None = None,
        force_rtol: float | None = None,
    ) -> None:
        super().__init__(checked_physics(kappa, mass, csw, mu, boundary), solver, force_rtol)


class Doublet(RationalTerm):
    """The weight |det M| of the non-degenerate twisted doublet, whose masses `epsilon` splits.

    All else is as in `OneFlavor`.
    """

    def __init__(
        self,
        *,
        kappa: float | None = None,
        mass: float | None = None,
        csw: float = 0,
        mu: float = 0,
        epsilon: float,
        boundary: Sequence[complex] = ANTIPERIODIC,
        solver: Mapping[str, Any] | None = None,
        force_rtol: float | None = None,
    ) -> None:
        physics = checked_physics(kappa, mass, csw, mu, boundary)
        super().__init__(physics | {"epsilon": checks.real("epsilon", epsilon)}, solver, force_rtol)
