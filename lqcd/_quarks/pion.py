"""The pion correlator. Unlike the others it needs no spin, and domain-wall quarks measure it themselves."""

import numpy as np
from numpy.typing import NDArray

from lqcd._fields.color import ColorField
from lqcd._fields.slices import slice_sums
from lqcd._fields.spinor import SpinorField
from lqcd._runtime import checks
from lqcd._runtime.tracing import traceable, traced_form


@traceable
def pion(S: SpinorField | ColorField) -> NDArray[np.float64]:
    """The charged pion correlator over global t: the sum of |S|^2 over each time slice and the batch."""
    squares = slice_sums(S if isinstance(S, ColorField) else checks.instance("S", S, SpinorField))[..., 2]
    return squares.reshape(-1, S.lattice.shape[0]).sum(axis=0)


@traced_form(pion)
def _traced_pion(S: SpinorField) -> NDArray[np.float64]:
    return S.inner(S).reshape(-1).sum(0).slice_sums().real
