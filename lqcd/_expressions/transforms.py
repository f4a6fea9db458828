"""jit, grad and value_and_grad."""

import contextvars
import functools
import itertools
import numbers
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import numpy as np

from lqcd._expressions import arrays, field_algebra
from lqcd._expressions.graph import ArrayType, FieldType, Node
from lqcd._expressions.program import program_for
from lqcd._expressions.reverse import gradient_type, pull_back, variable
from lqcd._expressions.trace import TracedValue, can_be_traced, lift, new_trace, node_of, wrapped
from lqcd._expressions.traced_arrays import TracedArray
from lqcd._expressions.traced_fields import as_argument
from lqcd._expressions.trees import leaves, map_leaves, with_leaves
from lqcd._fields.batched import on_all_sites
from lqcd._fields.vector import V, VectorField
from lqcd._runtime import checks
from lqcd._runtime.tracing import TracingError, active_trace, current_trace

C = TypeVar("C", bound=Callable[..., Any])

_nesting = contextvars.ContextVar("nesting", default=0)  # of gradients within gradients


def _as_result(node: Node, value: Any, shared: list[Any]) -> Any:
    """What a user gets. It shares no memory that can change with an input or another result."""
    if isinstance(node.type, ArrayType):
        return np.array(value) if node.type.shape else value.item()
    if isinstance(value, VectorField):
        if node.type.parity or any(value is other for other in shared):
            return getattr(value, node.type.parity) if node.type.parity else value.copy()
        shared.append(value)
    return value


def evaluate(function: Callable[[], Any]) -> Any:
    """Traces a function, and runs the program for its results."""
    with new_trace() as trace:
        result = function()
        nodes = [node_of(lift(leaf)) for leaf in leaves(result) if isinstance(leaf, TracedValue)]
    with active_trace(None):
        values = zip(nodes, program_for(tuple(nodes))(trace.inputs), strict=True)
    shared = list(trace.inputs)
    return map_leaves(
        lambda x: _as_result(*next(values), shared) if isinstance(x, TracedValue) else x, result
    )


def within_trace(function: Callable[[], Any]) -> Any:
    """Inside a traced function, the work joins that function's graph."""
    return evaluate(function) if current_trace.get() is None else function()


def with_traced_fields(arguments: Any) -> Any:
    return map_leaves(lambda leaf: as_argument(lift(leaf)) if can_be_traced(leaf) else leaf, arguments)


def replayed(function: Callable[[Any], Any], example: V) -> Callable[[V], V]:
    """`jit(function)` for vectors like the example, but traced only once, with what it closes over now."""
    with new_trace() as trace:
        argument = with_traced_fields(example.copy())
        varying, result = node_of(argument), node_of(lift(function(argument)))
    program = program_for((result,)).as_function_of(varying, trace.inputs)
    return lambda field: _as_result(result, program(on_all_sites(field))[0], [field])


def _check_callable(function: object) -> None:
    if not callable(function):
        raise TypeError(f"expected a function of fields and numbers, not {type(function).__name__}")


def jit(function: C) -> C:
    """The same function, with the algebra of its field arguments fused into few kernels.

    The function runs on every call, on stand-ins for its fields, so what it closes over may change. Numbers
    are arguments of the kernels, and new values compile nothing. It cannot branch on what depends on a field.
    """
    _check_callable(function)

    @functools.wraps(function)
    def fused(*args: Any, **keywords: Any) -> Any:
        return within_trace(lambda: function(*with_traced_fields(args), **with_traced_fields(keywords)))

    return cast(C, fused)


def _as_variable(leaf: object, name: object) -> TracedValue:
    if isinstance(leaf, bool) or not (
        isinstance(leaf, numbers.Complex | TracedValue) or hasattr(leaf, "shape")
    ):
        raise TypeError(f"a gradient is by a field, a number or an array, not by a {type(leaf).__name__}")
    value = lift(leaf, "what a gradient is by")
    return as_argument(value._new(variable(node_of(value), name)))


def linearised(
    function: Callable[..., Any], arguments: Sequence[Any]
) -> tuple[Any, list[Any], Callable[[Any], list[Any]]]:
    """Inside a trace: the function's result, its arguments as variables, and a function that takes the
    gradient by the result to those by their leaves. Those are Euclidean, and None for unused leaves."""
    depth, count = _nesting.get(), itertools.count()
    variables = [
        map_leaves(lambda leaf: _as_variable(leaf, (depth, next(count))), each) for each in arguments
    ]
    nodes = tuple(map(node_of, leaves(variables)))
    token = _nesting.set(depth + 1)
    try:
        result = function(*variables)
    finally:
        _nesting.reset(token)

    def adjoint(seeds: Any) -> list[Any]:
        pairs = zip(leaves(result), leaves(seeds), strict=True)
        traced = [(node_of(lift(y)), node_of(lift(g))) for y, g in pairs if isinstance(y, TracedValue)]
        gradients = pull_back(tuple(y for y, _ in traced), tuple(g for _, g in traced), nodes)
        return [g and wrapped(g, current_trace.get()) for g in gradients]

    return result, variables, adjoint


def zero_gradient(value: TracedValue) -> TracedValue:
    own = node_of(value).type
    if isinstance(own, FieldType):
        return value._new(field_algebra.zeros(gradient_type(own)))
    return value._new(arrays.literal(np.zeros(own.shape, complex if own.is_complex else float)))


def _check_result(value: object) -> None:
    if isinstance(value, TracedArray) and not value.shape:
        if node_of(value).type.is_complex:
            raise TracingError(
                "a gradient needs a real result, but the function returns a complex number; take .real"
            )
    elif not isinstance(value, numbers.Real):
        raise TracingError(
            f"a gradient needs one real number as the function's result, not {value!r}; sum it"
        )


def _value_and_gradients(
    function: Callable[..., Any], chosen: list[int], args: tuple[Any, ...], keywords: dict[str, Any]
) -> tuple[Any, list[Any]]:
    if (
        max(chosen) >= len(args)
        or min(chosen) < -len(args)
        or len({i % len(args) for i in chosen}) < len(chosen)
    ):
        raise ValueError(f"argnums {chosen} must be distinct places among {len(args)} positional arguments")

    def of_chosen(*variables: Any) -> Any:
        given = dict(zip((i % len(args) for i in chosen), variables, strict=True))
        arguments = [given[i] if i in given else with_traced_fields(each) for i, each in enumerate(args)]
        return function(*arguments, **with_traced_fields(keywords))

    value, variables, adjoint = linearised(of_chosen, [args[i] for i in chosen])
    _check_result(value)
    euclidean, gradients = iter(adjoint(wrapped(arrays.literal(1)))), []
    for i, tree in zip(chosen, variables, strict=True):
        parts = [next(euclidean) for _ in leaves(tree)]
        if all(part is None for part in parts):
            raise TracingError(
                f"the function's result does not depend on argument {i} through any traced step, so its "
                "gradient would be zero; see that the function uses that argument, not a copy from outside"
            )
        own = (
            zero_gradient(x) if g is None else x._gradient_from(g)
            for x, g in zip(leaves(tree), parts, strict=True)
        )
        gradients.append(with_leaves(tree, own))
    return value, gradients


def _differentiated(
    function: Callable[..., Any], argnums: int | Sequence[int], with_value: bool
) -> Callable[..., Any]:
    _check_callable(function)
    several = isinstance(argnums, Sequence)
    chosen = [checks.integer("argnums", i) for i in (argnums if isinstance(argnums, Sequence) else [argnums])]
    if not chosen:
        raise ValueError("argnums must name at least one argument")

    @functools.wraps(function)
    def differentiated(*args: Any, **keywords: Any) -> Any:
        def traced() -> Any:
            value, gradients = _value_and_gradients(function, chosen, args, keywords)
            gradient = tuple(gradients) if several else gradients[0]
            return (value, gradient) if with_value else gradient

        return within_trace(traced)

    return differentiated


def grad(function: Callable[..., Any], argnums: int | Sequence[int] = 0) -> Callable[..., Any]:
    """The gradient of a function with a real result f, by its argument x: the g with df = Re <g, dx>.

    For a GaugeField it is the traceless anti-Hermitian MatrixField G with df = Re <G, X> under
    U -> exp(X) U, which is -2 times the force. An argument may also be a number, an array, or a list or dict
    of such. Several `argnums` give a tuple. The work is fused as under `jit`.
    """
    return _differentiated(function, argnums, with_value=False)


def value_and_grad(function: Callable[..., Any], argnums: int | Sequence[int] = 0) -> Callable[..., Any]:
    """Like `grad`, but gives (f, g), from one pass."""
    return _differentiated(function, argnums, with_value=True)
