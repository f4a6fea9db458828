"""The coarse operators of one quark operator, and the cycles that they make for each mass."""

from typing import NamedTuple

from lqcd._fields import storage as stored
from lqcd._multigrid.galerkin import CoarseOperator
from lqcd._multigrid.levels import Descent, LevelParts
from lqcd._multigrid.plans import Tuning
from lqcd._multigrid.smoothers import Polynomial, coarse_smoother, fine_smoother
from lqcd._multigrid.transfer import Transfer
from lqcd._multigrid.vectors import fastest_precision, noise
from lqcd._operators.operator import Operator, compiled, space_of
from lqcd._quarks.base import QuarkOperator, coarsening_of
from lqcd._quarks.protocols import Mass
from lqcd._runtime import core
from lqcd._runtime.lattice import is_whole

MASSES_KEPT = 8


class ForMass(NamedTuple):
    smoother: Polynomial  # of the finest level
    descents: list[Descent]  # from each level but the coarsest


class Cycle(Operator):
    """The preconditioner for D's even-odd operator."""

    def __init__(self, D: QuarkOperator, parts: ForMass) -> None:
        self._act_on(space_of(D).on("even"), None)
        self._quarks, self.parts = D, parts

    def _compiled(self, precision: str) -> core.Operator:
        D, rough = self._quarks, fastest_precision(self.lattice)
        return core.cycle(
            compiled(D.schur(), precision),
            compiled(D.local, precision),
            coarsening_of(D).smoother(self.parts.smoother, rough),
            stored.PRECISIONS[rough],
            self.parts.descents[0],
        )


class Hierarchy:
    """The transfers, and the Galerkin products of `base` with them."""

    def __init__(
        self, base: QuarkOperator, transfers: list[Transfer], operators: list[CoarseOperator], tuning: Tuning
    ) -> None:
        self.base, self.transfers, self.operators, self._tuning = base, transfers, operators, tuning
        self._masses: dict[Mass, ForMass] = {}

    @property
    def is_direct(self) -> bool:
        """Whether the coarsest level is solved by a dense inverse."""
        coarsest = self.operators[-1]
        rows = coarsest.hops[0].sites * coarsest.hops[0].rows
        return rows <= self._tuning.direct_size and is_whole(coarsest.lattice)

    def cycle(self, D: QuarkOperator) -> Cycle:
        """For an operator that differs from `base` only in its mass, and a little in its links."""
        mass = coarsening_of(D).mass_over(self.base)
        assert mass is not None
        if mass not in self._masses:
            if len(self._masses) == MASSES_KEPT:
                del self._masses[next(iter(self._masses))]
            smoother = fine_smoother(D.schur(), self._tuning.smoothing[0])
            self._masses[mass] = ForMass(smoother, self._descents(mass))
        return Cycle(D, self._masses[mass])

    def _descents(self, mass: Mass) -> list[Descent]:
        tuning, lattice = self._tuning, self.base.lattice
        if self.is_direct:
            level = LevelParts(self.operators[-1], mass).direct_level()
        else:
            heavier = mass._replace(twist=tuning.twist_factor * mass.twist)
            level = LevelParts(self.operators[-1], heavier).level(*tuning.coarsest)
        last = Descent.to(level, self.transfers[-1])
        if len(self.transfers) == 1:
            return [last]
        middle = LevelParts(self.operators[0], mass)
        probe = self.transfers[0].restrict(noise(lattice, 0, mass.flavours))
        column = probe.some_sites(0, self.operators[0].grid.parities)._replace(items=1, length=probe.plane)
        smoother = coarse_smoother(lattice, middle.level(), column, tuning.smoothing[1])
        return [Descent.to(middle.level(*tuning.middle, last, smoother), self.transfers[0]), last]
