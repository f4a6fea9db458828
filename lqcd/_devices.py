"""Choosing a device, and its memory pool. A device's number is its GPU's ordinal, or CPU."""

import os
import re
import warnings

from lqcd import _checks, _core, _nvrtc
from lqcd._errors import DeviceError

CPU = -1
_opened = {CPU}


def device_name(number: int) -> str:
    return "cpu" if number == CPU else f"cuda:{number}"


def _open_gpu(ordinal: str | None, rank_in_node: int) -> int:
    number = int(ordinal) if ordinal else rank_in_node % max(_core.gpu_count(), 1)
    _core.describe(number)
    _nvrtc.version()
    _opened.add(number)
    return number


def _has_gpu() -> bool:
    try:
        return _core.gpu_count() > 0
    except DeviceError:
        return False


def choose_device(device: str, rank_in_node: int = 0) -> int:
    origin = "device"
    if _checks.instance("device", device, str) == "auto" and os.environ.get("LQCD_DEVICE"):
        origin, device = "LQCD_DEVICE", os.environ["LQCD_DEVICE"]
    match = re.fullmatch(r"cpu|auto|cuda(?::([0-9]{1,4}))?", device)
    if not match:
        raise ValueError(f"{origin} must be 'cpu', 'cuda', 'cuda:N' or 'auto', not {device!r}")
    if device == "cpu" or (device == "auto" and not _has_gpu()):
        return CPU
    try:
        return _open_gpu(match[1], rank_in_node)
    except DeviceError as error:
        if device != "auto":
            raise DeviceError(f"{origin}={device!r} cannot be used: {error}. 'cpu' needs no GPU.") from None
        warnings.warn(f"running on the CPU although there is a GPU: {error}", RuntimeWarning, stacklevel=3)
        return CPU


def release_memory() -> None:
    """Gives the memory of dropped fields, which lqcd keeps for reuse, back to the system."""
    for number in list(_opened):
        _core.empty_pool(number)


def describe(number: int) -> str:
    facts = _core.describe(number)
    if number != CPU:
        return f"{facts['name']} (sm_{facts['architecture']})"
    vectors = {4: "128-bit vectors", 8: "AVX2", 16: "AVX-512"}[facts["lanes"]]
    return f"{vectors}, {facts['threads']} thread{'s' * (facts['threads'] > 1)}"
