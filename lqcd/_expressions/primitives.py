"""The primitives at a site: each with its value, its shape and its adjoint.

A primitive's `evaluate` is NumPy code on arrays whose last axes are those at a site. Given numbers it
computes, and given symbols it writes C. One that names a `site_function` of csrc/site/generated.h calls that
instead.
"""

import dataclasses
import functools
import math
from collections.abc import Callable, Hashable, Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from lqcd._expressions import labels
from lqcd._expressions.graph import FrozenArray, Node, Operation, Shape, SiteType, make, supplied
from lqcd._expressions.labels import Labels

Offset = tuple[int, ...]  # along (x, y, z, t)
HERE: Offset = (0, 0, 0, 0)
REACH = 2  # of a kernel along each direction: the shortest sub-lattice, and the depth of ghosts


@dataclasses.dataclass(frozen=True, eq=False)
class Primitive(Operation):
    flops: Callable[[Node], int] = lambda node: 0
    site_function: str | None = None


def size_of(node: Node) -> int:
    """Its complex numbers at a site."""
    return math.prod(node.type.shape)


def site_node(primitive: Primitive, operands: Sequence[Node], shape: Shape, *options: Hashable) -> Node:
    precision = next((operand.type.precision for operand in operands if operand.type.precision), None)
    return make(primitive, operands, options, SiteType(shape, precision))


# The leaves. reverse.py collects the gradients by those that read a step.

LOAD = Primitive("load", supplied, flops=lambda node: 8 * size_of(node))
NUMBER = Primitive("number", supplied)
CONSTANT = Primitive("constant", lambda frozen: frozen.array)


def load(field: Node, item: int, offset: Offset = HERE) -> Node:
    return make(LOAD, [field], (item, offset), SiteType(field.type.site_shape, field.type.precision))


def number(array: Node, index: int = 0) -> Node:
    """An entry of the flattened array. It is an argument of the kernel, and no part of its code."""
    return make(NUMBER, [array], (index,), SiteType((), None))


def constant(value: ArrayLike) -> Node:
    """Numbers that are compiled in, so that zeros, signs and factors of i cost nothing."""
    frozen = FrozenArray(np.asarray(value, complex) + 0)
    return site_node(CONSTANT, [], frozen.array.shape, frozen)


def zero(shape: Shape) -> Node:
    return constant(np.zeros(shape))


def is_uniform(node: Node) -> bool:
    """Whether it is one number, and the same at all sites."""
    return node.type == SiteType((), None)


def is_zero(node: Node) -> bool:
    return node.operation is CONSTANT and not node.options[0].array.any()


# Linear algebra

SUM = Primitive(
    "sum",
    lambda *terms: functools.reduce(np.add, terms),
    lambda node, g: [g] * len(node.operands),
    flops=lambda node: 2 * size_of(node) * len(node.operands),
)


def add(terms: Iterable[Node], shape: Shape) -> Node:
    terms = [term for term in terms if not is_zero(term)]
    return zero(shape) if not terms else terms[0] if len(terms) == 1 else site_node(SUM, terms, shape)


CONJUGATE = Primitive("conj", np.conj, lambda node, g: [conjugate(g)])


def conjugate(x: Node) -> Node:
    if x.operation is CONSTANT:
        return constant(x.options[0].array.conj())
    if x.operation is NUMBER and not x.operands[0].type.is_complex:
        return x
    return x.operands[0] if x.operation is CONJUGATE else site_node(CONJUGATE, [x], x.type.shape)


def _lengths(node: Node) -> dict[int, int]:
    return labels.lengths_of(node.options[0], [operand.type.shape for operand in node.operands])


def _einsum_adjoint(node: Node, g: Node) -> list[Node]:
    gradients = []
    for i in range(len(node.operands)):
        terms, result, constants = labels.adjoint_sum(node.options[0], node.options[1], _lengths(node), i)
        others = [conjugate(other) for j, other in enumerate(node.operands) if j != i]
        gradients.append(einsum(terms, result, g, *others, *map(constant, constants)))
    return gradients


def _einsum_flops(node: Node) -> int:
    variable = sum(operand.operation is not CONSTANT for operand in node.operands)
    return 8 * math.prod(_lengths(node).values()) if variable > 1 else 0


EINSUM = Primitive("einsum", labels.evaluate, _einsum_adjoint, flops=_einsum_flops)


def einsum(terms: Sequence[Labels], result: Labels, *operands: Node) -> Node:
    """Products, traces and transposes."""
    terms, result = labels.renumbered(terms, result)
    lengths = labels.lengths_of(terms, [operand.type.shape for operand in operands])
    shape = tuple(lengths[label] for label in result)
    if any(map(is_zero, operands)):
        return zero(shape)
    if all(operand.operation is CONSTANT for operand in operands):
        return constant(labels.evaluate(terms, result, *(operand.options[0].array for operand in operands)))
    if len(terms) == 2 and {*terms} == {(), result}:
        return scaled(*(operands if terms[0] == () else operands[::-1]))
    return operands[0] if terms == (result,) else site_node(EINSUM, operands, shape, terms, result)


def inner(left: Node, right: Node) -> Node:
    axes = tuple(range(len(left.type.shape)))
    return einsum([axes, axes], (), conjugate(left), right)


SCALE = Primitive(
    "*",
    lambda rank, factor, x: np.reshape(factor, np.shape(factor) + (1,) * rank) * x,
    lambda node, g: [inner(node.operands[1], g), scaled(conjugate(node.operands[0]), g)],
    flops=lambda node: 0 if node.operands[0].operation is CONSTANT else 6 * size_of(node),
)


def scaled(factor: Node, x: Node) -> Node:
    """Uniform factors gather in front."""
    if is_zero(factor) or is_zero(x):
        return zero(x.type.shape)
    if is_uniform(x) and x.operation is CONSTANT and factor.operation is not CONSTANT:
        factor, x = x, factor
    if factor.operation is CONSTANT:
        if (value := factor.options[0].array) == 1:
            return x
        if x.operation is CONSTANT:
            return constant(value * x.options[0].array)
    if is_uniform(x) and not is_uniform(factor):
        return scaled(x, factor)
    if is_uniform(factor) and x.operation is SCALE and is_uniform(x.operands[0]) and not is_uniform(x):
        return scaled(scaled(factor, x.operands[0]), x.operands[1])
    return site_node(SCALE, [factor, x], x.type.shape, len(x.type.shape))


def entries(x: Node, fixed: dict[int, int]) -> Node:
    """x with some axes held at the given indices."""
    axes = tuple(range(len(x.type.shape)))
    units = [constant(np.eye(x.type.shape[axis])[index]) for axis, index in fixed.items()]
    return einsum([axes, *((axis,) for axis in fixed)], tuple(a for a in axes if a not in fixed), x, *units)


def _stacked(leading: Shape, rank: int, *parts: np.ndarray) -> np.ndarray:
    stacked = np.stack(np.broadcast_arrays(*parts), axis=-1 - rank)
    cut = stacked.ndim - 1 - rank
    return stacked.reshape(*stacked.shape[:cut], *leading, *stacked.shape[cut + 1 :])


STACK = Primitive(
    "stack",
    _stacked,
    lambda node, g: [entries(g, dict(enumerate(index))) for index in np.ndindex(node.options[0])],
)


def stack(parts: Sequence[Node], leading: Shape) -> Node:
    """One tensor, whose `leading` axes run through the parts."""
    inner = parts[0].type.shape
    if not leading:
        return parts[0]
    if all(part.operation is CONSTANT for part in parts):
        return constant(_stacked(leading, len(inner), *(part.options[0].array for part in parts)))
    return site_node(STACK, parts, leading + inner, leading, len(inner))


# Fusion moves a shift to the loads below it, so no kernel has code for one.
SHIFT = Primitive("shift", supplied, lambda node, g: [shift(g, tuple(-steps for steps in node.options[0]))])


def shift(x: Node, offset: Offset) -> Node:
    """The value at that offset, on a periodic lattice."""
    if x.operation is SHIFT:
        x, offset = x.operands[0], tuple(np.add(offset, x.options[0]).tolist())
    if x.operation is SCALE and is_uniform(x.operands[0]):
        return scaled(x.operands[0], shift(x.operands[1], offset))
    return x if offset == HERE or not x.type.precision else site_node(SHIFT, [x], x.type.shape, offset)


# Functions of complex numbers. Each derivative takes the result and the operands.


def _holomorphic(
    name: str, evaluate: Callable[..., np.ndarray], *derivatives: Callable[..., Node]
) -> Callable[..., Node]:
    def adjoint(node: Node, g: Node) -> list[Node]:
        return [scaled(conjugate(derivative(node, *node.operands)), g) for derivative in derivatives]

    primitive = Primitive(name, evaluate, adjoint, lambda node: 100, f"scalar_{name}")
    return lambda *operands: site_node(primitive, operands, ())


inverse = _holomorphic("inverse", lambda z: 1 / z, lambda y, z: scaled(constant(-1), scaled(y, y)))
exp = _holomorphic("exp", np.exp, lambda y, z: y)
log = _holomorphic("log", np.log, lambda y, z: inverse(z))
sqrt = _holomorphic("sqrt", np.sqrt, lambda y, z: scaled(constant(0.5), inverse(y)))
power: Callable[..., Node] = _holomorphic(
    "power",
    np.power,
    lambda y, z, w: scaled(w, power(z, add([w, constant(-1)], ()))),
    lambda y, z, w: scaled(y, log(z)),
)


def real_part(z: Node) -> Node:
    return scaled(constant(0.5), add([z, conjugate(z)], z.type.shape))


SIGN = Primitive("the derivative of abs", np.sign, None, lambda node: 50, "scalar_sign")
ABSOLUTE = Primitive(
    "abs",
    lambda z: np.abs(z) + 0j,
    lambda node, g: [scaled(real_part(g), site_node(SIGN, node.operands, ()))],
    lambda node: 50,
    "scalar_abs",
)


def absolute(z: Node) -> Node:
    return site_node(ABSOLUTE, [z], ())
