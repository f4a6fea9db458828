"""A function of another framework as one step of ours. It sees whole fields, as lexicographic arrays."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from lqcd._expressions import arrays
from lqcd._expressions.blocks import batch_in
from lqcd._expressions.graph import ArrayType, FieldType, Node, Operation, make, parts_of
from lqcd._expressions.reverse import gradient_type
from lqcd._expressions.trace import TracedValue, can_be_traced, lift, node_of, wrapped
from lqcd._expressions.transforms import within_trace
from lqcd._expressions.trees import leaves, map_leaves, with_leaves
from lqcd._fields.base import Field, site_shape_of
from lqcd._fields.color import ColorField
from lqcd._fields.device_array import DeviceArray
from lqcd._fields.matrix import MatrixField
from lqcd._fields.scalar import ScalarField
from lqcd._fields.spinor import SpinorField
from lqcd._runtime.lattice import Lattice, is_whole
from lqcd._runtime.tracing import active_trace, current_trace

Function = Callable[..., list[Any]]  # from the framework's arrays to a list of them


class Framework(Protocol):
    def adopt(self, array: np.ndarray | DeviceArray, device: str) -> Any:
        """The framework's array on "cpu" or "cuda:N". A DeviceArray is not copied."""

    def types(self, function: Function, types: Sequence[ArrayType], device: str) -> list[ArrayType]:
        """Those of the results, from those of the arguments."""

    def values(self, function: Function, given: Sequence[Any]) -> list[Any]: ...

    def gradients(self, function: Callable[..., Any], given: Sequence[Any], seed: Any) -> list[Any]:
        """The g of df = Re <g, dx> for each argument, from that for the function's one result."""


class _Call(NamedTuple):
    framework: Framework
    function: Function
    lattice: Lattice | None

    def given(self, values: Sequence[Any]) -> list[Any]:
        lattice = self.lattice
        device = lattice.device if lattice else "cpu"

        def as_array(value: Any) -> Any:
            if not isinstance(value, Field):
                return np.array(value)
            return value.to_array(device=device) if is_whole(value.lattice) else value.gather()

        return [self.framework.adopt(as_array(value), device) for value in values]

    def taken(self, array: Any, own: ArrayType | FieldType) -> Any:
        if isinstance(own, ArrayType):
            return arrays.as_numbers(array.tolist()).reshape(own.shape)
        assert self.lattice is not None
        block = array[(*[slice(None)] * len(own.batch), *self.lattice.local_slices)]
        return own.kind.from_array(self.lattice, block + 0j, precision=own.precision)


def _values(types: Sequence[ArrayType | FieldType], call: _Call, *values: Any) -> list[Any]:
    return list(map(call.taken, call.framework.values(call.function, call.given(values)), types))


def _gradients(
    index: int, types: Sequence[ArrayType | FieldType], call: _Call, seed: Any, *values: Any
) -> list[Any]:
    own, *given = call.given([seed, *values])
    gradients = call.framework.gradients(lambda *xs: call.function(*xs)[index], given, own)
    return list(map(call.taken, gradients, types))


def _result_adjoint(node: Node, g: Node) -> list[Node | None]:
    _, call, *operands = node.operands
    types = tuple(gradient_type(o.type) if isinstance(o.type, FieldType) else o.type for o in operands)
    parts = make(GRADIENTS, [call, g, *operands], (node.options[0], types), None)
    return [None, None, *parts_of(parts, types)]


VALUES = Operation("a step in another framework", _values)
RESULT = Operation(VALUES.name, lambda index, results, *_: results[index], _result_adjoint)
GRADIENTS = Operation("the gradient of a step in another framework", _gradients)


def _result_type(
    array: ArrayType, lattice: Lattice | None, fields: Sequence[FieldType]
) -> ArrayType | FieldType:
    """An array whose shape ends in that of a field becomes one."""
    for kind in (MatrixField, SpinorField, ColorField, ScalarField) if lattice and fields else ():
        if lattice and (batch := batch_in(array.shape, lattice.shape, kind)) is not None:
            return FieldType(kind, batch, site_shape_of(kind), fields[0].precision, lattice.extents)
    return array


def foreign_step(framework: Framework, function: Callable[..., Any]) -> Callable[..., Any]:
    if not callable(function):
        raise TypeError(f"expected a function of arrays, not {type(function).__name__}")

    def is_ours(leaf: object) -> bool:
        return isinstance(leaf, TracedValue) or can_be_traced(leaf)

    def traced(*args: Any, **keywords: Any) -> Any:
        trace, nesting = current_trace.get(), [None]
        operands = [lift(leaf) for leaf in leaves((args, keywords)) if is_ours(leaf)]
        nodes, lattice = [node_of(operand) for operand in operands], trace.lattice

        def on_arrays(*given: Any) -> list[Any]:
            remaining = iter(given)
            own, named = map_leaves(lambda leaf: next(remaining) if is_ours(leaf) else leaf, (args, keywords))
            result = function(*own, **named)
            nesting[0] = map_leaves(lambda _: None, result)
            return leaves(result)

        shapes = [ArrayType(o.shape, getattr(node_of(o).type, "is_complex", True)) for o in operands]
        with active_trace(None):
            results = framework.types(on_arrays, shapes, lattice.device if lattice else "cpu")
        fields = [node.type for node in nodes if isinstance(node.type, FieldType)]
        types = tuple(_result_type(own, lattice, fields) for own in results)
        call = trace.opaque(_Call(framework, on_arrays, lattice))
        values = make(VALUES, [call, *nodes], (types,), None)
        outputs = (make(RESULT, [values, call, *nodes], (i,), own) for i, own in enumerate(types))
        return with_leaves(nesting[0], (wrapped(node, trace) for node in outputs))

    @functools.wraps(function, updated=())
    def step(*args: Any, **keywords: Any) -> Any:
        return within_trace(lambda: traced(*args, **keywords))

    return step
