"""Decides what is stored between kernels, and what a kernel works out again wherever it is needed.

The result is a graph without shifts, in which each STORE and TOTAL is the work of one kernel.
"""

import functools
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from lqcd._expressions import arrays, primitives
from lqcd._expressions.graph import ArrayType, FieldType, Node, Operation, in_order, make
from lqcd._expressions.items import STORE, TOTAL, kind_for_records
from lqcd._expressions.primitives import (
    CONJUGATE,
    HERE,
    LOAD,
    NUMBER,
    REACH,
    SCALE,
    SHIFT,
    SUM,
    Offset,
    is_uniform,
    size_of,
)
from lqcd._expressions.site_code import LONGEST_UNROLLED_SUM, Forms, is_loop, is_number, place_of_number
from lqcd._fields.shifts import shifted_by
from lqcd._fields.storage import working_precision
from lqcd._runtime import core

# Costs are in flops. A stencil does about this many while one complex number goes to memory and back.
FLOPS_FOR_STORING = 100
LONGEST_CODE = 6000  # in the flops that are written out; it bounds the time for compiling
LEAST_CODE = 30  # for each node, which also bounds the depth of an expression


def _flops(node: Node) -> int:
    return node.operation.flops(node)  # type: ignore[attr-defined]


def _can_store(node: Node) -> bool:
    return node.type.precision is not None and 2 * size_of(node) <= core.MAX_REALS


def _flattened(order: list[Node]) -> dict[Node, Sequence[Node]]:
    """The operands of each node, once a sum has taken in the terms of sums that nothing else uses."""
    uses = Counter(operand for node in order for operand in node.operands)
    inner = {term for n in order if n.operation is SUM for term in n.operands if term.operation is SUM}
    inner = {node for node in inner if uses[node] == 1}

    def terms(node: Node) -> Iterable[Node]:
        pending = [*reversed(node.operands)]
        while pending:
            if (term := pending.pop()) in inner:
                pending += reversed(term.operands)
            else:
                yield term

    return {n: list(terms(n)) if n.operation is SUM else n.operands for n in order if n not in inner}


def _worth_storing(operands_of: dict[Node, Sequence[Node]]) -> set[Node]:
    """The site nodes that are needed in several places, and cost more than storing them does."""
    uses = Counter(operand for operands in operands_of.values() for operand in set(operands))
    costs: dict[Node, int] = {}
    candidates = set()
    for node, operands in operands_of.items():
        if node.is_site:
            cost, loading = _flops(node) + sum(costs.get(o, 0) for o in set(operands)), LOAD.flops(node)
            saved = (uses[node] - 1) * cost - uses[node] * loading
            if saved > FLOPS_FOR_STORING * size_of(node) and _can_store(node):
                candidates.add(node)
            costs[node] = loading if node in candidates else cost

    # Uses in one place, which is one row at one site and in one loop, share the value anyway.
    several = object()
    places: dict[Node, Hashable] = {}
    for node, operands in reversed(operands_of.items()):
        place = places.get(node)
        if place is not several:
            candidates.discard(node)
        elif node in candidates:
            place = node
        apart = node.operation is SHIFT or (node.operation is SUM and len(operands) > LONGEST_UNROLLED_SUM)
        for i, operand in enumerate(operands):
            own = (node, i) if not node.is_site or (apart and place is not several) else place
            places[operand] = own if places.get(operand, own) == own else several
    return candidates


class _Extent(NamedTuple):
    """What a kernel needs for a site node and all below it."""

    fields: frozenset[Node]
    code: int
    low: Offset
    high: Offset


FAR_SHIFT = Operation("shift", lambda offset, field: shifted_by(field, offset))

ON_HOST: dict[Operation, np.ufunc] = {SCALE: np.multiply, SUM: np.add, CONJUGATE: np.conjugate}


def _worked_out_on_host(operation: Operation, numbers: list[Node]) -> Node:
    """Arithmetic on a kernel's arguments would only give its terms different forms."""
    values = [arrays.take(index, array) for array, index in map(place_of_number, numbers)]
    function = functools.partial(arrays.elementwise, ON_HOST[operation])
    return primitives.number(functools.reduce(function, values) if values[1:] else function(*values))


class Fusion:
    def __init__(self, outputs: Sequence[Node]) -> None:
        self.forms = Forms()
        self._extents: dict[Node, _Extent] = {}
        self._stages: dict[Node, int] = {}  # how many kernels and steps on fields must come before
        self._launches: dict[Hashable, Node] = {}  # that can still take more rows
        self._kept: dict[Node, Node] = {}
        operands_of = _flattened(in_order(outputs))
        to_store, fused = _worth_storing(operands_of), dict[Node, Node]()
        for node, operands in operands_of.items():
            new = self._rebuilt(node, [fused[operand] for operand in operands])
            fused[node] = self._keep(new) if node in to_store else new
        self.outputs = [fused[output] for output in outputs]

    def fields_of(self, node: Node) -> frozenset[Node]:
        return self._extents[node].fields

    def _rebuilt(self, node: Node, operands: list[Node]) -> Node:
        if node.operation is SHIFT:
            return self._shifted(operands[0], node.options[0])
        if node.operation is TOTAL:
            return self._totals(operands, node.type.shape)
        if is_uniform(node) and node.operation in ON_HOST and all(map(is_number, operands)):
            return self._noted(_worked_out_on_host(node.operation, operands))
        if node.operation is SUM and len(operands) > LONGEST_UNROLLED_SUM:
            operands = self._weighted_alike(operands)
        if node.is_site and node.operation not in (LOAD, NUMBER):
            return self._fitted(node, operands)
        return self._note(make(node.operation, operands, node.options, node.type))

    def _noted(self, node: Node) -> Node:
        for operand in node.operands:
            if operand not in self._stages:
                self._noted(operand)
        return self._note(node)

    def _weighted_alike(self, terms: list[Node]) -> list[Node]:
        """A term gets a factor of 1 if that gives it the form of another."""
        weighted = {
            self.forms[t.operands[1]] for t in terms if t.operation is SCALE and is_number(t.operands[0])
        }

        def with_factor(term: Node) -> Node:
            shape = term.type.shape
            return self._noted(primitives.site_node(SCALE, [primitives.constant(1), term], shape, len(shape)))

        return [with_factor(term) if self.forms[term] in weighted else term for term in terms]

    def _note(self, node: Node) -> Node:
        if node not in self._stages:
            before = max((self._stages[operand] for operand in node.operands), default=0)
            self._stages[node] = before + isinstance(node.type, FieldType)
            if node.is_site:
                self._extents[node] = self._extent_of(node)
        return node

    def _extent_of(self, node: Node) -> _Extent:
        if node.operation is LOAD:
            return _Extent(frozenset(node.operands), LEAST_CODE + _flops(node), *[node.options[1]] * 2)
        below = [self._extents[operand] for operand in dict.fromkeys(node.operands) if operand.is_site]
        if is_loop(node):
            code = sum(
                {self.forms[t]: self._extents[t].code + 2 * size_of(t) for t in node.operands}.values()
            )
        else:
            code = min(_flops(node), LONGEST_CODE // 4) + sum(extent.code for extent in below)
        reading = [extent for extent in below if extent.fields] or [_Extent(frozenset(), 0, HERE, HERE)]
        return _Extent(
            frozenset().union(*(extent.fields for extent in reading)),
            LEAST_CODE + code,
            tuple(map(min, zip(*(extent.low for extent in reading), strict=True))),
            tuple(map(max, zip(*(extent.high for extent in reading), strict=True))),
        )

    def _fits(self, node: Node) -> bool:
        extent = self._extents[node]
        return len(extent.fields) <= core.GENERATED_FIELDS and extent.code <= LONGEST_CODE

    def _fitted(self, model: Node, operands: list[Node]) -> Node:
        """The operation on those operands, of which enough are stored for one kernel to hold the rest."""
        node = self._note(make(model.operation, operands, model.options, model.type))
        if self._fits(node):
            return node
        if is_loop(node) and _can_store(node):
            by_form, half = sorted(operands, key=self.forms.__getitem__), len(operands) // 2
            parts = [by_form[:half], by_form[half:]]
            sums = [self._fitted(model, part) if len(part) > 1 else part[0] for part in parts]
            return self._fitted(model, sums)
        too_many = len(self._extents[node].fields) > core.GENERATED_FIELDS
        choices = [o for o in operands if _can_store(o) and (o.operation is not LOAD or too_many)]
        if not choices or (too_many and all(o.operation is LOAD for o in choices)):
            return self._joined(model, operands) if too_many else node
        largest = max(choices, key=lambda o: (too_many and len(self.fields_of(o)), self._extents[o].code))
        return self._fitted(model, [self._keep(o) if o is largest else o for o in operands])

    def _joined(self, model: Node, operands: list[Node]) -> Node:
        """For a stack of more fields than a kernel can read. They are copied into one."""
        loads = [operand for operand in operands if operand.operation is LOAD]
        if not loads:
            raise ValueError(f"one kernel reads at most {core.GENERATED_FIELDS} fields; split the expression")
        field = self._note(Node(STORE, loads, (0,), self._temporary(loads[0], len(loads))))
        copies = {load: self._note(primitives.load(field, i)) for i, load in enumerate(loads)}
        return self._note(
            make(model.operation, [copies.get(o, o) for o in operands], model.options, model.type)
        )

    @staticmethod
    def _temporary(row: Node, rows: int) -> FieldType:
        kind = kind_for_records(size_of(row))
        return FieldType(kind, (rows,), row.type.shape, working_precision(row.type.precision), ())

    def _row_in_launch(self, operation: Operation, row: Node) -> tuple[Node, int]:
        """Rows of one form share a launch, if the same number of kernels must come before them."""
        key = operation, self._stages[row], self.forms[row], row.type
        if key not in self._launches:
            own = self._temporary(row, 0) if operation is STORE else ArrayType((0,), True)
            self._launches[key] = Node(operation, [], (0,) * (operation is STORE), own)
            self._stages[self._launches[key]] = self._stages[row] + 1
        launch = self._launches[key]
        launch.operands.append(row)  # type: ignore[attr-defined]
        count = (len(launch.operands),)
        launch.type = launch.type._replace(**{"batch" if operation is STORE else "shape": count})
        return launch, len(launch.operands) - 1

    def _keep(self, node: Node) -> Node:
        """A load of the node's stored value."""
        if node.operation is LOAD and node.options[1] == HERE:
            return node
        if node not in self._kept:
            self._kept[node] = self._note(primitives.load(*self._row_in_launch(STORE, node)))
        return self._kept[node]

    def _totals(self, rows: list[Node], shape: tuple[int, ...]) -> Node:
        places = [self._row_in_launch(TOTAL, row) for row in rows]
        launches = list(dict.fromkeys(launch for launch, _ in places))
        options = tuple((launches.index(launch), row) for launch, row in places), shape
        return self._note(make(PICK_TOTALS, launches, options, ArrayType(shape, True)))

    def _shifted(self, node: Node, offset: Offset) -> Node:
        extent = self._extents[node]
        ends = np.abs(np.add([extent.low, extent.high], offset))
        if not extent.fields or ends.max() <= REACH:
            return self._moved(node, offset, {})
        if max(map(abs, offset)) <= REACH:
            return self._moved(self._keep(node), offset, {})
        field = self._note(make(STORE, [node], (0,), self._temporary(node, 1)))
        return self._note(primitives.load(self._note(make(FAR_SHIFT, [field], (offset,), field.type)), 0))

    def _moved(self, node: Node, offset: Offset, done: dict[Node, Node]) -> Node:
        if node not in done and self._extents[node].fields:
            if node.operation is LOAD:
                item, own = node.options
                moved = primitives.load(node.operands[0], item, tuple(np.add(own, offset).tolist()))
            else:
                operands = [self._moved(operand, offset, done) for operand in node.operands]
                moved = make(node.operation, operands, node.options, node.type)
            done[node] = self._note(moved)
        return done.get(node, node)


def _pick_totals(places: Sequence[tuple[int, int]], shape: tuple[int, ...], *sums: np.ndarray) -> np.ndarray:
    picked = [sums[launch][row] for launch, row in places]
    return np.reshape(picked, shape) if shape else picked[0]


PICK_TOTALS = Operation("the sum over sites", _pick_totals)
