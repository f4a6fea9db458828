"""What differentiation gives a term: forces through any function of the links, and adjoints."""

from collections.abc import Callable
from typing import Any

from lqcd._expressions.transforms import grad, jit, replayed
from lqcd._fields.matrix import MatrixField
from lqcd._fields.vector import VectorField
from lqcd._gauge.field import GaugeField
from lqcd._operators.operator import Operator, precision_of, space_of
from lqcd._quarks.protocols import LinkDerivative

Function = Callable[[GaugeField], Any]  # from links to an operator


def force_by_gradient(action: Callable[..., Any], U: GaugeField, *fields: Any) -> MatrixField:
    """The force of action(U, *fields)."""
    return jit(lambda *arguments: -0.5 * grad(action)(*arguments))(U, *fields)


class Fused(Operator):
    """An operator in field algebra, as few kernels. Its adjoint is the gradient of Re <y, M x> by x."""

    def __init__(self, op: Operator) -> None:
        self._act_on(space_of(op), precision_of(op))
        self._op, self._has_sloppy_forms = op, False
        self._programs: dict[tuple[Any, ...], Callable[[Any], Any]] = {}

    def _adjoint(self, y: Any) -> Any:
        image = grad(lambda x: y.vdot(self._op @ x).real)(y)
        return getattr(image, self.parity) if self.parity else image

    def _act(self, psi: VectorField, dagger: bool, out: VectorField | None = None) -> VectorField:
        if (key := (dagger, psi.batch)) not in self._programs:
            self._programs[key] = replayed(self._adjoint if dagger else self._op.apply, psi)
        return self._programs[key](psi)


class WholeDerivative:
    """A LinkDerivative for any operator, which differentiates all of Re <chi, function(U) psi>."""

    def __init__(self, function: Function, U: GaugeField) -> None:
        self._function, self._U = function, U
        self._sum: Any = 0

    def add_product(self, D: Any, chi: Any, psi: Any, factor: float) -> None:
        def product(U: GaugeField, chi: Any, psi: Any) -> Any:
            return factor * chi.vdot(self._function(U) @ psi).real

        self._sum = self._sum + force_by_gradient(product, self._U, chi, psi)

    def add_odd_log_det(self, D: Any, factor: float) -> None:
        raise TypeError("an operator that is taken as a whole leaves no determinant on the odd sites")

    def total(self) -> MatrixField:
        return self._sum


class ChainedDerivative:
    """A LinkDerivative for quarks on links that are made from U. `gradient` is that by their own links."""

    def __init__(self, function: Function, U: GaugeField, gradient: LinkDerivative) -> None:
        self._function, self._U, self._gradient = function, U, gradient

    def add_product(self, D: Any, chi: Any, psi: Any, factor: float) -> None:
        self._gradient.add_product(D, chi, psi, factor)

    def add_odd_log_det(self, D: Any, factor: float) -> None:
        self._gradient.add_odd_log_det(D, factor)

    def total(self) -> MatrixField:
        def change(U: GaugeField, gradient: Any) -> Any:
            return (gradient.H @ self._function(U).U[:]).trace().sum().sum().real

        return force_by_gradient(change, self._U, self._gradient.total())
