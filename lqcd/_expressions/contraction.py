"""Sums a product of fields over each time slice.

The last two factors meet as a matrix product over the sites: two batches of vectors, or the plane waves and
all the rest. Constants that are left act afterwards, on the small array of sums.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from lqcd._expressions import arrays, field_steps, primitives
from lqcd._expressions.graph import FrozenArray, Node, memoised
from lqcd._expressions.items import Items, as_items, consecutive_loads, each, stored
from lqcd._expressions.labels import Labels
from lqcd._expressions.tensors import Network, Tensor, distinct, parsed

NUMBERS_AT_ONCE = 48  # at a site, of a factor that must be worked out; this bounds the memory
TIME, MOMENTUM = -1, -2  # labels that no subscript has


def _is_sum(tensor: Tensor) -> bool:
    return tensor.items.flat[0].operation is primitives.SUM


def _is_matrix_product(network: Network, left: Tensor, right: Tensor) -> bool:
    if (MOMENTUM,) in (left.labels, right.labels):
        return True
    rows, columns = (network.size(set(a.looped) - set(b.looped)) for a, b in ((left, right), (right, left)))
    if min(rows, columns) < 4 or rows * columns < 64 or network.size({*left.looped} & {*right.looped}) > 64:
        return False
    return (
        not any(map(_is_sum, (left, right)))
        or network.size(network.result) > NUMBERS_AT_ONCE * network.lengths[TIME]
    )


def _put_off_last_sum(network: Network) -> None:
    """If a factor is itself a sum, its items stay apart until the sites are summed.

    Neighbouring threads then work on the same site, whose numbers stay in the cache.
    """
    longest = max(network.tensors, key=lambda tensor: _is_sum(tensor) * tensor.items.size)
    apart = distinct(network.result, longest.looped)
    if _is_sum(longest) and network.size(set(apart) - {TIME, MOMENTUM}) <= NUMBERS_AT_ONCE:
        network.result = apart


def _parts(network: Network, rows: Items, spread: int) -> Iterator[Node]:
    """The rows as a few fields. Those that are stored already need no memory."""
    is_stored = not spread and consecutive_loads(list(rows), network.model.precision)
    count = len(rows) if is_stored else max(NUMBERS_AT_ONCE // primitives.size_of(rows[0]), 1)
    return (
        stored(rows[first : first + count], network.model, spread) for first in range(0, len(rows), count)
    )


def _side(network: Network, tensor: Tensor, shared: Labels, summed: Labels) -> tuple[Items, int, Labels]:
    """Its items as (shared, rows), how many axes at a site spread over more rows, and the rows' labels."""
    looped, items, inner = network.with_looped(tensor, shared)
    free, spread = (distinct(n for n in own if n not in shared + summed) for own in (looped, inner))
    items = each(lambda item: primitives.einsum([inner], spread + summed, item), items)
    items = items.transpose([looped.index(label) for label in shared + free])
    return items.reshape(network.size(shared), network.size(free)), len(spread), free + spread


def _matrix_product(network: Network, left: Tensor, right: Tensor) -> tuple[Node, Labels]:
    needed, both = network.needed(left, right), [label for label in left.labels if label in right.labels]
    summed = distinct(label for label in both if label in left.inner and label not in needed)
    shared = distinct(label for label in both if label not in summed)
    # The product conjugates its left side, so a factor that is a conjugate goes there.
    if right.items.flat[0].operation is primitives.CONJUGATE or right.labels == (MOMENTUM,):
        left, right = right, left
    left = left._replace(items=each(primitives.conjugate, left.items))
    (lefts, left_spread, rows), (rights, right_spread, columns) = (
        _side(network, tensor, shared, summed) for tensor in (left, right)
    )
    blocks = [
        [
            [field_steps.overlaps(a, b) for b in _parts(network, right_rows, right_spread)]
            for a in _parts(network, left_rows, left_spread)
        ]
        for left_rows, right_rows in zip(lefts, rights, strict=True)
    ]
    nodes = [node for matrix in blocks for row in matrix for node in row]
    places = iter(arrays.positions(*(node.type.shape for node in nodes)))
    matrices = [
        np.concatenate([np.hstack([next(places) for _ in row]) for row in matrix]) for matrix in blocks
    ]
    own = (*shared, *rows, *columns, TIME)
    return arrays.take(np.reshape(matrices, [network.lengths[label] for label in own]), *nodes), own


@memoised
def summed_over_slices(
    subscripts: str, operands: tuple[Any, ...], patterns: tuple[Any, ...], momenta: FrozenArray | None
) -> Node:
    """The array (*output, t), or (*output, momenta, t). The arguments are those of `einsum_node`."""
    network = Network(parsed(subscripts, operands), operands, patterns, ())
    network.lengths[TIME] = network.model.extents[3]
    if momenta is not None:
        waves = each(primitives.conjugate, field_steps.plane_waves(momenta.array, network.model))
        network.add_looped(MOMENTUM, waves)
    network.result += (TIME,)
    if not math.prod(network.lengths.values()):
        return arrays.literal(np.zeros([network.lengths[label] for label in network.result], complex))

    result = network.result
    network.reduce_to(2 if momenta is None else 3)
    _put_off_last_sum(network)
    network.reduce_to(2)
    if len(network.tensors) == 1 or not _is_matrix_product(network, *network.tensors):
        network.reduce_to(1)
        network.tensors.insert(0, Tensor((), as_items([primitives.constant(1)], ()), ()))
    sums, own = _matrix_product(network, *network.tensors)
    network.tensors.clear()
    while network.weights:
        weights = network.weights.pop()
        kept = distinct(label for label in own + weights.labels if label in network.needed())
        sums, own = arrays.einsum([own, weights.labels], kept, sums, weights.array), kept
    return arrays.einsum([own], result, sums)
