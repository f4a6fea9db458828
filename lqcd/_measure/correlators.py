"""Hadron correlators."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lqcd import _checks
from lqcd._fields.scalar import ScalarField, checked_momentum
from lqcd._fields.spinor import SpinorField
from lqcd._gamma import gamma_matrix


def pion(S: SpinorField) -> NDArray[np.float64]:
    """The charged pion correlator over global t: the sum of |S|^2 over each time slice and the batch."""
    squares = _checks.instance("S", S, SpinorField)._slice_sums()[..., 2]
    return squares.reshape(-1, S.lattice.shape[0]).sum(axis=0)


def _propagator(name: str, S: SpinorField) -> SpinorField:
    if _checks.instance(name, S, SpinorField).batch != (4, 3):
        remedy = (
            f"choose a doublet's flavours with {name}[source, :, :, sink]"
            if S.batch == (2, 4, 3, 2)
            else "solve for a point_source or a wall_source"
        )
        raise ValueError(
            f"{name} must have batch (4, 3), the source's spin and colour, not {S.batch}; {remedy}"
        )
    return S._whole()


def _correlator(
    kernel: str, terms: int, momentum: Sequence[float], quarks: dict[str, SpinorField], **members: Any
) -> NDArray[np.complex128]:
    """The slice sums of exp(-i p.x) times the kernel's `terms` numbers at each site."""
    (first, second), backwards = quarks.values(), [-n for n in checked_momentum(momentum)]
    first._check_compatible(second)
    first.lattice._require_same(momentum=momentum, **members)
    lattice, members = first.lattice, members | {name: S._storage for name, S in quarks.items()}
    density = ScalarField._empty(lattice, (terms,), "double")
    lattice._launch(kernel, terms, out=density._storage, **members)
    if any(backwards):
        density = ScalarField.plane_wave(lattice, backwards) * density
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
    quarks = {"forward": S1, "backward": S1 if S2 is None else _propagator("S2", S2)}
    matrices = np.array([g5 @ gamma_matrix(sink), gamma_matrix(source) @ g5])
    return _correlator("meson", 3, momentum, quarks, matrices=matrices)


def nucleon(
    up: SpinorField, down: SpinorField, *, momentum: Sequence[float] = (0, 0, 0)
) -> NDArray[np.complex128]:
    """The correlator of eps_abc (u_a^T C gamma5 d_b) u_c over global t, projected with (1 + gamma_t) / 2.

    C = gamma_y gamma_t, and the sign makes it positive just after the source. With antiperiodic quarks from
    time t0, the slices t < t0 are reached across the boundary and are negative: negate them before rolling
    the source to t = 0. The propagators have batch (4, 3), and `momentum` is that of `meson`.
    """
    return _correlator(
        "nucleon", 12, momentum, {"up": _propagator("up", up), "down": _propagator("down", down)}
    )
