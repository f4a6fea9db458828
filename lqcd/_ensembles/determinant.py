"""The term whose weight is a power of a determinant."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from lqcd._ensembles.powers import Range
from lqcd._ensembles.pseudofermions import Pseudofermion, pseudofermion_for
from lqcd._ensembles.term import OwnTerm, in_double
from lqcd._ensembles.term_solves import Solves
from lqcd._ensembles.varying_operator import VaryingOperator, derivatives_of, forms_of
from lqcd._fields.batched import view
from lqcd._fields.matrix import MatrixField
from lqcd._fields.vector import VectorField
from lqcd._gauge.field import GaugeField
from lqcd._operators.operator import Operator
from lqcd._quarks.base import checked_method
from lqcd._quarks.determinants import Form
from lqcd._quarks.protocols import LinkDerivative
from lqcd._runtime import checks
from lqcd._runtime.random import Random, as_random
from lqcd.solvers._attempts import checked_sloppy
from lqcd.solvers._solution import Solution

DEFAULT_RTOL = 1e-11
FORCE_LOOSENING, LOOSEST_FORCE_RTOL = 1e3, 1e-5
GREATEST_POWER = 1000  # as each 1 or 2 of it takes a pseudofermion


class DeterminantTerm(OwnTerm):
    """The weight |det M|^power or |det M / det M'|^power, for the operators that a subclass gives."""

    _power: float
    _range: Range | None = None
    _refreshed: tuple[GaugeField, float] | None = None  # links whose action needs no solve

    def __init__(self, solver: Mapping[str, Any] | None, force_rtol: float | None) -> None:
        self._solver = dict(solver or {})
        for name in self._solver:
            checks.one_of("a key of solver", name, ("rtol", "method", "sloppy", "maxiter", "progress"))
        rtol = self._solver.pop("rtol", None)
        self._rtol = DEFAULT_RTOL if rtol is None else checks.positive("rtol", rtol)
        looser = max(self._rtol, min(FORCE_LOOSENING * self._rtol, LOOSEST_FORCE_RTOL))
        self._force_rtol = looser if force_rtol is None else checks.positive("force_rtol", force_rtol)
        self._method = checked_method(self._solver.pop("method", "auto"))
        checked_sloppy(self._solver.get("sloppy"))
        self._solver.setdefault("progress", False)
        self._phi: Any = None
        self.iterations = 0

    def _forms(self, U: GaugeField) -> list[Form]:
        """Of M, and of M' if there is one."""
        raise NotImplementedError

    def _derivatives(self, U: GaugeField, forms: Sequence[Form]) -> list[LinkDerivative]:
        """For each form, the sum that takes its part of the force. Forms may share one."""
        raise NotImplementedError

    @property
    def range(self) -> tuple[float, ...] | None:
        """The eigenvalues that a rational approximation covers, or None if there is none yet.

        A ratio that needs two approximations has four numbers, with the numerator's first.
        """
        return self._range

    def _counted(self, solution: Solution) -> Any:
        self.iterations += solution.iterations
        return solution.x

    def _solves(self) -> Solves:
        return Solves(self, self._rtol, self._force_rtol, self._method, self._solver, self._counted)

    def _pseudofermion(self, forms: Sequence[Form]) -> Pseudofermion:
        return pseudofermion_for(forms, self._power, self._solves(), self._range or ())

    def _copies(self, pseudofermion: Pseudofermion) -> list[VectorField]:
        if self._phi is None:
            raise ValueError(f"{self} has no pseudofermion yet; call refresh(U, rng) first")
        space = pseudofermion.space
        space.check(f"the pseudofermion of {self}", self._phi)
        return [view(self._phi, space.batch(), i * space.group) for i in range(pseudofermion.copies)]

    def _local_action(self, forms: Sequence[Form]) -> float:
        return -self._power * (forms[0].log_det_local() - sum(form.log_det_local() for form in forms[1:]))

    def refresh(self, U: GaugeField, rng: Random | int) -> None:
        """Draws the pseudofermions from their distribution on U."""
        pseudofermion, rng = self._pseudofermion(forms := self._forms(in_double(U))), as_random(rng)
        draws = [pseudofermion.draw(rng) for _ in range(pseudofermion.copies)]
        phis, known = [phi for phi, _ in draws], [action for _, action in draws if action is not None]
        space = pseudofermion.space
        self._phi = phis[0] if len(phis) == 1 else space.kind.stack(phis) if phis else space.zeros()
        self._range = pseudofermion.ranges or None
        self._refreshed = (U, sum(known) + self._local_action(forms)) if known else None

    def action(self, U: GaugeField) -> float:
        """That of the pseudofermions, and of the determinant that is left on the odd sites."""
        if self._refreshed and self._refreshed[0] is U:
            return self._refreshed[1]
        pseudofermion = self._pseudofermion(forms := self._forms(in_double(U)))
        action = sum(map(pseudofermion.action, self._copies(pseudofermion)))
        self._range = pseudofermion.ranges or None
        return action + self._local_action(forms)

    def force(self, U: GaugeField) -> MatrixField:
        """F, where U -> exp(e X) U changes the action by 2 e sum tr(X F)."""
        pseudofermion = self._pseudofermion(forms := self._forms(U := in_double(U)))
        if not (copies := self._copies(pseudofermion)):
            return 0 * U[:]
        derivatives = dict(zip(forms, self._derivatives(U, forms), strict=True))
        for phi in copies:
            pseudofermion.add_force(phi, derivatives.__getitem__)
        if len(pseudofermion.varying) == len(forms):  # Otherwise the two local parts cancel.
            for form, sign in zip(forms, (-1, 1), strict=False):
                form.add_log_det_local(derivatives[form], sign * self._power)
        used = dict.fromkeys(derivatives[form] for form in pseudofermion.varying)
        first, *others = (derivative.total() for derivative in used)
        return sum(others, first)


class Determinant(DeterminantTerm):
    """The weight |det M|^power, or with `over` |det M / det M'|^power, for any real power.

    `operator` and `over` map links to an Operator, which is one of lqcd's or your own. A quark operator is
    taken in its even-odd form. Where the power needs a rational approximation, its `range` follows the
    spectrum.

    `solver` holds options of `Dirac.solve`. Its `rtol`, by default 1e-11, is for actions; forces take
    `force_rtol`, by default 1000 times that but no more than 1e-5. `iterations` counts those of all solves.
    """

    def __init__(
        self,
        operator: Callable[[GaugeField], Operator],
        power: float = 2,
        *,
        over: Callable[[GaugeField], Operator] | None = None,
        solver: Mapping[str, Any] | None = None,
        force_rtol: float | None = None,
    ) -> None:
        super().__init__(solver, force_rtol)
        self._operators = [VaryingOperator("operator", operator)]
        self._operators += [] if over is None else [VaryingOperator("over", over)]
        self._power = checks.real("power", power)
        if abs(self._power) > GREATEST_POWER:
            raise ValueError(f"power must be between -{GREATEST_POWER} and {GREATEST_POWER}, not {power}")

    def _physics(self) -> dict[str, Any]:
        return {"power": self._power, "over": "..." if self._operators[1:] else None}

    def _forms(self, U: GaugeField) -> list[Form]:
        return forms_of(self._operators, U)

    def _derivatives(self, U: GaugeField, forms: Sequence[Form]) -> list[LinkDerivative]:
        return derivatives_of(self._operators, forms, U)
