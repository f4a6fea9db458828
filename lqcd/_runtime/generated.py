"""Turns generated site code into kernels: through NVRTC for a GPU, and a C compiler for the CPU."""

import ctypes
import functools
import os
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from lqcd._runtime import core, kernel_cache
from lqcd._runtime.errors import DeviceError

FLAGS = (
    "-std=gnu11",
    "-O2",
    "-fPIC",
    "-shared",
    "-w",
    "-fno-strict-aliasing",
    "-ffp-contract=fast",
    "-fno-math-errno",
    "-fno-tree-slp-vectorize",
)
AVX2 = ("-mavx2", "-mfma")
FLAGS_FOR_LANES = {8: AVX2, 16: (*AVX2, "-mavx512dq", "-mavx512bw", "-mavx512vl")}
GPU_REGISTERS = 168  # for a thread; of 128, 168 and no limit, the best on an H100


class SiteCode(NamedTuple):
    """A family with one kernel, which takes a `generated_args`."""

    name: str
    text: str
    fields: int
    shifted: int  # a bit for each field that is read at other sites
    constant: int  # and for each that never changes
    flops: int
    sums: int


@functools.cache
def c_compiler() -> tuple[str, ...] | None:
    """The command in CC, or else cc, if the machine has it."""
    command = shlex.split(os.environ.get("CC") or "cc")
    return tuple(command) if shutil.which(command[0]) else None


def _build_library(command: tuple[str, ...], family: str) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        # The extension describes the kernel, so the library needs only its loop.
        files = [*core.headers(), (b"own.h", f"#undef DESCRIBE\n#define DESCRIBE(...)\n{family}".encode())]
        for name, text in files:
            path = Path(folder, name.decode())
            if not name.startswith((b"cuda/", b"site/kernels/")):
                path.parent.mkdir(exist_ok=True)
                path.write_bytes(text)
        arguments = [*command, "-I.", '-DFAMILIES="own.h"', "cpu/family.c", "-o", "own.so", "-lm"]
        result = subprocess.run(arguments, cwd=folder, capture_output=True, text=True)
        if result.returncode:
            raise DeviceError(
                f"{command[0]} could not compile a generated kernel; set CC to GCC or Clang, or to 'none' "
                f"to do without\n{result.stderr[-2000:]}"
            )
        return Path(folder, "own.so").read_bytes()


@functools.cache
def _cpu_loop(name: str, family: str, lanes: int, real_bytes: int) -> int:
    """The address of the compiled loop. Its library stays loaded."""
    macros = {
        "BUILD": "own",
        "LANEWISE": 0,
        "REAL_BYTES": real_bytes,
        "VECTOR_BYTES": 4 * lanes * (lanes > 1),
    }
    defines = (f"-D{macro}={value}" for macro, value in macros.items())
    command = (*(c_compiler() or ()), *FLAGS, *FLAGS_FOR_LANES.get(lanes, ()), *defines)
    key = command, family, os.uname().machine
    with tempfile.NamedTemporaryFile(suffix=".so") as file:
        file.write(kernel_cache.cpu_library(key, lambda: _build_library(command, family)))
        file.flush()
        loop = ctypes.CDLL(file.name)[f"lqcd_{name}_own_{real_bytes}"]
    return ctypes.cast(loop, ctypes.c_void_p).value or 0


@functools.cache
def kernel_for(code: SiteCode, in_double: bool, cpu_lanes: int | None) -> core.Kernel:
    """For the CPU's lattices with that many lanes, or with None for a GPU, which compiles on first use."""
    return core.generated_kernel(
        name=code.name,
        family=kernel_cache.remember_header(code.text),
        fields=code.fields,
        shifted=code.shifted,
        constant=code.constant,
        flops=code.flops,
        sums=code.sums,
        tuned=True,
        in_double=in_double,
        registers=GPU_REGISTERS,
        cpu_loop=_cpu_loop(code.name, code.text, cpu_lanes, 8 if in_double else 4) if cpu_lanes else 0,
    )
