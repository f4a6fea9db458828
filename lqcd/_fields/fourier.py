"""The fast Fourier transform, as a product of sparse matrices along each direction.

Stockham's factors need no reordering, and each is one pass over the field in its own layout. Along a split
direction the blocks travel round the ranks, and each rank adds up its own part of the result.
"""

import functools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lqcd._fields.base import F, empty_like
from lqcd._fields.shifts import shifted
from lqcd._fields.slice_algebra import MOST_TERMS, widened
from lqcd._runtime import kernels
from lqcd._runtime.lattice import BOTH, block_of
from lqcd._runtime.ranks import require_same

PASS_COST = 12  # moving a number through memory takes as long as this many terms of its sum

Matrix = NDArray[np.complex128]


class Pass(NamedTuple):
    """The tables of the kernel mix_along."""

    factors: Matrix  # (group, half, term, output)
    places: NDArray[np.int32]  # (group, the terms and then the outputs)


@functools.cache
def _radices(length: int) -> tuple[int, ...]:
    """The cheapest way to write a length as a product."""
    ways = [(r, *_radices(length // r)) for r in range(2, math.isqrt(length) + 1) if not length % r]
    return min([(length,), *ways], key=lambda radices: sum(radices) + PASS_COST * len(radices))


def _stockham(length: int, done: int, radix: int, inverse: bool) -> Matrix:
    """Joins transforms of length `done` to longer ones. Entry k of transform r is at k * count + r."""
    count, turn = length // (done * radix), done * radix
    k, r, j = np.ogrid[:turn, :count, :radix]
    matrix = np.zeros((length, length), complex)
    roots = np.exp(-2j * np.pi * (j * k % turn) / turn)
    matrix[k * count + r, (k % done * radix + j) * count + r] = roots.conj() / radix if inverse else roots
    return matrix


def _passes(matrix: Matrix, halves: int) -> list[Pass]:
    """Groups the rows that have the same terms. Passes after the first add to it.

    A CPU's lanes may hold both halves of a line, which then take their terms from the same places, as seen
    from each half.
    """
    length = len(matrix) // halves
    seen = np.array([np.roll(rows, -i * length, axis=1) for i, rows in enumerate(np.split(matrix, halves))])
    patterns, group_of = np.unique(seen.any(axis=0), axis=0, return_inverse=True)
    terms, outputs = patterns.sum(axis=1).max(), np.bincount(group_of.ravel()).max()
    factors = np.zeros((len(patterns), halves, terms, outputs), complex)
    sources = np.zeros((len(patterns), terms), np.int32)
    targets = np.full((len(patterns), outputs), -1, np.int32)
    for group, pattern in enumerate(patterns[::-1]):
        columns, rows = np.flatnonzero(pattern), np.flatnonzero(group_of == len(patterns) - 1 - group)
        factors[group, :, : columns.size, : rows.size] = seen[:, rows, columns[:, None]]
        sources[group, : columns.size], targets[group, : rows.size] = columns, rows
    runs = [slice(first, first + MOST_TERMS) for first in range(0, terms, MOST_TERMS)]
    return [Pass(factors[:, :, run], np.hstack([sources[:, run], targets])) for run in runs]


@functools.lru_cache(64)
def _plan(length: int, halves: int, inverse: bool) -> list[list[Pass]]:
    radices = _radices(length)
    stages = (_stockham(length, math.prod(radices[:i]), radix, inverse) for i, radix in enumerate(radices))
    return [_passes(matrix, halves) for matrix in stages]


@functools.lru_cache(64)
def _split_plan(length: int, ranks: int, place: int, halves: int, inverse: bool) -> list[list[Pass]]:
    """For the block at `place`: what it takes from itself, from the next block, and so on."""
    blocks = np.hsplit(np.split(_stockham(length, 1, length, inverse), ranks)[place], ranks)
    return [_passes(blocks[(place + i) % ranks], halves) for i in range(ranks)]


def _apply(passes: list[Pass], mu: int, source: F, out: F, add: bool = False) -> F:
    sub_lattice = block_of(out.lattice).core.sub_lattice
    for i, (factors, places) in enumerate(passes):
        groups, _, terms, outputs = factors.shape
        kernels.mix_along(
            out.lattice,
            out._storage.items,
            BOTH,
            math.prod(sub_lattice) // 2 // sub_lattice[mu] * groups,
            out=out,
            source=source,
            factors=factors.astype(out.dtype, copy=False),
            terms=terms,
            add=add or i > 0,
            outputs=outputs,
            places=places,
            groups=groups,
            mu=mu,
        )
    return out


def _along(field: F, mu: int, inverse: bool) -> F:
    lattice, block = field.lattice, block_of(field.lattice)
    length, own, ranks = lattice.extents[mu], block.extents[mu], lattice.grid[mu]
    halves = own // block.core.sub_lattice[mu]
    if ranks == 1:
        for passes in _plan(length, halves, inverse):
            field = _apply(passes, mu, field, empty_like(field))
        return field
    out = empty_like(field)
    for i, passes in enumerate(_split_plan(length, ranks, block.origin[mu] // own, halves, inverse)):
        field = shifted(field, mu, own) if i else field
        _apply(passes, mu, field, out, add=i > 0)
    return out


def checked_directions(directions: str) -> list[int]:
    letters = set(directions) if isinstance(directions, str) else set()
    if not letters or not letters <= set("xyzt") or len(letters) < len(directions):
        raise ValueError(f"directions must be distinct letters of 'xyzt', such as 'xyz', not {directions!r}")
    return sorted(map("xyzt".index, letters))


def transformed(field: F, directions: str, inverse: bool) -> F:
    """Collective."""
    require_same(field.lattice, directions=directions, batch=field._batch, inverse=inverse)
    result = widened(field)
    for mu in checked_directions(directions):
        result = _along(result, mu, inverse)
    return result if result.precision == field.precision else result.convert(precision=field.precision)
