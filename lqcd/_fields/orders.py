"""The orders of arrays' axes, and the copies between such arrays and the core's fields."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np

from lqcd._fields.foreign import Strided, locate, on_device
from lqcd._fields.storage import part
from lqcd._runtime import checks, core, kernels
from lqcd._runtime.lattice import BOTH, Lattice, block_of

# "half" runs over the sites of one parity. An order with "part" (re, im) or "reals" is one of real numbers.
LEXICOGRAPHIC = "batch t z y x row column"
MATRIX_ORDERS = {
    "lexicographic": LEXICOGRAPHIC,
    "ildg": "t z y x batch row column",
    "even_odd": "batch parity half row column",
    "milc": "parity half batch row column",
    "cps": "parity half batch column row",
    "tifr": "batch parity half column row",
    "qdpjit": "batch part row column parity half",
}
SPINOR_ORDERS = {
    "lexicographic": LEXICOGRAPHIC,
    "even_odd": "parity batch half row column",
    "qdp": "parity batch half column row",
}
VECTOR_ORDERS = {"lexicographic": "batch t z y x column", "even_odd": "parity batch half column"}
CLOVER_ORDERS = {"lexicographic": "t z y x batch row column", "packed": "parity half batch reals"}
SCALAR_ORDERS = {"lexicographic": "batch t z y x"}


class Axes(NamedTuple):
    """The names of an array's axes, and what their lengths follow from."""

    names: tuple[str, ...]
    sites: tuple[int, ...]
    rows: int
    columns: int

    def lengths(self, batch: tuple[int, ...]) -> list[tuple[str, int]]:
        lengths = dict(zip("tzyx", self.sites, strict=True))
        lengths |= {"x_half": lengths["x"] // 2, "half": math.prod(self.sites) // 2, "parity": 2, "part": 2}
        lengths |= {"row": self.rows, "column": self.columns, "reals": 2 * self.columns}
        return [(axis, n) for axis in self.names for n in (batch if axis == "batch" else [lengths[axis]])]

    def shape(self, batch: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(n for _, n in self.lengths(batch))


# On a GPU, working these out anew would take a tenth as long as copying the largest field.
@functools.lru_cache(256)
def _readings(axes: Axes, shape: tuple[int, ...]) -> list[tuple[Axes, tuple[int, ...]]]:
    """The axes and the batch that give this shape, with "half" as one axis or as four."""
    readings = []
    for names in (axes.names, tuple(" ".join(axes.names).replace("half", "t z y x_half").split())):
        start = names.index("batch")
        batch = shape[start : start + max(len(shape) - len(names) + 1, 0)]
        if (named := axes._replace(names=names)).shape(batch) == shape:
            readings.append((named, batch))
    return readings


@functools.lru_cache(256)
def _runs(
    axes: Axes, batch: tuple[int, ...], strides: tuple[int, ...], real_bytes: int, misalignment: int
) -> tuple[int, tuple[int, ...], dict[str, Any]]:
    """Items come in evenly spaced runs: the length of a run, the offset of each, and the kernel's members."""
    _, z, y, x = axes.sites
    named = list(zip((axis for axis, _ in axes.lengths(batch)), strides, strict=True))
    s = dict.fromkeys(("parity", "x_odd", "row", "column"), 0) | {"part": real_bytes} | dict(named)
    if "half" in s:
        row = s["half"] * x // 2
        s |= {"x_half": s["half"], "y": row, "z": row * y, "t": row * y * z}
    if "x" in s:
        s |= {"x_half": 2 * s["x"], "x_odd": s["x"]}
    if "reals" in s:
        s |= {"column": 2 * s["reals"], "part": s["reals"]}
    within = [s[axis] for axis in ("parity", "t", "z", "y", "x_half", "x_odd", "row", "column", "part")]

    batch_strides = [stride for axis, stride in named if axis == "batch"]
    outer = [(n, stride) for n, stride in zip(batch, batch_strides, strict=True) if n > 1]
    count, step = outer.pop() if outer else (1, 0)
    while outer and outer[-1][1] == count * step:
        count *= outer.pop()[0]
    offsets = tuple(map(sum, itertools.product(*([i * stride for i in range(n)] for n, stride in outer))))
    common_step = math.gcd(misalignment, step, *offsets, *within[:-1])
    paired = s["part"] == real_bytes and common_step % (2 * real_bytes) == 0
    members = {"strides": np.array([step, *within]), "columns": axes.columns}
    return count, offsets, members | {"single": real_bytes == 4, "paired": paired}


@functools.lru_cache(256)
def _axes(names: str, sites: tuple[int, ...], matrix: tuple[int, int], parity: int) -> Axes:
    return Axes(tuple(name for name in names.split() if name != "parity" or parity == BOTH), sites, *matrix)


_refuses_non_finite = ContextVar("refuses_non_finite", default=True)


@contextmanager
def accepting_non_finite() -> Iterator[None]:
    """Inside, this thread may read arrays that hold NaN or infinity."""
    token = _refuses_non_finite.set(False)
    try:
        yield
    finally:
        _refuses_non_finite.reset(token)


class Layout(NamedTuple):
    """The axes of an array that holds time slices of a rank's block, from `first_slice` on."""

    lattice: Lattice
    order: str
    axes: Axes
    parity: int
    first_slice: int = 0

    @classmethod
    def of(
        cls, lattice: Lattice, orders: dict[str, str], order: str, matrix: tuple[int, int], parity: int = BOTH
    ) -> "Layout":
        checks.instance("lattice", lattice, Lattice)
        names = orders[checks.one_of("order", order, orders)]
        return cls(lattice, order, _axes(names, lattice.local_shape, matrix, parity), parity)

    def slab(self, first_slice: int, slices: int) -> "Layout":
        axes = self.axes._replace(sites=(slices, *self.axes.sites[1:]))
        return self._replace(axes=axes, first_slice=first_slice)

    @property
    def real(self) -> bool:
        return "part" in self.axes.names or "reals" in self.axes.names

    def shape(self, batch: tuple[int, ...]) -> tuple[int, ...]:
        return self.axes.shape(batch)

    def match(
        self, shape: tuple[int, ...], batch: tuple[int, ...] | None
    ) -> tuple["Layout", tuple[int, ...]]:
        """This layout or the one with "half" as four axes, whichever has that shape; and the batch."""
        for axes, found in _readings(self.axes, shape):
            if batch in (None, found):
                return self if axes == self.axes else self._replace(axes=axes), found
        wanted = ", ".join(
            str(n) if n >= 0 else "*batch" for n in self.shape((-1,) if batch is None else batch)
        )
        raise ValueError(
            f"order {self.order!r} on {self.lattice} takes an array of shape ({wanted}), not {shape}"
        )

    def members(self, array: Any) -> list[Strided] | None:
        """The arrays of a sequence of four, if that stands for the first axis of the batch."""
        if not isinstance(array, list | tuple) or len(array) != 4 or self.axes.names[0] != "batch":
            return None
        members = [] if isinstance(array[0], list | tuple) else [locate(member) for member in array]
        return members if members and len(members[0].shape) >= len(self.shape(())) else None

    def _run(
        self,
        kernel: Callable[..., Any],
        storage: core.Field,
        array: Strided,
        batch: tuple[int, ...],
        parity: int,
    ) -> float:
        size = array.dtype.itemsize // (1 if self.real else 2)
        count, offsets, members = _runs(self.axes, batch, array.strides, size, array.address % (2 * size))
        indices, total = math.prod(self.axes.sites) // 2, 0.0
        for run, offset in enumerate(offsets):
            field = storage if storage.items in (1, count) else part(storage, run * count, count)
            given = {"field": field, "array": array.address + offset, "first_slice": self.first_slice}
            sums = kernel(self.lattice, count, parity, indices, **given, **members)
            total += sum(sums.flat)
        return total

    def read(self, storage: core.Field, array: Strided, batch: tuple[int, ...]) -> None:
        """Fills `storage` from an array of this layout. Not collective."""
        if not storage.items:
            return
        with on_device(array, block_of(self.lattice).device, real=self.real, writing=False) as usable:
            non_finite = self._run(kernels.read_array, storage, usable, batch, self.parity)
            if non_finite != 0 and _refuses_non_finite.get():
                raise ValueError(
                    "the array holds NaN or infinity, or a number too large for the field's precision"
                )

    def write(self, storage: core.Field, out: Any, batch: tuple[int, ...]) -> None:
        """Fills the array `out`, or a sequence of four. Not collective."""
        members, items = self.members(out) if batch[:1] == (4,) else None, storage.items // 4
        if not members:
            self._write(storage, locate(out), batch)
        for i, member in enumerate(members or []):
            self._write(part(storage, i * items, items), member, batch[1:])

    def _write(self, storage: core.Field, array: Strided, batch: tuple[int, ...]) -> None:
        layout, _ = self.match(array.shape, batch)
        if not storage.items:
            return
        with on_device(array, block_of(self.lattice).device, real=self.real, writing=True) as usable:
            layout._run(kernels.write_array, storage, usable, batch, self.parity)
            if self.parity != BOTH and "x" in self.axes.names:
                zeros = core.Field(
                    block_of(self.lattice).core, 1, 1 - self.parity, core.SINGLE, storage.reals
                )
                zeros.set(None)
                layout._run(kernels.write_array, zeros, usable, batch, 1 - self.parity)
