"""Writes the kernel that computes some site nodes, one for each item of its launch.

Expressions of the same *form* differ only in the items, offsets and numbers that they read, and in which
factors of a matrix product are adjoints. They share one piece of code, and a table has a record for each. So
the rows of a launch share code, and the terms of a long sum become loops, which keeps kernels short however
large the batch or the action.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from lqcd._expressions import arrays, primitives
from lqcd._expressions.graph import Node, Shape
from lqcd._expressions.matrices import PRODUCT
from lqcd._expressions.primitives import CONSTANT, LOAD, NUMBER, SUM, Primitive
from lqcd._expressions.symbols import Symbol, c_expression

LONGEST_UNROLLED_SUM = 2
LONG_RECORD, PART = 24, 4  # reals: a loop's records of this length are prefetched in such parts

Bundle = tuple[Node, ...]  # nodes of one form: one for each record of a scope


def is_loop(node: Node) -> bool:
    return node.operation is SUM and len(node.operands) > LONGEST_UNROLLED_SUM


def is_number(node: Node) -> bool:
    """A constant is compiled in only where all nodes of its form agree on it, unless it is zero."""
    is_constant = node.operation is CONSTANT and not node.type.shape and not primitives.is_zero(node)
    return is_constant or node.operation is NUMBER


def place_of_number(node: Node) -> tuple[Node, int]:
    """An array, and an index into it."""
    if node.operation is NUMBER:
        return node.operands[0], node.options[0]
    value = node.options[0].array
    return arrays.literal(value if value.imag else value.real), 0


class Forms:
    """Gives equal numbers to nodes of the same form. All long sums of one shape count as one form."""

    def __init__(self) -> None:
        self._numbers: dict[Hashable, int] = {}
        self._known: dict[Node, int] = {}

    def __getitem__(self, node: Node) -> int:
        if node not in self._known:
            key: Hashable
            if node.operation is LOAD:
                key = node.operands[0]
            elif is_number(node):
                key = None
            elif is_loop(node):
                key = node.type.shape
            else:
                options = () if node.operation is PRODUCT else node.options
                key = options, *(self[operand] for operand in node.operands)
            operation = NUMBER if key is None else node.operation
            self._known[node] = self._numbers.setdefault((operation, key), len(self._numbers))
        return self._known[node]


class Code(NamedTuple):
    body: str
    table: np.ndarray
    first_row: int
    fields: list[Node]  # a->in
    arrays: list[Node]  # flattened and joined, they are a->numbers
    directions: list[int]  # for each field, a bit for each direction in which it is read at other sites
    flops: int  # for a row


class _Scope:
    """The body of the kernel or of a loop. It runs once for each of `count` records."""

    def __init__(self, depth: int, count: int) -> None:
        self.depth, self.count, self.record = depth, count, f"record{depth}"
        self.lines: list[str] = []
        self.columns: dict[tuple[int, ...], int] = {}
        self.values: dict[Bundle, np.ndarray] = {}
        self.variables: dict[str, str] = {}  # their names, by the C expression that they hold
        self.prefetches: list[str] = []  # to be spread over the lines after the last long record's load
        self.first_free_line = 0

    def spread_prefetches(self) -> None:
        start, lines = self.first_free_line, len(self.lines) - self.first_free_line
        for i, prefetch in reversed(list(enumerate(self.prefetches))):
            self.lines.insert(start + i * lines // len(self.prefetches), prefetch)

    def column(self, values: Sequence[int]) -> str:
        return f"{self.record}[{self.columns.setdefault(tuple(values), len(self.columns))}]"

    def column_or_zero(self, values: Sequence[int]) -> str:
        return self.column(values) if any(values) else "0"


def _symbols(values: Sequence[Symbol], shape: Shape) -> np.ndarray:
    return np.array(values, object).reshape(shape)


def _reals(value: np.ndarray) -> list[str]:
    return [c_expression(part) for symbol in value.flat for part in symbol.parts()]


class _Writer:
    def __init__(self, forms: Forms, packed: frozenset[Node]) -> None:
        self.forms, self.packed = forms, packed
        self.table: list[int] = []
        self.directions: dict[Node, int] = {}  # the fields, in their order
        self.arrays: dict[Node, int] = {}  # where each starts
        self._records: dict[tuple[str, ...], str] = {}  # the C arrays, by their entries
        self.flops = self._names = self._numbers = 0

    def name(self, stem: str) -> str:
        self._names += 1
        return f"{stem}{self._names}"

    def close(self, scope: _Scope) -> tuple[int, int]:
        """Adds the scope's records to the table, and gives their start and their length."""
        columns, start = list(scope.columns) or [(0,) * scope.count], len(self.table)
        self.table += (entry for record in zip(*columns, strict=True) for entry in record)
        return start, len(columns)

    def value(self, scope: _Scope, bundle: Bundle) -> np.ndarray:
        if bundle not in scope.values:
            node = bundle[0]
            if node.operation is LOAD:
                result = self._load(scope, bundle)
            elif is_number(node) and (node.operation is NUMBER or len(set(bundle)) > 1):
                result = self._number(scope, bundle)
            elif node.operation is PRODUCT:
                result = self._product(scope, bundle)
            elif is_loop(node):
                result = self.sum(scope, [each.operands for each in bundle], node.type.shape)
            else:
                operands = zip(*(each.operands for each in bundle), strict=True)
                result = self._apply(scope, node, [self.value(scope, operand) for operand in operands])
            scope.values[bundle] = result
        return scope.values[bundle]

    def _apply(self, scope: _Scope, node: Node, operands: list[np.ndarray]) -> np.ndarray:
        primitive, shape = node.operation, node.type.shape
        assert isinstance(primitive, Primitive)
        if primitive.site_function is None:
            values = np.asarray(primitive.evaluate(*node.options, *operands), object)
            return _symbols([self._named(scope, Symbol.of(value)) for value in values.flat], shape)
        self.flops += primitive.flops(node) * scope.count
        result, arguments = self.name("result"), [self.record(scope, operand) for operand in operands]
        scope.lines += [f"real {result}[{2 * math.prod(shape)}];"]
        scope.lines += [f"{primitive.site_function}({result}, {', '.join(arguments)});"]
        return self._record_symbols(result, shape)

    def _product(self, scope: _Scope, bundle: Bundle) -> np.ndarray:
        """Each factor is loaded just before its use, which spares registers."""
        self.flops += PRODUCT.flops(bundle[0]) * scope.count
        operands = zip(*(node.operands for node in bundle), strict=True)
        adjoints = zip(*(node.options[0] for node in bundle), strict=True)
        name, flag = "", "0"
        for factor, flags in zip(operands, adjoints, strict=True):
            right = self.record(scope, self.value(scope, factor))
            own = "1" if all(flags) else scope.column_or_zero(flags)
            if name:
                result = self.name("product")
                scope.lines += [
                    f"real {result}[18];",
                    f"matrix_product({result}, {name}, {flag}, {right}, {own});",
                ]
                right, own = result, "0"
            name, flag = right, own
        if flag != "0":
            result = self.name("oriented")
            scope.lines += [f"real {result}[18];", f"orient_matrix({result}, {name}, {flag});"]
            name = result
        return self._record_symbols(name, (3, 3))

    def _record_symbols(self, name: str, shape: Shape) -> np.ndarray:
        pairs = range(0, 2 * math.prod(shape), 2)
        value = _symbols([Symbol.variables(f"{name}[{i}]", f"{name}[{i + 1}]") for i in pairs], shape)
        self._records[tuple(_reals(value))] = name
        return value

    def _named(self, scope: _Scope, symbol: Symbol) -> Symbol:
        """The same number, with each part that takes arithmetic worked out into a variable."""
        named = Symbol({})
        for part, unit in zip(symbol.parts(), (1, 1j), strict=True):
            if len(part) > 1 or any(len(monomial) > 1 for monomial in part):
                self.flops += (sum(map(len, part)) - 1) * scope.count
                # A common factor stays a coefficient, so that x and -x are one variable.
                factor = part[min(part)]
                text = c_expression({monomial: own / factor for monomial, own in sorted(part.items())})
                if text not in scope.variables:
                    scope.variables[text] = self.name("v")
                    scope.lines.append(f"const real {scope.variables[text]} = {text};")
                part = {(scope.variables[text],): factor}
            named += Symbol({monomial: unit * factor for monomial, factor in part.items()})
        return named

    def record(self, scope: _Scope, value: np.ndarray) -> str:
        if (reals := tuple(_reals(value))) in self._records:
            return self._records[reals]
        name = self.name("record_of_reals")
        scope.lines.append(f"const real {name}[] = {{{', '.join(reals)}}};")
        return name

    def _site(self, scope: _Scope, offsets: Sequence[primitives.Offset]) -> str:
        steps = ", ".join(scope.column_or_zero(along) for along in zip(*offsets, strict=True))
        if steps == "0, 0, 0, 0":
            return "x"
        if steps not in scope.variables:
            scope.variables[steps] = self.name("y")
            scope.lines.append(f"const site {scope.variables[steps]} = displaced(x, {steps});")
        return scope.variables[steps]

    def _load(self, scope: _Scope, bundle: Bundle) -> np.ndarray:
        field, name, reals = bundle[0].operands[0], self.name("loaded"), 2 * primitives.size_of(bundle[0])
        items, offsets = zip(*(node.options for node in bundle), strict=True)
        reached = sum(1 << mu for mu, along in enumerate(zip(*offsets, strict=True)) if any(along))
        self.directions[field] = self.directions.get(field, 0) | reached
        view = f"&a->in[{list(self.directions).index(field)}]"
        place = f"{view}, {self._site(scope, offsets)}, {scope.column_or_zero(items)}"
        in_parts = scope.depth > 0 and reals >= LONG_RECORD and not reached
        function = (
            "view_packed" if field in self.packed else "view_reals_in_parts" if in_parts else "view_record"
        )
        scope.lines += [f"real {name}_room[{reals}];"]
        scope.lines += [f"const real *{name} = {function}({name}_room, {reals}, {place});"]
        if in_parts:
            scope.prefetches += (
                f"ask_for_part({name}, {reals}, {i}, {PART});" for i in range(0, reals, PART)
            )
            scope.first_free_line = len(scope.lines)
        return self._record_symbols(name, bundle[0].type.shape)

    def _number(self, scope: _Scope, bundle: Bundle) -> np.ndarray:
        places = [place_of_number(node) for node in bundle]
        for array, _ in places:
            if array not in self.arrays:
                self.arrays[array] = self._numbers
                self._numbers += math.prod(array.type.shape)
        index, name = scope.column([self.arrays[array] + i for array, i in places]), self.name("n")
        scope.lines.append(f"const cplx {name} = complex_of(a->numbers[{index}]);")
        is_complex = any(array.type.is_complex for array, _ in places)
        return _symbols(
            [Symbol.variables(f"{name}.re", f"{name}.im") if is_complex else Symbol({(f"{name}.re",): 1})], ()
        )

    def sum(self, scope: _Scope, sums: Sequence[Sequence[Node]], shape: Shape) -> np.ndarray:
        """For each record, the sum of its own list of terms. Each form of term gets a loop."""
        groups: dict[int, list[list[Node]]] = defaultdict(lambda: [[] for _ in sums])
        for record, terms in enumerate(sums):
            for term in terms:
                groups[self.forms[term]][record].append(term)
        total = _symbols([Symbol({})] * math.prod(shape), shape)
        for group in groups.values():
            if all(len(terms) == 1 for terms in group):
                total = np.asarray(total + self.value(scope, tuple(terms[0] for terms in group)), object)
        if looped := [group for group in groups.values() if any(len(terms) != 1 for terms in group)]:
            name = self.name("sum")
            scope.lines.append(f"real {name}[] = {{{', '.join(_reals(total))}}};")
            for group in looped:
                self._loop(scope, group, name)
            return self._record_symbols(name, shape)
        return _symbols([self._named(scope, symbol) for symbol in total.flat], shape)

    def _loop(self, outer: _Scope, group: list[list[Node]], total: str) -> None:
        bundle = tuple(term for terms in group for term in terms)
        inner = _Scope(outer.depth + 1, len(bundle))
        for i, real in enumerate(_reals(self.value(inner, bundle))):
            if real != "splat(0)":
                inner.lines.append(f"{total}[{i}] += {real};")
                self.flops += inner.count
        inner.spread_prefetches()
        start, length = self.close(inner)
        bounds = (start + length * np.cumsum([0, *map(len, group)])).tolist()
        header = (
            f"EACH_RECORD({inner.record}, {outer.column(bounds[:-1])}, {outer.column(bounds[1:])}, {length})"
        )
        outer.lines += [header + " {", *(f"    {line}" for line in inner.lines), "}"]


def write(rows: Sequence[Node], forms: Forms, packed: frozenset[Node], record_size: int | None) -> Code:
    """Each row is stored in records of `record_size` numbers, or with None summed over the sites.

    `packed` are the fields of matrices that keep fewer than 18 reals.
    """
    writer, scope = _Writer(forms, packed), _Scope(0, len(rows))
    value = writer.sum(scope, [[row] for row in rows], rows[0].type.shape)
    if record_size is None:
        scope.lines += [f"sums[{i}] = {real};" for i, real in enumerate(_reals(value))]
    else:
        records = value.reshape(-1, record_size)
        for i, record in enumerate(records):
            item, name = f"{len(records)} * x.item + {i}", writer.record(scope, record)
            scope.lines.append(f"store_reals(a->out, x, {item}, {name}, {2 * record_size});")
    start, length = writer.close(scope)
    lines = [f"const int *{scope.record} = a->table + a->first_row + {length} * x.item;", *scope.lines]
    return Code(
        "".join(f"    {line}\n" for line in lines),
        np.array(writer.table, np.int32),
        start,
        list(writer.directions),
        list(writer.arrays),
        list(writer.directions.values()),
        writer.flops // len(rows),
    )
