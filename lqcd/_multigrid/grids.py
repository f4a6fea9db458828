"""The sites of each level, and the choice of blocks."""

import math
import numbers
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lqcd._multigrid.storage import Integers
from lqcd._runtime import checks

Block = tuple[int, ...]

DIRECTIONS = [(mu, step) for mu in range(4) for step in (-1, 1)]
LIKED_EDGES = (4, 3, 5, 6, 2)
SLOTS_AT_ONCE = 8  # keeps a block's numbers a multiple of the vector lanes


class Grid:
    """A rank's sites on one level. `numbers[t, z, y, x]` is each one's place in a field.

    Even sites come first on a coarse grid. With an odd extent it has one parity, and all sites count as even.
    """

    def __init__(self, extents: Block, coarse: bool = True) -> None:
        self.extents, self.sites, shape = extents, math.prod(extents), extents[::-1]
        self.parities = 1 if any(extent % 2 for extent in extents) else 2
        self.even = np.indices(shape, np.int32).sum(axis=0) % self.parities == 0
        self.places = np.argsort(~self.even.ravel(), kind="stable") if coarse else np.arange(self.sites)
        self.numbers = np.argsort(self.places).reshape(shape)

    def coarsened(self, block: Block) -> "Grid":
        return Grid(tuple(extent // edge for extent, edge in zip(self.extents, block, strict=True)))

    def face(self, block: Block, mu: int, step: int) -> NDArray[np.bool_]:
        """The sites from which a step leaves their block."""
        coordinate = np.indices(self.numbers.shape, sparse=True)[3 - mu]
        return np.broadcast_to(coordinate % block[mu] == (block[mu] - 1 if step > 0 else 0), self.even.shape)

    def members(self, block: Block, wanted: NDArray[np.bool_] | bool = True) -> Integers:
        """The wanted sites of each block, as (coarse site, slot), padded with -1."""
        coarse = self.coarsened(block)
        split_shape = [n for pair in zip(coarse.extents[::-1], block[::-1], strict=True) for n in pair]
        marked = np.where(wanted, self.numbers, -1).reshape(split_shape).transpose(0, 2, 4, 6, 1, 3, 5, 7)
        blocks = marked.reshape(coarse.sites, -1)[coarse.places]
        slots = -(-(blocks >= 0).sum(axis=1).max() // SLOTS_AT_ONCE) * SLOTS_AT_ONCE
        padded = np.pad(blocks, ((0, 0), (SLOTS_AT_ONCE, 0)), constant_values=-1)
        return np.sort(padded, axis=1)[:, -slots:]

    def neighbors(self, parity: int, split: list[bool]) -> tuple[Integers, Integers, tuple[int, ...]]:
        """A stencil's sources, faces and face sizes, for results on one parity. See csrc/core/coarse.h."""
        half = self.sites // self.parities
        own = self.places[parity * half : (parity + 1) * half]
        sources, faces, sizes = np.empty((half, len(DIRECTIONS)), int), [np.empty(0, int)], [0] * 4
        for point, (mu, step) in enumerate(DIRECTIONS):
            sources[:, point] = np.roll(self.numbers, -step, axis=3 - mu).ravel()[own] % half
            if split[mu]:
                edge = self.face(self.extents, mu, step).ravel()[own]
                sizes[mu], first = int(edge.sum()), half + sum(map(len, faces))
                # Both sides list a face in the order of the other three coordinates.
                faces.append(sources[edge, point])
                sources[edge, point] = first + np.arange(sizes[mu])
        return sources, np.concatenate(faces), tuple(sizes)


def _default_edge(extent: int) -> int:
    even = [edge for edge in LIKED_EDGES if extent % (2 * edge) == 0]
    return (
        even or [edge for edge in (*LIKED_EDGES, 7, 1) if extent % edge == 0 and (extent > 2 or edge == 1)]
    )[0]


def default_block(extents: Block) -> Block:
    """Edges near 4, if possible such that the coarse extents are even."""
    block = tuple(map(_default_edge, extents))
    return (
        block
        if math.prod(block) >= 8
        else tuple(extent if extent == 2 else edge for extent, edge in zip(extents, block, strict=True))
    )


def checked_block(block: Any, extents: Block) -> Block:
    edges = (block,) * 4 if isinstance(block, numbers.Integral) else checks.four("block", block)
    edges = tuple(checks.integer("a block's edge", edge, 1) for edge in edges)
    if any(extent % edge for extent, edge in zip(extents, edges, strict=True)):
        choices = (
            f"{letter}: {', '.join(str(n) for n in range(1, extent + 1) if extent % n == 0)}"
            for letter, extent in zip("xyzt", extents, strict=True)
        )
        raise ValueError(
            f"the block {edges} does not divide a rank's {extents} sites; {default_block(extents)} does, "
            f"as do any edges from {'; '.join(choices)}"
        )
    return edges
