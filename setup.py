"""Builds lqcd._core: the C core once, and each folder of kernels for each instruction set and precision.

AVX-512 is left out if this machine lacks it, unless LQCD_ALL_CPUS=1. Every build runs on every CPU.
"""

import os
import platform
import re
import shlex
import subprocess
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

FLAGS = ["-std=gnu11", "-O2", "-fPIC", "-fvisibility=hidden", "-fno-strict-aliasing", "-I.", "-Icsrc"]
WARNINGS = ["-Wall", "-Wextra", "-Wno-unused-parameter", "-Wno-missing-field-initializers", "-Wno-psabi"]
# Kernels are on vectors already. Vectorising their index arithmetic only stalls its loads.
KERNEL_FLAGS = ["-ffp-contract=fast", "-fno-math-errno", "-fno-tree-slp-vectorize"]
SLOWEST_FOLDERS = ("gauge", "solvers", "wilson")  # start first, so that no core waits for them at the end

Unit = tuple[str, Path, list[str]]  # an object's name, its source and its flags
Build = tuple[str, int, list[str]]  # an instruction set's name, the bytes in its vectors, and its flags

PORTABLE: list[Build] = [("scalar", 0, []), ("baseline", 16, [])]
AVX2: Build = ("avx2", 32, ["-mavx2", "-mfma"])
AVX512: Build = ("avx512", 64, ["-mavx2", "-mfma", "-mavx512dq", "-mavx512bw", "-mavx512vl"])


def written(target: Path, text: str) -> Path:
    """Leaves a file that already has this text alone, so that nothing is rebuilt for it."""
    if not target.exists() or target.read_text() != text:
        target.write_text(text)
    return target


def kernel_units(build_folder: Path, builds: list[Build]) -> list[Unit]:
    """The families of kernels in one folder are compiled together, and so share their functions."""
    units = []
    folders = [path for path in Path("csrc/site/kernels").iterdir() if path.is_dir()]
    for folder in sorted(folders, key=lambda path: (path.name not in SLOWEST_FOLDERS, path.name)):
        families = sorted(path.relative_to("csrc").as_posix() for path in folder.glob("*.h"))
        listing = "".join(f'#define FAMILY "{name}"\n#include FAMILY\n#undef FAMILY\n' for name in families)
        header = written(build_folder / f"{folder.name}.h", listing)
        lanewise = folder.name == "lanewise"
        for build, vector_bytes, flags in builds[:1] if lanewise else builds:
            for real_bytes in (8,) if lanewise else (8, 4):
                macros = {
                    "FAMILIES": f'"{header.as_posix()}"',
                    "LANEWISE": int(lanewise),
                    "BUILD": build,
                    "VECTOR_BYTES": vector_bytes,
                    "REAL_BYTES": real_bytes,
                }
                defines = [f"-D{name}={value}" for name, value in macros.items()]
                name = f"kernels-{folder.name}-{build}-{real_bytes}"
                units.append((name, Path("csrc/cpu/family.c"), [*KERNEL_FLAGS, *flags, *defines]))
    return units


def embed_headers(target: Path) -> Path:
    """Writes the headers for compiling at run time as C strings, so that they always match the extension."""
    shared = [path for folder in ("site", "backend", "cpu") for path in Path("csrc", folder).rglob("*.h")]
    shared.append(Path("csrc/cpu/family.c"))
    headers = {path.relative_to("csrc"): path for path in shared} | {p: p for p in Path("cuda").glob("*.cuh")}
    text = "const char *const lqcd_embedded_headers[] = {\n"
    for name, path in sorted(headers.items()):
        escaped = "".join(f"\\{byte:03o}" for byte in path.read_bytes())
        text += f'"{name.as_posix()}", "{escaped}",\n'
    return written(target, text + "0};\n")


def is_current(target: Path, command: str) -> bool:
    """Whether an object was made by this command, after everything that it includes."""
    try:
        sources = re.split(r"(?:\\\n|(?<!\\)\s)+", target.with_suffix(".d").read_text().strip())[1:]
        newest = max(Path(source.replace("\\ ", " ")).stat().st_mtime for source in sources)
        return target.with_suffix(".command").read_text() == command and newest <= target.stat().st_mtime
    except OSError:
        return False


class BuildCore(build_ext):
    def build_extension(self, extension: Extension) -> None:
        # Every kind of install, for every Python, shares these objects.
        self.folder = Path(self.get_finalized_command("build").build_base, "objects")
        self.folder.mkdir(parents=True, exist_ok=True)
        self.cc = shlex.split(os.environ.get("CC") or sysconfig.get_config_var("CC"))
        self.cflags = shlex.split(os.environ.get("CFLAGS", ""))
        has_openmp = "-fno-openmp" not in self.cflags and self.accepts("-fopenmp", "-include", "omp.h")
        openmp = ["-fopenmp"] if has_openmp else []
        python = ["-isystem", sysconfig.get_path("include"), "-isystem", numpy.get_include()]
        builds = self.builds()
        if AVX512 not in builds:
            self.cflags.append("-DWITHOUT_AVX512")
        units = kernel_units(self.folder, builds)
        for source in [*map(Path, extension.sources), embed_headers(self.folder / "headers.c")]:
            flags = {"python": python, "cpu": openmp}.get(source.parent.name, [])
            units.append((f"{source.parent.name}-{source.stem}", source, flags))
        with ThreadPoolExecutor(int(self.parallel or os.cpu_count() or 1)) as pool:
            objects = list(pool.map(self.compile_unit, units))
        self.compiler.link_shared_object(
            objects,
            self.get_ext_fullpath(extension.name),
            libraries=["m", "dl", "pthread"],
            extra_postargs=openmp,
        )

    def builds(self) -> list[Build]:
        """Narrower instruction sets are always needed, for lattices that cannot fill the widest vectors."""
        if platform.machine().lower() not in ("x86_64", "amd64"):
            return PORTABLE
        wanted = os.environ.get("LQCD_ALL_CPUS", "0") not in ("", "0")
        if wanted or self.accepts("-march=native", source="int main(void) { return __AVX512VL__; }"):
            return [*PORTABLE, AVX2, AVX512]
        return [*PORTABLE, AVX2]

    def accepts(self, *flags: str, source: str = "int main(void) {}") -> bool:
        command = [*self.cc, *flags, "-x", "c", "-", "-o", str(self.folder / "probe")]
        return not subprocess.run(command, input=source.encode(), capture_output=True).returncode

    def compile_unit(self, unit: Unit) -> str:
        name, source, flags = unit
        target = self.folder / f"{name}.o"
        command = [
            *self.cc,
            *FLAGS,
            *WARNINGS,
            *flags,
            *self.cflags,
            "-MMD",
            "-c",
            str(source),
            "-o",
            str(target),
        ]
        if self.force or not is_current(target, shlex.join(command)):
            subprocess.run(command, check=True)
            target.with_suffix(".command").write_text(shlex.join(command))
        return str(target)


SOURCES = [
    path for path in (*Path("csrc").glob("*/*.c"), *Path("cuda").glob("*.c")) if path.name != "family.c"
]

setup(
    ext_modules=[Extension("lqcd._core", sorted(path.as_posix() for path in SOURCES))],
    cmdclass={"build_ext": BuildCore},
)
