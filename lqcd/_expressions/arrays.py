"""Steps on NumPy arrays: the numbers that go into fields, and those that sums over the lattice give."""

import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lqcd._expressions import labels
from lqcd._expressions.graph import ArrayType, FrozenArray, Node, Operation, Shape, make, memoised
from lqcd._expressions.labels import Labels


def as_numbers(value: ArrayLike) -> np.ndarray:
    array = np.asarray(value)
    return array.astype(complex if array.dtype.kind == "c" else float)


def type_of(array: np.ndarray) -> ArrayType:
    return ArrayType(array.shape, array.dtype.kind == "c")


def any_complex(operands: Sequence[Node]) -> bool:
    return any(operand.type.is_complex for operand in operands)


LITERAL = Operation("literal", lambda frozen: frozen.array)


def literal(value: ArrayLike) -> Node:
    frozen = FrozenArray(as_numbers(value))
    return make(LITERAL, [], (frozen,), type_of(frozen.array))


# Indexing, reshaping, stacking and broadcasting all take entries. Summing over axes scatters them.


def _take(indices: FrozenArray, *arrays: np.ndarray) -> np.ndarray:
    return (arrays[0].ravel() if len(arrays) == 1 else np.concatenate(arrays, axis=None))[indices.array]


def _take_adjoint(node: Node, g: Node) -> list[Node]:
    places = positions(*(operand.type.shape for operand in node.operands))
    joined = scatter(g, node.options[0].array, (sum(place.size for place in places),))
    return [take(place, joined) for place in places]


def _scatter(indices: FrozenArray, shape: Shape, array: np.ndarray) -> np.ndarray:
    sums = np.zeros(math.prod(shape), array.dtype)
    np.add.at(sums, indices.array, array)
    return sums.reshape(shape)


TAKE = Operation("indexing", _take, _take_adjoint)
SCATTER = Operation("sum", _scatter, lambda node, g: [take(node.options[0].array, g)])


def positions(*shapes: Shape) -> list[np.ndarray]:
    """Where the entries of arrays with these shapes lie, once they are flattened and joined."""
    starts = np.cumsum([0, *map(math.prod, shapes)])
    return [np.arange(starts[i], starts[i + 1]).reshape(shape) for i, shape in enumerate(shapes)]


def take(indices: ArrayLike, *arrays: Node) -> Node:
    frozen = FrozenArray(indices)
    if len(arrays) == 1 and np.array_equal(frozen.array, positions(arrays[0].type.shape)[0]):
        return arrays[0]
    return make(TAKE, arrays, (frozen,), ArrayType(frozen.array.shape, any_complex(arrays)))


def scatter(array: Node, indices: ArrayLike, shape: Shape) -> Node:
    """Adds each entry to that place of a flattened array of zeros."""
    frozen = FrozenArray(np.broadcast_to(indices, array.type.shape))
    return make(SCATTER, [array], (frozen, shape), ArrayType(shape, array.type.is_complex))


def rearranged(function: Callable[..., Any], *arrays: Node) -> Node:
    """For a NumPy function that only moves entries."""
    return take(function(*positions(*(array.type.shape for array in arrays))), *arrays)


def summed_to(array: Node, shape: Shape) -> Node:
    """The adjoint of broadcasting."""
    return array if array.type.shape == shape else scatter(array, positions(shape)[0], shape)


def _einsum_adjoint(node: Node, g: Node) -> list[Node]:
    lengths = labels.lengths_of(node.options[0], [operand.type.shape for operand in node.operands])
    gradients = []
    for i in range(len(node.operands)):
        terms, result, constants = labels.adjoint_sum(node.options[0], node.options[1], lengths, i)
        others = [conjugate(other) for j, other in enumerate(node.operands) if j != i]
        gradients.append(einsum(terms, result, g, *others, *map(literal, constants)))
    return gradients


EINSUM = Operation("einsum", labels.evaluate, _einsum_adjoint)


def einsum(terms: Sequence[Labels], result: Labels, *arrays: Node) -> Node:
    terms, result = labels.renumbered(terms, result)
    lengths = labels.lengths_of(terms, [array.type.shape for array in arrays])
    own = ArrayType(tuple(lengths[label] for label in result), any_complex(arrays))
    return arrays[0] if terms == (result,) else make(EINSUM, arrays, (terms, result), own)


# The elementwise functions, with their gradients. traced_arrays.py fills in this table.
ELEMENTWISE: dict[Hashable, Operation] = {}


@memoised
def elementwise(function: Callable[..., Any], *arrays: Node) -> Node:
    if function in (np.conjugate, np.real) and not arrays[0].type.is_complex:
        return arrays[0]
    shape = np.broadcast_shapes(*(array.type.shape for array in arrays))
    sample = function(*(np.zeros(0, complex if array.type.is_complex else float) for array in arrays))
    return make(ELEMENTWISE[function], arrays, (), ArrayType(shape, np.iscomplexobj(sample)))


def conjugate(array: Node) -> Node:
    return elementwise(np.conjugate, array)
