"""What a transport costs a GPU. With `force_halo`, a communicator of one rank sends its faces to itself."""

import functools
from collections.abc import Callable
from typing import Any

import lqcd
from lqcd._bench import dirac, solves
from lqcd._bench.kernels import GPU_EXTENTS
from lqcd._bench.timing import Bench, Row
from lqcd._runtime import nccl

BLOCK, SMALL = (24, 24, 24, 24), (4, 4, 4, 4)


def _halo(name: str, bench: Bench, **options: Any) -> Row:
    U = lqcd.GaugeField.random(bench.lattice(GPU_EXTENTS, SMALL, **options), 0, width=0.4)
    time = dirac.row(name, dirac.Work(), U, "single").value
    return Row(name, time, note="one rank sends its faces to itself")


def _iteration(name: str, bench: Bench, transport: str) -> Row:
    """Of BiCGStab on the even-odd clover operator, with its four hops and three global sums."""
    links = solves._quenched(bench.lattice(BLOCK, SMALL, comm=None), sweeps=20).to_array()

    def seconds(**options: Any) -> float:
        U = lqcd.GaugeField.from_array(bench.lattice(BLOCK, SMALL, **options), links)
        return solves._per_iteration(name, U, 3, method="bicgstab", sloppy="single").value

    whole, halo = seconds(comm=None), seconds(comm=None, force_halo="xyzt")
    sent = seconds(force_halo="xyzt", transport=transport)
    note = f"{sent / halo:.2f} times the {1e6 * halo:.0f} us without a transport"
    return Row(name, sent, note=f"{note}; {1e6 * whole:.0f} us without halos")


ROWS: dict[str, Callable[[str, Bench], Row]] = {
    "nccl/halo/zt/single": functools.partial(_halo, transport="nccl", force_halo="zt"),
    "nccl/halo/xyzt/single": functools.partial(_halo, transport="nccl", force_halo="xyzt"),
    "nccl/iteration/single": functools.partial(_iteration, transport="nccl"),
    "mpi/halo/zt/single": functools.partial(_halo, transport="mpi", force_halo="zt"),
    "mpi/halo/xyzt/single": functools.partial(_halo, transport="mpi", force_halo="xyzt"),
    "mpi/iteration/single": functools.partial(_iteration, transport="mpi"),
}


def is_installed(name: str) -> bool:
    """Whether the transport of that row is."""
    try:
        return name.startswith("mpi/") or bool(nccl.version())
    except lqcd.DeviceError:
        return False
