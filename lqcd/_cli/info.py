"""Shows the devices and libraries that lqcd has found."""

import argparse
import importlib.metadata
import platform
from collections.abc import Callable

import lqcd
from lqcd._cli.ranks import say, world
from lqcd._runtime import core, kernel_cache, nccl, nvrtc
from lqcd._runtime.devices import CPU, choose_device, describe, device_name
from lqcd._runtime.ranks import describe_transport
from lqcd._runtime.transports import expected_transport


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pass


def _or_reason(find: Callable[[], str]) -> str:
    try:
        return find()
    except (lqcd.DeviceError, ImportError) as error:
        return f"none: {error}"


def _transport() -> str:
    """Under mpiexec, what the ranks choose. Otherwise, what they would."""
    if (comm := world()) is None:
        return expected_transport(choose_device("auto"))
    lattice = lqcd.Lattice((2, 2, 2, 2 * comm.size), comm=comm)
    return f"{describe_transport(lattice)}, between {comm.size} ranks"


def run(arguments: argparse.Namespace) -> None:
    rows = {
        "lqcd": lambda: f"{lqcd.__version__} on Python {platform.python_version()}",
        "CPU": lambda: describe(CPU),
        "GPUs": lambda: "; ".join(describe(number) for number in range(core.gpu_count())),
        "driver": lambda: "CUDA {}.{}".format(*nvrtc.driver_version()) if core.driver_version() else "none",
        "NVRTC": lambda: ".".join(map(str, nvrtc.version())),
        "mpi4py": lambda: importlib.metadata.version("mpi4py"),
        "NCCL": lambda: ".".join(map(str, nccl.version())),
        "cache": lambda: str(kernel_cache.folder()),
        "default": lambda: device_name(choose_device("auto")),
        "transport": _transport,
    }
    for name, find in rows.items():
        say(f"{name:9} {_or_reason(find)}")
