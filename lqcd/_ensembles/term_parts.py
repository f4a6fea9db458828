"""What a term holds in its attributes, and how to use a term without leaving a trace in it."""

import copy
import gc
import types
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from lqcd._ensembles.state_file import PackedStates
from lqcd._ensembles.term import Term, restore, state_of
from lqcd._fields.base import Field
from lqcd._fields.vector import VectorField
from lqcd._runtime.lattice import Lattice
from lqcd._runtime.random import Random


def _members(part: Any) -> list[Any]:
    if isinstance(part, dict):
        return list(part.values())
    if isinstance(part, list | tuple | deque):
        return list(part)
    if isinstance(part, types.MethodType):
        return [part.__self__]
    is_term = callable(getattr(part, "action", None)) and not isinstance(part, type | types.ModuleType)
    return [vars(part)] if (is_term or isinstance(part, Random)) and hasattr(part, "__dict__") else []


def _referents(part: Any) -> list[Any]:
    """Of any object and any closure, but not of what belongs to the whole program."""
    if isinstance(part, types.FunctionType):
        return list(part.__closure__ or ())
    ends = type | types.ModuleType | types.FrameType | Field | Lattice
    return [] if isinstance(part, ends) else gc.get_referents(part)


def _walk(term: Term, members: Callable[[Any], list[Any]]) -> list[Any]:
    found: dict[int, Any] = {}
    waiting: list[Any] = [term]
    while waiting:
        part = waiting.pop()
        if id(part) not in found and not isinstance(part, int | float | str):
            found[id(part)] = part
            waiting += members(part)
    return list(found.values())


def parts(term: Term) -> list[Any]:
    """The term and what it holds, through containers and through other terms. Each comes once."""
    return _walk(term, _members)


def held_spinors(term: Term, lattice: Lattice) -> list[VectorField | np.ndarray]:
    """The spinor and colour fields that the term can reach, and arrays shaped like this rank's spinors."""
    shape = *lattice.local_shape, 4, 3

    def is_spinor(part: Any) -> bool:
        if isinstance(part, np.ndarray):
            return part.shape[-6:] == shape and np.iscomplexobj(part) and part.flags.writeable
        return isinstance(part, VectorField) and part.lattice == lattice

    return list(filter(is_spinor, _walk(term, _referents)))


def _is_changeable(part: Any) -> bool:
    if type(part) is np.ndarray:
        return part.flags.writeable
    return isinstance(part, dict | set | list | deque | np.random.Generator)


def _content(part: Any) -> Any:
    return part.bit_generator.state if isinstance(part, np.random.Generator) else copy.copy(part)


def _refill(part: Any, content: Any) -> None:
    if isinstance(part, np.random.Generator):
        part.bit_generator.state = content
    elif isinstance(part, np.ndarray):
        part[...] = content
    else:
        part.clear()
        (part.update if isinstance(part, dict | set) else part.extend)(content)


@contextmanager
def undisturbed(term: Term, lattice: Lattice) -> Iterator[None]:
    """Afterwards the term has its attributes and its state back. Collective."""
    state = state_of(term)
    contents = [(part, _content(part)) for part in parts(term) if _is_changeable(part)]
    try:
        yield
    finally:
        for part, content in contents:
            _refill(part, content)
        if PackedStates([state], lattice).digest != PackedStates([state_of(term)], lattice).digest:
            restore(term, state)
