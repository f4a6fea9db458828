"""Shorthands for single powers of Wilson determinants, which need a square root."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from lqcd._ensembles.powers import Powers
from lqcd._ensembles.pseudofermions import Fractional, Pseudofermion
from lqcd._ensembles.quarks import WilsonTerm, checked_physics
from lqcd._fields.boundary import ANTIPERIODIC
from lqcd._quarks.determinants import Form
from lqcd._runtime import checks
from lqcd._runtime.random import Random
from lqcd.solvers._basis import Basis


class _InverseRoot(Fractional):
    """Its draw is exact for the approximation R in the action, and stored chains depend on it."""

    def __init__(self, powers: Powers, error: float) -> None:
        super().__init__(1, powers, 0.5)
        self._error = error

    def draw(self, rng: Random) -> tuple[Any, None]:
        (powers,), (upper, lower) = self.powers, self.space.gaussian(rng, 2)

        def work() -> Any:
            """The upper half of C(h) eta, for h = [[0, N†], [N, 0]] and with C C† = scale / R(h²)."""
            rational = powers.rational(-0.5, self._error)
            phi, weights, zeros = upper.copy(), rational.root_weights, rational.zeros
            for b, factors in ((upper, weights * zeros**0.5), (powers.form.root.H @ lower, 1j * weights)):
                Basis(self.space, powers.solutions(b, zeros)).add_to(phi, factors[None])
            return phi / math.sqrt(rational.scale)

        return powers.within_range(upper, work), None


class RationalTerm(WilsonTerm):
    _power = 1

    def __init__(
        self, physics: dict[str, Any], solver: Mapping[str, Any] | None, force_rtol: float | None
    ) -> None:
        super().__init__(physics, solver, force_rtol)
        self._solves().require_multishift()

    def _pseudofermion(self, forms: Sequence[Form]) -> Pseudofermion:
        return _InverseRoot(Powers(forms[0], self._solves(), self._range or ()), self._rtol)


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
        cF: float = 1,
        exponential: bool = False,
        xi: float = 1,
        nu: float = 1,
        csw_t: float | None = None,
    ) -> None:
        physics = checked_physics(
            kappa, mass, csw, mu, boundary, cF=cF, exponential=exponential, xi=xi, nu=nu, csw_t=csw_t
        )
        super().__init__(physics, solver, force_rtol)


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
        cF: float = 1,
        exponential: bool = False,
        xi: float = 1,
        nu: float = 1,
        csw_t: float | None = None,
    ) -> None:
        physics = checked_physics(
            kappa, mass, csw, mu, boundary, cF=cF, exponential=exponential, xi=xi, nu=nu, csw_t=csw_t
        )
        super().__init__(physics | {"epsilon": checks.real("epsilon", epsilon)}, solver, force_rtol)
