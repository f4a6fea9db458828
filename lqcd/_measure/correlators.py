"""Meson and nucleon correlators."""

import string
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lqcd._expressions.einsum import contract
from lqcd._fields.base import check_compatible, empty
from lqcd._fields.batched import on_all_sites
from lqcd._fields.gamma import gamma, gamma_matrix
from lqcd._fields.scalar import ScalarField, checked_momentum
from lqcd._fields.spinor import SpinorField
from lqcd._runtime import checks, kernels
from lqcd._runtime.ranks import require_same

GAMMA5 = gamma_matrix("g5")
POSITIVE_PARITY = (gamma_matrix("1") + gamma_matrix("gt")) / 2
EPSILON = np.cross(np.eye(3)[:, None], np.eye(3))

# The nucleon by Wick's theorem. Capitals belong to the source, and the projector's subscripts are "Cc". Each
# term has a sign, and subscripts for the down quark and the two up quarks.
NUCLEON_SUBSCRIPTS = "ijk,IJK,ab,AB"
NUCLEON_TENSORS = EPSILON, EPSILON, gamma_matrix("gygtg5"), gamma_matrix("gygtg5")
NUCLEON_TERMS = (+1, ("BJbj", "AIai", "CKck")), (-1, ("BJbj", "CKai", "AIck"))

Momenta = Sequence[float] | Iterable[Sequence[float]]


def checked_propagator(name: str, S: SpinorField, any_batch: bool = False) -> SpinorField:
    if checks.instance(name, S, SpinorField).batch == (2, 4, 3, 2):
        remedy = f"choose a doublet's flavours with {name}[source, :, :, sink]"
    elif S.batch != (4, 3) and not any_batch:
        remedy = "solve for a point_source or a wall_source"
    else:
        return on_all_sites(S)
    raise ValueError(f"{name} must have batch (4, 3), the source's spin and colour, not {S.batch}; {remedy}")


def checked_momenta(momentum: Any) -> NDArray[np.float64]:
    """One momentum (3,), or a list of them (n, 3)."""
    members = list(momentum) if isinstance(momentum, Iterable) else []
    if members and all(isinstance(member, Iterable) for member in members):
        return np.array([checked_momentum(member) for member in members])[:, :3]
    return np.array(checked_momentum(tuple(members) or momentum)[:3])


def _projected(density: ScalarField, momenta: NDArray[np.float64]) -> NDArray[np.complex128]:
    """The slice sums of exp(-i p.x) times a batch of terms, added up."""
    if momenta.ndim == 2:
        return contract("n->", density, momenta=momenta)
    if momenta.any():
        density = ScalarField.plane_wave(density.lattice, (-momenta).tolist()) * density
    return density.slice_sums().sum(axis=0)


def source_subscripts(batch: tuple[int, ...], at_source: NDArray[np.complex128]) -> tuple[str, bool]:
    """Letters for a meson's batch, and whether the first must be the source's spin."""
    has_spin = at_source.shape != (4, 4) or not np.array_equal(at_source, np.eye(4))
    if has_spin and batch[:1] != (4,):
        raise ValueError(
            f"any source but 'g5' needs the source's spin as the first axis of the batch, which is {batch}; "
            "solve for dilute(noise_source(..., kind=ColorField), spin=True)"
        )
    return string.ascii_uppercase[: len(batch)], has_spin


def meson(
    S1: SpinorField,
    S2: SpinorField | None = None,
    *,
    source: str | ArrayLike = "g5",
    sink: str | ArrayLike = "g5",
    momentum: Momenta = (0, 0, 0),
) -> NDArray[np.complex128]:
    """C(t) = sum_x exp(-i p.x) tr[sink S1(x) source gamma5 S2(x)† gamma5] over global t.

    S2 is by default S1. `source` and `sink` are "1", products such as "gx" or "gtg5", or 4x4 arrays, and get
    no sign or adjoint. p = 2 pi momentum / L, and x counts from the lattice's origin. Each of the three may
    be a list, which adds an axis: (sources, sinks, momenta, t).

    The trace runs over the whole batch, such as (4, 3) or that of noise sources. Unless `source` is "g5", the
    batch's first axis must be the source's spin.
    """
    S1 = checked_propagator("S1", S1, any_batch=True)
    S2 = S1 if S2 is None else checked_propagator("S2", S2, any_batch=True)
    check_compatible(S1, S2)
    if S1.batch != S2.batch:
        raise ValueError(f"S1 and S2 must have the same batch, not {S1.batch} and {S2.batch}")
    at_sink, at_source, momenta = GAMMA5 @ gamma(sink), gamma(source) @ GAMMA5, checked_momenta(momentum)
    require_same(S1.lattice, momentum=momenta, sink=at_sink, source=at_source, batch=S1.batch)
    if S1.batch == (4, 3) and at_sink.ndim == at_source.ndim == 2:
        density = empty(ScalarField, S1.lattice, (3,), "double")
        matrices = np.array([at_sink, at_source])
        kernels.meson(S1.lattice, 3, out=density, forward=S1, backward=S2, matrices=matrices)
        return _projected(density, momenta)
    batch, has_spin = source_subscripts(S1.batch, at_source)
    subscripts = f"d{batch[1:]}ak,gab,c{batch[1:]}bk,hcd->hg" if has_spin else f"{batch}ak,gab,{batch}bk->g"
    operands = S2.conj(), at_sink.reshape(-1, 4, 4), S1, *[at_source.reshape(-1, 4, 4)] * has_spin
    sums = contract(subscripts, *operands, momenta=momenta.reshape(-1, 3))
    return sums.reshape(*at_source.shape[:-2], *at_sink.shape[:-2], *momenta.shape[:-1], sums.shape[-1])


def nucleon(
    up: SpinorField,
    down: SpinorField,
    *,
    momentum: Momenta = (0, 0, 0),
    projector: str | ArrayLike | None = None,
) -> NDArray[np.complex128]:
    """tr[projector <N Nbar>] over global t, for N = eps_abc (u_a^T C gamma5 d_b) u_c and C = gamma_y gamma_t.

    The `projector` is by default (1 + gamma_t) / 2, and the sign makes that positive just after the source.
    With antiperiodic quarks from time t0, the slices t < t0 are reached across the boundary and are
    negative: negate them before rolling the source to t = 0. The propagators have batch (4, 3). As in
    `meson`, lists add axes: (projectors, momenta, t).
    """
    up, down = checked_propagator("up", up), checked_propagator("down", down)
    check_compatible(up, down)
    momenta, matrices = checked_momenta(momentum), None if projector is None else gamma(projector)
    require_same(up.lattice, momentum=momenta, projector=matrices)
    if matrices is None:
        density = empty(ScalarField, up.lattice, (12,), "double")
        kernels.nucleon(up.lattice, 12, out=density, up=up, down=down)
        return _projected(density, momenta)
    operands = *NUCLEON_TENSORS, matrices.reshape(-1, 4, 4), down, up, up
    sums = sum(
        sign
        * contract(
            f"{NUCLEON_SUBSCRIPTS},pCc,{','.join(quarks)}->p", *operands, momenta=momenta.reshape(-1, 3)
        )
        for sign, quarks in NUCLEON_TERMS
    )
    return np.reshape(sums, (*matrices.shape[:-2], *momenta.shape[:-1], up.lattice.shape[0]))
