"""Between whole fields and site nodes: a field is an array of nodes, one for each item of its batch.

Indexing, stacking and broadcasting are then NumPy's, and need neither kernels nor adjoints.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from lqcd._expressions import arrays, primitives
from lqcd._expressions.graph import ArrayType, FieldType, Node, Operation, Shape, make, memoised, supplied
from lqcd._fields.batched import BatchedField
from lqcd._fields.scalar import ScalarField
from lqcd._fields.vector import VectorField

Items = np.ndarray  # of site nodes


def as_items(nodes: Sequence[Node], batch: Shape) -> Items:
    return np.array(nodes, object).reshape(batch)


def each(function: Callable[..., Node], *items: object) -> Items:
    """Applies a function of site nodes, with broadcasting."""
    return np.asarray(np.frompyfunc(function, len(items), 1)(*items), object)


def _store_adjoint(node: Node, g: Node) -> list[Node]:
    rows = items_of(g).reshape(len(node.operands), -1)
    leading = node.type.batch[len(node.type.batch) - node.options[0] :]
    return [primitives.stack(list(row), leading) for row in rows]


def _total_adjoint(node: Node, g: Node) -> list[Node]:
    return list(numbers_of(g).flat)


# Fusion turns these two into launches.
STORE = Operation("store", supplied, _store_adjoint)
TOTAL = Operation("the sum over sites", supplied, _total_adjoint)


def stored(rows: Items, model: FieldType, spread: int = 0) -> Node:
    """A field with the kind and precision of `model`. The rows' first `spread` axes join its batch."""
    first = rows.flat[0] if rows.size else None
    shape = first.type.shape if first else model.site_shape
    own = model._replace(batch=rows.shape + shape[:spread], site_shape=shape[spread:])
    if first and first.operation is primitives.LOAD and not spread:
        source = first.operands[0]
        if source.type == own and np.array_equal(items_of(source), rows):
            return source
    return make(STORE, rows.flat, (spread,), own)


@memoised
def items_of(field: Node) -> Items:
    """Taking them apart again keeps a field from being stored, unless something needs it whole."""
    if field.operation is STORE and not field.options[0]:
        return as_items(field.operands, field.type.batch)
    return as_items([primitives.load(field, i) for i in range(math.prod(field.type.batch))], field.type.batch)


def consecutive_loads(rows: Sequence[Node], precision: str) -> bool:
    """Whether the rows are items that lie one after another in a field of that precision."""
    if not rows or rows[0].operation is not primitives.LOAD or rows[0].type.precision != precision:
        return False
    source, first = rows[0].operands[0], rows[0].options[0]
    is_plain = source.type.kind is None or issubclass(source.type.kind, BatchedField)
    return is_plain and all(row is primitives.load(source, first + i) for i, row in enumerate(rows))


def totals(scalars: Items) -> Node:
    """The array of their sums over the lattice."""
    if not scalars.size:
        return arrays.literal(np.zeros(scalars.shape, complex))
    return make(TOTAL, scalars.flat, (), ArrayType(scalars.shape, True))


def numbers_of(array: Node) -> Items:
    shape = array.type.shape
    if array.operation is arrays.LITERAL and not shape:
        return as_items([primitives.constant(array.options[0].array)], ())
    return as_items([primitives.number(array, i) for i in range(math.prod(shape))], shape)


def summed(items: Items, axes: Shape, site_shape: Shape) -> Items:
    kept = [axis for axis in range(items.ndim) if axis not in axes]
    batch = tuple(items.shape[axis] for axis in kept)
    rows = items.transpose(*kept, *axes).reshape(math.prod(batch), math.prod(items.shape[a] for a in axes))
    return as_items([primitives.add(row, site_shape) for row in rows], batch)


@functools.cache
def kind_for_records(size: int) -> Any:
    """A kind of field for intermediate results with that many numbers a site."""
    return ScalarField if size == 1 else type(f"Record{size}", (VectorField,), {"_site_shape": (size,)})


def kind_of(field: FieldType) -> Any:
    return field.kind or kind_for_records(math.prod(field.site_shape))
