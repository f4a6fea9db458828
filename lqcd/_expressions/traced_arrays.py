"""Traced numbers and arrays, with arithmetic and NumPy's elementary functions."""

import functools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NoReturn

import numpy as np

from lqcd._expressions import arrays
from lqcd._expressions.graph import ArrayType, Node, Operation, Shape, memoised
from lqcd._expressions.subscripts import parse
from lqcd._expressions.trace import TracedValue, can_be_traced, lift, node_of, wrapped
from lqcd._runtime import checks
from lqcd._runtime.tracing import TracingError, refuse_step

Function = Callable[..., Any]  # one of NumPy's
Axes = int | tuple[int, ...] | None

# The derivative of a holomorphic function by each of its arguments, from its result y and those arguments.
DERIVATIVES: dict[Function, Callable[..., Sequence["TracedArray"]]] = {
    np.multiply: lambda y, a, b: [b, a],
    np.divide: lambda y, a, b: [1 / b, -y / b],
    np.power: lambda y, a, b: [b * a ** (b - 1 + _is_zero(b)), y * np.log(a + _is_zero(a))],
    np.square: lambda y, x: [2 * x],
    np.reciprocal: lambda y, x: [-y * y],
    np.sqrt: lambda y, x: [0.5 / y],
    np.cbrt: lambda y, x: [1 / (3 * y * y)],
    np.exp: lambda y, x: [y],
    np.exp2: lambda y, x: [math.log(2) * y],
    np.expm1: lambda y, x: [y + 1],
    np.log: lambda y, x: [1 / x],
    np.log2: lambda y, x: [1 / (math.log(2) * x)],
    np.log10: lambda y, x: [1 / (math.log(10) * x)],
    np.log1p: lambda y, x: [1 / (1 + x)],
    np.logaddexp: lambda y, a, b: [np.exp(a - y), np.exp(b - y)],
    np.sin: lambda y, x: [np.cos(x)],
    np.cos: lambda y, x: [-np.sin(x)],
    np.tan: lambda y, x: [1 + y * y],
    np.sinh: lambda y, x: [np.cosh(x)],
    np.cosh: lambda y, x: [np.sinh(x)],
    np.tanh: lambda y, x: [1 - y * y],
    np.arcsin: lambda y, x: [1 / np.cos(y)],
    np.arccos: lambda y, x: [-1 / np.sin(y)],
    np.arctan: lambda y, x: [1 / (1 + x * x)],
    np.arcsinh: lambda y, x: [1 / np.cosh(y)],
    np.arccosh: lambda y, x: [1 / np.sinh(y)],
    np.arctanh: lambda y, x: [1 / (1 - x * x)],
    np.arctan2: lambda y, a, b: [b / (a * a + b * b), -a / (a * a + b * b)],
    np.hypot: lambda y, a, b: [a / y, b / y],
    np.maximum: lambda y, a, b: [_is_above(a, b), _is_above(b, a)],
    np.minimum: lambda y, a, b: [_is_above(b, a), _is_above(a, b)],
}


def _where_zero(x: np.ndarray) -> np.ndarray:
    return (x == 0) * 1.0


def _is_zero(x: "TracedArray") -> "TracedArray":
    """1 there, and 0 elsewhere. It keeps 0 log 0 and 0 / 0 out of a derivative that is finite."""
    return x._apply(_where_zero, x)


def _is_above(a: "TracedArray", b: "TracedArray") -> Any:
    return (1 + np.sign(a - b)) / 2


# For the other functions: the gradient by each argument, from the gradient g by the result.
ADJOINTS: dict[Function, Callable[..., Sequence["TracedArray | None"]]] = {
    np.add: lambda g, a, b: [g, g],
    np.subtract: lambda g, a, b: [g, -g],
    np.negative: lambda g, x: [-g],
    np.positive: lambda g, x: [g],
    np.conjugate: lambda g, x: [g.conj()],
    np.real: lambda g, x: [g],
    np.imag: lambda g, x: [1j * g],
    np.absolute: lambda g, x: [g * np.sign(x)],
    np.angle: lambda g, x: [1j * g / x.conj()],
    np.sign: lambda g, x: [1j * np.sign(x) * (g / np.sign(x)).imag / abs(x) if x.dtype == complex else None],
    _where_zero: lambda g, x: [None],
}


def _adjoint(function: Function, node: Node, g: Node) -> list[Node | None]:
    operands, outer = [wrapped(operand) for operand in node.operands], wrapped(g)
    if function in ADJOINTS:
        parts = ADJOINTS[function](outer, *operands)
    else:
        parts = [outer * derivative.conj() for derivative in DERIVATIVES[function](wrapped(node), *operands)]
    return [
        None if part is None else arrays.summed_to(node_of(part), operand.type.shape)
        for part, operand in zip(parts, node.operands, strict=True)
    ]


for _function in (*DERIVATIVES, *ADJOINTS):
    arrays.ELEMENTWISE[_function] = Operation(
        _function.__name__, _function, functools.partial(_adjoint, _function)
    )

# These only move entries. The first ones take one array, and the others a list of them.
MOVING = {np.reshape, np.ravel, np.transpose, np.moveaxis, np.swapaxes, np.roll, np.flip, np.squeeze}
MOVING |= {np.expand_dims, np.broadcast_to, np.diagonal, np.take, np.repeat, np.tile}
JOINING = {np.stack, np.concatenate}


@memoised
def _summed(array: Node, axis: Axes, keepdims: bool) -> Node:
    kept = np.empty(array.type.shape, bool).sum(axis, keepdims=True).shape
    shape = kept if keepdims else np.empty(array.type.shape, bool).sum(axis).shape
    return array if shape == array.type.shape else arrays.scatter(array, arrays.positions(kept)[0], shape)


def _clipped(x: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    """np.clip, which has two names for each bound."""
    for function, bound in ((np.maximum, a_min), (np.maximum, min), (np.minimum, a_max), (np.minimum, max)):
        x = x if bound is None else function(x, bound)
    return x


def _operator(function: Function) -> Callable[..., Any]:
    return lambda self: self._apply(function, self)


def _arithmetic(function: Function, name: str) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """An operator and its reflection. A field from outside the function joins the trace."""

    def forward(self: "TracedArray", other: object) -> Any:
        if can_be_traced(other):
            return getattr(lift(other), f"__r{name}__", lambda _: NotImplemented)(self)
        return self._apply(function, self, other)

    def reflected(self: "TracedArray", other: object) -> Any:
        if can_be_traced(other):
            return getattr(lift(other), f"__{name}__", lambda _: NotImplemented)(self)
        return self._apply(function, other, self)

    return forward, reflected


class TracedArray(TracedValue, kind=ArrayType):
    """What a sum over the lattice gives under `jit` or `grad`, and what a number that varies becomes."""

    def _apply(self, function: Function, *values: Any) -> Any:
        nodes = []
        for value in values:
            node = self._operand(np.array(value) if isinstance(value, (list, tuple)) else value)
            if node is None or type(node.type) is not ArrayType:
                return NotImplemented
            nodes.append(node)
        return TracedArray(arrays.elementwise(function, *nodes), self._trace)

    __add__, __radd__ = _arithmetic(np.add, "add")
    __sub__, __rsub__ = _arithmetic(np.subtract, "sub")
    __mul__, __rmul__ = _arithmetic(np.multiply, "mul")
    __truediv__, __rtruediv__ = _arithmetic(np.divide, "truediv")
    __pow__, __rpow__ = _arithmetic(np.power, "pow")
    __neg__, __pos__, __abs__ = _operator(np.negative), _operator(np.positive), _operator(np.absolute)
    conj = conjugate = _operator(np.conjugate)
    real, imag = property(_operator(np.real)), property(_operator(np.imag))

    def __eq__(self, other: object) -> NoReturn:
        self.__bool__()

    __hash__ = None  # type: ignore[assignment]

    def __float__(self) -> NoReturn:
        raise TracingError(
            "float(), complex(), int(), item() and the math module would take a traced number out of the "
            "function, where its derivative is lost; use it as it is, with NumPy's functions such as np.exp"
        )

    __complex__ = __int__ = __index__ = __round__ = item = __float__

    def __format__(self, specification: str) -> str:
        return repr(self)

    def __repr__(self) -> str:
        kind = "complex" if self._node.type.is_complex else "real"
        return f"<traced {kind} {f'array of shape {self.shape}' if self.shape else 'number'}>"

    @property
    def shape(self) -> Shape:
        return self._node.type.shape

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(complex if self._node.type.is_complex else float)

    def __len__(self) -> int:
        return len(np.empty(self.shape, bool))

    def __getitem__(self, index: Any) -> "TracedArray":
        return self._new(arrays.rearranged(lambda places: places[index], self._node))

    def __iter__(self) -> Iterator["TracedArray"]:
        return (self[i] for i in range(len(self)))

    def reshape(self, *shape: Any) -> "TracedArray":
        return self._new(arrays.rearranged(lambda places: places.reshape(*shape), self._node))

    def ravel(self) -> "TracedArray":
        return self.reshape(-1)

    def transpose(self, *axes: Any) -> "TracedArray":
        return self._new(arrays.rearranged(lambda places: places.transpose(*axes), self._node))

    T = property(transpose)

    def sum(self, axis: Axes = None, keepdims: bool = False) -> "TracedArray":
        return self._new(_summed(self._node, axis, keepdims))

    def mean(self, axis: Axes = None, keepdims: bool = False) -> "TracedArray":
        total = self.sum(axis, keepdims)
        return total * (total.size / self.size)

    def _operands(self, values: Iterable[Any]) -> list[Any]:
        """The nodes of traced arrays, and of all else that NumPy takes for an array."""
        return [self._operand(v if isinstance(v, TracedValue) else np.asarray(v)) for v in values]

    def _einsum(self, subscripts: str, *values: Any, optimize: object = None) -> "TracedArray":
        nodes = self._operands(values)
        sum_ = parse(subscripts, [node.type.shape for node in nodes])
        return self._new(arrays.einsum(sum_.terms, sum_.result, *nodes))

    def _matmul(self, a: Any, b: Any) -> "TracedArray":
        i, k = ("i" if np.ndim(a) > 1 else ""), ("k" if np.ndim(b) > 1 else "")
        return self._einsum(f"...{i}j,...j{k}->...{i}{k}", a, b)

    def __matmul__(self, other: Any) -> "TracedArray":
        return self._matmul(self, other)

    def __rmatmul__(self, other: Any) -> "TracedArray":
        return self._matmul(other, self)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *values: Any, **options: Any) -> Any:
        if ufunc in (np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal):
            self.__bool__()
        if method != "__call__" or options or not (ufunc in arrays.ELEMENTWISE or ufunc is np.matmul):
            refuse_step(f"np.{ufunc.__name__}{' in place' * ('out' in options)}")
        return self._matmul(*values) if ufunc is np.matmul else self._apply(ufunc, *values)

    def __array_function__(
        self, function: Function, types: object, args: Sequence[Any], options: dict[str, Any]
    ) -> Any:
        first, *rest = args
        if function in MOVING:
            return self._new(arrays.rearranged(lambda places: function(places, *rest, **options), self._node))
        if function in JOINING:
            nodes = self._operands(first)
            return self._new(arrays.rearranged(lambda *places: function(places, *rest, **options), *nodes))
        composed: dict[Function, Function] = {
            np.sum: TracedArray.sum,
            np.mean: TracedArray.mean,
            np.shape: lambda x: x.shape,
            np.ndim: lambda x: x.ndim,
            np.einsum: self._einsum,
            np.dot: lambda a, b: (
                self._matmul(a, b) if 0 < np.ndim(b) < 3 and np.ndim(a) else refuse_step("np.dot")
            ),
            np.vdot: lambda a, b: (np.conj(np.ravel(a)) * np.ravel(b)).sum(),
            np.trace: lambda x: np.diagonal(x).sum(-1),
            np.clip: _clipped,
        }
        if function in composed:
            return composed[function](*args, **options)
        if function in arrays.ELEMENTWISE and not rest and not options:
            return self._apply(function, first)
        refuse_step(f"np.{function.__name__}")


def real_number(name: str, value: object) -> Any:
    """A checked argument, which may be traced."""
    if isinstance(value, TracedArray) and not value.shape and value.dtype == float:
        return value
    if isinstance(value, TracedArray):
        raise TypeError(f"{name} must be a real number, not {value!r}")
    return checks.real(name, value)
