"""The site-local term A = C + i twist gamma5 tau3 - flip tau1: its inverse and its determinant.

On open boundaries it is 1.
"""

import math
from typing import NamedTuple

from lqcd._fields import storage as stored
from lqcd._fields.open_time import interior_volume
from lqcd._gauge.field import GaugeField
from lqcd._quarks.wilson.clover import CloverField, Recipe, made_clover, one_on_boundaries
from lqcd._runtime.errors import SingularError

LARGEST_TWIST = 1e75  # its fourth power is in the determinant
LARGEST_EXPONENT = 4  # as a coefficient; the eigenvalues of exp(K) then span up to ten digits


class Inverse(NamedTuple):
    """Of C, or with a twist of C² + s, where s = twist² - flip². A⁻¹ follows from it."""

    forms: dict[str, CloverField]  # by precision; empty if C = 1
    log_det: tuple[float, float]  # of what was inverted, on even and on odd sites


def _in_precision(forms: dict[str, CloverField], own: str, precision: str) -> CloverField:
    if precision not in forms:
        forms[precision] = forms[own].convert(precision=precision)
    return forms[precision]


class LocalTerm:
    """C is `given`, or else made on first use by the `recipe`."""

    def __init__(
        self,
        U: GaugeField,
        recipe: Recipe,
        given: CloverField | None,
        twist: float,
        flip: float,
        flavours: int,
    ) -> None:
        if not max(abs(twist), abs(flip)) <= LARGEST_TWIST:
            raise ValueError(
                f"2 kappa mu and 2 kappa epsilon must be at most {LARGEST_TWIST:.0e}, "
                f"not {twist:g} and {flip:g}"
            )
        if (
            recipe.exponential
            and (largest := max(abs(recipe.spatial), abs(recipe.temporal))) > LARGEST_EXPONENT
        ):
            raise ValueError(
                f"with exponential=True, |kappa csw| may be at most {LARGEST_EXPONENT}, not {largest:g}"
            )
        self.U, self.recipe, self.given = U, recipe, given
        self.twist, self.flip, self.flavours = twist, flip, flavours
        self.has_clover = bool(recipe.coefficient) or recipe.diagonal != 1 or given is not None
        self.is_one = not (self.has_clover or twist or flip)
        self.shift = twist**2 - flip**2 if twist or flip else None
        self._forms: dict[str, CloverField] = {}  # of C
        self._inverse: list[Inverse] = []  # a list, so that it can be shared before it is known

    def share_with(self, other: "LocalTerm") -> None:
        """Takes over what is the same in `other`, whenever either makes it."""
        if self.U is other.U and self.given is other.given and self.recipe == other.recipe:
            self._forms = other._forms
            if self.shift == other.shift:
                self._inverse = other._inverse

    def _made(self) -> CloverField:
        if self.given is None:
            return made_clover(self.U, self.recipe)
        return one_on_boundaries(self.given) if self.U.open_time else self.given

    def clover(self, precision: str) -> CloverField | None:
        """C, unless it is 1."""
        if not self.has_clover:
            return None
        if not self._forms:
            self._forms[self.U.precision] = self._made()
        return _in_precision(self._forms, self.U.precision, precision)

    def _inverted(self) -> Inverse:
        if self._inverse:
            return self._inverse[0]
        if (clover := self.clover(self.U.precision)) is not None:
            inverse, log_det = clover._invert(self.shift, self.U.open_time)
            self._inverse.append(Inverse({self.U.precision: inverse}, log_det))
        elif (size := abs(1 + (self.shift or 0))) <= 16 * stored.ROUNDING["double"] * (1 + self.flip**2):
            raise SingularError(
                "A is singular on every site, as 4 kappa^2 (epsilon^2 - mu^2) = 1; change one of them"
            )
        else:
            on_parity = 6 * interior_volume(self.U.lattice, self.U.open_time) * math.log(size)
            self._inverse.append(Inverse({}, (on_parity, on_parity)))
        return self._inverse[0]

    def clover_inverse(self, precision: str) -> CloverField | None:
        """What the kernel needs for A⁻¹, unless C is 1. Raises SingularError if A has no inverse."""
        forms = self._inverted().forms
        return _in_precision(forms, self.U.precision, precision) if forms else None

    def log_det(self) -> tuple[float, float]:
        """The sums of log |det A| over even and over odd sites."""
        (even, odd), weight = self._inverted().log_det, self.flavours * (1 if self.shift is None else 0.5)
        return weight * even, weight * odd

    def is_scaled(self, other: "LocalTerm", scale: float) -> bool:
        """Whether C - 1 is `scale` times that of `other`, or would be on the same links.

        An exponential term passes for that if `scale` is below 1, where the difference only adds some mass.
        """
        if self.given is not None or other.given is not None:
            return self.given is other.given and scale == 1
        own, others = self.recipe, other.recipe
        if own.exponential != others.exponential or (own.exponential and not 0 < scale <= 1):
            return False
        pairs = zip((*own[:2], own.diagonal - 1), (*others[:2], others.diagonal - 1), strict=True)
        return all(math.isclose(x, scale * y, rel_tol=1e-14, abs_tol=1e-15) for x, y in pairs)
