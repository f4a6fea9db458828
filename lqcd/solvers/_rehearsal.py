"""Compiling a solve's GPU kernels side by side, where the solve itself would wait for one after another.

The same solve on 2^4 sites of the CPU takes milliseconds, and shows which kernels those are.
"""

import contextlib
from typing import TYPE_CHECKING

from lqcd import _kernel_cache
from lqcd._devices import CPU
from lqcd._errors import Error
from lqcd._fields.gauge import GaugeField
from lqcd._fields.spinor import SpinorField
from lqcd._lattice import Lattice
from lqcd.solvers._run import Run

if TYPE_CHECKING:
    from lqcd._dirac import Dirac

_rehearsed: set[tuple[object, ...]] = set()


def compile_ahead(run: Run, D: "Dirac", method: str) -> None:
    """Does nothing on the CPU, or for a kind of solve that this process has seen. Collective."""
    lattice, U = D.lattice, D.U
    if lattice._device == CPU:
        return
    columns = min(run.b._storage.items // run.flavours, 2)
    csw, mu = float(bool(D._csw) or D._given_clover is not None), float(bool(D._twist or D._flip))
    defect = U._defect() if run.sloppy != U.precision and U.reconstruct == 18 else 0.0
    formats = U.precision, U.reconstruct, run.sloppy
    kind = lattice._key(), formats, method, columns, csw, mu, D.doublet, D._boundary
    if kind in _rehearsed:
        return
    _rehearsed.add(kind)

    split = "".join(letter for letter, n in zip("xyzt", lattice.grid, strict=True) if n > 1)
    tiny = Lattice((2, 2, 2, 2), device="cpu", force_halo=split + lattice._force_halo)
    links = GaugeField.random(tiny, 0, 0.3, precision=U.precision, reconstruct=U.reconstruct)
    links._cache["defect"] = defect
    b = SpinorField.gaussian(tiny, 1, (columns, run.flavours), precision=U.precision)
    model = type(D)(links, kappa=0.02, csw=csw, mu=mu, epsilon=0 if D.doublet else None, boundary=D._boundary)

    def rehearse() -> None:
        with contextlib.suppress(Error):
            model.solve(b, method=method, sloppy=run.sloppy, maxiter=20, progress=False)

    _kernel_cache.compile_rehearsed(lattice, rehearse)
