"""Gradients through a long chain of steps, which works its states out again in place of holding them all."""

import math
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from lqcd._expressions.transforms import evaluate, linearised, zero_gradient

T = TypeVar("T")


def states_backwards(
    advance: Callable[[T, int], T], state: T, first: int, end: int, spare: int
) -> Iterator[tuple[int, T]]:
    """(k, the state before step k), for k from end - 1 down to `first`, whose state is given.

    It holds `spare` states beside that one and the one in hand. They lie where Griewank's binomial rule puts
    them, so that each step is repeated as seldom as possible.
    """
    while end > first:
        repeats = 1
        while math.comb(spare + 1 + repeats, repeats) < end - first:
            repeats += 1
        before = math.comb(spare + repeats - 1, repeats - 2) if repeats > 1 else 1
        middle = min(max(end - math.comb(spare + repeats, repeats), first + before), end - 1)
        later = state
        for k in range(first, middle):
            later = advance(later, k)
        if middle == end - 1:
            yield middle, later
        else:
            yield from states_backwards(advance, later, middle, end, spare - 1)
        del later
        end = middle


def pulled_back(function: Callable[..., Any], gradient: Any, *arguments: Any) -> list[Any]:
    """The Euclidean gradients by the arguments, from that by the function's result."""

    def traced() -> list[Any]:
        _, variables, adjoint = linearised(function, arguments)
        return [
            zero_gradient(x) if g is None else g for x, g in zip(variables, adjoint(gradient), strict=True)
        ]

    return evaluate(traced)
