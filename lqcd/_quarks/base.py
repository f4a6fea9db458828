"""What every quark action offers, and the few things that each must supply."""

import numbers
from typing import Any, Self

from lqcd._fields.base import empty_like
from lqcd._fields.batched import on_all_sites, set_sum
from lqcd._fields.broadcast import common_batch
from lqcd._fields.matrix import MatrixField
from lqcd._fields.open_time import clear_boundaries, require_interior_part
from lqcd._fields.space import Space
from lqcd._fields.vector import V, VectorField
from lqcd._gauge.field import GaugeField
from lqcd._operators.operator import Adjoint, Operator, check_like, check_operand, space_of
from lqcd._quarks.determinants import EvenOddForm, Form
from lqcd._quarks.even_odd import INVERSE, LOCAL, EvenOddOperator, EvenSites, Hopping, Local, Schur, Summand
from lqcd._quarks.protocols import Coarsening, LinkDerivative
from lqcd._runtime import checks, core
from lqcd._runtime.lattice import BOTH
from lqcd._runtime.tracing import traceable
from lqcd.solvers._deflation import Eigenpairs
from lqcd.solvers._driver import Driver, solving
from lqcd.solvers._reduced import Preconditioning, solve_reduced
from lqcd.solvers._slices import DEFAULT_SLICE_RTOL
from lqcd.solvers._solution import Solution


class QuarkOperator(EvenOddOperator):
    """M = A - kappa H on the links U. docs/architecture.md shows how to write one.

    A subclass must give A and H, as EvenOddOperator says. The other hooks here are optional.
    """

    def __init__(self, U: GaugeField, space: Space, kappa: float) -> None:
        self._act_on(space, U.precision)
        self._U, self._kappa = U, kappa

    def _parameters(self) -> dict[str, Any]:
        """The constructor's keywords that make this operator."""
        return {}

    def _methods(self) -> tuple[str, ...]:
        """What a solve tries by default, in turn."""
        return "bicgstab", "cg"

    def _sloppy(self, asked: str | None) -> str | None:
        """A solve's `sloppy`, where the action knows better than the solvers what "auto" should be."""
        return asked

    def _normal_preconditioner(self) -> Operator | None:
        """(A† A)⁻¹, where it is cheap enough to speed up CG on N† N, with N = A - kappa² H A⁻¹ H."""
        return None

    def _compiled_adjoint_schur(self, precision: str) -> core.Operator | None:
        """The symmetric even-odd operator of M† in C, if the action has it there."""
        return None

    def _scaled_schur(self, unit_form: Operator) -> Operator:
        """`schur()` in terms of 1 - kappa² A⁻¹ H A⁻¹ H, which is how `jit` and `grad` build it."""
        return unit_form

    def _normalisation(self) -> float:
        """The propagator over M⁻¹."""
        return 1

    def _derivative(self, projected: bool) -> LinkDerivative:
        """An empty sum, for forces."""
        raise NotImplementedError(f"{type(self).__name__} does not know its derivative by the links")

    def _determinant(self) -> Form:
        """What pseudofermions stand for."""
        return EvenOddForm(self)

    def _coarsening(self) -> Coarsening:
        raise TypeError(f"multigrid does not serve {type(self).__name__}")

    def _solve(
        self,
        driver: Driver,
        methods: tuple[str, ...] | Preconditioning,
        guess: VectorField | None,
        deflation: Eigenpairs | None,
        slice_rtol: float | None,
        progress: bool,
    ) -> Solution:
        """`solve`, once its options are checked."""
        return solve_reduced(driver, EvenSites(self), methods, guess, deflation, slice_rtol, progress)

    def _stand_in(self) -> "QuarkOperator":
        """The operator whose multigrid cycle preconditions this one."""
        return self

    def _solve_adjoint(self, b: VectorField, **options: Any) -> Solution:
        return _AdjointAction(self).solve(b, **options)

    @property
    def U(self) -> GaugeField:
        """The links."""
        return self._U

    @property
    def H(self) -> "AdjointQuarks":
        """The adjoint, which has a `solve` too."""
        return AdjointQuarks(self)

    @property
    def hop(self) -> Operator:
        """The hopping term H, which maps one parity to the other."""
        return Hopping(self)

    @property
    def local(self) -> Operator:
        """The site-local term A."""
        return Local(self, LOCAL)

    @property
    def local_inverse(self) -> Operator:
        """A^-1."""
        return Local(self, INVERSE)

    def log_det_local(self) -> tuple[float, float]:
        """The sums of log |det A| over even and over odd sites."""
        raise NotImplementedError(f"{type(self).__name__} does not know its determinant")

    def replace(self, **parameters: Any) -> Self:
        """The same action with other links `U`, or other values for some of the constructor's keywords."""
        keywords: dict[str, Any] = {"U": self._U} | self._parameters() | parameters
        return type(self)(**keywords)

    def schur(self, parity: str = "even", *, symmetric: bool = True) -> Operator:
        """The even-odd operator: 1 - kappa² A⁻¹ H A⁻¹ H, or if not symmetric A - kappa² H A⁻¹ H."""
        return Schur(self, checks.one_of("parity", parity, ("even", "odd")), bool(symmetric))

    def prepare(self, b: V) -> V:
        """The source of `schur()` whose solution is the even part of M⁻¹ b."""
        whole = on_all_sites(check_operand(self, "b", b))
        source: Any = EvenSites(self).prepare(empty_like(whole), whole)[1]
        return source

    def reconstruct(self, even: V, b: V) -> V:
        """M⁻¹ b on all sites, from its even part."""
        whole = on_all_sites(check_operand(self, "b", b))
        check_like(self, "even", even, whole, "even")
        x = on_all_sites(even)
        EvenSites(self).reconstruct(x, whole)
        return x

    def _derivative_of_product(self, chi: VectorField, psi: VectorField, projected: bool) -> MatrixField:
        derivative = self._derivative(projected)
        batch = common_batch(check_operand(self, "chi", chi), check_operand(self, "psi", psi))
        chi, psi = (
            field
            if field.batch == batch and field.parity is None
            else set_sum(empty_like(field, batch, parity=BOTH), 1, field)
            for field in (chi, psi)
        )
        derivative.add_product(self, chi, psi, 1)
        return derivative.total()

    def force(self, chi: VectorField, psi: VectorField) -> MatrixField:
        """The force F of the action Re chi† M psi, summed over the batch.

        U -> exp(e X) U changes that action by 2 e sum tr(X F). A field of one parity is zero on the other.
        """
        return self._derivative_of_product(chi, psi, projected=True)

    def pullback(self, chi: VectorField, psi: VectorField) -> MatrixField:
        """The G of batch (4,) for which any change dU of the links changes Re chi† M psi by Re sum tr(G† dU).

        Neither U nor dU need keep to SU(3). `force` is the traceless anti-Hermitian part of -G U† / 2.
        """
        return self._derivative_of_product(chi, psi, projected=False)

    @traceable
    def solve(
        self,
        b: VectorField,
        *,
        rtol: float | None = None,
        method: Any = "auto",
        sloppy: str | None = "auto",
        maxiter: int = 10000,
        guess: VectorField | None = None,
        deflation: Eigenpairs | None = None,
        progress: bool = True,
        slice_rtol: float | None = None,
    ) -> Solution:
        """Solves M x = b for every column of the batch, with even-odd preconditioning.

        The true |b - M x| / |b| of each column is at most `rtol`, by default 1e-10 in double and 1e-5 in
        single; otherwise this raises ConvergenceError. With `slice_rtol`, each time slice of x is also right
        to that fraction of its own size, however small that is.

        `method` is "cg", "bicgstab", "gcr" or a Multigrid, and `sloppy` the precision of the inner
        iterations, or None. "auto" picks the fastest for the action and the device. A solve that stalls goes
        on in a higher precision and, if `method` is "auto" or a Multigrid, by CG.

        `deflation` takes low modes out of the solve. It is what `solvers.eigsh(S.H @ S, k)` returns, with
        `S = D.schur()`.
        """
        same = self._parameters() | {
            "method": method,
            "guess": guess,
            "deflation": deflation is not None,
            "slice_rtol": slice_rtol,
        }
        with solving(self, b, rtol, self._sloppy(sloppy), maxiter, progress, same) as driver:
            slice_rtol = None if slice_rtol is None else checks.positive("slice_rtol", slice_rtol)
            methods = method
            if not isinstance(checked_method(method), Preconditioning):
                methods = (method,) if method != "auto" else self._methods() if deflation is None else ("cg",)
            return self._solve(driver, methods, guess, deflation, slice_rtol, progress)

    def propagator(self, source: V, **solve_options: Any) -> V:
        """The quark propagator: for Wilson quarks, 2 kappa M⁻¹ source. The options are those of `solve`.

        Each time slice is right to `slice_rtol` of its own size: by default to 1e-5, or to a looser `rtol`.
        Under open time it is zero on the boundaries, and the source must not lie wholly there.
        """
        if self._U.open_time:
            require_interior_part(check_operand(self, "source", source))
        propagator = self.solve(source, **with_slice_rtol(solve_options)).x
        propagator *= self._normalisation()
        return clear_boundaries(propagator) if self._U.open_time else propagator


class AdjointQuarks(Adjoint):
    """M†, for a quark operator M."""

    @traceable
    def solve(self, b: VectorField, **solve_options: Any) -> Solution:
        """Solves M† x = b. The options are those of M's `solve`."""
        quarks: Any = self.H
        return quarks._solve_adjoint(b, **solve_options)


class _AdjointAction(QuarkOperator):
    """M† as an action of its own, with its own even-odd form."""

    def __init__(self, quarks: QuarkOperator) -> None:
        super().__init__(quarks.U, space_of(quarks), quarks._kappa)
        self._quarks = quarks

    def _methods(self) -> tuple[str, ...]:
        return self._quarks._methods()

    def _coarsening(self) -> Coarsening:
        raise TypeError(f"multigrid does not serve the adjoint of {type(self._quarks).__name__}")

    def _compiled_schur(self, precision: str, symmetric: bool) -> core.Operator | None:
        return self._quarks._compiled_adjoint_schur(precision) if symmetric else None

    def _combine(
        self,
        out: VectorField,
        hopped: Summand | None = None,
        local: Summand | None = None,
        dagger: bool = False,
    ) -> VectorField:
        return self._quarks._combine(out, hopped, local, not dagger)


def with_slice_rtol(options: dict[str, Any]) -> dict[str, Any]:
    """A solve's options, with a propagator's default for `slice_rtol`."""
    rtol = options.get("rtol")
    looser = isinstance(rtol, numbers.Real) and float(rtol) > DEFAULT_SLICE_RTOL
    return {"slice_rtol": rtol if looser else DEFAULT_SLICE_RTOL} | options


def checked_method(method: Any) -> Any:
    if isinstance(method, Preconditioning):
        return method
    return checks.one_of("method", method, ("auto", "cg", "bicgstab", "gcr"))


def parameters_of(D: QuarkOperator) -> dict[str, Any]:
    return D._parameters()


def determinant_form(D: QuarkOperator) -> Form:
    return D._determinant()


def new_derivative(D: QuarkOperator, projected: bool) -> LinkDerivative:
    """An empty sum, for D and other operators of its action on its links. A projected one is a force."""
    return D._derivative(projected)


def normalisation_of(D: QuarkOperator) -> float:
    return D._normalisation()


def stand_in_for(D: QuarkOperator) -> QuarkOperator:
    return D._stand_in()


def coarsening_of(D: QuarkOperator) -> Coarsening:
    return D._coarsening()
