"""Plans an einsum of fields and constant arrays as a sequence of products of two.

An index that is a batch axis of some field is *looped*: it picks an item. The others are axes at a site.
Constants such as gamma matrices and epsilon tensors are mostly zeros, so they join the product that they make
smaller, and only their other entries give terms.
"""

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from lqcd._expressions import arrays, labels, primitives
from lqcd._expressions.field_algebra import check_precisions
from lqcd._expressions.graph import FieldType, FrozenArray, Node, memoised
from lqcd._expressions.items import Items, as_items, each, items_of, stored
from lqcd._expressions.labels import Labels
from lqcd._expressions.subscripts import Subscripts, parse
from lqcd._fields.base import site_shape_of
from lqcd._fields.storage import working_precision
from lqcd._runtime.tracing import Traced

MOST_TERMS = 2**17  # in one product; planning takes seconds by then
MOST_FORMS = 16  # pieces of code for one product, as for 16 gamma matrices
LARGEST_PRODUCT = 2000  # multiplications at a site that are written out

Patterns = tuple[FrozenArray | None, ...]  # the `weights_pattern` of each constant, and None for each field


class Tensor(NamedTuple):
    """A field operand, or a product."""

    looped: Labels
    items: Items
    inner: Labels

    @property
    def labels(self) -> Labels:
        return self.looped + self.inner


class Weights(NamedTuple):
    """A constant operand. Its `pattern` has the entries that are compiled in, and NaN for the others."""

    labels: Labels
    array: Node
    pattern: np.ndarray


def weights_pattern(array: Any) -> FrozenArray:
    """All zeros are compiled in, and the other entries if they are all powers of i."""
    if isinstance(array, Traced):
        return FrozenArray(np.full(np.shape(array), np.nan))  # type: ignore[call-overload]
    is_unit = np.isin(array, (0, 1, -1, 1j, -1j)).all() and array.ndim
    return FrozenArray(array + 0j if is_unit else np.where((array != 0) | (array.ndim == 0), np.nan, 0))


def distinct(*parts: Iterable[int]) -> Labels:
    return tuple(dict.fromkeys(itertools.chain(*parts)))


def _multiplied(weights: Sequence[Weights], result: Labels) -> Weights:
    terms = [w.labels for w in weights]
    pattern = labels.evaluate(terms, result, *(w.pattern for w in weights))
    is_zero = labels.evaluate(terms, result, *((w.pattern != 0) * 1.0 for w in weights)) == 0
    array = arrays.einsum(terms, result, *(w.array for w in weights))
    return Weights(result, array, np.where(is_zero, 0, pattern))


class Network:
    """The operands that are still to be multiplied."""

    def __init__(
        self, sum_: Subscripts, operands: Sequence[Node], patterns: Patterns, at_site: Labels
    ) -> None:
        """`at_site` are the axes of the result at a site."""
        self.lengths, self.result = dict(sum_.lengths), sum_.result
        self.tensors, self.weights = list[Tensor](), list[Weights]()
        for own, node, pattern in zip(sum_.terms, operands, patterns, strict=True):
            if pattern is None:
                self.model: FieldType = node.type._replace(kind=None, parity=None)
                self.tensors.append(
                    Tensor(own[: len(node.type.batch)], items_of(node), own[len(node.type.batch) :])
                )
            else:
                self.weights.append(Weights(own, node, pattern.array))
        self.model = self.model._replace(precision=working_precision(self.model.precision))
        inner = distinct(at_site, *(tensor.inner for tensor in self.tensors))
        self._looped = {label for label in self.lengths if label not in inner}
        self._loop_over(distinct(*(tensor.looped for tensor in self.tensors)))
        self._join_weights()

    def size(self, own: Iterable[int]) -> int:
        return math.prod(self.lengths[label] for label in own)

    def needed(self, *apart_from: Tensor | Weights) -> set[int]:
        """The labels of the result and of all other operands."""
        operands: list[Tensor | Weights] = [*self.tensors, *self.weights]
        others = [o for o in operands if not any(o is each for each in apart_from)]
        return set(distinct(self.result, *(other.labels for other in others)))

    def add_looped(self, label: int, scalars: Items) -> None:
        """One more operand, whose only axis joins the result."""
        self.lengths[label] = len(scalars)
        self.result += (label,)
        self._looped.add(label)
        self.tensors.append(Tensor((label,), scalars, ()))

    def _loop_over(self, more: Labels) -> None:
        self._looped.update(more)
        self.tensors = [self.with_looped(tensor, self._looped) for tensor in self.tensors]

    def with_looped(self, tensor: Tensor, looped: Iterable[int]) -> Tensor:
        """The same tensor, with those of its axes at a site moved into its batch, and no label twice."""
        moved = distinct(label for label in tensor.inner if label in looped)
        inner = distinct(label for label in tensor.inner if label not in moved)
        items = each(lambda item: primitives.einsum([tensor.inner], moved + inner, item), tensor.items)
        if self.size(moved) > 4 and items.size:  # each entry would need code of its own
            items = items_of(stored(items, self.model, len(moved)))
        elif moved:
            shape = tuple(self.lengths[label] for label in moved)
            parts = [
                primitives.entries(i, dict(enumerate(at))) for i in items.flat for at in np.ndindex(shape)
            ]
            items = as_items(parts, items.shape + shape)
        own = distinct(tensor.looped, moved)
        places = labels.evaluate([tensor.looped + moved], own, arrays.positions(items.shape)[0])
        return Tensor(own, np.asarray(items.ravel()[places], object), inner)

    def _join_weights(self) -> None:
        """Multiplies constants that share an index which nothing else has."""
        for a, b in itertools.combinations(self.weights, 2):
            kept = distinct(label for label in a.labels + b.labels if label in self.needed(a, b))
            largest = max(a.pattern.size, b.pattern.size, 256)
            if set(a.labels) & set(b.labels) - set(kept) and self.size(kept) <= largest:
                self.weights = [w for w in self.weights if w is not a and w is not b]
                self.weights.append(_multiplied([a, b], kept))
                return self._join_weights()

    def _kept(self, *factors: Tensor | Weights) -> Labels:
        needed = self.needed(*factors)
        return distinct(label for factor in factors for label in factor.labels if label in needed)

    def _with_shrinking_weights(self, *tensors: Tensor) -> tuple[Tensor | Weights, ...]:
        factors: tuple[Tensor | Weights, ...] = tensors
        for _ in self.weights:
            unused = [w for w in self.weights if not any(w is factor for factor in factors)]
            best = min(unused, key=lambda w: self.size(self._kept(*factors, w)))
            if self.size(self._kept(*factors, best)) >= self.size(self._kept(*factors)):
                break
            factors += (best,)
        return factors

    def _sizes_of_product(self, factors: Sequence[Tensor | Weights]) -> tuple[int, int]:
        """Of all its items, and of one, which takes registers."""
        kept = self._kept(*factors)
        return self.size(kept), self.size(set(kept) - self._looped)

    def reduce_to(self, count: int) -> None:
        """Multiplies until that many tensors are left, always by the product with the smallest result."""
        for tensor in list(self.tensors):
            factors = self._with_shrinking_weights(tensor)
            if self._kept(*factors) != tensor.labels:
                self.multiply(*factors)
        while len(self.tensors) > count:
            choices = [
                self._with_shrinking_weights(*pair) for pair in itertools.combinations(self.tensors, 2)
            ]
            self.multiply(*min(choices, key=self._sizes_of_product))

    def take_in_weights(self) -> None:
        while self.weights:
            self.multiply(
                self.tensors[0], min(self.weights, key=lambda w: self.size(self._kept(*self.tensors, w)))
            )

    def multiply(self, *factors: Tensor | Weights) -> None:
        """Replaces one or two tensors and any weights by their product."""
        kept = self._kept(*factors)
        self.tensors = [t for t in self.tensors if not any(t is factor for factor in factors)]
        self.weights = [w for w in self.weights if not any(w is factor for factor in factors)]
        tensors = [factor for factor in factors if isinstance(factor, Tensor)]
        weights = [factor for factor in factors if isinstance(factor, Weights)]
        inner = distinct(*(tensor.inner for tensor in tensors), (n for n in kept if n not in self._looped))
        while self.size(inner) > LARGEST_PRODUCT // 4:
            self._loop_over(inner[:2])
            tensors, inner = [self.with_looped(tensor, inner[:2]) for tensor in tensors], inner[2:]
        self.tensors.append(self._product(tensors, weights, kept))

    def _slices(self, weights: Weights) -> Tensor:
        """A constant as a tensor. Its items are None where they are zero."""
        looped = distinct(label for label in weights.labels if label in self._looped)
        inner = distinct(label for label in weights.labels if label not in self._looped)
        _, array, pattern = _multiplied([weights], looped + inner)
        shape, count = pattern.shape[len(looped) :], self.size(looped)
        patterns = pattern.reshape(count, self.size(inner))
        if (is_present := patterns.any(axis=1)).sum() > MOST_TERMS:
            raise _too_many_terms(int(is_present.sum()))
        if len({row.tobytes() for row in patterns[is_present]}) > (MOST_FORMS if inner else 1):
            patterns = np.broadcast_to(np.where(patterns.any(axis=0), np.nan, 0), patterns.shape)
        items: list[Any] = [None] * count
        for i in np.flatnonzero(is_present).tolist():
            parts = [
                primitives.number(array, i * patterns.shape[1] + j) if np.isnan(z) else primitives.constant(z)
                for j, z in enumerate(patterns[i])
            ]
            items[i] = primitives.stack(parts, shape)
        return Tensor(looped, as_items(items, pattern.shape[: len(looped)]), inner)

    def _product(self, tensors: list[Tensor], weights: list[Weights], kept: Labels) -> Tensor:
        looped = distinct(label for label in kept if label in self._looped)
        inner = distinct(label for label in kept if label not in self._looped)
        every = distinct(*(tensor.labels for tensor in tensors), *(w.labels for w in weights))
        loops = distinct(looped, (label for label in every if label in self._looped))
        # Constants without axes at a site become one coefficient. The others act on the first tensor.
        plain = [w for w in weights if self._looped.issuperset(w.labels)]
        chain = [tensors[0], *(self._slices(w) for w in weights if not self._looped.issuperset(w.labels))]
        chain += tensors[1:]
        if self.size(loops) > 64 * MOST_TERMS:
            raise _too_many_terms(self.size(loops))
        if plain:
            chain.append(self._slices(_multiplied(plain, distinct(*(w.labels for w in plain)))))

        def spread(tensor: Tensor, array: np.ndarray) -> np.ndarray:
            order = sorted(range(array.ndim), key=lambda axis: loops.index(tensor.looped[axis]))
            shape = [self.lengths[label] if label in tensor.looped else 1 for label in loops]
            return np.broadcast_to(array.transpose(order).reshape(shape), [self.lengths[n] for n in loops])

        present = np.logical_and.reduce([spread(t, np.asarray(t.items.astype(bool))) for t in chain])
        if max(count := int(present.sum()), self.size(looped)) > MOST_TERMS:
            raise _too_many_terms(max(count, self.size(looped)))
        terms, own = spread(chain[0], chain[0].items)[present], chain[0].inner
        for i, factor in enumerate(chain[1:], 2):
            later = distinct(inner, *(tensor.inner for tensor in chain[i:]))
            result = distinct(label for label in own + factor.inner if label in later)
            pair = own, factor.inner
            others = spread(factor, factor.items)[present]
            terms = [primitives.einsum(pair, result, a, b) for a, b in zip(terms, others, strict=True)]
            own = result
        terms = [primitives.einsum([own], inner, term) for term in terms]

        ends = np.cumsum(
            np.reshape(present, (self.size(looped), self.size(loops[len(looped) :]))).sum(axis=1)
        )
        shape = tuple(self.lengths[label] for label in inner)
        sums = [primitives.add(terms[a:b], shape) for a, b in itertools.pairwise([0, *ends])]
        return Tensor(looped, as_items(sums, tuple(self.lengths[label] for label in looped)), inner)


def _too_many_terms(count: int) -> ValueError:
    return ValueError(
        f"one product in this contraction has {count} terms over the batches, and at most {MOST_TERMS} are "
        "possible; take the batch in parts"
    )


def parsed(subscripts: str, operands: Sequence[Node]) -> Subscripts:
    types = [operand.type for operand in operands]
    if not any(isinstance(own, FieldType) for own in types):
        raise TypeError("at least one operand must be a field; numpy.einsum takes arrays alone")
    check_precisions(*operands)
    shapes = [own.batch + own.site_shape if isinstance(own, FieldType) else own.shape for own in types]
    remarks = [
        f"as a {own.kind.__name__} of batch {own.batch} with {own.site_shape} at a site"
        if isinstance(own, FieldType)
        else ""
        for own in types
    ]
    return parse(subscripts, shapes, remarks)


@memoised
def einsum_node(
    subscripts: str,
    operands: tuple[Node, ...],
    patterns: Patterns,
    kind: type,
    parity: str | None = None,
) -> Node:
    sum_, site_shape = parsed(subscripts, operands), site_shape_of(kind)
    cut = len(sum_.result) - len(site_shape)
    batch, at_site = sum_.result[:cut], sum_.result[max(cut, 0) :]
    if (found := tuple(sum_.lengths[label] for label in at_site)) != site_shape:
        raise ValueError(
            f"a {kind.__name__} has {site_shape} at a site, but the output of {subscripts!r} ends in axes of "
            f"lengths {found}"
        )
    model = next(o.type for o in operands if isinstance(o.type, FieldType))._replace(kind=kind, parity=parity)
    network = Network(sum_, operands, patterns, at_site)
    network.reduce_to(1)
    network.take_in_weights()
    looped, items, inner = network.tensors[0]

    # Looped axes that the result has at a site are stacked. Axes at a site that join its batch are spread.
    rows, spread = (distinct(label for label in batch if label in own) for own in (looped, inner))
    stacked = distinct(label for label in at_site if label in looped)
    items = items.transpose([looped.index(label) for label in rows + stacked])
    leading, outer = items.shape[len(rows) :], items.shape[: len(rows)]
    nodes = [
        primitives.einsum([stacked + inner], spread + at_site, primitives.stack(list(parts), leading))
        for parts in items.reshape(math.prod(outer), math.prod(leading))
    ]
    if not nodes:
        return stored(
            np.empty([sum_.lengths[n] for n in batch], object), model._replace(site_shape=site_shape)
        )
    field = stored(as_items(nodes, outer), model, len(spread))
    return stored(items_of(field).transpose([(rows + spread).index(label) for label in batch]), field.type)
