"""The Moebius domain-wall operator, and the four-dimensional quarks on its walls."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lqcd._expressions.trace import lift
from lqcd._expressions.traced_arrays import real_number
from lqcd._fields.base import empty_like
from lqcd._fields.batched import view
from lqcd._fields.boundary import checked_boundary, simplified
from lqcd._fields.spinor import SpinorField
from lqcd._fields.vector import VectorField
from lqcd._gauge.field import GaugeField
from lqcd._operators.operator import check_operand, space_of
from lqcd._quarks.base import QuarkOperator, with_slice_rtol
from lqcd._quarks.built_in import BuiltInQuarks, parameter
from lqcd._quarks.determinants import SymmetricForm
from lqcd._quarks.even_odd import EvenSites, Summand
from lqcd._quarks.moebius.derivative import MoebiusDerivative
from lqcd._quarks.moebius.matrix import KAPPA, DomainWallMatrix, five_dimensional
from lqcd._quarks.moebius.reduction import InverseOnTheRight
from lqcd._quarks.moebius.sweep import Bidiagonal
from lqcd._quarks.moebius.walls import on_walls, quark_at
from lqcd._quarks.pion import pion
from lqcd._quarks.traced import become_traced
from lqcd._quarks.wilson.dirac import Dirac
from lqcd._runtime import checks, core
from lqcd._runtime.lattice import BOTH
from lqcd._runtime.tracing import Traced, holds_traced, traceable, traced_form
from lqcd.solvers._deflation import Eigenpairs
from lqcd.solvers._driver import Driver
from lqcd.solvers._reduced import Preconditioning, solve_reduced
from lqcd.solvers._solution import Solution

# A column's slices share their links already, so solving more columns at once only helps to fill a device.
SPINORS_IN_A_PART = 2**20  # on each rank


def _checked_slices(Ls: Any) -> int:
    if checks.integer("Ls", Ls, 2, core.MAX_SLICES) % 2:
        raise ValueError(f"Ls must be even, not {Ls}")
    return int(Ls)


def _checked_coefficients(name: str, values: Any, Ls: int) -> Any:
    if isinstance(values, Traced):
        return real_number(f"under jit or grad, {name}", values)
    if not np.iterable(values):
        return simplified((checks.number(name, np.asarray(values).item()),))[0]
    if len(values := list(values)) != Ls:
        raise ValueError(f"{name} must be one number, or one for each of the {Ls} slices, not {len(values)}")
    return simplified(tuple(checks.number(f"each of {name}", value) for value in values))


def _checked_keywords(U: Any, mass: Any, Ls: Any, M5: Any, b5: Any, c5: Any, boundary: Any) -> dict[str, Any]:
    if checks.instance("U", U, GaugeField).open_time:
        raise ValueError("Moebius does not serve links with open_time; only Dirac does")
    return {
        "mass": real_number("mass", mass),
        "Ls": (Ls := _checked_slices(Ls)),
        "M5": real_number("M5", M5),
        "b5": _checked_coefficients("b5", b5, Ls),
        "c5": _checked_coefficients("c5", c5, Ls),
        "boundary": simplified(checked_boundary(boundary)),
    }


class Moebius(BuiltInQuarks):
    """The domain-wall operator D = D_W (b5 + c5 L) + 1 - L, on spinors whose last batch axis is s.

    D_W = 4 - M5 - H / 2, and L psi(s) = P+ psi(s - 1) + P- psi(s + 1), times -mass across the ends.
    Ls is even, and at most 48. b5 = 1, c5 = 0 is Shamir's operator. Each may also be Ls complex numbers,
    one for each row s.

    As M = A - kappa H, it has kappa = 1 / 2, the `hop` H (b5 + c5 L), and a `local` term that acts along s.
    """

    _kernels_attribute = "_matrix"

    @traceable
    def __init__(
        self,
        U: GaugeField,
        *,
        mass: float,
        Ls: int,
        M5: float = 1.8,
        b5: ArrayLike = 1.5,
        c5: ArrayLike = 0.5,
        boundary: Sequence[complex] = (1, 1, 1, -1),
    ) -> None:
        self._keywords = _checked_keywords(U, mass, Ls, M5, b5, c5, boundary)
        QuarkOperator.__init__(self, U, five_dimensional(U.lattice, self.Ls), KAPPA)
        mass, M5 = self.mass, self.M5
        b, c = np.full(self.Ls, self.b5, complex), np.full(self.Ls, self.c5, complex)
        A = Bidiagonal((4 - M5) * b + 1, (4 - M5) * c - 1, mass)
        A.check_invertible("the fifth dimension's term (4 - M5) (b5 + c5 L) + 1 - L")
        self._matrix = DomainWallMatrix(U, self.boundary, A, Bidiagonal(b, c, mass))

    mass = parameter("mass", "The quark mass. A mass of 1 gives the Pauli-Villars operator.")
    Ls = parameter("Ls", "The number of slices along the fifth dimension.")
    M5 = parameter("M5", "The height of the wall, which is minus the mass in D_W.")
    b5 = parameter("b5", "One number, or one for each slice.")
    c5 = parameter("c5", "One number, or one for each slice.")
    boundary = parameter("boundary", "The phases along (x, y, z, t).")

    def log_det_local(self) -> tuple[float, float]:
        """The sums of log |det A| over even and over odd sites. They do not depend on the links."""
        of_parity = 6 * float(np.linalg.slogdet(self._matrix.A.dense())[1].sum()) * self.lattice.volume / 2
        return of_parity, of_parity

    def import_source(self, source: SpinorField) -> SpinorField:
        """The five-dimensional source for a four-dimensional one.

        It is (1 - c5 D_W) on the field that is P+ source at s = 0, and P- source at s = Ls - 1.
        """
        wilson = self._wilson_operator()
        c5 = self.c5 if isinstance(self.c5, tuple) else self.Ls * (self.c5,)
        source = check_operand(wilson, "source", source)
        return on_walls(lift(source) if isinstance(self, Traced) else source, wilson.hop, self.M5, c5)

    def export_solution(self, psi: SpinorField, *, midpoint: bool = False) -> SpinorField:
        """The quark P- psi(0) + P+ psi(Ls - 1), or with `midpoint` P+ psi(Ls / 2 - 1) + P- psi(Ls / 2)."""
        return quark_at(space_of(self).check("psi", psi), self.Ls // 2 if midpoint else 0)

    def propagator(self, source: SpinorField, **solve_options: Any) -> SpinorField:  # type: ignore[override]
        """The four-dimensional quark propagator, on a four-dimensional source. The options are `solve`'s.

        Each time slice is right to `slice_rtol` of its own size: by default to 1e-5, or to a looser `rtol`.
        """
        if holds_traced((self, source)):
            return self.export_solution(next(self._solutions(source, solve_options))[1])
        S = empty_like(check_operand(self._wilson_operator(), "source", source), parity=BOTH)
        for first, psi in self._solutions(source, solve_options):
            quark = self.export_solution(psi)
            view(S, quark.batch, first)[...] = quark
        return S

    def correlators(
        self, source: SpinorField, **solve_options: Any
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """(pion, midpoint) over global t: |quark|² at the walls and in the middle, summed over the batch.

        The arguments are those of `propagator`. Where midpoint / pion is flat, it is the residual mass.
        """
        at_walls: Any = 0
        in_middle: Any = 0
        for _, psi in self._solutions(source, solve_options):
            at_walls = at_walls + pion(self.export_solution(psi))
            in_middle = in_middle + pion(self.export_solution(psi, midpoint=True))
        return at_walls, in_middle

    def residual_mass(self, source: SpinorField, **solve_options: Any) -> NDArray[np.float64]:
        """midpoint / pion over global t. On an ensemble, average the `correlators` before dividing them."""
        at_walls, in_middle = self.correlators(source, **solve_options)
        return in_middle / at_walls

    def _solutions(self, source: SpinorField, options: dict[str, Any]) -> Iterator[tuple[int, SpinorField]]:
        """The five-dimensional solutions for a few columns at a time, and the number of the first."""
        if options.get("guess") is not None:
            raise ValueError(
                "a guess is five-dimensional; give it to solve(import_source(source), guess=...)"
            )
        options = with_slice_rtol(options)
        columns = math.prod(check_operand(self._wilson_operator(), "source", source).batch)
        size = max(SPINORS_IN_A_PART // (math.prod(self.lattice.local_shape) * self.Ls), 1)
        if columns <= size or holds_traced((self, source)):
            yield 0, self.solve(self.import_source(source), **options).x
            return
        for first in range(0, columns, size):
            part = view(source, (min(size, columns - first),), first)
            yield first, self.solve(self.import_source(part), **options).x

    def _wilson_operator(self) -> Dirac:
        """1 - H / 2 in four dimensions."""
        return Dirac(self._U, kappa=KAPPA, boundary=self.boundary)

    def _combine(
        self,
        out: VectorField,
        hopped: Summand | None = None,
        local: Summand | None = None,
        dagger: bool = False,
    ) -> VectorField:
        return self._matrix._combine(out, hopped, local, dagger)

    def _compiled_schur(self, precision: str, symmetric: bool) -> core.Operator:
        return self._matrix._compiled_schur(precision, symmetric)

    def _solve(
        self,
        driver: Driver,
        methods: tuple[str, ...] | Preconditioning,
        guess: VectorField | None,
        deflation: Eigenpairs | None,
        slice_rtol: float | None,
        progress: bool,
    ) -> Solution:
        """Modes for deflation are those of `schur()`, so that a solve with them must work on it."""
        reduction = InverseOnTheRight(self._matrix) if deflation is None else EvenSites(self)
        return solve_reduced(driver, reduction, methods, guess, deflation, slice_rtol, progress)

    def _compiled_adjoint_schur(self, precision: str) -> core.Operator:
        return self._matrix.over_A._compiled_schur(precision, True).adjoint()

    def _methods(self) -> tuple[str, ...]:
        """The spectrum surrounds 0, where BiCGStab fails."""
        return ("cg",)

    def _determinant(self) -> SymmetricForm:
        return SymmetricForm(self)

    def _derivative(self, projected: bool) -> MoebiusDerivative:
        return MoebiusDerivative(self._U, projected)


@traced_form(Moebius.__init__)
def _traced_moebius(D: Moebius, U: GaugeField, **given: Any) -> None:
    keywords = _checked_keywords(U, **Moebius.__init__.__wrapped__.__kwdefaults__ | given)  # type: ignore[attr-defined]
    become_traced(D, U, five_dimensional(U.lattice, keywords["Ls"]), KAPPA, keywords)
