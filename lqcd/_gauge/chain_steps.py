"""Stout smearing and the flow as single steps of a graph. Their gradients go back through the chain."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from lqcd._expressions.chains import pulled_back, states_backwards
from lqcd._expressions.graph import ArrayType, Node, Operation, make, parts_of
from lqcd._expressions.reverse import gradient_type, is_variable_in
from lqcd._expressions.trace import formula, node_of, wrapped
from lqcd._fields.base import zeros_like
from lqcd._fields.matrix import MatrixField
from lqcd._gauge import formulas
from lqcd._gauge.field import GaugeField
from lqcd._gauge.flow import MEASURED, Flow, flow_step, measured
from lqcd._gauge.links import as_matrices
from lqcd._gauge.smearing import force_before_stout

STOUT_SPARES, FLOW_SPARES = 1, 4  # the links that a gradient holds in between

tangent = formula(formulas.tangent)


def _stout(spatial: bool, in_group: bool, U: GaugeField, rhos: np.ndarray) -> GaugeField:
    for rho in rhos:
        U = U.stout(float(rho), spatial=spatial, progress=False)
    return U


def _levels_backwards(spatial: bool, U: GaugeField, rhos: np.ndarray) -> Iterator[tuple[int, GaugeField]]:
    return states_backwards(
        lambda V, k: _stout(spatial, False, V, rhos[k : k + 1]), U, 0, len(rhos), STOUT_SPARES
    )


def _force_before_chain(spatial: bool, force: MatrixField, U: GaugeField, rhos: np.ndarray) -> MatrixField:
    latest = [force]  # so that a step gets the only reference
    for k, links in _levels_backwards(spatial, U, rhos):
        latest.append(force_before_stout(latest.pop(), links, rhos[k], spatial))
        del links
    return latest.pop()


def _gradients_before_chain(
    spatial: bool, by_rho: bool, g: MatrixField, U: GaugeField, rhos: np.ndarray
) -> tuple[MatrixField, np.ndarray]:
    dimensions, slopes = 3 if spatial else 4, np.zeros(len(rhos))
    for k, links in _levels_backwards(spatial, U, rhos):
        if by_rho:
            g, slopes[k] = pulled_back(
                lambda V, rho: formulas.stout_step(V, rho, dimensions), g, links, rhos[k]
            )
        else:
            (g,) = pulled_back(lambda V, rho=rhos[k]: formulas.stout_step(V, rho, dimensions), g, links)
        del links
    return g, slopes


FORCE_BEFORE_CHAIN = Operation("the gradient of stout", _force_before_chain)
GRADIENTS_BEFORE_CHAIN = Operation("the gradient of stout", _gradients_before_chain)


def _stout_adjoint(node: Node, g: Node) -> Sequence[Node | None]:
    (spatial, in_group), (U, rhos), own = node.options, node.operands, gradient_type(node.type)
    by_rho = is_variable_in(rhos)
    if in_group and not by_rho:  # only the part along SU(3) matters, and kernels give that
        along_group = tangent(wrapped(g), wrapped(node))
        before = make(FORCE_BEFORE_CHAIN, [node_of(along_group), U, rhos], (spatial,), own)
        return [node_of(wrapped(before) @ wrapped(U)[:]), None]
    parts = make(GRADIENTS_BEFORE_CHAIN, [g, U, rhos], (spatial, by_rho), None)
    return parts_of(parts, (own, rhos.type))


STOUT = Operation("stout", _stout, _stout_adjoint)


def _gradient_before_flow(
    name: str, slices: tuple[int, ...] | None, g: Any, history: Flow, U: GaugeField
) -> MatrixField:
    """g is by the flowed links, or by the array of one observable at each time."""
    sizes, inward = np.diff(history.times), formulas.weights(U, 2)

    def measuring(k: int, links: GaugeField, total: MatrixField | None) -> MatrixField | None:
        if name == "U" or not np.any(g[k]):
            return total
        (own,) = pulled_back(
            lambda V: measured(V, 0, list(slices) if slices else None)[MEASURED.index(name)], g[k], links
        )
        return own if total is None else total + own

    last = len(sizes) if name == "U" else int(np.nonzero(g)[0].max(initial=0))
    total = g if name == "U" else measuring(last, history.U, None) if last == len(sizes) else None
    end = min(last + 1, len(sizes))
    for k, links in states_backwards(
        lambda V, k: flow_step(V, sizes[k], V._drift)[0], U, 0, end, FLOW_SPARES
    ):
        if total is not None:
            (total,) = pulled_back(lambda V, size=sizes[k]: formulas.flow_step(V, size, inward), total, links)
        total = measuring(k, links, total)
        del links
    return zeros_like(as_matrices(U)) if total is None else total


GRADIENT_BEFORE_FLOW = Operation("the gradient of flow", _gradient_before_flow)


def _flowed_adjoint(node: Node, g: Node) -> list[Node | None]:
    history, U = node.operands
    return [None, make(GRADIENT_BEFORE_FLOW, [g, history, U], node.options, gradient_type(U.type))]


FLOWED = Operation("flow", lambda name, slices, history, U: getattr(history, name), _flowed_adjoint)


def flowed(history: Node, U: Node, name: str, slices: tuple[int, ...] | None, times: int) -> Node:
    """One attribute of the Flow that `history` is."""
    shape = (times, U.type.extents[3]) if name.endswith("_slices") else (times,)
    return make(FLOWED, [history, U], (name, slices), U.type if name == "U" else ArrayType(shape, False))
