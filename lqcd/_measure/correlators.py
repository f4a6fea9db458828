"""Hadron correlators."""

import numpy as np
from numpy.typing import NDArray

from lqcd import _checks
from lqcd._fields.spinor import SpinorField


def pion(S: SpinorField) -> NDArray[np.float64]:
    """The charged pion correlator over global t: the sum of |S|^2 over each time slice and the batch."""
    squares = _checks.instance("S", S, SpinorField)._slice_sums()[..., 2]
    return squares.reshape(-1, S.lattice.shape[0]).sum(axis=0)
