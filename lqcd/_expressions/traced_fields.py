"""Traced fields. They have the methods of the fields that they stand for."""

import inspect
import math
import numbers
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike

from lqcd._expressions import field_algebra as algebra
from lqcd._expressions import field_steps, matrices, primitives
from lqcd._expressions.blocks import TracedBlock, block_of_field
from lqcd._expressions.contraction import summed_over_slices
from lqcd._expressions.graph import FieldType, FrozenArray, Node, Shape
from lqcd._expressions.tensors import einsum_node, weights_pattern
from lqcd._expressions.trace import TracedValue, conjugate_field, lift
from lqcd._expressions.traced_arrays import TracedArray
from lqcd._fields.base import Field
from lqcd._fields.batched import BatchedField, checked_axes
from lqcd._fields.boundary import checked_boundary
from lqcd._fields.gamma import gamma_matrix
from lqcd._fields.matrix import MatrixField
from lqcd._fields.scalar import MULTIPLIED_POWERS, ScalarField
from lqcd._fields.spinor import SpinorField
from lqcd._fields.storage import precision_code
from lqcd._fields.vector import VectorField
from lqcd._runtime import checks
from lqcd._runtime.lattice import Lattice
from lqcd._runtime.tracing import TracingError, refuse_step, traced_form


class TracedField(TracedValue):
    __array_ufunc__ = None

    def _stands_for(self, kind: type) -> bool:
        return issubclass(self._node.type.kind, kind)

    @property
    def lattice(self) -> Lattice:
        return self._trace.lattice

    @property
    def precision(self) -> str:
        return self._node.type.precision

    @property
    def shape(self) -> Shape:
        own = self._node.type
        return (*own.batch, *own.extents[::-1], *own.site_shape)

    def __getattr__(self, name: str) -> NoReturn:
        kind = self._node.type.kind
        if name.startswith("_") and name in Field.__annotations__:
            refuse_step()
        if not name.startswith("__") and hasattr(kind, name):
            by_library = inspect.stack(0)[1].frame.f_globals.get("__name__", "").startswith("lqcd.")
            refuse_step(None if by_library else f"{kind.__name__}.{name}")
        raise AttributeError(f"a {kind.__name__} has no attribute {name!r}")

    def __repr__(self) -> str:
        return f"<traced {self._node.type.kind.__name__} of shape {self.shape}>"

    def convert(
        self, *, precision: str | None = None, lattice: Lattice | None = None, **options: Any
    ) -> Self:
        if lattice not in (None, self.lattice):
            refuse_step("convert(lattice=...)")
        precision_code(precision := precision or self.precision)
        return self._new(field_steps.converted(self._node, precision, **options))

    def to_array(self, order: str = "lexicographic", *, device: str = "cpu", **options: Any) -> TracedBlock:
        if order != "lexicographic" or options:
            refuse_step("to_array, but for a new lexicographic array,")
        return self._new(block_of_field(self._node, self.lattice, device != "cpu"))

    def _indexed(self, index: Any, kind: type) -> Any:
        if type(index) is not int or not self._node.type.batch:
            index = FrozenArray(self._item_numbers()[index])
        return self._new(algebra.selected(self._node, index, kind))

    def _item_numbers(self) -> np.ndarray:
        return np.arange(math.prod(self._node.type.batch)).reshape(self._node.type.batch)


def _is_field(node: Node, kind: type = Field) -> bool:
    return type(node.type) is FieldType and issubclass(node.type.kind, kind)


class TracedBatch(TracedField):
    @property
    def batch(self) -> Shape:
        return self._node.type.batch

    _lattice, _batch = TracedField.lattice, batch  # for a Space's checks

    def __bool__(self) -> Any:
        return True

    def __len__(self) -> int:
        return len(self._item_numbers())

    def __getitem__(self, index: Any) -> Self:
        return self._indexed(index, self._node.type.kind)

    def __iter__(self) -> Iterator[Self]:
        return (self[i] for i in range(len(self)))

    def reshape(self, *batch: Any) -> Self:
        items = FrozenArray(self._item_numbers().reshape(*batch))
        return self._new(algebra.selected(self._node, items, self._node.type.kind))

    def sum(self, axis: int | Sequence[int]) -> Self:
        return self._new(algebra.summed_over(self._node, tuple(checked_axes(self.batch, axis))))

    def _mapped(self, function: Callable[[Node], Node], kind: type | None = None) -> Any:
        return self._new(algebra.mapped(function, self._node, kind))

    def conj(self) -> Self:
        return self._new(conjugate_field(self._node))

    def __neg__(self) -> Self:
        return self._mapped(algebra.negative)

    def _joined(self, function: Callable[[Node, Node], Node], other: object) -> Self:
        if isinstance(other, numbers.Integral) and other == 0:
            return self._new(self._node)
        node, own = self._operand(other), self._node.type
        if node is None or (node.type.kind is not own.kind if _is_field(node) else own.site_shape):
            return NotImplemented
        if own.parity and own.parity != node.type.parity:
            own = own._replace(parity=None)
        return self._new(algebra.paired(function, self._node, node, own))

    def __add__(self, other: object) -> Self:
        return self._joined(algebra.plus, other)

    __radd__ = __add__

    def __sub__(self, other: object) -> Self:
        return self._joined(algebra.minus, other)

    def __rsub__(self, other: object) -> Self:
        return (-self)._joined(algebra.plus, other)

    def __mul__(self, other: object) -> Any:
        if type(other) is int and other == 1 and self._stands_for(BatchedField):
            return self._new(self._node)
        factor, field = self._operand(other), self._node
        if factor is None:
            return NotImplemented
        if _is_field(factor) and not _is_field(factor, ScalarField):
            factor, field = field, factor
            if not _is_field(factor, ScalarField):
                return NotImplemented
        own = field.type if _is_field(field, BatchedField) else algebra.as_kind(field.type, MatrixField)
        return self._new(algebra.paired(primitives.scaled, factor, field, own))

    __rmul__ = __mul__

    def __truediv__(self, divisor: Any) -> Any:
        return self * (1 / (lift(divisor) if isinstance(divisor, Field) else divisor))

    def __rtruediv__(self, other: object) -> Any:
        return NotImplemented

    def _inner(self, other: object) -> "TracedScalars":
        node: Any = self._operand(checks.instance("other", other, self._node.type.kind))
        return self._new(
            algebra.paired(primitives.inner, self._node, node, algebra.as_kind(node.type, ScalarField))
        )

    def norm2(self) -> TracedArray:
        return self._inner(self).sum().real

    def shift(self, mu: int, steps: int = 1) -> Self:
        if type(mu) is not int or type(steps) is not int or not 0 <= mu < 4:
            mu, steps = checks.integer("mu", mu, 0, 3), checks.integer("steps", steps)
        return self._new(algebra.shifted(self._node, mu, steps))

    def fft(self, directions: str = "xyzt") -> Self:
        checks.directions("directions", directions)
        return self._new(field_steps.fourier(self._node, directions, False))

    def ifft(self, directions: str = "xyzt") -> Self:
        checks.directions("directions", directions)
        return self._new(field_steps.fourier(self._node, directions, True))


class TracedScalars(TracedBatch, kind=ScalarField):
    @property
    def real(self) -> Self:
        return self._mapped(primitives.real_part)

    @property
    def imag(self) -> Self:
        return self._mapped(algebra.imaginary_part)

    def __abs__(self) -> Self:
        return self._mapped(primitives.absolute)

    def exp(self) -> Self:
        return self._mapped(primitives.exp)

    def log(self) -> Self:
        return self._mapped(primitives.log)

    def sqrt(self) -> Self:
        return self._mapped(primitives.sqrt)

    def __rtruediv__(self, other: object) -> Any:
        return self._mapped(primitives.inverse) * other

    def __pow__(self, exponent: object) -> Self:
        if (
            isinstance(exponent, numbers.Real)
            and float(exponent).is_integer()
            and abs(float(exponent)) <= MULTIPLIED_POWERS
        ):
            return self._new(algebra.to_power(self._node, int(float(exponent))))
        node = self._operand(exponent)
        if node is None or (_is_field(node) and not _is_field(node, ScalarField)):
            return NotImplemented
        return self._new(algebra.paired(primitives.power, self._node, node, self._node.type))

    def __rpow__(self, base: Any) -> Self:
        return (self * (lift(base).log() if isinstance(base, Field) else np.log(base + 0j))).exp()

    def sum(self, axis: int | Sequence[int] | None = None) -> Any:
        return self._new(algebra.total(self._node)) if axis is None else super().sum(axis)

    def slice_sums(self) -> TracedArray:
        return self._new(summed_over_slices("...->...", (self._node,), (None,), None))


class TracedMatrices(TracedBatch, kind=MatrixField):
    @property
    def H(self) -> Self:
        return self._mapped(matrices.dagger)

    def exp(self) -> Self:
        return self._mapped(matrices.exponential)

    def traceless_antihermitian(self) -> Self:
        return self._mapped(matrices.algebra)

    def trace(self) -> "TracedScalars":
        return self._mapped(algebra.trace, ScalarField)

    def __matmul__(self, other: object) -> Any:
        node = self._operand(other)
        if node is None or not _is_field(node, BatchedField) or node.type.site_shape[-1:] != (3,):
            return NotImplemented
        product = matrices.matmul if issubclass(node.type.kind, MatrixField) else algebra.on_color
        return self._new(algebra.paired(product, self._node, node, node.type))

    def __rmatmul__(self, other: object) -> Any:
        return lift(other) @ self if isinstance(other, MatrixField) else NotImplemented


class TracedVectors(TracedBatch, kind=VectorField):
    """A change in place gives this object another node, and so leaves alone what earlier steps have used."""

    _is_argument = False

    @property
    def parity(self) -> str | None:
        return self._node.type.parity

    @property
    def even(self) -> Self:
        return self._new(algebra.on_parity(self._node, "even"))

    @property
    def odd(self) -> Self:
        return self._new(algebra.on_parity(self._node, "odd"))

    def _gradient_from(self, euclidean: Any) -> Any:
        return getattr(euclidean, self.parity) if self.parity else euclidean

    def copy(self) -> Self:
        return self._new(self._node)

    def inner(self, other: object) -> "TracedScalars":
        return self._inner(other)

    def vdot(self, other: object) -> TracedArray:
        return self._inner(other).sum()

    def shift(self, mu: int, steps: int = 1, boundary: Sequence[complex] = (1, 1, 1, -1)) -> Self:
        mu, steps = checks.integer("mu", mu, 0, 3), checks.integer("steps", steps)
        return self._new(algebra.shifted(self._node, mu, steps, checked_boundary(boundary)[mu]))

    def __rmatmul__(self, other: object) -> Any:
        return lift(other) @ self if isinstance(other, MatrixField) else NotImplemented

    def _become(self, result: Any, step: str) -> Self:
        if self._is_argument:
            raise TracingError(
                f"{step} would change an argument in place; change its copy(), and return that"
            )
        if result is not NotImplemented and result.batch != self.batch:
            raise ValueError(f"a batch of {result.batch} cannot be put in place of one of {self.batch}")
        self._node = self._node if result is NotImplemented else result._node
        return result if result is NotImplemented else self

    def __iadd__(self, other: object) -> Self:
        return self._become(self + other, "+=")

    def __isub__(self, other: object) -> Self:
        return self._become(self - other, "-=")

    def __imul__(self, other: object) -> Self:
        return self._become(self * other, "*=")

    def __itruediv__(self, other: Any) -> Self:
        return self._become(self / other, "/=")

    def __setitem__(self, index: Any, value: object) -> None:
        node: Any = self._operand(checks.instance("what is assigned", value, self._node.type.kind))
        if self.parity not in (None, node.type.parity):
            raise ValueError(f"a field on {self.parity} sites takes only such fields; use .{self.parity}")
        self._become(self._new(algebra.assigned(self._node, index, node)), "assigning to an index")


class TracedSpinors(TracedVectors, kind=SpinorField):
    def gamma(self, name: str | ArrayLike) -> Self:
        matrix = name if isinstance(name, TracedValue) else gamma_matrix(name)
        weights: Any = self._operand(matrix)
        nodes, patterns = (weights, self._node), (weights_pattern(matrix), None)
        return self._new(einsum_node("st,...tc->...sc", nodes, patterns, SpinorField, self.parity))


def as_argument(value: Any) -> Any:
    """A field that the caller still holds."""
    if isinstance(value, TracedVectors):
        value._is_argument = True
    return value


@traced_form(BatchedField.stack)
def _stack(kind: type, fields: Iterable[object]) -> TracedBatch:
    members = [lift(checks.instance("each field", field, kind)) for field in fields]
    return members[0]._new(algebra.stacked(*(member._node for member in members)))


@traced_form(VectorField.vdot)
def _vdot(field: VectorField, other: object) -> TracedArray:
    return lift(field).vdot(other)


@traced_form(VectorField.inner)
def _inner(field: VectorField, other: object) -> TracedScalars:
    return lift(field).inner(other)


@traced_form(SpinorField.gamma)
def _gamma(field: SpinorField, name: str | ArrayLike) -> TracedSpinors:
    return lift(field).gamma(name)
