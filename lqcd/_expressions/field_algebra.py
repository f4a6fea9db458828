"""The algebra of batched fields, on nodes."""

from collections.abc import Callable
from typing import Any

import numpy as np

from lqcd._expressions import arrays, field_steps, primitives
from lqcd._expressions.graph import FieldType, FrozenArray, Node, Shape, memoised
from lqcd._expressions.items import each, items_of, numbers_of, stored, summed, totals
from lqcd._fields.base import check_same_precision
from lqcd._fields.broadcast import broadcast_batches
from lqcd._fields.matrix import MatrixField
from lqcd._fields.storage import OTHER_PARITY


def check_together(first: Node, second: Node) -> None:
    """For two fields, or a field and an array over its batch."""
    broadcast_batches(
        *(n.type.batch if isinstance(n.type, FieldType) else n.type.shape for n in (first, second))
    )
    check_precisions(first, second)


def check_precisions(*nodes: Node) -> None:
    precisions = [node.type.precision for node in nodes if isinstance(node.type, FieldType)]
    for precision in precisions[1:]:
        check_same_precision(precisions[0], precision)


def _parts(node: Node) -> np.ndarray:
    return items_of(node) if isinstance(node.type, FieldType) else numbers_of(node)


def as_kind(field: FieldType, kind: type) -> FieldType:
    return field._replace(kind=kind, site_shape=(3, 3) if kind is MatrixField else (), parity=None)


@memoised
def paired(function: Callable[[Node, Node], Node], first: Node, second: Node, result: FieldType) -> Node:
    check_together(first, second)
    return stored(each(function, _parts(first), _parts(second)), result)


@memoised
def mapped(function: Callable[[Node], Node], field: Node, kind: type | None = None) -> Node:
    return stored(each(function, items_of(field)), as_kind(field.type, kind) if kind else field.type)


def negative(x: Node) -> Node:
    return primitives.scaled(primitives.constant(-1), x)


def plus(x: Node, y: Node) -> Node:
    return primitives.add([x, y], x.type.shape)


def minus(x: Node, y: Node) -> Node:
    return plus(x, negative(y))


def imaginary_part(z: Node) -> Node:
    return primitives.real_part(primitives.scaled(primitives.constant(-1j), z))


def trace(m: Node) -> Node:
    return primitives.einsum([(0, 0)], (), m)


def on_color(m: Node, vector: Node) -> Node:
    others = tuple(range(2, 1 + len(vector.type.shape)))
    return primitives.einsum([(0, 1), (*others, 1)], (*others, 0), m, vector)


def whole_power(z: Node, exponent: int) -> Node:
    """By squaring, which is exact at 0 and on the negative axis."""
    if exponent < 0:
        return primitives.inverse(whole_power(z, -exponent))
    if exponent < 2:
        return z if exponent else primitives.constant(1)
    half = whole_power(z, exponent // 2)
    square = primitives.scaled(half, half)
    return primitives.scaled(square, z) if exponent % 2 else square


@memoised
def to_power(field: Node, exponent: int) -> Node:
    return stored(each(whole_power, items_of(field), exponent), field.type)


@memoised
def selected(field: Node, items: int | FrozenArray, kind: type) -> Node:
    """An index into the first axis, or the numbers of the items."""
    chosen = items_of(field)[items] if isinstance(items, int) else items_of(field).ravel()[items.array]
    return stored(np.asarray(chosen, object), field.type._replace(kind=kind))


@memoised
def stacked(*fields: Node) -> Node:
    if len({field.type.batch for field in fields}) > 1:
        raise ValueError(
            f"stack needs fields of the same batch, not {[field.type.batch for field in fields]}"
        )
    check_precisions(*fields)
    parities = {field.type.parity for field in fields}
    own = fields[0].type._replace(parity=parities.pop() if len(parities) == 1 else None)
    return stored(np.stack([items_of(field) for field in fields]), own)


def assigned(field: Node, index: Any, value: Node) -> Node:
    check_precisions(field, value)
    items, new = items_of(field).copy(), items_of(value)
    items[index] = new if new.ndim else new.item()
    return stored(items, field.type)


@memoised
def summed_over(field: Node, axes: Shape) -> Node:
    return stored(summed(items_of(field), axes, field.type.site_shape), field.type)


@memoised
def total(field: Node) -> Node:
    """Of a scalar field, over all sites and the batch."""
    return arrays.summed_to(totals(items_of(field)), ())


@memoised
def shifted(field: Node, mu: int, steps: int, phase: complex = 1) -> Node:
    extent = field.type.extents[mu]
    nearest = steps if abs(steps) <= extent // 2 else (steps + extent // 2) % extent - extent // 2
    offset = tuple(nearest * (nu == mu) for nu in range(4))
    items = each(lambda item: primitives.shift(item, offset), items_of(field))
    if phase != 1:
        items = each(primitives.scaled, field_steps.edge_phases(mu, steps, phase, field.type), items)
    return stored(
        items, field.type._replace(parity=OTHER_PARITY[field.type.parity]) if steps % 2 else field.type
    )


@memoised
def on_parity(field: Node, parity: str) -> Node:
    if field.type.parity == parity:
        return field
    mask = primitives.zero(()) if field.type.parity else field_steps.parity_mask(parity, field.type)
    return stored(each(primitives.scaled, mask, items_of(field)), field.type._replace(parity=parity))


@memoised
def zeros(like: FieldType) -> Node:
    return stored(np.full(like.batch, primitives.zero(like.site_shape), object), like)
