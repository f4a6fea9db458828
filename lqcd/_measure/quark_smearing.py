"""Gaussian smearing of quark fields."""

from lqcd import _checks
from lqcd._fields import storage as stored
from lqcd._fields.gauge import GaugeField
from lqcd._fields.spinor import SpinorField
from lqcd._long_work import long_work


def smear(psi: SpinorField, U: GaugeField, alpha: float, steps: int, *, progress: bool = True) -> SpinorField:
    """`steps` times psi += alpha * (spatial covariant Laplacian) psi, as a new field. Space is periodic.

    On unit links a point spreads to a mean r² of 6 alpha steps. Above alpha = 1/6 short waves grow.
    """
    _checks.instance("psi", psi, SpinorField)._check_compatible(_checks.instance("U", U, GaugeField))
    lattice, same = psi.lattice, {"alpha": alpha, "steps": steps, "the batch of psi": psi.batch}
    with long_work(lattice, "smearing", progress, total=steps, unit="step", same=same) as work:
        alpha = _checks.real("alpha", alpha)
        if not _checks.integer("steps", steps, 0):
            return psi.copy()
        psi = psi._whole()
        for _ in range(steps):
            source, psi = stored.part(psi._storage), psi._like()  # ghosts must not stay on a spinor
            lattice._launch(
                "smear_quarks", source.items, out=psi._storage, links=U._storage, source=source, alpha=alpha
            )
            work.advance()
    return psi
