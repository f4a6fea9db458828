"""The ways in which a pseudofermion phi stands for (det K / det K')^a, on one set of links."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from lqcd._ensembles.powers import Powers, Range
from lqcd._ensembles.term_solves import Solves
from lqcd._fields.space import Space
from lqcd._fields.vector import VectorField
from lqcd._quarks.determinants import Form
from lqcd._quarks.protocols import LinkDerivative
from lqcd._runtime.random import Random

Derivatives = Callable[[Form], LinkDerivative]  # the sum that takes a form's part of the force


class Pseudofermion:
    """`copies` of it make up the weight. The forms in `varying` are those that its force acts on."""

    def __init__(self, copies: int, varying: Sequence[Form], powers: Sequence[Powers] = ()) -> None:
        self.copies, self.varying, self.powers = copies, varying, powers

    @property
    def space(self) -> Space:
        return self.varying[0].space

    @property
    def ranges(self) -> Range:
        """Those of its approximations, end to end."""
        return tuple(end for each in self.powers for end in each.range)

    def draw(self, rng: Random) -> tuple[Any, float | None]:
        """phi, and its action if that is known without a solve."""
        raise NotImplementedError

    def action(self, phi: VectorField) -> float:
        raise NotImplementedError

    def add_force(self, phi: VectorField, derivatives: Derivatives) -> None:
        raise NotImplementedError


class Squared(Pseudofermion):
    """S = |N†⁻¹ N'† phi|², for K = N† N and a = 1. Either form may be missing."""

    def __init__(self, copies: int, above: Form | None, below: Form | None, solves: Solves) -> None:
        super().__init__(copies, [form for form in (above, below) if form])
        self._above, self._below, self._solves = above, below, solves

    def _quotient(self, divisor: Form | None, factor: Form | None, phi: VectorField) -> VectorField:
        phi = factor.root.H @ phi if factor else phi
        return self._solves.root(divisor, phi, self._solves.rtol, dagger=True) if divisor else phi

    def draw(self, rng: Random) -> tuple[Any, float]:
        eta = self.space.gaussian(rng)
        return self._quotient(self._below, self._above, eta), eta.norm2()

    def action(self, phi: VectorField) -> float:
        return self._quotient(self._above, self._below, phi).norm2()

    def add_force(self, phi: VectorField, derivatives: Derivatives) -> None:
        above, below = self._above, self._below
        x = below.root.H @ phi if below else phi
        if above:
            y, x = self._solves.both_roots(above, x, self._solves.force_rtol)
            above.add_root_product(derivatives(above), y, x, -2)
        if below:
            below.add_root_product(derivatives(below), phi, x, 2)


class Fractional(Pseudofermion):
    """S = phi† B^-a phi, where B is K, or K / K' if those differ by a number."""

    def __init__(self, copies: int, powers: Powers, a: float) -> None:
        super().__init__(copies, [powers.form], [powers])
        self._a = a

    def draw(self, rng: Random) -> tuple[Any, None]:
        return self.powers[0].times(self._a / 2, self.space.gaussian(rng)), None

    def action(self, phi: VectorField) -> float:
        return self.powers[0].expectation(-self._a, phi)

    def add_force(self, phi: VectorField, derivatives: Derivatives) -> None:
        (form,), (fractions, xs) = self.varying, self.powers[0].for_force(-self._a, phi)
        form.add_products(derivatives(form), xs, xs, -fractions.weights)


class FractionalRatio(Pseudofermion):
    """S = phi† K'^(a/2) K^-a K'^(a/2) phi."""

    def __init__(self, copies: int, above: Powers, below: Powers, a: float) -> None:
        super().__init__(copies, [above.form, below.form], [above, below])
        self._a = a

    def draw(self, rng: Random) -> tuple[Any, None]:
        above, below = self.powers
        return below.times(-self._a / 2, above.times(self._a / 2, self.space.gaussian(rng))), None

    def action(self, phi: VectorField) -> float:
        above, below = self.powers
        return above.expectation(-self._a, below.times(self._a / 2, phi))

    def add_force(self, phi: VectorField, derivatives: Derivatives) -> None:
        above, below = self.powers
        outer, us = below.for_force(self._a / 2, phi)
        inner, xs = above.for_force(-self._a, chi := below.summed(outer, phi, us))
        above.form.add_products(derivatives(above.form), xs, xs, -inner.weights)
        psi = above.summed(inner, chi, xs)
        del xs  # before the next solutions take its memory
        _, ys = below.for_force(self._a / 2, psi)
        below.form.add_products(derivatives(below.form), ys, us, -2 * outer.weights)


def pseudofermion_for(forms: Sequence[Form], power: float, solves: Solves, ranges: Range) -> Pseudofermion:
    """For |det M|^power or |det M / det M'|^power, but for the forms' log_det_local.

    An exponent beyond 1 is shared among several copies, which also makes for smaller forces.
    """
    form, over = forms[0], forms[1] if forms[1:] else None
    a = power * form.exponent
    copies, shift = math.ceil(abs(a)), over and form.shift_to(over)
    if not copies or (abs(a) == copies and all(each.is_square for each in forms)):
        return Squared(copies, form, over, solves) if a > 0 else Squared(copies, over, form, solves)
    solves.require_multishift()
    if over is None:
        # The partial fractions of a positive power cancel, and beyond a square root too few digits are left.
        copies = math.ceil(max(a, -2 * a))
        return Fractional(copies, Powers(form, solves, ranges), a / copies)
    if shift:
        lighter = Powers(form if shift > 0 else over, solves, ranges, abs(shift))
        return Fractional(copies, lighter, math.copysign(1, shift) * a / copies)
    above, below = (form, over) if a > 0 else (over, form)
    return FractionalRatio(
        copies, Powers(above, solves, ranges[:2]), Powers(below, solves, ranges[2:]), abs(a) / copies
    )
