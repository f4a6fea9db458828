"""The sites of each level, and the choice of blocks."""

import math
import numbers
from typing import Any

import numpy as np

from lqcd._multigrid.storage import Integers
from lqcd._runtime import checks
from lqcd._runtime.fork_safe import cached_property

Block = tuple[int, ...]

DIRECTIONS = [(mu, step) for mu in range(4) for step in (-1, 1)]
LIKED_EDGES = (4, 3, 5, 6, 2)
# Where time is joined at least twice as strongly as space, low modes are smooth over longer stretches of it.
ANISOTROPIC, SHORT_EDGES, LONG_EDGES = 2, (3, 4, 5, 6, 2), (8, 6, 10, 7, 5, 4, 3, 2)
SLOTS_AT_ONCE = 8  # keeps a block's numbers a multiple of the vector lanes


def _points(extents: Block) -> Integers:
    """The (x, y, z, t) coordinates of a box, as (direction, point) with x running fastest."""
    return np.indices(extents[::-1]).reshape(4, -1)[::-1]


class Grid:
    """A rank's sites on one level. `numbers[t, z, y, x]` is each one's place in a field.

    Even sites come first on a coarse grid. With an odd extent it has one parity, and all sites count as even.
    """

    def __init__(self, extents: Block, coarse: bool = True) -> None:
        self.extents, self.sites, self.coarse = extents, math.prod(extents), coarse
        self.parities = 1 if any(extent % 2 for extent in extents) else 2

    @cached_property
    def places(self) -> Integers:
        """The lexicographic index of each site of a coarse field."""
        return np.argsort(_points(self.extents).sum(axis=0) % self.parities, kind="stable")

    @cached_property
    def numbers(self) -> Integers:
        return np.argsort(self.places).reshape(self.extents[::-1])

    def coarsened(self, block: Block) -> "Grid":
        return Grid(tuple(extent // edge for extent, edge in zip(self.extents, block, strict=True)))

    def members(
        self, block: Block, parity: int | None = None, face: tuple[int, int] | None = None
    ) -> Integers:
        """The sites of each block, as (coarse site, slot), padded with -1.

        They may be only those of a parity, or those from which the step (mu, +-1) leaves the block.
        """
        coarse, within = self.coarsened(block), _points(block)
        corners = _points(coarse.extents)[:, coarse.places] * np.array(block)[:, None]
        if face is not None:
            within = within[:, within[face[0]] == (block[face[0]] - 1 if face[1] > 0 else 0)]
        strides = np.cumprod((1, *self.extents[:3]))
        offsets = [strides @ within] * 2  # for an even corner, and for an odd one
        if parity is not None:
            offsets = [
                offsets[0][(corner + within.sum(axis=0)) % self.parities == parity] for corner in (0, 1)
            ]
        slots = -(-max(map(len, offsets)) // SLOTS_AT_ONCE) * SLOTS_AT_ONCE
        padded = np.array(
            [np.pad(row, (0, slots - len(row)), constant_values=-self.sites) for row in offsets], np.int32
        )
        members = padded[corners.sum(axis=0) % 2] + (strides @ corners).astype(np.int32)[:, None]
        np.maximum(members, -1, out=members)
        return np.where(members < 0, -1, self.numbers.ravel()[members]) if self.coarse else members

    def neighbors(self, parity: int, split: list[bool]) -> tuple[Integers, Integers, tuple[int, ...]]:
        """A stencil's sources, faces and face sizes, by the result's parity. See csrc/multigrid/coarse.h."""
        half = self.sites // self.parities
        own = self.places[parity * half : (parity + 1) * half]
        sources, faces, sizes = np.empty((half, len(DIRECTIONS)), int), [np.empty(0, int)], [0] * 4
        for point, (mu, step) in enumerate(DIRECTIONS):
            sources[:, point] = np.roll(self.numbers, -step, axis=3 - mu).ravel()[own] % half
            if split[mu]:
                edge = _points(self.extents)[mu, own] == (self.extents[mu] - 1 if step > 0 else 0)
                sizes[mu], first = int(edge.sum()), half + sum(map(len, faces))
                # Both sides list a face in the order of the other three coordinates.
                faces.append(sources[edge, point])
                sources[edge, point] = first + np.arange(sizes[mu])
        return sources, np.concatenate(faces), tuple(sizes)


def _default_edge(extent: int, liked: Block) -> int:
    even = [edge for edge in liked if extent % (2 * edge) == 0]
    return (even or [edge for edge in (*liked, 7, 1) if extent % edge == 0 and (extent > 2 or edge == 1)])[0]


def default_block(extents: Block, anisotropy: float = 1) -> Block:
    """Edges near 4, or with an anisotropy near (3, 3, 3, 8), that if possible leave even extents."""
    space, time = (SHORT_EDGES, LONG_EDGES) if anisotropy >= ANISOTROPIC else (LIKED_EDGES, LIKED_EDGES)
    block = tuple(map(_default_edge, extents, (space, space, space, time)))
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
