"""Quark propagators between the Laplacian's low modes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from lqcd._expressions.einsum import contract
from lqcd._fields.base import check_compatible
from lqcd._fields.color import ColorField
from lqcd._fields.scalar import ScalarField
from lqcd._fields.spinor import SpinorField
from lqcd._measure.sources import dilute
from lqcd._operators.operator import space_of
from lqcd._quarks.base import QuarkOperator
from lqcd._runtime import checks
from lqcd._runtime.long_work import long_work


def perambulator(
    D: QuarkOperator,
    modes: ColorField,
    t: int,
    *,
    at_once: int = 3,
    progress: bool = True,
    **solve_options: Any,
) -> NDArray[np.complex128]:
    """V(t')† S V(t), as an array (t', sink mode, sink spin, source mode, source spin).

    V are the `modes`, of batch (k,), and S is `D.propagator`, which takes the other options. It solves for
    `at_once` modes together, with four columns each.
    """
    if not isinstance(D, QuarkOperator) or space_of(D).kind is not SpinorField or D.doublet:
        raise TypeError(f"D must be the operator of one quark with spin, such as a Dirac, not {D!r}")
    check_compatible(D.U, checks.instance("modes", modes, ColorField))
    if len(modes.batch) != 1:
        raise ValueError(f"modes must have a batch (k,), as laplacian_modes gives them, not {modes.batch}")
    lattice, k, same = modes.lattice, len(modes), {"t": t, "at_once": at_once, "the modes": len(modes)}
    with long_work(lattice, "perambulator", progress, total=k, unit="mode", same=same) as work:
        t, at_once = checks.integer("the time slice t", t), checks.integer("at_once", at_once, 1)
        on_slice = ScalarField.plane_wave(lattice, (0, 0, 0), t, precision=modes.precision)
        result = np.empty((lattice.shape[0], k, 4, k, 4), complex)
        for first in range(0, k, at_once):
            source = dilute(on_slice * modes[first : first + at_once], spin=True)
            S = D.propagator(source, progress=False, **solve_options)
            sums = contract("mc,snac->mans", modes.conj(), S)
            result[:, :, :, first : first + at_once] = np.moveaxis(sums, -1, 0)
            work.advance(source.batch[1])
    return result
