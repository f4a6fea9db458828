"""The site-local term A = C + i twist gamma5 tau3 - flip tau1: its inverse, determinant and derivative."""

import math
from typing import NamedTuple

from lqcd._fields import storage as stored
from lqcd._fields.base import empty
from lqcd._fields.spinor import SpinorField
from lqcd._fields.storage import working_precision
from lqcd._gauge.field import GaugeField
from lqcd._quarks.wilson.clover import CloverField
from lqcd._runtime import core, kernels
from lqcd._runtime.errors import SingularError
from lqcd._runtime.lattice import ODD

LARGEST_TWIST = 1e75  # its fourth power is in the determinant


class Inverse(NamedTuple):
    """Of C, or with a twist of C² + s, where s = twist² - flip². A⁻¹ follows from it."""

    forms: dict[str, CloverField]  # by precision; empty if C = 1
    log_det: tuple[float, float]  # of what was inverted, on even and on odd sites


def _in_precision(forms: dict[str, CloverField], own: str, precision: str) -> CloverField:
    if precision not in forms:
        forms[precision] = forms[own].convert(precision=precision)
    return forms[precision]


class LocalTerm:
    """C is `given`, or else made on first use as 1 - coefficient sum_{mu<nu} gamma_mu gamma_nu F_mu_nu."""

    def __init__(
        self,
        U: GaugeField,
        coefficient: float,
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
        self.U, self.coefficient, self.given = U, coefficient, given
        self.twist, self.flip, self.flavours = twist, flip, flavours
        self.has_clover = bool(coefficient) or given is not None
        self.is_one = not (self.has_clover or twist or flip)
        self._shift = twist**2 - flip**2 if twist or flip else None
        self._forms: dict[str, CloverField] = {} if given is None else {U.precision: given}  # of C
        self._inverse: list[Inverse] = []  # a list, so that it can be shared before it is known

    def share_with(self, other: "LocalTerm") -> None:
        """Takes over what is the same in `other`, whenever either makes it."""
        if self.U is other.U and self.given is other.given and self.coefficient == other.coefficient:
            self._forms = other._forms
            if self._shift == other._shift:
                self._inverse = other._inverse

    def clover(self, precision: str) -> CloverField | None:
        """C, unless it is 1."""
        if not self.has_clover:
            return None
        if not self._forms:
            self._forms[self.U.precision] = CloverField.from_gauge(self.U, self.coefficient)
        return _in_precision(self._forms, self.U.precision, precision)

    def _inverted(self) -> Inverse:
        if self._inverse:
            return self._inverse[0]
        if (clover := self.clover(self.U.precision)) is not None:
            inverse, log_det = clover._invert(self._shift)
            self._inverse.append(Inverse({self.U.precision: inverse}, log_det))
        elif (size := abs(1 + (self._shift or 0))) <= 16 * stored.ROUNDING["double"] * (1 + self.flip**2):
            raise SingularError(
                "A is singular on every site, as 4 kappa^2 (epsilon^2 - mu^2) = 1; change one of them"
            )
        else:
            on_parity = 6 * self.U.lattice.volume * math.log(size)
            self._inverse.append(Inverse({}, (on_parity, on_parity)))
        return self._inverse[0]

    def clover_inverse(self, precision: str) -> CloverField | None:
        """What the kernel needs for A⁻¹, unless C is 1. Raises SingularError if A has no inverse."""
        forms = self._inverted().forms
        return _in_precision(forms, self.U.precision, precision) if forms else None

    def log_det(self) -> tuple[float, float]:
        """The sums of log |det A| over even and over odd sites."""
        (even, odd), weight = self._inverted().log_det, self.flavours * (1 if self._shift is None else 0.5)
        return weight * even, weight * odd

    def is_scaled(self, other: "LocalTerm", scale: float) -> bool:
        """Whether C - 1 is `scale` times that of `other`, or would be on the same links."""
        if self.given is not None or other.given is not None:
            return self.given is other.given and scale == 1
        return math.isclose(self.coefficient, scale * other.coefficient, rel_tol=1e-14)

    # A derivative is a field of Hermitian blocks B: the action changes by tr(B dK), where K is
    # -sum_{mu<nu} gamma_mu gamma_nu F_mu_nu.

    def product_derivative(
        self, earlier: CloverField | None, chi: SpinorField, psi: SpinorField, factor: float
    ) -> CloverField | None:
        """`earlier` plus the derivative of factor Re chi† A psi. None stands for zero."""
        if not self.coefficient:
            return earlier
        blocks = empty(
            CloverField, self.U.lattice, (2,), working_precision(self.U.precision), reals=core.BLOCK_REALS
        )
        kernels.clover_outer(
            self.U.lattice, 2, out=blocks, earlier=earlier, chi=chi, psi=psi, factor=factor * self.coefficient
        )
        return blocks

    def add_odd_log_det_derivative(self, blocks: CloverField | None, factor: float) -> None:
        """Adds the derivative of factor log |det A| on the odd sites to that of a product with A."""
        if not self.coefficient:
            return
        inverse = self.clover_inverse(self.U.precision)
        assert blocks is not None and inverse is not None
        kernels.clover_log_det(
            self.U.lattice,
            2,
            ODD,
            blocks=blocks,
            inverse=inverse,
            clover=None if self._shift is None else self.clover(self.U.precision),
            factor=factor * self.coefficient * self.flavours,
        )
