"""Shows the devices and libraries that lqcd has found."""

import argparse
import importlib.metadata
import platform
from collections.abc import Callable

import lqcd
from lqcd import _core, _kernel_cache, _nvrtc
from lqcd._cli.ranks import say
from lqcd._devices import CPU, choose_device, describe, device_name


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
        "GPUs": lambda: "; ".join(describe(number) for number in range(_core.gpu_count())),
        "driver": lambda: "CUDA {}.{}".format(*_nvrtc.driver_version()) if _core.driver_version() else "none",
        "NVRTC": lambda: ".".join(map(str, _nvrtc.version())),
        "mpi4py": lambda: importlib.metadata.version("mpi4py"),
        "cache": lambda: str(_kernel_cache.folder()),
        "default": lambda: device_name(choose_device("auto")),
    }
    for name, find in rows.items():
        say(f"{name:8} {_or_reason(find)}")
