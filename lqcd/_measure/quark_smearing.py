"""Gaussian smearing of quark fields."""

from lqcd._fields import storage as stored
from lqcd._fields.base import check_compatible, empty_like, storage_of
from lqcd._fields.spinor import SpinorField
from lqcd._fields.vector import on_all_sites
from lqcd._gauge.field import GaugeField
from lqcd._runtime import checks, kernels
from lqcd._runtime.long_work import long_work


def smear(psi: SpinorField, U: GaugeField, alpha: float, steps: int, *, progress: bool = True) -> SpinorField:
    """`steps` times psi += alpha * (spatial covariant Laplacian) psi, as a new field. Space is periodic.

    On unit links a point spreads to a mean r² of 6 alpha steps. Above alpha = 1/6 short waves grow.
    """
    check_compatible(checks.instance("psi", psi, SpinorField), checks.instance("U", U, GaugeField))
    lattice, same = psi.lattice, {"alpha": alpha, "steps": steps, "the batch of psi": psi.batch}
    with long_work(lattice, "smearing", progress, total=steps, unit="step", same=same) as work:
        alpha = checks.real("alpha", alpha)
        if not checks.integer("steps", steps, 0):
            return psi.copy()
        psi = on_all_sites(psi)
        for _ in range(steps):
            source, psi = stored.part(storage_of(psi)), empty_like(psi)  # ghosts must not stay on a spinor
            kernels.smear_quarks(lattice, source.items, out=psi, links=U, source=source, alpha=alpha)
            work.advance()
    return psi
