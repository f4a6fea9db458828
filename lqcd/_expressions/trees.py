"""Nested tuples, lists, dicts and dataclasses of arguments or results."""

import dataclasses
from collections.abc import Callable, Iterable
from typing import Any


def map_leaves(function: Callable[[Any], Any], tree: Any) -> Any:
    """The same nesting, with the function applied to all else. What holds no change stays the same object."""
    if isinstance(tree, tuple | list):
        old = list(tree)
    elif isinstance(tree, dict):
        old = list(tree.values())
    elif hasattr(type(tree), "__dataclass_fields__"):
        old = [getattr(tree, field.name) for field in dataclasses.fields(tree) if field.init]
    else:
        return function(tree)
    new = [map_leaves(function, each) for each in old]
    if all(a is b for a, b in zip(old, new, strict=True)):
        return tree
    if isinstance(tree, dict):
        return dict(zip(tree, new, strict=True))
    if isinstance(tree, tuple | list):
        return type(tree)(*new) if hasattr(tree, "_fields") else type(tree)(new)
    names = [field.name for field in dataclasses.fields(tree) if field.init]
    return dataclasses.replace(tree, **dict(zip(names, new, strict=True)))


def leaves(tree: Any) -> list[Any]:
    found: list[Any] = []

    def note(leaf: Any) -> Any:
        found.append(leaf)
        return leaf

    map_leaves(note, tree)
    return found


def with_leaves(tree: Any, new: Iterable[Any]) -> Any:
    """The same nesting around other leaves, in the order of `leaves`."""
    remaining = iter(new)
    return map_leaves(lambda _: next(remaining), tree)
