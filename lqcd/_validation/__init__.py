"""The checks of `lqcd validate`. Each group is a function of a Setting that yields Checks."""

from collections.abc import Iterable

from lqcd._runtime import kernel_cache
from lqcd._runtime.devices import CPU
from lqcd._runtime.lattice import block_of
from lqcd._validation import dynamics, ensembles, exact
from lqcd._validation.check import Setting

QUICK = {
    "symmetries": exact.symmetries,
    "free field": exact.free_field,
    "Abelian background": exact.abelian_background,
    "formats and devices": exact.formats_and_devices,
    "forces": dynamics.forces,
    "short chains": dynamics.short_chains,
}
FULL = QUICK | {name: ensemble.checks for name, ensemble in ensembles.ENSEMBLES.items()}


def compile_ahead(names: Iterable[str], setting: Setting) -> None:
    """The quick groups need over a hundred GPU kernels. A run on the CPU names them in seconds."""
    lattice, on_cpu = setting.lattice_near(dynamics.EXTENTS), Setting("cpu", setting.comm)
    if block_of(lattice).device != CPU:
        groups = [QUICK[name] for name in names if name in QUICK]
        kernel_cache.compile_rehearsed(lattice, lambda: [list(group(on_cpu)) for group in groups])
