"""One pass of stand-ins through a function, and what it takes in from outside.

A function is traced anew on every call, so nothing that it closes over can go stale. That is cheap, because
the graph's builders are memoised.
"""

import contextlib
import functools
import numbers
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, NoReturn, cast

import numpy as np

from lqcd._expressions import arrays, primitives
from lqcd._expressions.graph import INPUT, ArrayType, FieldType, Node, make, memoised
from lqcd._expressions.items import each, items_of, stored
from lqcd._fields.base import Field, check_same_lattice, site_shape_of, storage_of
from lqcd._fields.batched import on_all_sites, view
from lqcd._fields.conjugates import conjugated_source
from lqcd._fields.vector import VectorField
from lqcd._runtime import core
from lqcd._runtime.lattice import Lattice
from lqcd._runtime.tracing import Traced, TracingError, active_trace, current_trace


@memoised
def _input(index: int, type: Any) -> Node:
    return make(INPUT, [], (index,), type)


@memoised
def conjugate_field(field: Node) -> Node:
    return stored(each(primitives.conjugate, items_of(field)), field.type)


class Trace:
    """The `inputs` of the program that is being traced, each of which has a node."""

    def __init__(self) -> None:
        self.inputs: list[Any] = [None]  # the lattice comes first
        self.is_open = True
        self._nodes: dict[object, Node] = {}
        self._vectors: list[tuple[VectorField, core.Field, int]] = []  # and the count of writes

    @property
    def lattice(self) -> Lattice:
        return self.inputs[0]

    def take_in(self, value: Any, type: Any) -> Node:
        if not self.is_open:
            refuse_escaped()
        self.inputs.append(value)
        return _input(len(self.inputs) - 1, type)

    def on(self, lattice: Lattice) -> None:
        if self.inputs[0] is None:
            self.inputs[0] = lattice
        check_same_lattice(self.inputs[0], lattice)

    def field(self, field: Field) -> Node:
        if (source := conjugated_source(field)) is not None:
            return conjugate_field(self.field(source))
        storage = storage_of(field)
        key = storage, type(field), getattr(field, "batch", (storage.items,))
        if key not in self._nodes:
            self.on(field.lattice)
            parity = getattr(field, "parity", None)
            own = FieldType(*key[1:], site_shape_of(field), field.precision, field.lattice.extents, parity)
            if isinstance(field, VectorField):
                self._vectors.append((field, storage, storage.writes))
                field = on_all_sites(view(field))
            self._nodes[key] = self.take_in(field, own)
        return self._nodes[key]

    def array(self, value: Any) -> Node:
        """A number or an array. It is an argument of the program, so another value compiles nothing."""
        if not isinstance(value, numbers.Complex):
            array = arrays.as_numbers(value)
            return self.take_in(array, arrays.type_of(array))
        key = value, not isinstance(value, numbers.Real)
        if key not in self._nodes:
            number = np.complex128(value) if key[1] else np.float64(complex(value).real)
            self._nodes[key] = self.take_in(number, ArrayType((), key[1]))
        return self._nodes[key]

    def opaque(self, value: object) -> Node:
        """Any other object that a step needs, such as an operator."""
        if id(value) not in self._nodes:
            self._nodes[id(value)] = self.take_in(value, None)
        return self._nodes[id(value)]

    def check_inputs(self) -> None:
        """The program runs after the function has returned, so its inputs must still be what they were."""
        for field, storage, writes in self._vectors:
            if storage.writes != writes:
                raise TracingError(
                    f"{field} was changed in place after a traced step had saved it; "
                    "write psi = psi + chi in place of psi += chi, or give that step a copy()"
                )


@contextlib.contextmanager
def new_trace() -> Iterator[Trace]:
    """The current trace inside the block. After that it takes nothing more in."""
    trace = Trace()
    try:
        with active_trace(trace):
            yield trace
    finally:
        trace.is_open = False
    trace.check_inputs()


class _Literals(Trace):
    """For the library's own formulas, whose numbers are part of their graph."""

    def array(self, value: Any) -> Node:
        return arrays.literal(value)


LITERALS = _Literals()


def refuse_escaped() -> NoReturn:
    raise TracingError(
        "a traced value was kept from an earlier call of a function under jit or grad; "
        "return what you need from that function, and keep the result"
    )


class TracedValue(Traced):
    """A node, with the interface of what it stands for."""

    _classes: ClassVar[dict[type, type["TracedValue"]]] = {}  # by the kind of field, or the type of array

    def __init__(self, node: Node, trace: Trace) -> None:
        self._node, self._trace = node, trace

    def __init_subclass__(cls, **stands_for: Any) -> None:
        if stands_for:
            TracedValue._classes[stands_for["kind"]] = cls

    def _new(self, node: Node) -> Any:
        return (node.stand_in or _class_for(node))(node, self._trace)

    def _operand(self, other: object) -> Node | None:
        """The node of a field, an array or a number, traced or not. None for anything else."""
        if isinstance(other, TracedValue):
            return other._node if other._trace is self._trace else refuse_escaped()
        return _lifted(self._trace, other)

    def _gradient_from(self, euclidean: Any) -> Any:
        """What `grad` returns for this argument, given the g of df = Re <g, dx>."""
        return euclidean

    def __bool__(self) -> NoReturn:
        raise TracingError(
            "a function under jit or grad cannot branch on a traced value, as `if`, `while`, comparisons, "
            "min and max do; use a smooth function or np.maximum, or decide outside the function"
        )

    def __lt__(self, other: object) -> NoReturn:
        self.__bool__()

    __le__ = __gt__ = __ge__ = __lt__

    def __array__(self, *args: Any, **keywords: Any) -> NoReturn:
        raise TracingError(
            "np.asarray and np.array would take a traced value out through NumPy, where its derivative is "
            "lost; keep to lqcd's fields, np.stack and NumPy's elementary functions"
        )


@functools.cache
def _class_of_kind(kind: type | None) -> type[TracedValue]:
    bases = kind.__mro__ if kind else ()
    return next((TracedValue._classes[base] for base in bases if base in TracedValue._classes), TracedValue)


def _class_for(node: Node) -> type[TracedValue]:
    node.stand_in = _class_of_kind(
        node.type.kind if isinstance(node.type, FieldType) else node.type.__class__
    )
    return node.stand_in


def can_be_traced(field: object) -> bool:
    return isinstance(field, Field) and _class_of_kind(cast(Any, type(field))) is not TracedValue


def _lifted(trace: Trace, value: object) -> Node | None:
    if isinstance(value, (float, int, np.ndarray, numbers.Complex)):
        return trace.array(value)
    if isinstance(value, Field):
        return trace.field(value) if can_be_traced(value) else None
    if hasattr(value, "tolist"):
        return trace.array(np.array(value.tolist()))
    return None


def wrapped(node: Node, trace: Trace = LITERALS) -> Any:
    return (node.stand_in or _class_for(node))(node, trace)


def node_of(value: TracedValue) -> Node:
    return value._node


def lift(value: object, name: str = "a traced value") -> Any:
    """A field, array or number as a value of the current trace."""
    trace = current_trace.get()
    if isinstance(value, TracedValue):
        return value if value._trace in (trace, LITERALS) else refuse_escaped()
    if (node := _lifted(trace, value)) is None:
        raise TypeError(f"{name} must be a field, a number or an array, not {type(value).__name__}")
    return wrapped(node, trace)


def formula(function: Callable[..., Any]) -> Callable[..., Any]:
    """Memoises a function of fields, traced values and hashable options. Its own numbers become literals."""

    @memoised
    def on_nodes(*arguments: Any) -> Any:
        result = function(*(wrapped(each) if isinstance(each, Node) else each for each in arguments))
        return tuple(map(node_of, result)) if isinstance(result, tuple) else node_of(result)

    @functools.wraps(function)
    def on_values(*arguments: Any) -> Any:
        first = next(each for each in arguments if isinstance(each, TracedValue))
        result = on_nodes(
            *(first._operand(a) if isinstance(a, TracedValue | Field) else a for a in arguments)
        )
        return tuple(map(first._new, result)) if isinstance(result, tuple) else first._new(result)

    return on_values
