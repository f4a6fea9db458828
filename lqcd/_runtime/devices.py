"""Choosing a device, and its memory pool. A device's number is its GPU's ordinal, or CPU."""

import math
import os
import re
import warnings
from pathlib import Path

from lqcd._runtime import checks, core, launcher, nvrtc
from lqcd._runtime.errors import DeviceError

CPU = core.HOST
OLDEST_CUDA = 12
_opened = {CPU}

# The values of LQCD_CPU, with the floats in their vectors. It is read once, as fields are laid out by it.
INSTRUCTION_SETS = {"baseline": 4, "avx2": 8, "avx512": 16}
_VECTOR_NAMES = {4: "128-bit vectors", 8: "AVX2", 16: "AVX-512"}
_held_to = os.environ.get("LQCD_CPU", "")
_widest_lanes: int = core.describe(CPU)["lanes"]
_hardware_lanes: int = core.describe(CPU)["hardware_lanes"]
_UNBUILT = "lqcd was compiled on a CPU without AVX-512; install it again with LQCD_ALL_CPUS=1 to use that"
core.limit_lanes(INSTRUCTION_SETS.get(_held_to, _widest_lanes))


def instruction_sets() -> list[str]:
    """The values of LQCD_CPU that this CPU and this build can run, the widest last."""
    return [name for name, lanes in INSTRUCTION_SETS.items() if lanes <= _widest_lanes]


def _check_instruction_set() -> None:
    if _held_to and _held_to not in INSTRUCTION_SETS:
        raise ValueError(f"LQCD_CPU must be 'baseline', 'avx2' or 'avx512', not {_held_to!r}")
    if _held_to and _widest_lanes < INSTRUCTION_SETS[_held_to] <= _hardware_lanes:
        raise ValueError(f"LQCD_CPU={_held_to!r} asks for kernels that this build lacks: {_UNBUILT}")
    if _held_to and _held_to not in instruction_sets():
        raise ValueError(
            f"LQCD_CPU={_held_to!r} asks for more than this CPU has; "
            f"unset it, or choose {' or '.join(map(repr, instruction_sets()))}"
        )


def device_name(number: int) -> str:
    return "cpu" if number == CPU else f"cuda:{number}"


def _share_cores() -> None:
    """Left to itself, OpenMP would start a thread on every core for each of a node's unbound ranks."""
    ranks = launcher.ranks_in_node()
    if ranks > 1 and not os.environ.get("OMP_NUM_THREADS"):
        core.limit_threads(max(launcher.cores_in_node() // ranks, 1))


_share_cores()


def _driver_is_too_old() -> bool:
    return 0 < nvrtc.driver_version()[0] < OLDEST_CUDA


def _check_compiler(architecture: int) -> None:
    """A driver runs what any NVRTC of its own major version, or of an older one, has compiled."""
    driver, compiler = nvrtc.driver_version(), nvrtc.version()
    name = f"NVRTC {compiler[0]}.{compiler[1]}"
    if compiler[0] > driver[0]:
        raise DeviceError(
            f"the driver runs CUDA up to {driver[0]}.{driver[1]}, and so no kernels from {name}; "
            f"pip install 'lqcd[{'cuda12' if driver[0] == 12 else 'cuda'}]', or update the driver"
        )
    supported = nvrtc.architectures()
    if architecture not in supported:
        if architecture > supported[0]:
            remedy = "it needs a newer NVRTC"
        else:
            remedy = "for sm_70, install 'lqcd[cuda12]' and uninstall nvidia-cuda-nvrtc"
        raise DeviceError(
            f"{name} compiles for sm_{supported[0]} to sm_{supported[-1]}, "
            f"but not for this GPU's sm_{architecture}; {remedy}"
        )


def _open_gpu(ordinal: str | None, rank_in_node: int) -> int:
    if _driver_is_too_old():
        major, minor = nvrtc.driver_version()
        raise DeviceError(f"the driver runs CUDA up to {major}.{minor}, but lqcd needs {OLDEST_CUDA}.0")
    number = int(ordinal) if ordinal else rank_in_node % max(core.gpu_count(), 1)
    architecture = core.describe(number)["architecture"]
    if number not in _opened:
        _check_compiler(architecture)
        _opened.add(number)
    return number


def _has_gpu() -> bool:
    try:
        return core.gpu_count() > 0
    except DeviceError:
        return _driver_is_too_old()


def choose_device(device: str, rank_in_node: int = 0) -> int:
    """`rank_in_node` is that within a communicator, and counts only if the launcher gives none."""
    _check_instruction_set()
    origin = "device"
    if checks.instance("device", device, str) == "auto" and os.environ.get("LQCD_DEVICE"):
        origin, device = "LQCD_DEVICE", os.environ["LQCD_DEVICE"]
    match = re.fullmatch(r"cpu|auto|cuda(?::([0-9]{1,4}))?", device)
    if not match:
        raise ValueError(f"{origin} must be 'cpu', 'cuda', 'cuda:N' or 'auto', not {device!r}")
    if device == "cpu" or (device == "auto" and not _has_gpu()):
        return CPU
    launched_as = launcher.rank_in_node()
    try:
        return _open_gpu(match[1], rank_in_node if launched_as is None else launched_as)
    except DeviceError as error:
        if device != "auto":
            raise DeviceError(f"{origin}={device!r} cannot be used: {error}. 'cpu' needs no GPU.") from None
        warnings.warn(f"running on the CPU although there is a GPU: {error}", RuntimeWarning, stacklevel=3)
        return CPU


def release_memory() -> None:
    """Gives the memory of dropped fields, which lqcd keeps for reuse, back to the system."""
    for number in list(_opened):
        core.empty_pool(number)


def available_bytes(number: int) -> float:
    """What new fields may still take on a device, or infinity if the system does not say."""
    idle = core.memory_usage(number)[1]
    if number != CPU:
        return idle + core.gpu_free_bytes(number)
    try:
        found = re.findall(r"^(?:MemAvailable|SwapFree): +(\d+) kB", Path("/proc/meminfo").read_text(), re.M)
    except OSError:
        found = []
    return idle + 1024 * sum(map(int, found)) if found else math.inf


def describe(number: int) -> str:
    facts = core.describe(number)
    if number != CPU:
        return f"{facts['name']} (sm_{facts['architecture']})"
    _check_instruction_set()
    vectors = _VECTOR_NAMES[facts["lanes"]]
    if _held_to:
        vectors += f" (LQCD_CPU={_held_to}; the CPU has {_VECTOR_NAMES[_hardware_lanes]})"
    elif _widest_lanes < _hardware_lanes:
        vectors += f" ({_UNBUILT})"
    return f"{vectors}, {facts['threads']} thread{'s' * (facts['threads'] > 1)}"
