"""Gauge observables and smearing steps in field algebra, from which their gradients follow.

They take stand-ins too, which pass for the fields that the annotations name.
"""

import itertools
import math
from typing import Any, Protocol

from lqcd._fields.matrix import MatrixField
from lqcd._fields.open_time import slice_weights
from lqcd._fields.scalar import ScalarField

PLANES = [(mu, nu) for mu in range(4) for nu in range(mu)]
# (weight, carry): a stage's exponent is weight * step * Z(U), plus carry times the exponent before it.
FLOW_STAGES = ((1 / 4, 0), (8 / 9, -17 / 9), (3 / 4, -1))

Weight = ScalarField | float  # 1, unless time is open


class Directions(Protocol):
    """Links, or anything else that gives the matrices of each direction."""

    def __getitem__(self, mu: int, /) -> MatrixField: ...


def weights(U: Any, boundary: float) -> Weight:
    """`boundary` on the first and the last slice of open links, and 1 elsewhere."""
    return slice_weights(U.lattice, 0, boundary, U.precision) if U.open_time else 1


def _overlap(a: MatrixField, b: MatrixField) -> ScalarField:
    return (a.H @ b).trace().real


def _total(scalars: list[ScalarField]) -> float:
    return ScalarField.stack(scalars).sum().real


def tangent(g: MatrixField, U: Any) -> MatrixField:
    """The gradient under U -> exp(X) U, from the g of df = Re <g, dU>."""
    return (g @ U[:].H).traceless_antihermitian()


def staple(U: Directions, mu: int, nu: int, side: int) -> MatrixField:
    """From x to x + mu, by way of x + side nu."""
    if side > 0:
        return U[nu] @ U[mu].shift(nu) @ U[nu].shift(mu).H
    return (U[nu].H @ U[mu] @ U[nu].shift(mu)).shift(nu, -1)


def path(U: Directions, steps: tuple[int, ...]) -> Any:
    """Built from its end, so that each step is one shift."""
    product = None
    for step in reversed(steps):
        mu = abs(step) - 1
        if step > 0:
            product = U[mu] if product is None else U[mu] @ product.shift(mu)
        else:
            product = (U[mu].H if product is None else U[mu].H @ product).shift(mu, -1)
    return product


def plaquettes(U: Directions, flat: Weight) -> tuple[float, float]:
    """The sums of Re tr over the spatial planes, weighted with `flat`, and over the others."""
    traces = [(staple(U, mu, nu, +1) @ U[mu].H).trace() for mu, nu in PLANES]
    return _total([flat * trace for trace in traces[:3]]), _total(traces[3:])


def rectangles(U: Directions, flat: Weight) -> tuple[float, float, float]:
    """The same for the rectangles that are 0, 1 and 2 time slices high. Each is two staples."""

    def trace(mu: int, nu: int) -> ScalarField:
        return (staple(U, mu, nu, +1) @ staple(U, mu, nu, -1).H).trace()

    spatial = [flat * trace(mu, nu) for mu, nu in itertools.permutations(range(3), 2)]
    return _total(spatial), _total([trace(3, i) for i in range(3)]), _total([trace(i, 3) for i in range(3)])


def line(link: MatrixField, mu: int, length: int) -> MatrixField:
    """The product of that many links along mu, by doubling."""
    if length == 1:
        return link
    half = line(link, mu, length // 2)
    even = half @ half.shift(mu, length // 2)
    return link @ even.shift(mu) if length % 2 else even


def wilson_loops(U: Directions, r: int, t: int) -> float:
    upward, across = line(U[3], 3, t), [line(U[mu], mu, r) for mu in range(3)]
    ways = ((side @ upward.shift(mu, r), upward @ side.shift(3, t)) for mu, side in enumerate(across))
    return _total([(one.H @ other).trace() for one, other in ways])


def _leaves(U: Directions, interior: Weight) -> MatrixField:
    """For each plane, a matrix whose anti-Hermitian part is that of the mean of the four clover leaves."""
    planes = []
    for mu, nu in PLANES:
        staples = (staple(U, mu, nu, +1) - staple(U, mu, nu, -1)).H
        planes.append(U[mu] @ staples + (staples @ U[mu]).shift(mu, -1))
    return MatrixField.stack(planes) * interior * 0.25


def field_strength(U: Directions, interior: Weight) -> MatrixField:
    leaves = _leaves(U, interior)
    return (leaves - leaves.H) * 0.5


def densities(U: Directions, interior: Weight) -> tuple[ScalarField, ScalarField]:
    """Of the energy and the charge. Plane 5 - p is the dual of plane p."""
    strength = _leaves(U, interior).traceless_antihermitian()
    products = _overlap(strength[:3], strength[:2:-1])
    charge = (products[0] - products[1] + products[2]) * (1 / (4 * math.pi**2))
    return _overlap(strength, strength).sum(0), charge


def _loops(U: Directions, mu: int, dimensions: int, inward: Weight = 1) -> MatrixField:
    """staples U†, whose traceless anti-Hermitian part drives stout smearing and the flow."""
    sides = [(nu, side) for nu in range(dimensions) if nu != mu for side in (+1, -1)]
    first, *others = (staple(U, mu, nu, side) * (inward if nu == 3 else 1) for nu, side in sides)
    return sum(others, first) @ U[mu].H


def stout_step(U: Directions, rho: float, dimensions: int) -> MatrixField:
    rotations = [
        (rho * _loops(U, mu, dimensions)).traceless_antihermitian().exp() for mu in range(dimensions)
    ]
    return MatrixField.stack([rotations[mu] @ U[mu] if mu < dimensions else U[mu] for mu in range(4)])


def flow_step(U: Any, size: float, inward: Weight) -> MatrixField:
    exponent = None
    for weight, carry in FLOW_STAGES:
        change = (weight * size) * MatrixField.stack([_loops(U, mu, 4, inward) for mu in range(4)])
        exponent = (change if exponent is None else change + carry * exponent).traceless_antihermitian()
        U = exponent.exp() @ U[:]
    return U
