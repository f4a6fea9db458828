"""Reverse-mode differentiation: from a graph, the graph of its gradient."""

import functools
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from lqcd._expressions import arrays, primitives
from lqcd._expressions.graph import BlockType, FieldType, Node, Operation, in_order, make, memoised
from lqcd._expressions.items import as_items, items_of, stored, totals
from lqcd._fields.batched import BatchedField
from lqcd._fields.device_array import on_host
from lqcd._fields.matrix import MatrixField
from lqcd._runtime.tracing import TracingError

VARIABLE = Operation("variable", lambda name, value: value, lambda node, g: [g])
BLOCK_SUM = Operation("a gradient by an array", lambda *blocks: sum(map(on_host, blocks)))


@memoised
def variable(value: Node, name: object) -> Node:
    """What a gradient is taken by. Other uses of the same value do not count."""
    return make(VARIABLE, [value], (name,), value.type)


def is_variable_in(node: Node) -> bool:
    """Whether some gradient may be taken through it."""
    return any(earlier.operation is VARIABLE for earlier in in_order([node]))


def gradient_type(field: FieldType) -> FieldType:
    """The gradient by links is a field of matrices."""
    is_links = field.kind is not None and not issubclass(field.kind, BatchedField)
    return field._replace(kind=MatrixField if is_links else field.kind, parity=None)


def _field_gradient(own: FieldType, whole: list[Node], by_item: dict[int, list[Node]]) -> Node:
    if len(whole) == 1 and not by_item:
        return whole[0]
    parts = [items_of(part).ravel() for part in whole]
    sums = [
        primitives.add([*(part[i] for part in parts), *by_item.get(i, ())], own.site_shape)
        for i in range(np.prod(own.batch, dtype=int))
    ]
    return stored(as_items(sums, own.batch), gradient_type(own))


def _array_gradient(node: Node, whole: list[Node], by_index: dict[int, list[Node]]) -> Node:
    if by_index:
        sums = totals(as_items([primitives.add(terms, ()) for terms in by_index.values()], (len(by_index),)))
        whole = [*whole, arrays.scatter(sums, list(by_index), node.type.shape)]
    total = functools.reduce(functools.partial(arrays.elementwise, np.add), whole)
    return total if node.type.is_complex else arrays.elementwise(np.real, total)


@memoised
def pull_back(
    outputs: Sequence[Node], seeds: Sequence[Node], variables: Sequence[Node]
) -> tuple[Node | None, ...]:
    """The gradient by each variable, given those by the outputs. None where nothing depends on it."""
    order, varying = in_order(outputs), set(variables)
    for node in order:
        if not varying.isdisjoint(node.operands):
            varying.add(node)
    whole: dict[Node, list[Node]] = defaultdict(list)
    by_entry: dict[Node, dict[int, list[Node]]] = defaultdict(lambda: defaultdict(list))
    for output, seed in zip(outputs, seeds, strict=True):
        whole[output].append(seed)

    gradients = {}
    for node in reversed(order):
        if node not in varying or (node not in whole and node not in by_entry):
            continue
        if node.is_site:
            g = primitives.add(whole[node], node.type.shape)
        elif isinstance(node.type, FieldType):
            g = _field_gradient(node.type, whole[node], by_entry[node])
        elif isinstance(node.type, BlockType):
            g = (
                whole[node][0]
                if len(whole[node]) == 1
                else make(BLOCK_SUM, whole[node], (), whole[node][0].type)
            )
        else:
            g = _array_gradient(node, whole[node], by_entry[node])
        if node in variables:
            gradients[node] = g
        elif node.operation in (primitives.LOAD, primitives.NUMBER):
            by_entry[node.operands[0]][node.options[0]].append(g)
        elif node.operation.adjoint is None:
            raise TracingError(f"{node.operation.name} has no derivative, so no gradient can pass through it")
        else:
            for operand, part in zip(node.operands, node.operation.adjoint(node, g), strict=True):
                if part is not None:
                    whole[operand].append(part)
    return tuple(gradients.get(node) for node in variables)
