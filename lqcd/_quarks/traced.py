"""Quark operators whose links or parameters are traced, and solves with traced sources.

All gradients follow from that of Re <chi, M psi>. The action's `pullback` gives it for the links. For a
parameter it is a difference of fourth order: exact where M is linear in it, and else good to about 1e-11.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from lqcd._expressions import field_algebra
from lqcd._expressions.graph import ArrayType, FieldType, Node, Operation, make
from lqcd._expressions.reverse import gradient_type
from lqcd._expressions.trace import lift, node_of, wrapped
from lqcd._fields.open_time import clear_boundaries, require_interior_part, slice_weights
from lqcd._fields.space import Space
from lqcd._fields.storage import OTHER_PARITY
from lqcd._gauge.field import GaugeField
from lqcd._operators.operator import FromFunction, Operator, check_operand, space_of
from lqcd._quarks.base import AdjointQuarks, QuarkOperator
from lqcd._quarks.built_in import BuiltInQuarks
from lqcd._runtime import checks
from lqcd._runtime.tracing import Traced, current_trace, refuse_step, traced_form
from lqcd.solvers._solution import Solution

# A step's operands are the operator, a field, the values that the operator was built from, and any others.

BUILD = Operation("an operator", lambda names, build, *values: build(**dict(zip(names, values, strict=True))))
PULLBACK = Operation("the gradient of a quark operator", lambda D, chi, psi: D.pullback(chi, psi))


def _slope(name: str, D: QuarkOperator, chi: Any, psi: Any, value: Any) -> Any:
    def change(step: float) -> float:
        ahead, behind = (D.replace(**{name: float(value + h)}) @ psi for h in (step, -step))
        return chi.vdot(ahead - behind).real

    step = 1e-3 * max(abs(value), 0.1)
    return np.float64((8 * change(step) - change(2 * step)) / (12 * step))


SLOPE = Operation("the gradient of a quark operator", _slope)


def _traced_values(D: Node) -> list[Node]:
    return list(D.operands[1:]) if D.operation is BUILD else []


def _gradients(D: Node, chi: Node, psi: Node, swapped: bool) -> list[Node]:
    """Of Re <chi, M psi> by each of the `_traced_values`, or if `swapped` of Re <chi, M† psi>."""
    if D.operation is not BUILD:
        return []
    fields = [psi, chi] if swapped else [chi, psi]
    return [
        make(PULLBACK, [D, *fields], (), gradient_type(value.type))
        if isinstance(value.type, FieldType)
        else make(SLOPE, [D, *fields, value], (name,), ArrayType((), False))
        for name, value in zip(D.options[0], _traced_values(D), strict=True)
    ]


def _step(operation: Operation, D: Node, psi: Node, dagger: bool, *others: Node, parity: Any = None) -> Node:
    return make(operation, [D, psi, *_traced_values(D), *others], (dagger,), psi.type._replace(parity=parity))


def _negative(field: Node) -> Node:
    return field_algebra.mapped(field_algebra.negative, field)


def _product_adjoint(node: Node, g: Node) -> list[Node | None]:
    (D, psi, *_), (dagger,) = node.operands, node.options
    return [None, _step(PRODUCT, D, g, not dagger), *_gradients(D, g, psi, dagger)]


def _local_inverse_adjoint(node: Node, g: Node) -> list[Node | None]:
    """A is the part of M that keeps to one parity."""
    D, (dagger,), parity = node.operands[0], node.options, node.type.parity
    back = _step(LOCAL_INVERSE, D, g, not dagger)
    parts = [
        _gradients(
            D, field_algebra.on_parity(_negative(back), own), field_algebra.on_parity(node, own), dagger
        )
        for own in ([parity] if parity else ["even", "odd"])
    ]
    return [
        None,
        back,
        *(node_of(functools.reduce(operator.add, map(wrapped, same))) for same in zip(*parts, strict=True)),
    ]


def _solved(D: Node, b: Node, dagger: bool, options: Node, is_adjoint: bool) -> tuple[Node, Node]:
    solution = make(SOLVE, [D, b, options], (dagger, is_adjoint), None)
    return solution, _step(SOLUTION, D, b, dagger, options, solution)


def _solve(dagger: bool, is_adjoint: bool, D: QuarkOperator, b: Any, options: dict[str, Any]) -> Solution:
    if is_adjoint:  # those belong to the original system
        options = {name: value for name, value in options.items() if name not in ("guess", "deflation")}
    return (D.H if dagger else D).solve(b, **options)


def _solution_adjoint(node: Node, g: Node) -> list[Node | None]:
    (D, *_, options, _), (dagger,) = node.operands, node.options
    back = _solved(D, g, not dagger, options, is_adjoint=True)[1]
    return [None, back, *_gradients(D, _negative(back), node, dagger), None, None]


PRODUCT = Operation("an operator", lambda dagger, D, psi, *_: (D.H if dagger else D) @ psi, _product_adjoint)
LOCAL_INVERSE = Operation(
    "local_inverse",
    lambda dagger, D, psi, *_: (D.local_inverse.H if dagger else D.local_inverse) @ psi,
    _local_inverse_adjoint,
)
SOLVE = Operation("a solve's cost or residual", _solve)
SOLUTION = Operation("solve", lambda dagger, *operands: operands[-1].x, _solution_adjoint)
REPORT = Operation("a solve's cost or residual", lambda name, solution: np.array(getattr(solution, name)))
LOG_DET = Operation("log_det_local", lambda D: np.array(D.log_det_local()))


class TracedQuarks(Traced, BuiltInQuarks):
    """It stands before an action's own class, whose methods remain as far as they build on these."""

    _takes_traced = True

    def _node(self) -> Node:
        trace, keywords = current_trace.get(), self._keywords | {"U": self._U}
        traced = {name: value for name, value in keywords.items() if isinstance(value, Traced)}
        if "_builder" not in vars(self):
            fixed = {name: value for name, value in keywords.items() if name not in traced}
            self._builder = functools.partial(self._action(), **fixed)
        values = (node_of(lift(value)) for value in traced.values())
        return make(BUILD, [trace.opaque(self._builder), *values], (tuple(traced),), None)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") and not name.startswith("__"):
            refuse_step()
        raise AttributeError(f"this operator has no attribute {name!r}")

    def _act(self, psi: Any, dagger: bool, out: Any = None) -> Any:
        return wrapped(_step(PRODUCT, self._node(), node_of(lift(psi)), dagger), current_trace.get())

    def _solve_adjoint(self, b: Any, **options: Any) -> Solution:
        return _traced_solution(self, b, True, options)

    def _part(self, function: Callable[[Any, bool], Any], parity: str | None = None) -> Operator:
        forward, backward = (lambda psi: function(lift(psi), False)), (lambda psi: function(lift(psi), True))
        return FromFunction(forward, backward, space_of(self).on(parity))

    def _block(self, psi: Any, dagger: bool, swapping: bool) -> Any:
        """The part of M that keeps to a parity, which is A, or that swaps parities, which is -kappa H."""
        return sum(
            getattr(
                self._act(getattr(psi, parity), dagger), str(OTHER_PARITY[parity]) if swapping else parity
            )
            for parity in ([psi.parity] if psi.parity else ["even", "odd"])
        )

    def _inverse(self, psi: Any, dagger: bool) -> Any:
        node = _step(LOCAL_INVERSE, self._node(), node_of(psi), dagger, parity=psi.parity)
        return wrapped(node, current_trace.get())

    @property
    def hop(self) -> Operator:
        return self._part(lambda psi, dagger: self._block(psi, dagger, True) / -self._kappa)

    @property
    def local(self) -> Operator:
        return self._part(lambda psi, dagger: self._block(psi, dagger, False))

    @property
    def local_inverse(self) -> Operator:
        return self._part(self._inverse)

    def schur(self, parity: str = "even", *, symmetric: bool = True) -> Operator:
        def asymmetric(psi: Any, dagger: bool) -> Any:
            middle = self._inverse(self._block(psi, dagger, True), dagger)
            return self._block(psi, dagger, False) - self._block(middle, dagger, True)

        complement = self._part(asymmetric, checks.one_of("parity", parity, ("even", "odd")))
        return self._scaled_schur(self.local_inverse @ complement) if symmetric else complement

    def log_det_local(self) -> tuple[Any, Any]:
        even, odd = wrapped(make(LOG_DET, [self._node()], (), ArrayType((2,), False)), current_trace.get())
        return even, odd


@functools.cache
def _traced_class(kind: type) -> type:
    return kind if issubclass(kind, TracedQuarks) else type(kind.__name__, (TracedQuarks, kind), {})


def become_traced(D: Any, U: GaugeField, space: Space, kappa: Any, keywords: dict[str, Any]) -> None:
    """Takes the place of a constructor that was given traced values."""
    D.__class__ = _traced_class(D.__class__)
    vars(D).pop("_builder", None)
    QuarkOperator.__init__(D, U, space, kappa)
    D._keywords = keywords


def _traced_solution(D: QuarkOperator, b: Any, dagger: bool, options: dict[str, Any]) -> Solution:
    trace, source = current_trace.get(), node_of(lift(check_operand(D, "b", b)))
    if isinstance(options.get("guess"), Traced):
        options = options | {"guess": None}  # it changes only the cost
    own = D._node() if isinstance(D, TracedQuarks) else trace.opaque(D)
    solution, x = _solved(own, source, dagger, trace.opaque(options), is_adjoint=False)
    reports = [
        make(REPORT, [solution], (name,), ArrayType((), False))
        for name in ("iterations", "residual", "seconds")
    ]
    return Solution(
        *(wrapped(node, trace) for node in (x, *reports, make(REPORT, [solution], ("history",), None)))
    )


@traced_form(QuarkOperator.solve)
def _traced_solve(D: QuarkOperator, b: Any, **options: Any) -> Solution:
    return _traced_solution(D, b, False, options)


@traced_form(AdjointQuarks.solve)
def _traced_adjoint_solve(adjoint: Any, b: Any, **options: Any) -> Solution:
    return _traced_solution(adjoint.H, b, True, options)


@traced_form(clear_boundaries)
def _without_boundaries(psi: Any) -> Any:
    return lift(slice_weights(psi.lattice, 0, 0, psi.precision)) * psi


@traced_form(require_interior_part)
def _any_source(source: Any) -> None:
    """Where a traced source lies is not known yet. On the boundaries, it gives the propagator 0."""
