"""Prints lqcd/_runtime/kernels.pyi: the signature of each kernel, from its KERNEL line."""

from lqcd._runtime import core

HEAD = '''"""Written by tools/kernel_stubs.py; `make stubs` renews it."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lqcd._runtime import core
from lqcd._runtime.lattice import Lattice

class _HasStorage(Protocol):
    _storage: core.Field

_Field = core.Field | _HasStorage
_Sums = NDArray[np.float64]
'''
WORK = "lattice: Lattice, items: int = ..., parity: int = ..., indices: int = ..., /, *"
GHOSTS = "ghost_directions: int = ..., ghost_depth: int = ..."
TYPES = {"CONSTANT": "int", "EDGES": "Sequence[complex]", "TABLE": "ArrayLike"}
SINGLE_NUMBERS = {("INTEGER", 8): "int", ("NUMBER", 8): "float", ("NUMBER", 16): "complex"}


def parameter(name: str, kind: str, size: int, optional: bool) -> str:
    if kind in ("INTEGER", "NUMBER"):
        return f"{name}: {SINGLE_NUMBERS.get((kind, size), 'ArrayLike')}"
    return f"{name}: {TYPES.get(kind, '_Field')}{' | None = ...' * optional}"


def stubs() -> str:
    lines = [HEAD]
    for name, kernel in sorted(core.kernels(), key=lambda pair: pair[0]):
        ghosts = [GHOSTS] * any(member[1] == "STENCIL" for member in kernel.members)
        members = ", ".join([parameter(*member) for member in kernel.members] + ghosts)
        lines.append(f"def {name}(\n    {WORK},\n    {members},\n) -> _Sums: ...")
    return "\n".join(lines)


if __name__ == "__main__":
    print(stubs())
