"""What all fields share: a lattice, a precision, and the ways to and from arrays."""

import functools
import math
import operator
import os
import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from lqcd._fields import storage as stored
from lqcd._fields.device_array import GPU_DTYPES, DeviceArray
from lqcd._fields.foreign import locate
from lqcd._fields.gathering import assembled, checked_site, site_numbers
from lqcd._fields.orders import Layout, accepting_non_finite
from lqcd._fields.plots import plot_plane
from lqcd._runtime import checks, core
from lqcd._runtime.devices import CPU, choose_device
from lqcd._runtime.lattice import BOTH, Lattice, block_of, is_whole, require_whole
from lqcd._runtime.long_work import long_work
from lqcd._runtime.pickling import PICKLE_VERSION, check_pickle_version, pickled_from
from lqcd._runtime.precisions import PRECISION_NAMES
from lqcd._runtime.ranks import require_same, together

F = TypeVar("F", bound="Field")
Slabs = Iterable[tuple[int, np.ndarray]]

_KINDS: dict[str, type["Field"]] = {}  # by the names that pickles hold


class Field:
    """Numbers on the sites of a lattice, kept on its device."""

    _orders: ClassVar[dict[str, str]]
    _matrix: ClassVar[tuple[int, int]]  # the complex numbers of one site and item, as rows and columns

    __array_ufunc__ = None  # so that `np.float64(2) * field` is ours to answer

    _lattice: Lattice
    _storage: core.Field
    _batch: tuple[int, ...]
    _source: Self | None = None  # with `_conjugates`, what conjugates.py keeps
    _conjugates: tuple[weakref.ref["Field"], ...] = ()

    def __init_subclass__(cls) -> None:
        if cls.__module__.startswith("lqcd."):
            _KINDS[cls.__name__] = cls

    def __init__(self) -> None:
        raise TypeError(f"a {type(self).__name__} is made by one of its class methods, such as from_array")

    @property
    def lattice(self) -> Lattice:
        """The lattice that the field lies on."""
        return self._lattice

    @property
    def precision(self) -> str:
        """ "double", "single" or "half"."""
        return PRECISION_NAMES[(self._source or self)._storage.precision]

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of `gather()`: that of the whole lattice's array."""
        axes = (self._source or self)._layout("lexicographic").axes
        return axes._replace(sites=self._lattice.shape).shape(self._batch)

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of its arrays: complex128 in double precision, and else complex64."""
        return np.dtype(complex if self.precision == "double" else np.complex64)

    @property
    def nbytes(self) -> int:
        """The bytes of this rank's block, without ghosts or cached copies."""
        return (self._source or self)._storage.nbytes

    def _in_products(self) -> "Field":
        """What stands for this field in a product with a ScalarField."""
        return self

    def _details(self) -> list[str]:
        return []

    def __repr__(self) -> str:
        place = f"{'x'.join(map(str, self._lattice.extents))} on {self._lattice.device}"
        return f"<{type(self).__name__}: {', '.join([place, self.precision, *self._details()])}>"

    def __reduce__(self) -> tuple[Any, ...]:
        kind = next(kind.__name__ for kind in type(self).__mro__ if kind.__module__.startswith("lqcd."))
        state = {
            "kind": kind,
            "lattice": self._lattice,
            "precision": self.precision,
            "array": self.to_array(),
        }
        return load_field, (PICKLE_VERSION, state | self._pickled_options())

    def _pickled_options(self) -> dict[str, Any]:
        return {}

    @classmethod
    def _unpickled(cls, **state: Any) -> Self:
        return cls.from_array(**state)  # type: ignore[attr-defined]

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self.__copy__()

    def _layout(self, order: str) -> Layout:
        return Layout.of(self._lattice, self._orders, order, self._matrix, self._storage.parity)

    def _plain(self) -> core.Field:
        """The storage with all the numbers of `_matrix`, as arrays have them."""
        return self._storage

    @classmethod
    def _read(cls, layout: Layout, array: Any, batch: tuple[int, ...] | None, precision: str) -> Self:
        """A plain field from an array. Collective."""
        lattice, reals = layout.lattice, 2 * layout.axes.rows * layout.axes.columns
        with together(lattice):
            if batch in (None, (4,)) and (members := layout.members(array)):
                inner = layout.match(members[0].shape, batch and ())[1]
                field = empty(cls, lattice, (4, *inner), precision, layout.parity, reals)
                for i, member in enumerate(members):
                    items = stored.part(field._storage, i * math.prod(inner), math.prod(inner))
                    layout.match(member.shape, inner)[0].read(items, member, inner)
            else:
                located = locate(array)
                layout, found = layout.match(located.shape, batch)
                field = empty(cls, lattice, found, precision, layout.parity, reals)
                layout.read(field._storage, located, found)
        if batch is None and lattice.comm is not None and len(set(lattice.comm.allgather(field._batch))) > 1:
            raise ValueError("the ranks' arrays have different batches")
        return field

    def _slab_layout(self, first_slice: int, array: np.ndarray) -> Layout:
        slices = array.shape[len(self._batch)]
        checks.integer("the first slice", first_slice, 0, self._lattice.local_shape[0] - slices)
        return self._layout("lexicographic").slab(first_slice, slices).match(array.shape, self._batch)[0]

    def _export(self, order: str) -> tuple[Layout, core.Field]:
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
            own = block_of(self._lattice).device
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
        require_whole(self._lattice, "np.asarray", "use gather() or to_array()")
        if copy is False:
            raise ValueError("a field becomes an array only by a copy")
        return np.asarray(self.to_array(), dtype)

    @property
    def _site_axis(self) -> int:
        """Where the site axes start in a lexicographic array."""
        return len(self._batch) if self._orders["lexicographic"].startswith("batch") else 0

    def gather(self) -> NDArray[Any]:
        """The whole lattice as a lexicographic NumPy array, on every rank."""
        lattice = self._lattice
        if is_whole(lattice):
            return self.to_array()
        with long_work(lattice, same={"the batch": self._batch, "the precision": self.precision}):
            with together(lattice):
                block = self.to_array()
            return assembled(lattice, block, self._site_axis)

    def time_slice(self, t: int) -> NDArray[Any]:
        """The sites at time `t` as a NumPy array, with the axes of `gather()` but t, on every rank."""
        lattice, (layout, storage) = self._lattice, self._export("lexicographic")
        with long_work(lattice, same={"t": t, "the batch": self._batch, "the precision": self.precision}):
            t = checks.integer("the time slice t", t, 0, lattice.extents[3] - 1)
            layout = layout.slab(t - lattice.local_slices[0].start, 1)
            with together(lattice):
                block = np.empty(layout.shape(self._batch), self.dtype)
                if 0 <= layout.first_slice < lattice.local_shape[0]:
                    layout.write(storage, block, self._batch)
            return assembled(lattice, block, self._site_axis, t).squeeze(self._site_axis)

    def at(self, site: Sequence[int]) -> NDArray[Any]:
        """The numbers at the site (x, y, z, t), as a NumPy array without site axes, on every rank."""
        require_same(self._lattice, site=site, batch=self._batch)
        site, axis, shape = checked_site(self._lattice, site), self._site_axis, self.shape
        numbers = site_numbers(self._lattice, self._export("lexicographic")[1], site)
        return numbers.reshape(shape[:axis] + shape[axis + 4 :]).astype(self.dtype)

    def plot(self, t: int = 0, z: int = 0, *, ax: Any = None) -> Any:
        """Draws the plane of x and y at `t` and `z` with matplotlib, and returns the axes. Collective.

        One real number a site shows its value, and any other field its norm over each site and the batch.
        """
        z = checks.integer("z", z, 0, self._lattice.extents[2] - 1)
        axis = self._site_axis
        plane = np.moveaxis(self.time_slice(t).take(z, axis), (axis, axis + 1), (0, 1))
        title = f"{type(self).__name__} at $t$ = {t}, $z$ = {z}"
        return plot_plane(plane.reshape(*plane.shape[:2], -1), title, ax)

    def _moved(self, lattice: Lattice | None, precision: str) -> Self:
        """The stored numbers, as they are, in that precision and on that lattice. Never `self`."""
        stored.precision_code(precision)
        if lattice is None or lattice == self._lattice:
            field = empty_like(self, precision=precision)
            stored.copy(self._lattice, field._storage, self._storage)
            return field
        own, ours = self._storage, self._lattice
        checks.instance("lattice", lattice, Lattice)
        if (lattice.extents, lattice.local_slices) != (ours.extents, ours.local_slices):
            raise ValueError(f"convert keeps each rank's sites, but {lattice} has other ones than {ours}")
        orders, matrix = {"stored": "parity batch half column"}, (1, own.reals // 2)
        layout = Layout.of(ours, orders, "stored", matrix, own.parity)
        shape, dtype = layout.shape(self._batch), self.dtype
        on_gpus = CPU not in (block_of(ours).device, block_of(lattice).device)
        array = DeviceArray(block_of(ours).device, shape, dtype) if on_gpus else np.empty(shape, dtype)
        layout.write(own, array, self._batch)
        return self._read(layout._replace(lattice=lattice), array, self._batch, precision)

    def convert(self, *, precision: str | None = None, lattice: Lattice | None = None) -> Self:
        """The same field in another precision, or on the same sites of another device."""
        return self._moved(lattice, self.precision if precision is None else precision)


@pickled_from("lqcd._pickles")
def load_field(version: int, state: dict[str, Any]) -> Field:
    check_pickle_version(version)
    options = dict(state)
    with accepting_non_finite():  # what could be pickled must load, a diverged solution too
        return _KINDS[options.pop("kind")]._unpickled(**options)


@functools.singledispatch
def write_field(field: Field, path: str | os.PathLike[str], *options: Any) -> None:
    """What a field's `write` does. The layer of files registers a writer for each kind that has a format."""
    raise TypeError(f"no file format holds a {type(field).__name__}")


# What follows is how the layers above make fields and reach their memory. It is not public.

storage_of: Callable[[Field], core.Field] = operator.attrgetter("_storage")


def plain_storage(field: Field) -> core.Field:
    """With all the numbers of each site, also where the field keeps fewer."""
    return field._plain()


def site_shape_of(kind: Field | type[Field]) -> tuple[int, ...]:
    return getattr(kind, "_site_shape", () if kind._matrix == (1, 1) else kind._matrix)


def wrap(kind: type[F], lattice: Lattice, storage: core.Field, batch: tuple[int, ...]) -> F:
    """A field that takes over `storage`."""
    field = object.__new__(kind)
    field._lattice, field._storage, field._batch = lattice, storage, batch
    return field


def empty(
    kind: type[F],
    lattice: Lattice,
    batch: tuple[int, ...],
    precision: str,
    parity: int = BOTH,
    reals: int | None = None,
) -> F:
    """A field whose numbers a kernel has yet to write."""
    checks.instance("lattice", lattice, Lattice)
    items = math.prod(batch)
    if items >= 2**28:
        raise MemoryError(f"a batch of {batch} does not fit any memory")
    reals = reals or 2 * math.prod(kind._matrix)
    storage = core.Field(block_of(lattice).core, items, parity, stored.precision_code(precision), reals)
    return wrap(kind, lattice, storage, batch)


def empty_like(
    field: F, batch: tuple[int, ...] | None = None, precision: str | None = None, parity: int | None = None
) -> F:
    """An unwritten field that differs from this one only in what is given."""
    own = field._storage
    batch, parity = field._batch if batch is None else batch, own.parity if parity is None else parity
    return empty(type(field), field._lattice, batch, precision or field.precision, parity, own.reals)


def zeros_like(field: F, batch: tuple[int, ...] | None = None) -> F:
    zeros = empty_like(field, batch)
    zeros._storage.set(None)
    return zeros


def check_same_lattice(first: Lattice, second: Lattice) -> None:
    if first is not second and first != second:
        raise ValueError(
            f"the fields lie on different lattices, {first} and {second}; "
            "convert(lattice=...) moves a field to another device"
        )


def check_same_precision(first: str, second: str) -> None:
    if first != second:
        raise ValueError(
            f"the fields differ in precision, {first} and {second}; use convert(precision=...) on one"
        )


def check_compatible(field: Field, other: Field) -> None:
    check_same_lattice(field._lattice, other._lattice)
    check_same_precision(field.precision, other.precision)


def from_slabs(kind: type[F], lattice: Lattice, batch: tuple[int, ...], slabs: Slabs, precision: str) -> F:
    """A plain field from lexicographic arrays of time slices, each with the number of its first."""
    with together(lattice):
        field = empty(kind, lattice, batch, precision)
        for first_slice, array in slabs:
            field._slab_layout(first_slice, array).read(field._storage, locate(array), batch)
    return field


def fill_slab(field: Field, first_slice: int, out: np.ndarray) -> None:
    """Fills a lexicographic array of some time slices. Compressed links are expanded on each call."""
    field._slab_layout(first_slice, out).write(field._plain(), out, field._batch)
