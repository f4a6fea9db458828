"""How all layers meet the stand-ins that `jit` and `grad` pass through a function.

lqcd/_expressions defines the stand-ins. A function that can take them is marked `traceable`, and its traced
form is registered where the mathematics for it lives.
"""

import contextlib
import contextvars
import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any, NoReturn, TypeVar, cast

C = TypeVar("C", bound=Callable[..., Any])

current_trace: contextvars.ContextVar[Any] = contextvars.ContextVar("current_trace", default=None)
_traced_forms: dict[Callable[..., Any], Callable[..., Any]] = {}


class TracingError(TypeError):
    """A function under `jit` or `grad` did what cannot be followed."""


class Traced:
    """A field, number or operator whose value is not known yet."""

    def _stands_for(self, kind: type) -> bool:
        return False


@contextlib.contextmanager
def active_trace(trace: Any) -> Iterator[None]:
    token = current_trace.set(trace)
    try:
        yield
    finally:
        current_trace.reset(token)


def _step_in_progress() -> str:
    """The function of lqcd that the user's code has called."""
    frame, step = inspect.currentframe(), "this step"
    while frame and frame.f_globals.get("__name__", "").startswith("lqcd."):
        if not frame.f_code.co_qualname.startswith("traceable."):
            step = frame.f_code.co_qualname.removesuffix(".__init__")
        frame = frame.f_back
    return step


def refuse_step(step: str | None = None) -> NoReturn:
    raise TracingError(
        f"{step or _step_in_progress()} needs the numbers themselves and has no derivative, so it cannot "
        "take a value that jit or grad is tracing; do that step outside the function"
    )


def refuse_traced(value: Any) -> None:
    if isinstance(value, Traced):
        refuse_step()


def holds_traced(value: Any) -> bool:
    return any(map(holds_traced, value)) if isinstance(value, list | tuple) else isinstance(value, Traced)


def traceable(function: C) -> C:
    """Sends calls with a traced argument to the function's `traced_form`."""

    @functools.wraps(function)
    def dispatch(*args: Any, **keywords: Any) -> Any:
        if current_trace.get() is not None and holds_traced((*args, *keywords.values())):
            return _traced_forms[dispatch](*args, **keywords)
        return function(*args, **keywords)

    return cast(C, dispatch)


def traced_form(function: Callable[..., Any]) -> Callable[[C], C]:
    """Registers what a `traceable` function or method does with traced arguments."""

    def register(form: C) -> C:
        _traced_forms[getattr(function, "__func__", function)] = form
        return form

    return register
