"""What all fields share: a lattice, a precision, and the ways to and from arrays."""

import math
from collections.abc import Iterable
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from lqcd import _checks, _core
from lqcd._devices import CPU, choose_device
from lqcd._fields import storage as stored
from lqcd._fields.device_array import GPU_DTYPES, DeviceArray
from lqcd._fields.foreign import locate
from lqcd._fields.orders import Layout
from lqcd._lattice import BOTH, Lattice
from lqcd._long_work import long_work

Slabs = Iterable[tuple[int, np.ndarray]]


class Field:
    """Numbers on the sites of a lattice, kept on its device."""

    _orders: ClassVar[dict[str, str]]
    _matrix: ClassVar[tuple[int, int]]  # the complex numbers of one site and item, as rows and columns

    __array_ufunc__ = None  # so that `np.float64(2) * field` is ours to answer

    _lattice: Lattice
    _storage: _core.Field
    _batch: tuple[int, ...]

    def __init__(self) -> None:
        raise TypeError(f"a {type(self).__name__} is made by one of its class methods, such as from_array")

    @classmethod
    def _wrap(cls, lattice: Lattice, storage: _core.Field, batch: tuple[int, ...]) -> Self:
        field = object.__new__(cls)
        field._lattice, field._storage, field._batch = lattice, storage, batch
        return field

    @classmethod
    def _empty(
        cls,
        lattice: Lattice,
        batch: tuple[int, ...],
        precision: str,
        parity: int = BOTH,
        reals: int | None = None,
    ) -> Self:
        """A field whose numbers a kernel has yet to write."""
        _checks.instance("lattice", lattice, Lattice)
        items = math.prod(batch)
        if items >= 2**28:
            raise MemoryError(f"a batch of {batch} does not fit any memory")
        reals = reals or 2 * math.prod(cls._matrix)
        return cls._wrap(
            lattice, _core.Field(lattice._core, items, parity, stored.precision_code(precision), reals), batch
        )

    def _like(
        self, batch: tuple[int, ...] | None = None, precision: str | None = None, parity: int | None = None
    ) -> Self:
        """An unwritten field that differs from this one only in what is given."""
        own = self._storage
        batch, parity = self._batch if batch is None else batch, own.parity if parity is None else parity
        return self._empty(self._lattice, batch, precision or self.precision, parity, own.reals)

    @property
    def lattice(self) -> Lattice:
        """The lattice that the field lies on."""
        return self._lattice

    @property
    def precision(self) -> str:
        """ "double", "single" or "half"."""
        return stored.PRECISION_NAMES[self._storage.precision]

    @property
    def nbytes(self) -> int:
        """The bytes of this rank's block, without ghosts or cached copies."""
        return self._storage.nbytes

    def _details(self) -> list[str]:
        return []

    def __repr__(self) -> str:
        place = f"{'x'.join(map(str, self._lattice.extents))} on {self._lattice.device}"
        return f"<{type(self).__name__}: {', '.join([place, self.precision, *self._details()])}>"

    def __reduce__(self) -> tuple[Any, ...]:
        from lqcd._pickles import reduce_field

        return reduce_field(self)

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self.__copy__()

    def _check_compatible(self, other: "Field") -> None:
        if other._lattice is not self._lattice and other._lattice != self._lattice:
            raise ValueError(
                f"the fields lie on different lattices, {self._lattice} and {other._lattice}; "
                "convert(lattice=...) moves a field to another device"
            )
        if other.precision != self.precision:
            raise ValueError(
                f"the fields differ in precision, {self.precision} and {other.precision}; "
                "use convert(precision=...) on one"
            )

    def _layout(self, order: str) -> Layout:
        return Layout.of(self._lattice, self._orders, order, self._matrix, self._storage.parity)

    def _plain(self) -> _core.Field:
        """The storage with all the numbers of `_matrix`, as arrays have them."""
        return self._storage

    @classmethod
    def _read(cls, layout: Layout, array: Any, batch: tuple[int, ...] | None, precision: str) -> Self:
        """A plain field from an array. Collective."""
        lattice, reals = layout.lattice, 2 * layout.axes.rows * layout.axes.columns
        with lattice._together():
            if batch in (None, (4,)) and (members := layout.members(array)):
                inner = layout.match(members[0].shape, batch and ())[1]
                field = cls._empty(lattice, (4, *inner), precision, layout.parity, reals)
                for i, member in enumerate(members):
                    items = stored.part(field._storage, i * math.prod(inner), math.prod(inner))
                    layout.match(member.shape, inner)[0].read(items, member, inner)
            else:
                located = locate(array)
                layout, found = layout.match(located.shape, batch)
                field = cls._empty(lattice, found, precision, layout.parity, reals)
                layout.read(field._storage, located, found)
        if batch is None and lattice.comm is not None and len(set(lattice.comm.allgather(field._batch))) > 1:
            raise ValueError("the ranks' arrays have different batches")
        return field

    @classmethod
    def _read_slabs(cls, lattice: Lattice, batch: tuple[int, ...], slabs: Slabs, precision: str) -> Self:
        """A plain field from lexicographic arrays of time slices, each with the number of its first."""
        with lattice._together():
            field = cls._empty(lattice, batch, precision)
            for first_slice, array in slabs:
                field._slab_layout(first_slice, array).read(field._storage, locate(array), batch)
        return field

    def _slab_layout(self, first_slice: int, array: np.ndarray) -> Layout:
        slices = array.shape[len(self._batch)]
        _checks.integer("the first slice", first_slice, 0, self._lattice.local_shape[0] - slices)
        return self._layout("lexicographic").slab(first_slice, slices).match(array.shape, self._batch)[0]

    def _read_slab(self, first_slice: int, out: np.ndarray) -> None:
        """Fills a lexicographic array of some time slices. Compressed links are expanded on each call."""
        self._slab_layout(first_slice, out).write(self._plain(), out, self._batch)

    def _export(self, order: str) -> tuple[Layout, _core.Field]:
        return self._layout(order), self._plain()

    def to_array(
        self,
        order: str = "lexicographic",
        *,
        device: str = "cpu",
        dtype: DTypeLike | None = None,
        out: Any = None,
    ) -> Any:
        """This rank's block as a NumPy array, or with `device="cuda"` as a DeviceArray.

        `dtype` is by default double for a double field, and single for the others. `out` takes any array
        that `from_array` takes; it is complete on return, and is returned.
        """
        layout, storage = self._export(order)
        if out is None:
            wide, narrow = ("float64", "float32") if layout.real else ("complex128", "complex64")
            dtype = np.dtype((wide if self.precision == "double" else narrow) if dtype is None else dtype)
            own = self._lattice._device
            target = own if device == "cuda" and own != CPU else choose_device(device)
            if target != CPU and dtype not in GPU_DTYPES.values():
                raise TypeError(f"an array on a GPU holds {wide} or {narrow}, not {dtype}")
            shape = layout.shape(self._batch)
            out = np.empty(shape, dtype) if target == CPU else DeviceArray(target, shape, dtype)
        elif dtype is not None:
            for array in layout.members(out) or [locate(out)]:
                if array.dtype != np.dtype(dtype):
                    raise ValueError(f"out holds {array.dtype}, but dtype is {np.dtype(dtype)}")
        layout.write(storage, out, self._batch)
        return out

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        self._lattice._require_whole("np.asarray", "use gather() or to_array()")
        if copy is False:
            raise ValueError("a field becomes an array only by a copy")
        return np.asarray(self.to_array(), dtype)

    def gather(self) -> NDArray[Any]:
        """The whole lattice as a lexicographic NumPy array, on every rank."""
        lattice = self._lattice
        if len(lattice._places) == 1:
            return self.to_array()
        before = len(self._batch) if self._orders["lexicographic"].startswith("batch") else 0
        with long_work(lattice, same={"the batch": self._batch, "the precision": self.precision}):
            with lattice._together():
                block = self.to_array()
                whole = np.empty(
                    (*block.shape[:before], *lattice.shape, *block.shape[before + 4 :]), block.dtype
                )
                received = np.empty_like(block)
            for rank in range(lattice.comm.size):
                theirs = block if rank == lattice.rank else received
                lattice.comm.Bcast(theirs, root=rank)
                whole[(slice(None),) * before + lattice._slices(rank)] = theirs
        return whole

    def _moved(self, lattice: Lattice | None, precision: str) -> Self:
        """The stored numbers, as they are, in that precision and on that lattice. Never `self`."""
        stored.precision_code(precision)
        if lattice is None or lattice == self._lattice:
            field = self._like(precision=precision)
            stored.copy(self._lattice, field._storage, self._storage)
            return field
        own, ours = self._storage, self._lattice
        if (_checks.instance("lattice", lattice, Lattice).extents, lattice.local_slices) != (
            ours.extents,
            ours.local_slices,
        ):
            raise ValueError(f"convert keeps each rank's sites, but {lattice} has other ones than {ours}")
        orders, matrix = {"stored": "parity batch half column"}, (1, own.reals // 2)
        layout = Layout.of(ours, orders, "stored", matrix, own.parity)
        shape, dtype = layout.shape(self._batch), complex if self.precision == "double" else np.complex64
        on_gpus = CPU not in (ours._device, lattice._device)
        array = DeviceArray(ours._device, shape, dtype) if on_gpus else np.empty(shape, dtype)
        layout.write(own, array, self._batch)
        return self._read(layout._replace(lattice=lattice), array, self._batch, precision)

    def convert(self, *, precision: str | None = None, lattice: Lattice | None = None) -> Self:
        """The same field in another precision, or on the same sites of another device."""
        return self._moved(lattice, self.precision if precision is None else precision)
