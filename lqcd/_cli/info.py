"""Shows the devices and libraries that lqcd has found."""

import argparse
import importlib.metadata
import platform
from collections.abc import Callable

import lqcd
from lqcd._cli.ranks import say
from lqcd._runtime import core, kernel_cache, nvrtc
from lqcd._runtime.devices import CPU, choose_device, describe, device_name


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pass


def _or_reason(find: Callable[[], str]) -> str:
    try:
        return find()
    except (lqcd.DeviceError, ImportError) as error:
        return f"none: {error}"


def run(arguments: argparse.Namespace) -> None:
    rows = {
        "lqcd": lambda: f"{lqcd.__version__} on Python {platform.python_version()}",
        "CPU": lambda: describe(CPU),
        "GPUs": lambda: "; ".join(describe(number) for number in range(core.gpu_count())),
        "driver": lambda: "CUDA {}.{}".format(*nvrtc.driver_version()) if core.driver_version() else "none",
        "NVRTC": lambda: ".".join(map(str, nvrtc.version())),
        "mpi4py": lambda: importlib.metadata.version("mpi4py"),
        "cache": lambda: str(kernel_cache.folder()),
        "default": lambda: device_name(choose_device("auto")),
    }
    for name, find in rows.items():
        say(f"{name:8} {_or_reason(find)}")
