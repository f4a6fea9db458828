"""Quark terms whose weight is a square root, by rational HMC."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from lqcd._ensembles.quarks import QuarkTerm, checked_physics, even_odd
from lqcd._ensembles.zolotarev import Floats, Rational, inverse_root
from lqcd._fields.base import empty_like
from lqcd._fields.batched import set_sum, view
from lqcd._fields.boundary import ANTIPERIODIC
from lqcd._fields.matrix import MatrixField
from lqcd._fields.spinor import SpinorField
from lqcd._gauge.field import GaugeField
from lqcd._operators.operator import act, space_of
from lqcd._quarks.base import QuarkOperator, new_force
from lqcd._quarks.even_odd import fill_odd_sites
from lqcd._runtime import checks
from lqcd._runtime.errors import SingularError
from lqcd._runtime.lattice import BOTH, EVEN
from lqcd._runtime.random import Random
from lqcd.solvers import eigsh, multishift_cg

# Factors from the measured ends of the spectrum: to what the range must cover, and to where it then moves.
NEEDED, GRANTED = (0.7, 1.05), (0.3, 1.3)
EIGENVALUE_RTOL = (0.1, 0.03)
WIDEST_RANGE = 1e12
POLES_TOGETHER = 4  # in one pass of the force kernels; each takes two whole fields


def _normal(D: QuarkOperator) -> Any:
    return even_odd(D).H @ even_odd(D)


class RationalTerm(QuarkTerm):
    """S = phi† R(N† N) phi - log |det A_odd|, where R(y) is 1 / sqrt(y) to the solver's tolerance.

    Every refresh and action first measures the spectrum, and widens the range of R to cover it. So the
    weight is right on whatever links it is asked for. Forces use the range as they find it, which keeps a
    trajectory reversible; a spectrum that leaves it on the way only costs acceptance.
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
        self._spectra: list[tuple[GaugeField, float, float]] = []  # of the latest links

    @property
    def range(self) -> tuple[float, float] | None:
        """The eigenvalues of N† N that the approximation covers, or None before the first refresh."""
        return self._range

    def _state(self) -> Any:
        return self._range

    def _restore(self, state: Any) -> None:
        self._range = state and tuple(state)

    def _spectrum(self, D: QuarkOperator) -> tuple[float, float]:
        if self._spectra and self._spectra[0][0] is D.U:
            return self._spectra[0][1:]
        lowest, highest = (
            float(eigsh(_normal(D), 1, which, rtol=rtol, progress=False)[0][0])
            for which, rtol in zip(("smallest", "largest"), EIGENVALUE_RTOL, strict=True)
        )
        self._spectra = [(D.U, lowest, highest)]
        return lowest, highest

    def _cover_spectrum(self, D: QuarkOperator) -> None:
        lowest, highest = self._spectrum(D)
        if not lowest * WIDEST_RANGE > highest:
            raise SingularError(
                f"the operator of {self} is singular on these links: the eigenvalues of its square run from "
                f"{lowest:.1e} to {highest:.1e}; take a heavier quark, or thermalise with one first"
            )
        low, high = self._range or (math.inf, 0)
        self._range = (
            low if low <= NEEDED[0] * lowest else GRANTED[0] * lowest,
            high if high >= NEEDED[1] * highest else GRANTED[1] * highest,
        )

    def _rational(self, error: float) -> Rational:
        assert self._range is not None
        return inverse_root(*self._range, error)

    def _solutions(self, D: QuarkOperator, b: SpinorField, shifts: Floats, rtol: float) -> list[SpinorField]:
        return self._counted(multishift_cg(_normal(D), b, shifts.tolist(), rtol=rtol, **self._solver))

    def refresh(self, U: GaugeField, rng: Random | int) -> None:
        """Draws the pseudofermion, with covariance 1 / R(N† N)."""
        D = self._operator(U)
        self._cover_spectrum(D)
        # The upper half of C(h) eta, for the Hermitian h = [[0, N†], [N, 0]] and with C C† = scale / R(h²).
        rational = self._rational(self._rtol)
        upper, lower = space_of(D).on("even").gaussian(rng, 2)
        phi, weights = upper.copy(), rational.root_weights
        for b, factors in ((upper, weights * rational.zeros**0.5), (even_odd(D).H @ lower, 1j * weights)):
            for factor, x in zip(factors, self._solutions(D, b, rational.zeros, self._rtol), strict=True):
                set_sum(phi, 1, phi, factor, x)
        self._phi = phi / math.sqrt(rational.scale)

    def action(self, U: GaugeField) -> float:
        """phi† R(N† N) phi - log |det A| on the odd sites."""
        D, phi = self._operator(U), self._pseudofermion()
        self._cover_spectrum(D)
        rational = self._rational(self._rtol)
        fractions = [phi.vdot(x).real for x in self._solutions(D, phi, rational.poles, self._rtol)]
        return float(rational.scale * phi.norm2() + rational.weights @ fractions - D.log_det_local()[1])

    def force(self, U: GaugeField) -> MatrixField:
        """F, where U -> exp(e X) U changes the action by 2 e sum tr(X F)."""
        D, phi = self._operator(U), self._pseudofermion()
        rational, force = self._rational(self._force_rtol), new_force(D)
        poles = list(
            zip(rational.weights, self._solutions(D, phi, rational.poles, self._force_rtol), strict=True)
        )
        while poles:
            group, poles = poles[:POLES_TOGETHER], poles[POLES_TOGETHER:]
            chi, psi = (empty_like(phi, (len(group), *phi.batch), parity=BOTH) for _ in range(2))
            for i, (weight, x) in enumerate(group):
                set_sum(view(psi, phi.batch, i * space_of(D).group, EVEN), math.sqrt(weight), x)
            act(even_odd(D), view(psi, parity=EVEN), False, view(chi, parity=EVEN))
            force.add_product(D, fill_odd_sites(D, chi, True), fill_odd_sites(D, psi, False), -2)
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
