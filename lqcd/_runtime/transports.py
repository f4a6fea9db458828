"""What carries a lattice's faces and sums between ranks, and how it is chosen.

csrc/python/transport.c calls these classes. The messages of each kind of exchange are a numbered plan.
"""

import ctypes
import os
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lqcd._runtime import checks, core, nccl
from lqcd._runtime.agreement import compare_ranks
from lqcd._runtime.comm import NOTHING, Group
from lqcd._runtime.devices import CPU
from lqcd._runtime.errors import DeviceError

Neighbors = Sequence[tuple[int, int]]  # for each direction, the rank behind and the rank ahead
# The direction, to and from which rank, the tag, the addresses sent and received, and the size.
Message = tuple[int, int, int, int, int, int, int]


class Transport:
    name: str
    reads_device_memory = True
    nccl_calls = 0  # their address, if the core is to use them

    def __init__(self, group: Group, neighbors: Neighbors) -> None:
        self.group, self._neighbors = group, neighbors

    def describe(self) -> tuple[int, Neighbors, int, bool, int]:
        signals = ctypes.addressof(self.group.signals)
        return self.group.comm.size, self._neighbors, signals, self.reads_device_memory, self.nccl_calls


class Nccl(Transport):
    """The core calls NCCL itself, and comes back here only to stop."""

    name = "nccl"

    def __init__(self, group: Group, neighbors: Neighbors, device: int) -> None:
        super().__init__(group, neighbors)
        devices = tuple(group.comm.allgather(device))
        if devices not in group.nccl:
            group.nccl[devices] = nccl.Communicator(group, device)
        self.nccl_calls = ctypes.addressof(group.nccl[devices].calls)

    def stop(self) -> None:
        self.group.collect(NOTHING)

    def __str__(self) -> str:
        return "NCCL"


def _mpi_reads_memory_of(device: int) -> bool:
    return device == CPU or os.environ.get("LQCD_CUDA_AWARE_MPI") == "1"


def _describe_mpi(device: int) -> str:
    if device == CPU:
        return "MPI"
    return "CUDA-aware MPI" if _mpi_reads_memory_of(device) else "MPI through the host's memory"


class Mpi(Transport):
    """A plan is a set of persistent requests."""

    name = "mpi"

    def __init__(self, group: Group, neighbors: Neighbors, device: int) -> None:
        from mpi4py import MPI

        super().__init__(group, neighbors)
        self.reads_device_memory, self._description = _mpi_reads_memory_of(device), _describe_mpi(device)
        self._mpi = MPI
        self._plans: dict[int, list[tuple[int, Any, Any]]] = {}  # each direction, receive and send
        self._under_way: tuple[list[Any], list[Any]] | None = None  # the receives and the sends

    def prepare(self, plan: int, messages: Sequence[Message]) -> None:
        self._finish()
        self._free(plan)
        comm, at, words = self.group.comm, self._mpi.buffer.fromaddress, self._mpi.UINT16_T
        requests = self._plans[plan] = []
        for mu, to, source, tag, sent, received, size in messages:
            receive = comm.Recv_init([at(received, size), words], source, tag)
            requests.append((mu, receive, comm.Send_init([at(sent, size), words], to, tag)))

    def start(self, plan: int, directions: int) -> None:
        self._finish()
        receives = [receive for mu, receive, _ in self._plans[plan] if directions >> mu & 1]
        sends = [send for mu, _, send in self._plans[plan] if directions >> mu & 1]
        self._under_way = receives, sends
        self._mpi.Prequest.Startall(receives + sends)

    def wait(self, for_sends: bool) -> None:
        if self._under_way is not None:
            self._mpi.Request.Waitall(self._under_way[for_sends])
        if for_sends:
            self._under_way = None

    def _finish(self) -> None:
        """An exchange that an exception has cut short."""
        if self._under_way is not None:
            self.wait(False)
            self.wait(True)

    def sum_in_place(self, values: NDArray[np.float64]) -> None:
        with np.errstate(invalid="ignore", over="ignore"):
            self.group.collect(values).sum(axis=0, out=values)

    def collect(self, everyones: int, own: int, size: int) -> None:
        """Between those addresses on the host. The size is a multiple of 8 bytes."""
        at: Any = self._mpi.buffer.fromaddress
        collected = self.group.collect(np.frombuffer(at(own, size)))
        np.frombuffer(at(everyones, collected.nbytes)).reshape(collected.shape)[:] = collected

    def _free(self, plan: int) -> None:
        for _, receive, send in self._plans.pop(plan, ()):
            receive.free()
            send.free()

    def __del__(self) -> None:
        for plan in list(self._plans):
            self._free(plan)

    def __str__(self) -> str:
        return self._description


def wanted_transport(transport: str, has_comm: bool) -> str:
    origin = "transport"
    if checks.instance(origin, transport, str) == "auto" and has_comm and os.environ.get("LQCD_TRANSPORT"):
        origin, transport = "LQCD_TRANSPORT", os.environ["LQCD_TRANSPORT"]
    if transport not in ("auto", "nccl", "mpi"):
        raise ValueError(f"{origin} must be 'nccl', 'mpi' or 'auto', not {transport!r}")
    if transport != "auto" and not has_comm:
        raise ValueError(f"transport={transport!r} needs a comm; for one process, pass MPI.COMM_SELF")
    return transport


def _gpu_identity(device: int) -> object:
    """What tells GPUs apart for NCCL, which takes ranks with different NCCL_HOSTID to share none."""
    if device == CPU:
        raise DeviceError("it runs on the CPU")
    return os.environ.get("NCCL_HOSTID"), core.describe(device)["uuid"]


def _readiness(device: int) -> tuple[object, str]:
    """This rank's GPU if it can use NCCL, or else why not."""
    try:
        identity = _gpu_identity(device)
        nccl.version()
    except DeviceError as error:
        return None, str(error)
    return identity, ""


def _obstacle_to_nccl(group: Group, device: int) -> str | None:
    """The same on every rank. Collective."""
    owners: dict[object, int] = {}
    for rank, (identity, reason) in enumerate(group.comm.allgather(_readiness(device))):
        if reason:
            return f"on rank {rank}, {reason}"
        if owners.setdefault(identity, rank) != rank:
            return f"ranks {owners[identity]} and {rank} share a GPU"
    return None


def choose_transport(wanted: str, group: Group, device: int, neighbors: Neighbors, needed: bool) -> Transport:
    """Collective. Unless one is `needed`, "auto" spares the time that NCCL takes to start."""
    compare_ranks(group, {"transport": wanted})
    if wanted == "mpi" or (wanted == "auto" and not needed):
        return Mpi(group, neighbors, device)
    obstacle = _obstacle_to_nccl(group, device)
    if obstacle is None:
        try:
            return Nccl(group, neighbors, device)
        except DeviceError as error:
            obstacle = str(error)
            if wanted == "auto":
                warnings.warn(f"using MPI although there is NCCL: {error}", RuntimeWarning, stacklevel=3)
    if wanted == "nccl":
        raise DeviceError(f"transport='nccl' cannot be used: {obstacle}. 'mpi' needs no NCCL.")
    return Mpi(group, neighbors, device)


def expected_transport(device: int) -> str:
    """What ranks like this process would choose."""
    wanted, mpi = wanted_transport("auto", has_comm=True), _describe_mpi(device)
    if wanted == "nccl":
        return "NCCL"
    return mpi if wanted == "mpi" or _readiness(device)[1] else f"NCCL, or where ranks share a GPU, {mpi}"
