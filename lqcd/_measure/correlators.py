"""Hadron correlators."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lqcd._fields.base import check_compatible, empty
from lqcd._fields.color import ColorField
from lqcd._fields.gamma import gamma_matrix
from lqcd._fields.scalar import ScalarField, checked_momentum
from lqcd._fields.slices import slice_sums
from lqcd._fields.spinor import SpinorField
from lqcd._fields.vector import on_all_sites
from lqcd._runtime import checks, kernels
from lqcd._runtime.ranks import require_same
from lqcd._runtime.tracing import traceable, traced_form


@traceable
def pion(S: SpinorField | ColorField) -> NDArray[np.float64]:
    """The charged pion correlator over global t: the sum of |S|^2 over each time slice and the batch."""
    squares = slice_sums(S if isinstance(S, ColorField) else checks.instance("S", S, SpinorField))[..., 2]
    return squares.reshape(-1, S.lattice.shape[0]).sum(axis=0)


@traced_form(pion)
def _traced_pion(S: SpinorField) -> NDArray[np.float64]:
    return S.inner(S).reshape(-1).sum(0).slice_sums().real


def _propagator(name: str, S: SpinorField) -> SpinorField:
    if checks.instance(name, S, SpinorField).batch != (4, 3):
        remedy = (
            f"choose a doublet's flavours with {name}[source, :, :, sink]"
            if S.batch == (2, 4, 3, 2)
            else "solve for a point_source or a wall_source"
        )
        raise ValueError(
            f"{name} must have batch (4, 3), the source's spin and colour, not {S.batch}; {remedy}"
        )
    return on_all_sites(S)


def _projected(density: ScalarField, momentum: Sequence[float]) -> NDArray[np.complex128]:
    """The slice sums of exp(-i p.x) times a batch of terms, added up."""
    backwards = [-n for n in checked_momentum(momentum)]
    if any(backwards):
        density = ScalarField.plane_wave(density.lattice, backwards) * density
    return density.slice_sums().sum(axis=0)


def meson(
    S1: SpinorField,
    S2: SpinorField | None = None,
    *,
    source: str | ArrayLike = "g5",
    sink: str | ArrayLike = "g5",
    momentum: Sequence[float] = (0, 0, 0),
) -> NDArray[np.complex128]:
    """C(t) = sum_x exp(-i p.x) tr[sink S1(x) source gamma5 S2(x)† gamma5] over global t.

    The propagators have batch (4, 3), and S2 is by default S1. `source` and `sink` are "1", products such
    as "gx" or "gtg5", or 4x4 arrays, and get no sign or adjoint. p = 2 pi momentum / L, and x counts from
    the lattice's origin.
    """
    S1, g5 = _propagator("S1", S1), gamma_matrix("g5")
    S2 = S1 if S2 is None else _propagator("S2", S2)
    check_compatible(S1, S2)
    matrices = np.array([g5 @ gamma_matrix(sink), gamma_matrix(source) @ g5])
    require_same(S1.lattice, momentum=momentum, matrices=matrices)
    density = empty(ScalarField, S1.lattice, (3,), "double")
    kernels.meson(S1.lattice, 3, out=density, forward=S1, backward=S2, matrices=matrices)
    return _projected(density, momentum)


def nucleon(
    up: SpinorField, down: SpinorField, *, momentum: Sequence[float] = (0, 0, 0)
) -> NDArray[np.complex128]:
    """The correlator of eps_abc (u_a^T C gamma5 d_b) u_c over global t, projected with (1 + gamma_t) / 2.

    C = gamma_y gamma_t, and the sign makes it positive just after the source. With antiperiodic quarks from
    time t0, the slices t < t0 are reached across the boundary and are negative: negate them before rolling
    the source to t = 0. The propagators have batch (4, 3), and `momentum` is that of `meson`.
    """
    up, down = _propagator("up", up), _propagator("down", down)
    check_compatible(up, down)
    require_same(up.lattice, momentum=momentum)
    density = empty(ScalarField, up.lattice, (12,), "double")
    kernels.nucleon(up.lattice, 12, out=density, up=up, down=down)
    return _projected(density, momentum)
