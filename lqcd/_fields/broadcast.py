"""Broadcasting without copies: a kernel is launched on evenly spaced runs of items."""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from lqcd._fields.base import Field, check_compatible
from lqcd._runtime import core


def broadcast_batches(first: tuple[int, ...], second: tuple[int, ...]) -> tuple[int, ...]:
    try:
        return np.broadcast_shapes(first, second)
    except ValueError:
        raise ValueError(f"the batches {first} and {second} do not broadcast together") from None


def common_batch(first: Field, second: Field) -> tuple[int, ...]:
    """The batch that two fields broadcast to, once it is clear that they can be combined."""
    check_compatible(first, second)
    return first._batch if first._batch == second._batch else broadcast_batches(first._batch, second._batch)


def _axes(batch: tuple[int, ...], batches: list[tuple[int, ...]]) -> list[tuple[int, list[int]]]:
    """The length of each axis and the step of each batch along it, with neighbours merged where possible."""
    strides = [np.broadcast_to(np.empty(own, np.int8), batch).strides for own in batches]
    axes: list[tuple[int, list[int]]] = []
    for length, *steps in zip(batch, *strides, strict=True):
        if length > 1:
            merges = axes and axes[-1][1] == [length * step for step in steps]
            axes.append((length * axes.pop()[0] if merges else length, steps))
    return axes


def runs(batch: tuple[int, ...], *fields: Field) -> Iterator[tuple[slice, list[core.Field]]]:
    """Covers the items of `batch`. Each run comes with the storage that a kernel reads from each field."""
    size, storages = math.prod(batch), [field._storage for field in fields]
    if not size or all(storage.items in (1, size) for storage in storages):
        yield slice(0, size), storages  # kernels repeat a single item by themselves
        return
    *outer, (length, steps) = sorted(_axes(batch, [batch, *(field._batch for field in fields)]))
    for offsets in itertools.product(*([[i * step for step in its] for i in range(n)] for n, its in outer)):
        firsts = [sum(column) for column in zip(*offsets, strict=True)]
        parts = [
            storage.part(first, length if step else 1, step or 1, storage.parity)
            for storage, first, step in zip(storages, firsts[1:], steps[1:], strict=True)
        ]
        yield slice(firsts[0], firsts[0] + length * steps[0], steps[0]), parts


def launch(kernel: Callable[..., Any], out: Field, fields: dict[str, Field], **members: Any) -> None:
    """Has a kernel fill `out` from fields, by their members' names, whose batches broadcast to its own."""
    for _, (own, *parts) in runs(out._batch, out, *fields.values()):
        operands = dict(zip(fields, parts, strict=True))
        kernel(out._lattice, own.items, own.parity, out=own, **operands, **members)
