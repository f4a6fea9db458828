"""The primitives on 3x3 matrices.

Products of fields are kept flat, with adjoints and shifts on their factors and numbers in front. All staples
of one length then look alike, however they were written or derived, and so share their code.
"""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np

from lqcd._expressions import primitives
from lqcd._expressions.graph import Node
from lqcd._expressions.primitives import LOAD, REACH, SCALE, SHIFT, Primitive, conjugate, scaled, site_node
from lqcd._runtime.fork_safe import fork_waits

LONGEST_PRODUCT = 6  # a rectangle; longer ones gain more from sharing their parts

Factors = list[tuple[Node, bool]]  # each with whether it enters as its adjoint

ONE, IDENTITY = primitives.constant(1), primitives.constant(np.eye(3))


def _adjoint_of(m: np.ndarray) -> np.ndarray:
    return np.conj(m).swapaxes(-1, -2)


def _multiplied(adjoints: Sequence[bool], *matrices: np.ndarray) -> np.ndarray:
    factors = (_adjoint_of(m) if is_adjoint else m for m, is_adjoint in zip(matrices, adjoints, strict=True))
    return functools.reduce(np.matmul, factors)


def _reversed(factors: Factors) -> Factors:
    return [(node, not is_adjoint) for node, is_adjoint in reversed(factors)]


def _product_adjoint(node: Node, g: Node) -> list[Node]:
    factors, (weight, middle) = list(zip(node.operands, node.options[0], strict=True)), _factored(g)
    middle, gradients = _within(middle, LONGEST_PRODUCT + 1 - len(factors)), []
    for i, (_, is_adjoint) in enumerate(factors):
        own = _reversed(factors[:i]) + middle + _reversed(factors[i + 1 :])
        gradients.append(
            scaled(conjugate(weight), _product(_reversed(own)))
            if is_adjoint
            else scaled(weight, _product(own))
        )
    return gradients


PRODUCT = Primitive("@", _multiplied, _product_adjoint, lambda node: 216 * (len(node.operands) - 1))


def _product(factors: Factors) -> Node:
    if any(primitives.is_zero(node) for node, _ in factors):
        return primitives.zero((3, 3))
    if len(factors) > 1 or (factors and factors[0][1]):
        nodes, adjoints = zip(*factors, strict=True)
        return site_node(PRODUCT, nodes, (3, 3), adjoints)
    return factors[0][0] if factors else IDENTITY


def _is_nearby_load(node: Node) -> bool:
    if node.operation is SHIFT and max(map(abs, node.options[0])) <= REACH:
        node = node.operands[0]
    return node.operation is LOAD


def _within(factors: Factors, length: int) -> Factors:
    """Only products of a few loads join a longer one. Any other stays whole, and may be stored."""
    joins = len(factors) <= 1 or (
        len(factors) <= length and all(_is_nearby_load(node) for node, _ in factors)
    )
    return factors if joins else [(_product(factors), False)]


def _factored(m: Node) -> tuple[Node, Factors]:
    """A number that is the same at all sites, and the matrices that it multiplies."""
    if m.operation is SCALE and primitives.is_uniform(m.operands[0]):
        weight, factors = _factored(m.operands[1])
        return scaled(m.operands[0], weight), factors
    if m.operation is SHIFT:
        weight, factors = _factored(m.operands[0])
        moved = [(primitives.shift(node, m.options[0]), is_adjoint) for node, is_adjoint in factors]
        if len(moved) <= 1 or all(_is_nearby_load(node) for node, _ in moved):
            return weight, moved
        return weight, [(primitives.shift(_product(factors), m.options[0]), False)]
    if m.operation is PRODUCT:
        return ONE, list(zip(m.operands, m.options[0], strict=True))
    return ONE, [] if m is IDENTITY else [(m, False)]


def matmul(a: Node, b: Node) -> Node:
    (first, left), (second, right) = _factored(a), _factored(b)
    left = _within(left, LONGEST_PRODUCT - 1)
    return scaled(scaled(first, second), _product(left + _within(right, LONGEST_PRODUCT - len(left))))


def dagger(m: Node) -> Node:
    weight, factors = _factored(m)
    own = _reversed(_within(factors, LONGEST_PRODUCT))
    return scaled(conjugate(weight), _product(own))


def _traceless_antihermitian(m: np.ndarray) -> np.ndarray:
    half = (m - _adjoint_of(m)) * 0.5
    return half - np.einsum("...ii,jk->...jk", half, np.eye(3) / 3)


ALGEBRA = Primitive(
    "traceless_antihermitian", _traceless_antihermitian, lambda node, g: [algebra(g)], flops=lambda node: 20
)


def algebra(m: Node) -> Node:
    return m if primitives.is_zero(m) or m.operation is ALGEBRA else site_node(ALGEBRA, [m], (3, 3))


def _exponential(m: np.ndarray) -> np.ndarray:
    with fork_waits:
        from scipy.linalg import expm

    return expm(m)


def _exponential_change(m: np.ndarray, change: np.ndarray) -> np.ndarray:
    m, change = np.broadcast_arrays(m, change)
    return _exponential(np.block([[m, change], [np.zeros_like(m), m]]))[..., :3, 3:]


def _exponential_adjoint(node: Node, g: Node) -> list[Node]:
    return [site_node(EXPONENTIAL_CHANGE, [dagger(node.operands[0]), g], (3, 3))]


EXPONENTIAL = Primitive("exp", _exponential, _exponential_adjoint, lambda node: 1200, "matrix_exponential")
ALGEBRA_EXPONENTIAL = dataclasses.replace(
    EXPONENTIAL, flops=lambda node: 750, site_function="algebra_exponential"
)
EXPONENTIAL_CHANGE = Primitive(
    "the derivative of exp", _exponential_change, None, lambda node: 3000, "matrix_exponential_change"
)


def exponential(m: Node) -> Node:
    return site_node(ALGEBRA_EXPONENTIAL if m.operation is ALGEBRA else EXPONENTIAL, [m], (3, 3))
