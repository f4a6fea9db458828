"""The extension. A device is HOST for the CPU, or a GPU's ordinal."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

# csrc/python/constants.c lists these.
EVEN: int
ODD: int
BOTH: int
ALL_DIRECTIONS: int
ALL_SLICES: int
MAX_GHOST_DEPTH: int
DOUBLE: int
SINGLE: int
HALF: int
FIXED: int
MAGNIFICATION_BITS: int
MAX_REALS: int
ALGEBRA_REALS: int
BLOCK_REALS: int
PAULI_REALS: int
MAP_COPY: int
MAP_ADJOINT: int
MAP_ALGEBRA: int
MAP_EXPONENTIAL: int
MAP_REUNITARIZE: int
SCALAR_ABS: int
SCALAR_EXP: int
SCALAR_LOG: int
SCALAR_SQRT: int
SCALAR_POWER: int
SCALAR_RECIPROCAL: int
MAX_SLICES: int
SWEEP_ONE: int
SWEEP_A: int
SWEEP_INVERSE: int
SWEEP_B: int
SWEEP_B_OVER_A: int
FACTOR_ONE: int
FACTOR_LOCAL: int
FACTOR_INVERSE: int
BOTH_CHIRALITIES: int
CG: int
BICGSTAB: int
GCR: int
CRAIG: int
MAX_COLUMNS: int
MAX_SHIFTS: int
COLUMNS_AT_ONCE: int
MAX_RESTART: int
RUNNING: int
CONVERGED: int
STALLED: int
DIVERGED: int
NOT_FINITE: int
HOST: int
SHAPE_UNKNOWN: int
DO_NOT_TUNE: int
GENERATED_FIELDS: int

class Lattice:
    """A rank's block. `split` has a bit for each direction that goes through ghosts."""

    lanes: int
    sub_lattice: tuple[int, ...]
    def __init__(
        self,
        device: int,
        local: Sequence[int],
        origin: Sequence[int],
        extents: Sequence[int],
        split: int,
        transport: object,
        /,
    ) -> None: ...

class Field:
    """Storage for `reals` numbers a site and item. A fixed-point field must know its `largest` number."""

    items: int
    parity: int
    precision: int
    reals: int
    nbytes: int
    writes: int  # counts the changes to its memory
    def __init__(
        self, lattice: Lattice, items: int, parity: int, precision: int, reals: int, largest: float = 1, /
    ) -> None: ...
    def part(self, first: int, count: int, step: int, parity: int, /) -> Field:
        """Some items or one parity, sharing the memory."""
    def set(self, source: Field | None, /) -> None:
        """Copies the bytes of a field of the same format, or zeros."""

class Buffer:
    address: int
    def __init__(self, device: int, nbytes: int, /) -> None: ...

class Operator:
    def __init__(self, lattice: Lattice, function: Callable[[Field, Field, bool], object], /) -> None:
        """`function(out, in, dagger)` does the work."""
    def apply(self, out: Field, source: Field, group: int, dagger: bool, /) -> None: ...
    def adjoint(self) -> Operator: ...
    def normal(self) -> Operator: ...
    def shifted(self, shift: float, /) -> Operator: ...

class Staggered:
    def __init__(self, short_links: Field, long_links: Field | None, long_weight: float, /) -> None: ...
    def hop(self, out: Field, a: float, source: Field, b: float, y: Field | None, /) -> None:
        """out = a D source + b y."""
    def form(self, a: float, b: float, squared: bool, /) -> Operator:
        """a D + b on whole fields, or a D² + b on those of one parity."""

class Moebius:
    def __init__(self, wilson: Wilson, slices: int, /, *sweeps: tuple[Buffer, Buffer, bool] | None) -> None:
        """For A, A⁻¹, B and B A⁻¹: its steps, its adjoint's, and whether they are complex. None is 1."""
    def apply(
        self,
        out: Field,
        a: float,
        sweep: int,
        hops: bool,
        source: Field,
        b: float,
        y: Field | None,
        dagger: bool,
        /,
    ) -> None:
        """out = a F (H source) + b y for the sweep F, or without H."""
    def schur(self, symmetric: bool, /) -> Operator: ...

class Wilson:
    def __init__(
        self,
        links: Field,
        clover: Field | None,
        inverse: Field | None,
        kappa: float,
        twist: float,
        flip: float,
        flavours: int,
        boundary: Sequence[complex],
        spatial_weight: float = 1,
        open_time: bool = False,
        /,
    ) -> None: ...
    def hop(
        self,
        out: Field,
        a: float,
        p: int,
        source: Field | None,
        b: float,
        q: int,
        y: Field | None,
        dagger: bool,
        dropped: int,
        /,
    ) -> None:
        """out = a P (H source) + b Q y."""
    def whole(self) -> Operator: ...
    def local(self) -> Operator: ...
    def schur(self, symmetric: bool, /) -> Operator: ...
    def smoother(self, coefficients: tuple[float, ...], /) -> Operator:
        """That polynomial in 1 - schur(True)."""

class Level:
    """A coarse level of multigrid. Fields and matrices are the tuples of lqcd/_multigrid/storage.py."""

    solves: int
    iterations: int
    def __init__(
        self,
        lattice: Lattice,
        hops: tuple[Any, ...],
        inverses: tuple[Any, ...],
        local: tuple[Any, ...],
        direct: tuple[Any, ...] | None,
        hop_factor: float,
        tolerance: float,
        max_iterations: int,
        descent: tuple[Any, ...] | None,
        smoother: tuple[float, ...] | None,
        /,
    ) -> None: ...
    def schur(self, out: tuple[Any, ...], source: tuple[Any, ...], /) -> None: ...
    def solve(self, x: tuple[Any, ...], b: tuple[Any, ...], /) -> None: ...

def cycle(
    schur: Operator | None,
    local: Operator | None,
    smoother: Operator | None,
    smoother_precision: int,
    descent: tuple[Any, ...],
    /,
) -> Operator: ...
def row_tile(lattice: Lattice, rows: int, chiral: bool, /) -> int: ...
def coarse_gather(
    lattice: Lattice, whole: tuple[Any, ...], gathering: tuple[Any, ...], part: tuple[Any, ...], /
) -> None: ...
def coarse_multiply(
    lattice: Lattice,
    out: tuple[Any, ...],
    added: tuple[Any, ...] | None,
    matrices: tuple[Any, ...],
    source: tuple[Any, ...],
    /,
) -> None: ...
def coarse_zero(lattice: Lattice, out: tuple[Any, ...], /) -> None: ...
def coarse_overlaps(
    lattice: Lattice, basis: tuple[Any, ...], count: int, field: tuple[Any, ...], /
) -> NDArray[np.complex128]:
    """With each of `count` such fields that follow one another in `basis`, as (field of the basis, item)."""

def coarse_local_term(
    lattice: Lattice,
    out: tuple[Any, ...],
    untwisted: tuple[Any, ...] | None,
    scale: float,
    twist: float,
    flip: float,
    /,
) -> None: ...
def coarse_invert(lattice: Lattice, inverses: tuple[Any, ...], matrices: tuple[Any, ...], /) -> bool:
    """False if one is singular."""

def orthonormalise_blocks(
    lattice: Lattice, blocks: tuple[Any, ...], blocking: tuple[Any, ...], weights: tuple[Any, ...], /
) -> None: ...
def coarse_add(lattice: Lattice, out: tuple[Any, ...], factor: float, source: tuple[Any, ...], /) -> None: ...
def coarse_pack(
    lattice: Lattice, matrices: tuple[Any, ...], point: int, source: tuple[Any, ...], adjoint: bool, /
) -> None: ...
def regroup(
    lattice: Lattice,
    blocks: tuple[Any, ...],
    blocking: tuple[Any, ...],
    finer: Field | tuple[Any, ...],
    chiralities: int,
    /,
) -> None:
    """Fills the blocks if `chiralities` is 0, and else the finer field."""

class Kernel:
    """lqcd/_runtime/kernels.py describes the call."""

    members: list[tuple[str, str, int, bool]]  # name, kind, bytes, and whether it is optional

    def __call__(self, lattice: Any, items: int, /, **members: Any) -> NDArray[np.float64]: ...

def kernels() -> list[tuple[str, Kernel]]: ...
def generated_kernel(
    name: str,
    family: str,
    fields: int,
    shifted: int,
    constant: int,
    flops: int,
    sums: int,
    tuned: bool,
    in_double: bool,
    registers: int,
    cpu_loop: int,
) -> Kernel: ...
def solve(
    *,
    x: Field,
    b: Field,
    method: int,
    precise: Operator,
    sloppy: Operator,
    preconditioner: Operator | None,
    sloppy_precision: int,
    group: int,
    max_iterations: int,
    restart: int,
    patience: int,
    update_factors: tuple[float, float],
    guessed: bool,
    norms: ArrayLike,
    targets: ArrayLike,
    observe: Callable[[NDArray[np.float64]], object],
) -> tuple[NDArray[np.intc], NDArray[np.float64]]:
    """Each column's outcome and true residual. csrc/solvers/solve.h explains the arguments."""

def multishift(
    *,
    x: Field,
    b: Field,
    norm: float,
    operators: tuple[Operator | None, ...],
    shifts: ArrayLike,
    rtols: ArrayLike,
    max_iterations: int,
    observe: Callable[[NDArray[np.float64]], object],
) -> tuple[int, NDArray[np.float64]]:
    """The outcome, and the rows of Lanczos's matrix. csrc/solvers/multishift.h explains the arguments."""

def gpu_count() -> int: ...
def driver_version() -> int:
    """The newest CUDA that the driver runs, such as 12040 for 12.4, or 0 without a driver."""

def limit_lanes(most: int, /) -> None: ...
def limit_threads(most: int, /) -> None: ...
def describe(device: int, /) -> dict[str, Any]: ...
def synchronize(device: int, /) -> None: ...
def wait_for_stream(device: int, stream: int, /) -> None:
    """Stream 0 stands for all work on the device."""

def call_on(device: int, function: Callable[[], Any], /) -> Any:
    """Calls it with the GPU's context current."""

def gpu_owning(address: int, /) -> int: ...
def check_allocation(device: int, start: int, nbytes: int, /) -> None: ...
def copy(device: int, to: int, source: int, nbytes: int, /) -> None:
    """Copies between any two addresses after the device's earlier work, and waits."""

def memory_usage(device: int, /) -> tuple[int, int, int]:
    """Bytes in use, bytes idle, and the peak of their sum."""

def gpu_free_bytes(device: int, /) -> int: ...
def empty_pool(device: int, /) -> None: ...
def poison_memory(poison: bool, /) -> None: ...
def sources_needed(lattice: Lattice, function: Callable[[], object], /) -> list[str]: ...
def sample_sources(precision: int, split: int, /) -> list[tuple[str, str]]: ...
def headers() -> list[tuple[bytes, bytes]]: ...
def profile(listeners: int, /) -> list[tuple[tuple[str, int], tuple[int, float, float, float]]]: ...
def read_capsule(
    capsule: object, /
) -> tuple[int, tuple[int, ...], tuple[int, ...] | None, tuple[int, int, int], tuple[int, int], int]:
    """The address, shape, strides, type, device and flags of a DLPack tensor."""

def make_capsule(
    owner: object,
    address: int,
    shape: tuple[int, ...],
    dtype: tuple[int, int],
    device: tuple[int, int],
    versioned: bool,
    /,
) -> object: ...
