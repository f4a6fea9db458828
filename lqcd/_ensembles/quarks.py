"""Shorthands for determinants of Wilson operators: what they share, and two degenerate flavours."""

from collections.abc import Mapping, Sequence
from typing import Any

from lqcd._ensembles.determinant import DeterminantTerm
from lqcd._fields.boundary import ANTIPERIODIC, checked_boundary
from lqcd._gauge.field import GaugeField
from lqcd._quarks.base import determinant_form, new_derivative
from lqcd._quarks.determinants import Form
from lqcd._quarks.protocols import LinkDerivative
from lqcd._quarks.wilson.dirac import Dirac
from lqcd._quarks.wilson.parameters import VARIANTS, checked_variants, hopping_parameter
from lqcd._quarks.wilson.regulated import is_gamma5_hermitian, regulated
from lqcd._runtime import checks


def checked_physics(
    kappa: float | None,
    mass: float | None,
    csw: float,
    mu: float,
    boundary: Sequence[complex],
    **variants: Any,
) -> dict[str, Any]:
    """Dirac's keywords, with kappa for the mass."""
    variants = checked_variants(**variants)
    return {
        "kappa": hopping_parameter(kappa, mass, variants["nu"] / variants["xi"]),
        "csw": checks.real("csw", csw),
        "mu": checks.real("mu", mu),
        "boundary": checked_boundary(boundary),
    } | variants


def changed(physics: Mapping[str, Any], model: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in physics.items() if value != model.get(name)}


class WilsonTerm(DeterminantTerm):
    """Its operator is given by Dirac's keywords, which also tell a checkpoint its physics."""

    def __init__(
        self, physics: dict[str, Any], solver: Mapping[str, Any] | None, force_rtol: float | None
    ) -> None:
        super().__init__(solver, force_rtol)
        self._keywords = physics

    def _physics(self) -> dict[str, Any]:
        return changed(self._keywords, {"csw": 0, "mu": 0, "boundary": ANTIPERIODIC, **VARIANTS})

    def _forms(self, U: GaugeField) -> list[Form]:
        return [determinant_form(Dirac(U, **self._keywords))]

    def _derivatives(self, U: GaugeField, forms: Sequence[Form]) -> list[LinkDerivative]:
        return [new_derivative(forms[0].operator, projected=True)] * len(forms)


class TwoFlavors(WilsonTerm):
    """The weight det(M† M), or with `over` det(M† M) / det(M'† M'), where M' differs in those keywords.

    The physical keywords are Dirac's, but for `regulator`, which adds (2 kappa regulator)² to N† N, where N
    is the even-odd operator. `solver` holds options of `Dirac.solve`. Its `rtol`, by default 1e-11, is
    for actions; forces take `force_rtol`, by default 1000 times that but no more than 1e-5.
    A `Multigrid` as its `method` follows the links by itself, and may be shared with other terms.
    `iterations` counts those of all solves so far.
    """

    _power = 2
    _regulators = 0.0, 0.0  # of M and M'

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
        regulator: float = 0,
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
        changes = dict(over or {})
        self._regulators = (
            checks.real("regulator", regulator),
            checks.real("regulator", changes.pop("regulator", regulator)),
        )
        for name in changes:
            checks.one_of("a key of over", name, ("mass", "regulator", *self._keywords))
        unset: dict[str, Any] = {"kappa" if "mass" in changes else "mass": None}
        self._over = None if over is None else checked_physics(**self._keywords | unset | changes)

    def _physics(self) -> dict[str, Any]:
        own, over = ({"regulator": regulator} for regulator in self._regulators)
        ratio = self._over and changed(self._over | over, self._keywords | own)
        return super()._physics() | changed(own, {"regulator": 0}) | {"over": ratio}

    def _forms(self, U: GaugeField) -> list[Form]:
        operators = [D := Dirac(U, **self._keywords)]
        if self._over is not None:
            operators.append(D if self._over == self._keywords else D.replace(**self._over))
        pairs = zip(operators, self._regulators, strict=False)
        if self._method not in ("auto", "cg") and all(map(is_gamma5_hermitian, operators)):
            # These methods need the root that the sum then has.
            return [determinant_form(regulated(each, mu)) for each, mu in pairs]
        return [determinant_form(each).regulated(2 * each.kappa * mu) for each, mu in pairs]
