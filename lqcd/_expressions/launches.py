"""Runs the kernels of a fused graph."""

import functools
import math
import operator
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from lqcd._expressions import interpreter, site_code
from lqcd._expressions.fusion import Fusion
from lqcd._expressions.graph import Node
from lqcd._expressions.items import STORE, consecutive_loads, kind_of
from lqcd._expressions.primitives import size_of
from lqcd._fields import storage as stored
from lqcd._fields.base import empty, storage_of, wrap
from lqcd._fields.batched import BatchedField
from lqcd._runtime import core, generated
from lqcd._runtime.lattice import Lattice, block_of, on_cpu, uploaded
from lqcd._runtime.ranks import global_sum

FAMILY = """#include "site/generated.h"

typedef generated_args {name}_args;

SITE_FN void {name}(const generated_args *a, site x, real *sums)
{{
{body}}}

KERNEL({name}, TRAITS(.sums = {sums}))
"""


def _steps_below(rows: Sequence[Node]) -> list[Node]:
    found, pending = dict[Node, None](), list(rows)
    while pending:
        if (node := pending.pop()) not in found:
            found[node] = None
            pending += node.operands if node.is_site else ()
    return [node for node in found if not node.is_site]


class _Launch:
    """Some rows of a step, which between them read no more fields than a kernel can."""

    def __init__(self, rows: list[Node], fusion: Fusion, record_size: int | None) -> None:
        self.rows, self._forms, self._record_size = rows, fusion.forms, record_size
        self._fields = list(frozenset().union(*map(fusion.fields_of, rows)))
        self._prepared: dict[Any, tuple[site_code.Code, core.Kernel, core.Buffer]] = {}

    def _prepare(
        self, lattice: Lattice, values: dict[Node, Any], packed: frozenset[Node], in_double: bool
    ) -> tuple[site_code.Code, core.Kernel, core.Buffer]:
        code, block = site_code.write(self.rows, self._forms, packed, self._record_size), block_of(lattice)
        name, sums = ("fused", 0) if self._record_size else ("fused_sum", 2)
        family = generated.SiteCode(
            name,
            FAMILY.format(name=name, body=code.body, sums=sums),
            fields=len(code.fields),
            shifted=sum(1 << i for i, directions in enumerate(code.directions) if directions),
            constant=sum(
                1 << i for i, f in enumerate(code.fields) if not isinstance(values[f], BatchedField)
            ),
            flops=code.flops,
            sums=sums,
        )
        kernel = generated.kernel_for(family, in_double, block.core.lanes if on_cpu(lattice) else None)
        return code, kernel, uploaded(lattice, code.table, np.int32)

    def run(self, lattice: Lattice, values: dict[Node, Any], out: core.Field | None) -> Any:
        if on_cpu(lattice) and not generated.c_compiler():
            if out is None:
                return interpreter.sum_rows(self.rows, lattice, values.__getitem__)
            return interpreter.store_rows(out, self.rows, lattice, values.__getitem__)
        storages = {field: storage_of(values[field]) for field in self._fields}
        packed = frozenset(f for f, own in storages.items() if own.reals < 2 * math.prod(f.type.site_shape))
        in_double = out is None or any(own.precision == core.DOUBLE for own in (out, *storages.values()))
        key = block_of(lattice).device, block_of(lattice).core.lanes, packed, in_double
        if key not in self._prepared:
            self._prepared[key] = self._prepare(lattice, values, packed, in_double)
        code, kernel, table = self._prepared[key]
        given = [values[array] if array in values else array.options[0].array for array in code.arrays]
        return kernel(
            lattice,
            len(self.rows),
            out=out,
            numbers=np.concatenate(given, axis=None, dtype=complex) if given else 0,
            table=table.address,
            first_row=code.first_row,
            ghost_directions=functools.reduce(operator.or_, code.directions, 0),
            **{f"in[{i}]": storages[field] for i, field in enumerate(code.fields)},
        )


def _in_launches(rows: Sequence[Node], fusion: Fusion) -> Iterator[list[Node]]:
    launch: list[Node] = []
    fields: frozenset[Node] = frozenset()
    for row in rows:
        if len(fields := fields | fusion.fields_of(row)) > core.GENERATED_FIELDS:
            yield launch
            launch, fields = [], fusion.fields_of(row)
        launch.append(row)
    if launch:
        yield launch


class FusedStep:
    """A STORE or a TOTAL, as a function of the lattice and of the `steps` that its rows read."""

    def __init__(self, node: Node, fusion: Fusion) -> None:
        self.steps, self._type = _steps_below(node.operands), node.type
        self._record_size = math.prod(node.type.site_shape) if node.operation is STORE else None
        # A field that no user sees can look into another one.
        is_private = node.operation is STORE and node.type.kind is None and not node.options[0]
        is_view = is_private and consecutive_loads(node.operands, node.type.precision)
        self._in_place = node.operands[0].options[0] if is_view else None
        self._launches = [
            _Launch(rows, fusion, self._record_size) for rows in _in_launches(node.operands, fusion)
        ]

    def __call__(self, lattice: Lattice, *operands: Any) -> Any:
        values = dict(zip(self.steps, operands, strict=True))
        if self._record_size is None:
            sums = np.concatenate([launch.run(lattice, values, None) for launch in self._launches])
            return global_sum(lattice, sums).view(complex)[:, 0]
        if self._in_place is not None:
            part = stored.part(storage_of(operands[0]), self._in_place, math.prod(self._type.batch))
            return wrap(kind_of(self._type), lattice, part, self._type.batch)
        field, first = empty(kind_of(self._type), lattice, self._type.batch, self._type.precision), 0
        for launch in self._launches:
            items = size_of(launch.rows[0]) // self._record_size * len(launch.rows)
            launch.run(lattice, values, stored.part(storage_of(field), first, items))
            first += items
        return field
