"""The orders of arrays' axes, and the copies between such arrays and the core's fields."""

import dataclasses
import functools
import itertools
import math
from typing import Any, NamedTuple

from lqcd import _checks, _core
from lqcd._fields.foreign import Strided, locate, on_device
from lqcd._fields.storage import SINGLE, part
from lqcd._lattice import BOTH, Lattice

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
def _readings(axes: Axes, shape: tuple[int, ...]) -> list[tuple[tuple[str, ...], tuple[int, ...]]]:
    """The names and the batch that give this shape, with "half" as one axis or as four."""
    readings = []
    for names in (axes.names, tuple(" ".join(axes.names).replace("half", "t z y x_half").split())):
        start = names.index("batch")
        batch = shape[start : start + max(len(shape) - len(names) + 1, 0)]
        if axes._replace(names=names).shape(batch) == shape:
            readings.append((names, batch))
    return readings


@functools.lru_cache(256)
def _runs(
    axes: Axes, batch: tuple[int, ...], strides: tuple[int, ...], real_bytes: int
) -> tuple[int, tuple[int, ...], tuple[int, ...]]:
    """Items come in evenly spaced runs: the length of a run, the offset of each, and the kernel's strides."""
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
    offsets = map(sum, itertools.product(*([i * stride for i in range(n)] for n, stride in outer)))
    return count, tuple(offsets), (step, *within)


@dataclasses.dataclass(frozen=True)
class Layout:
    """The axes of an array that holds `slices` time slices of a rank's block, from `first_slice` on."""

    lattice: Lattice
    order: str
    axes: tuple[str, ...]
    rows: int
    columns: int
    parity: int
    slices: int
    first_slice: int = 0

    @classmethod
    def of(
        cls, lattice: Lattice, orders: dict[str, str], order: str, matrix: tuple[int, int], parity: int = BOTH
    ) -> "Layout":
        axes = orders[_checks.one_of("order", order, orders)].split()
        kept = tuple(axis for axis in axes if axis != "parity" or parity == BOTH)
        return cls(lattice, order, kept, *matrix, parity, lattice.local_shape[0])

    @property
    def real(self) -> bool:
        return "part" in self.axes or "reals" in self.axes

    def _axes(self) -> Axes:
        return Axes(self.axes, (self.slices, *self.lattice.local_shape[1:]), self.rows, self.columns)

    def shape(self, batch: tuple[int, ...]) -> tuple[int, ...]:
        return self._axes().shape(batch)

    def match(
        self, shape: tuple[int, ...], batch: tuple[int, ...] | None
    ) -> tuple["Layout", tuple[int, ...]]:
        """This layout or the one with "half" as four axes, whichever has that shape; and the batch."""
        for names, found in _readings(self._axes(), shape):
            if batch in (None, found):
                return self if names == self.axes else dataclasses.replace(self, axes=names), found
        wanted = ", ".join(
            str(n) if n >= 0 else "*batch" for n in self.shape((-1,) if batch is None else batch)
        )
        raise ValueError(
            f"order {self.order!r} on {self.lattice} takes an array of shape ({wanted}), not {shape}"
        )

    def _run(
        self, kernel: str, storage: _core.Field, array: Strided, batch: tuple[int, ...], parity: int
    ) -> float:
        axes, size = self._axes(), array.dtype.itemsize // (1 if self.real else 2)
        count, offsets, strides = _runs(axes, batch, array.strides, size)
        paired = strides[-1] == size and math.gcd(array.address, *offsets, *strides[:-1]) % (2 * size) == 0
        members = {"strides": strides, "first_slice": self.first_slice, "columns": self.columns}
        members |= {"single": size == 4, "paired": paired}
        indices, total = math.prod(axes.sites) // 2, 0.0
        for run, offset in enumerate(offsets):
            field = storage if storage.items in (1, count) else part(storage, run * count, count)
            sums = self.lattice._launch(
                kernel, count, parity, indices, field=field, array=array.address + offset, **members
            )
            total += sum(sums.flat)
        return total

    def read(self, storage: _core.Field, array: Strided, batch: tuple[int, ...]) -> None:
        """Fills `storage` from an array of this layout. Not collective."""
        if not storage.items:
            return
        with on_device(array, self.lattice._device, real=self.real, writing=False) as usable:
            if self._run("read_array", storage, usable, batch, self.parity) != 0:
                raise ValueError(
                    "the array holds NaN or infinity, or a number too large for the field's precision"
                )

    def write(self, storage: _core.Field, out: Any, batch: tuple[int, ...]) -> None:
        """Fills the array `out`. Not collective."""
        array = locate(out)
        layout, _ = self.match(array.shape, batch)
        if not storage.items:
            return
        with on_device(array, self.lattice._device, real=self.real, writing=True) as usable:
            layout._run("write_array", storage, usable, batch, self.parity)
            if self.parity != BOTH and "x" in self.axes:
                zeros = _core.Field(self.lattice._core, 1, 1 - self.parity, SINGLE, storage.reals)
                zeros.set(None)
                layout._run("write_array", zeros, usable, batch, 1 - self.parity)
