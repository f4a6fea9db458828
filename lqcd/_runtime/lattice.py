"""The lattice: its extents, its device, and this rank's block of it."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from lqcd._runtime import checks, core
from lqcd._runtime.comm import group_of, raising_on_all
from lqcd._runtime.decomposition import Four, choose_grid, neighbor_ranks, own_place
from lqcd._runtime.devices import CPU, choose_device, device_name
from lqcd._runtime.errors import DeviceError
from lqcd._runtime.pickling import PICKLE_VERSION, check_pickle_version, pickled_from
from lqcd._runtime.transports import choose_transport, wanted_transport

EVEN, ODD, BOTH = core.EVEN, core.ODD, core.BOTH
MAX_VOLUME = 2**48  # what the random numbers can tell apart


def checked_extents(extents: Any) -> Four:
    checked = tuple(checks.integer("an extent", n, 2, 2**20) for n in checks.four("extents", extents))
    if any(n % 2 for n in checked):
        raise ValueError(f"extents must be even, not {checked}")
    if math.prod(checked) > MAX_VOLUME:
        raise ValueError(f"a lattice has at most 2^48 sites, and {checked} has {math.prod(checked):.3g}")
    return checked


class Block(NamedTuple):
    """This rank's share of a lattice, as the layers above see it. Tuples are in the order (x, y, z, t)."""

    device: int
    core: core.Lattice
    origin: Four
    extents: Four
    place: Four  # in the grid of ranks
    forced: str  # the directions of `force_halo`
    split: str  # those and the ones with several ranks: where neighbours come through ghosts


def _letters(directions: int) -> str:
    return "".join(letter for mu, letter in enumerate("xyzt") if directions >> mu & 1)


class Lattice:
    """A periodic lattice of `extents` (x, y, z, t), each even, on one device of each rank.

    `device` is "cpu", "cuda", "cuda:N" or "auto": LQCD_DEVICE if that is set, else a GPU if one works.
    With an mpi4py `comm` the lattice is split over `grid` ranks along (x, y, z, t), by default with the
    least surface. Ranks fill the grid t fastest, unless `coords` gives this rank's place. Directions named
    in `force_halo` go through the halo path even on one rank.

    `transport` is what carries faces and sums between ranks: "nccl", "mpi" or "auto". That is LQCD_TRANSPORT
    if it is set, else NCCL if every rank has a GPU of its own and the library is there.
    """

    def __init__(
        self,
        extents: Sequence[int],
        *,
        device: str = "auto",
        comm: Any = None,
        grid: Sequence[int] | None = None,
        coords: Sequence[int] | None = None,
        force_halo: str = "",
        transport: str = "auto",
    ) -> None:
        self._group = group = None if comm is None else group_of(comm)
        self._comm, self._rank = comm, 0 if comm is None else comm.rank
        with raising_on_all(comm):
            self._extents = checked_extents(extents)
            self._grid = choose_grid(self._extents, 1 if comm is None else comm.size, grid)
            place = own_place(self._grid, self._rank, coords)
            self._forced = checks.directions("force_halo", force_halo)
            self._device = choose_device(device, group.rank_in_node if group else 0)
            wanted = wanted_transport(transport, has_comm=comm is not None)
        self._local = tuple(extent // n for extent, n in zip(self._extents, self._grid, strict=True))
        self._origin = tuple(c * extent for c, extent in zip(place, self._local, strict=True))
        self._places, self._transport = [place], None
        split = self._forced | sum(1 << mu for mu, n in enumerate(self._grid) if n > 1)
        if group is not None:
            self._places = self._agree(group.comm, place)
            neighbors = neighbor_ranks(self._grid, self._places, self._rank)
            self._transport = choose_transport(wanted, group, self._device, neighbors, needed=split != 0)
        self._core = core.Lattice(
            self._device, self._local, self._origin, self._extents, split, self._transport if split else None
        )
        self._block = Block(
            self._device,
            self._core,
            self._origin,
            self._local,
            place,
            _letters(self._forced),
            _letters(split),
        )
        if group is not None and len(set(group.comm.allgather((self._core.lanes, self._device < 0)))) > 1:
            raise ValueError(
                "the ranks' devices differ; all need a GPU, or CPUs with the same vector width, "
                "which LQCD_CPU can set"
            )

    def _agree(self, comm: Any, place: Four) -> list[Four]:
        """Every rank's place, once it is clear that all describe the same lattice."""
        descriptions, places = zip(
            *comm.allgather(((self._extents, self._grid, self._forced), place)), strict=True
        )
        if len(set(descriptions)) > 1:
            raise ValueError("the ranks were given different extents, grids or force_halo")
        return list(places)

    @property
    def extents(self) -> tuple[int, ...]:
        """(x, y, z, t) of the whole lattice."""
        return self._extents

    @property
    def volume(self) -> int:
        """The number of sites of the whole lattice."""
        return math.prod(self._extents)

    @property
    def shape(self) -> tuple[int, ...]:
        """(t, z, y, x): the site axes of an array of the whole lattice."""
        return self._extents[::-1]

    @property
    def local_shape(self) -> tuple[int, ...]:
        """(t, z, y, x) of this rank's block."""
        return self._local[::-1]

    @property
    def local_slices(self) -> tuple[slice, ...]:
        """Where this rank's block lies in `shape`."""
        return self._slices(self._rank)

    @property
    def grid(self) -> tuple[int, ...]:
        """The number of ranks along (x, y, z, t)."""
        return self._grid

    @property
    def device(self) -> str:
        """ "cpu" or "cuda:N"."""
        return device_name(self._device)

    @property
    def comm(self) -> Any:
        """The mpi4py communicator, or None."""
        return self._comm

    @property
    def transport(self) -> str | None:
        """ "nccl" or "mpi", or None without a communicator."""
        return None if self._transport is None else self._transport.name

    @property
    def rank(self) -> int:
        """This process's rank in `comm`, or 0."""
        return self._rank

    def _slices(self, rank: int) -> tuple[slice, ...]:
        place = self._places[rank][::-1]
        return tuple(slice(c * n, (c + 1) * n) for c, n in zip(place, self.local_shape, strict=True))

    def _key(self) -> tuple[object, ...]:
        return self._extents, self._grid, self._origin, self._device, self._forced

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Lattice) and self._key() == other._key() and self._comm == other._comm

    def __hash__(self) -> int:
        return hash(self._key())

    def __repr__(self) -> str:
        grid = "" if self._comm is None else f", grid={self._grid}"
        forced = f", force_halo={self._block.forced!r}" if self._forced else ""
        return f"Lattice({self._extents}, device={self.device!r}{grid}{forced})"

    def __reduce__(self) -> tuple[Any, ...]:
        require_whole(self, "pickling", "save a field with write(), or pickle its gather()")
        state = {"extents": self._extents, "device": self.device, "force_halo": self._block.forced}
        return load_lattice, (PICKLE_VERSION, state)

    def __copy__(self) -> "Lattice":
        return self

    def __deepcopy__(self, memo: object) -> "Lattice":
        return self


@pickled_from("lqcd._pickles")
def load_lattice(version: int, state: dict[str, Any]) -> Lattice:
    """The lattice on its own device, or on the CPU if that cannot be used."""
    check_pickle_version(version)
    try:
        return Lattice(**state)
    except DeviceError:
        return Lattice(state["extents"], device="cpu", force_halo=state["force_halo"])


def block_of(lattice: Lattice) -> Block:
    return lattice._block


def slices_of_rank(lattice: Lattice, rank: int) -> tuple[slice, ...]:
    """Where that rank's block lies in the lattice's `shape`."""
    return lattice._slices(rank)


def uploaded(lattice: Lattice, array: ArrayLike, dtype: DTypeLike) -> core.Buffer:
    """A copy in the memory of the lattice's device."""
    array = np.ascontiguousarray(array, dtype)
    buffer = core.Buffer(lattice._device, array.nbytes)
    core.copy(lattice._device, buffer.address, array.ctypes.data, array.nbytes)
    return buffer


def on_cpu(lattice: Lattice) -> bool:
    return lattice._device == CPU


def is_whole(lattice: Lattice) -> bool:
    """Whether one rank has all the sites."""
    return len(lattice._places) == 1


def require_whole(lattice: Lattice, what: str, remedy: str) -> None:
    if not is_whole(lattice):
        raise ValueError(
            f"{what} needs the whole lattice on one rank, but it is split as {lattice.grid}; {remedy}"
        )


def synchronize(lattice: Lattice) -> None:
    """Waits until the lattice's device has done all the work that was asked of it."""
    core.synchronize(checks.instance("lattice", lattice, Lattice)._device)
