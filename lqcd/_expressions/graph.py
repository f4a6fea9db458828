"""Graphs of expressions.

A node is an operation on other nodes. A *site node* is a small tensor at every site, and belongs to one item
of a batch; those are fused into kernels. Any other node is a *step*, which Python runs: it gives a whole
field, a NumPy array, or some other object.
"""

import dataclasses
import functools
import weakref
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple, NoReturn, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

C = TypeVar("C", bound=Callable[..., Any])
Shape = tuple[int, ...]


class SiteType(NamedTuple):
    shape: Shape
    precision: str | None  # None if no field enters


class FieldType(NamedTuple):
    """In a graph a field has all sites. With a `parity`, it is known to be zero on the others."""

    kind: Any  # None for a field that no user sees
    batch: Shape
    site_shape: Shape
    precision: str
    extents: Shape
    parity: str | None = None


class ArrayType(NamedTuple):
    shape: Shape
    is_complex: bool


class BlockType(NamedTuple):
    """An array with site axes, of any library and on any device."""

    shape: Shape
    is_complex: bool
    is_block: bool = True  # so that it equals no ArrayType


@dataclasses.dataclass(frozen=True, eq=False)
class Operation:
    """`evaluate(*options, *operands)` gives the value.

    `adjoint(node, g)` takes the gradient g by the node's value, for which df = Re <g, d value>. It gives
    that by each operand, or None where the value does not depend on it.
    """

    name: str
    evaluate: Callable[..., Any]
    adjoint: Callable[["Node", "Node"], Sequence["Node | None"]] | None = None


class Node:
    """`make` gives the same node for the same operation on the same operands, so equal work is shared.

    Its `type` is one of the four above, or None for any other object. Its `options` are hashable constants.
    """

    __slots__ = ("__weakref__", "operands", "operation", "options", "stand_in", "type")

    def __init__(
        self, operation: Operation, operands: Sequence["Node"], options: tuple[Any, ...], type: Any
    ) -> None:
        self.operation, self.operands, self.options, self.type = operation, operands, options, type
        self.stand_in: Any = None  # the class that users meet it as, once it has been looked up

    @property
    def is_site(self) -> bool:
        return isinstance(self.type, SiteType)


_nodes: weakref.WeakValueDictionary[Hashable, Node] = weakref.WeakValueDictionary()


def make(operation: Operation, operands: Iterable[Node], options: tuple[Any, ...], type: Any) -> Node:
    key = operation, tuple(operands), options, type
    if (node := _nodes.get(key)) is None:
        node = _nodes[key] = Node(*key)
    return node


def memoised(function: C) -> C:
    """For a function that builds nodes. It makes tracing the same work again cheap."""
    return cast(C, functools.lru_cache(maxsize=2048)(function))


def in_order(outputs: Iterable[Node]) -> list[Node]:
    """All that the outputs depend on, each after its operands. Graphs are too deep for recursion."""
    order, seen = [], set()
    stack: list[tuple[Node | None, Any]] = [(None, iter(outputs))]
    while stack:
        node, operands = stack[-1]
        if (operand := next((other for other in operands if other not in seen), None)) is not None:
            seen.add(operand)
            stack.append((operand, iter(operand.operands)))
        elif stack.pop() and node is not None:
            order.append(node)
    return order


class FrozenArray:
    """An array as an option: it compares by its numbers."""

    def __init__(self, array: ArrayLike) -> None:
        self.array = np.array(array)
        self.array.flags.writeable = False
        self._key = self.array.dtype.str, self.array.shape, self.array.tobytes()

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FrozenArray) and self._key == other._key


def supplied(*_: object) -> NoReturn:
    """The `evaluate` of an operation that is an input, or that fusion turns into something else."""
    raise AssertionError("this operation has no value of its own")


INPUT = Operation("input", supplied)
LATTICE = make(INPUT, (), (0,), None)  # a program's first input

_PART = Operation("a gradient", lambda index, parts: parts[index])


def parts_of(gradients: Node, types: Iterable[Any]) -> list[Node]:
    """A node for each entry, where one step gives a list of gradients with those types."""
    return [make(_PART, [gradients], (i,), own) for i, own in enumerate(types)]
