"""Evaluates site nodes with NumPy, for a machine that has no C compiler."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from lqcd._expressions.graph import Node
from lqcd._expressions.items import kind_for_records
from lqcd._expressions.primitives import LOAD, NUMBER, size_of
from lqcd._fields import storage as stored
from lqcd._fields.base import Field, plain_storage, wrap
from lqcd._fields.orders import accepting_non_finite
from lqcd._fields.shifts import shifted_by
from lqcd._runtime import core
from lqcd._runtime.lattice import Lattice


def _load(node: Node, field: Field) -> np.ndarray:
    item, offset = node.options
    own = wrap(kind_for_records(size_of(node)), field.lattice, stored.part(plain_storage(field), item, 1), ())
    array = shifted_by(own, offset).to_array(dtype=complex)
    return array.reshape(*field.lattice.local_shape, *node.type.shape)


def _evaluate(row: Node, lattice: Lattice, value_of: Callable[[Node], Any]) -> np.ndarray:
    known: dict[Node, Any] = {}

    def value(node: Node) -> Any:
        if node.operation is NUMBER:
            return np.ravel(value_of(node.operands[0]))[node.options[0]] + 0j
        if node not in known:
            if node.operation is LOAD:
                known[node] = _load(node, value_of(node.operands[0]))
            else:
                known[node] = node.operation.evaluate(*node.options, *map(value, node.operands))
        return known[node]

    with np.errstate(all="ignore"):  # as in a kernel
        return np.broadcast_to(value(row), (*lattice.local_shape, *row.type.shape))


def sum_rows(rows: Sequence[Node], lattice: Lattice, value_of: Callable[[Node], Any]) -> np.ndarray:
    """The real and imaginary sums over this rank's block, as a kernel returns them."""
    return np.array([_evaluate(row, lattice, value_of).sum() for row in rows]).view(float).reshape(-1, 2)


def store_rows(
    out: core.Field, rows: Sequence[Node], lattice: Lattice, value_of: Callable[[Node], Any]
) -> None:
    size, each = out.reals // 2, out.items // len(rows)
    for i, row in enumerate(rows):
        values = np.moveaxis(
            _evaluate(row, lattice, value_of).reshape(*lattice.local_shape, each, size), 4, 0
        )
        with accepting_non_finite():
            field = kind_for_records(size).from_array(lattice, values if size > 1 else values[..., 0])
        stored.copy(lattice, stored.part(out, i * each, each), plain_storage(field))
