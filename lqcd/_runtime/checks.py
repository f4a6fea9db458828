"""Checks of plain arguments, whose messages name the argument."""

import cmath
import numbers
import operator
from collections.abc import Iterable
from typing import Any, TypeVar, cast

from lqcd._runtime.tracing import Traced, refuse_traced

T = TypeVar("T")


def integer(name: str, value: Any, low: int | None = None, high: int | None = None) -> int:
    """An integer with low <= value <= high."""
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {value!r}") from None
    if low is not None and number < low:
        raise ValueError(f"{name} must be at least {low}, not {number}")
    if high is not None and number > high:
        raise ValueError(f"{name} must be at most {high}, not {number}")
    return number


def number(name: str, value: Any) -> complex:
    if not isinstance(value, numbers.Complex):
        refuse_traced(value)
        raise TypeError(f"{name} must be a number, not {value!r}")
    if not cmath.isfinite(value):
        raise ValueError(f"{name} must be finite, not {value}")
    return complex(value)


def real(name: str, value: Any) -> float:
    if not isinstance(value, numbers.Real):
        refuse_traced(value)
        raise TypeError(f"{name} must be a real number, not {value!r}")
    return number(name, value).real


def positive(name: str, value: Any) -> float:
    if real(name, value) <= 0:
        raise ValueError(f"{name} must be positive, not {value}")
    return float(value)


def four(name: str, values: Any) -> tuple[Any, ...]:
    """One value for each of x, y, z, t."""
    if not isinstance(values, Iterable):
        raise TypeError(f"{name} must be four numbers, for x, y, z and t, not {values!r}")
    values = tuple(values)
    if len(values) != 4:
        raise ValueError(f"{name} must be four numbers, for x, y, z and t, not {values!r}")
    return values


def one_of(name: str, value: T, choices: Iterable[Any]) -> T:
    if value not in tuple(choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value


def instance(name: str, value: Any, kind: type[T]) -> T:
    """A traced value passes for what it stands for."""
    if not isinstance(value, kind) and not (isinstance(value, Traced) and value._stands_for(kind)):
        raise TypeError(f"{name} must be a {kind.__name__}, not {type(value).__name__}")
    return cast(T, value)


def directions(name: str, letters: str) -> int:
    """A bit mask from letters such as "zt"."""
    if set(instance(name, letters, str)) - set("xyzt"):
        raise ValueError(f"{name} takes letters from 'xyzt', not {letters!r}")
    return sum(1 << mu for mu, letter in enumerate("xyzt") if letter in letters)
