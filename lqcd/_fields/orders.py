"""The orders of arrays' axes, and the copies between such arrays and the core's fields."""

import dataclasses
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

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

    def _lengths(self, batch: tuple[int, ...]) -> list[tuple[str, int]]:
        _, z, y, x = self.lattice.local_shape
        lengths = {
            "t": self.slices,
            "z": z,
            "y": y,
            "x": x,
            "x_half": x // 2,
            "half": self.slices * z * y * x // 2,
        }
        lengths |= {
            "parity": 2,
            "part": 2,
            "row": self.rows,
            "column": self.columns,
            "reals": 2 * self.columns,
        }
        return [(axis, n) for axis in self.axes for n in (batch if axis == "batch" else [lengths[axis]])]

    def shape(self, batch: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(n for _, n in self._lengths(batch))

    def match(
        self, shape: tuple[int, ...], batch: tuple[int, ...] | None
    ) -> tuple["Layout", tuple[int, ...]]:
        """This layout or the one with "half" as four axes, whichever has that shape; and the batch."""
        split = " ".join(self.axes).replace("half", "t z y x_half").split()
        for layout in (self, dataclasses.replace(self, axes=tuple(split))):
            start = layout.axes.index("batch")
            found = shape[start : start + max(len(shape) - len(layout.axes) + 1, 0)]
            if batch in (None, found) and layout.shape(found) == shape:
                return layout, found
        wanted = ", ".join(
            str(n) if n >= 0 else "*batch" for n in self.shape((-1,) if batch is None else batch)
        )
        raise ValueError(
            f"order {self.order!r} on {self.lattice} takes an array of shape ({wanted}), not {shape}"
        )

    def launches(self, array: Strided, batch: tuple[int, ...]) -> Iterator[tuple[int, int, dict[str, Any]]]:
        """For each evenly spaced run of items: the first, their number and the kernel's members."""
        _, z, y, x = self.lattice.local_shape
        named = list(zip((axis for axis, _ in self._lengths(batch)), array.strides, strict=True))
        s = dict.fromkeys(("parity", "x_odd", "row", "column"), 0) | dict(named)
        size = array.dtype.itemsize // (1 if self.real else 2)
        if "half" in s:
            s |= {
                "x_half": s["half"],
                "y": s["half"] * x // 2,
                "z": s["half"] * x * y // 2,
                "t": s["half"] * x * y * z // 2,
            }
        if "x" in s:
            s |= {"x_half": 2 * s["x"], "x_odd": s["x"]}
        if "reals" in s:
            s |= {"column": 2 * s["reals"], "part": s["reals"]}
        within = [s[axis] for axis in ("parity", "t", "z", "y", "x_half", "x_odd", "row", "column")]

        outer = [
            (n, stride)
            for n, stride in zip(batch, (s for axis, s in named if axis == "batch"), strict=True)
            if n > 1
        ]
        count, step = outer.pop() if outer else (1, 0)
        while outer and outer[-1][1] == count * step:
            count *= outer.pop()[0]
        for run, index in enumerate(np.ndindex(*(n for n, _ in outer))):
            address = array.address + sum(i * stride for i, (_, stride) in zip(index, outer, strict=True))
            imaginary = s.get("part", size)
            members = {
                "array": address,
                "strides": (step, *within, imaginary),
                "first_slice": self.first_slice,
                "columns": self.columns,
                "single": size == 4,
                "paired": imaginary == size
                and not any(offset % (2 * size) for offset in (address, step, *within)),
            }
            yield run * count, count, members

    def _run(
        self, kernel: str, storage: _core.Field, array: Strided, batch: tuple[int, ...], parity: int
    ) -> float:
        indices = self.slices * math.prod(self.lattice.local_shape[1:]) // 2
        total = 0.0
        for first, count, members in self.launches(array, batch):
            field = storage if storage.items == 1 else part(storage, first, count)
            total += self.lattice._launch(kernel, count, parity, indices, field=field, **members).sum()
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
