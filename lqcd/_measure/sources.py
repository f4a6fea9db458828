"""Sources for quark propagators."""

import math
import string
from collections.abc import Sequence
from typing import Any

import numpy as np

from lqcd._expressions.einsum import einsum
from lqcd._fields.base import empty, storage_of
from lqcd._fields.batched import checked_batch, on_all_sites
from lqcd._fields.color import ColorField
from lqcd._fields.gathering import checked_site, local_site
from lqcd._fields.scalar import ScalarField, checked_momentum, checked_slice
from lqcd._fields.slices import scale_slices
from lqcd._fields.space import Space
from lqcd._fields.spinor import SpinorField
from lqcd._fields.vector import VectorField
from lqcd._runtime import checks, core, kernels
from lqcd._runtime.lattice import EVEN, Lattice
from lqcd._runtime.random import Random
from lqcd._runtime.ranks import random_key, require_same

Kind = type[VectorField]


def checked_kind(kind: Kind) -> Kind:
    if kind not in (SpinorField, ColorField):
        raise TypeError(f"kind must be lqcd.SpinorField or lqcd.ColorField, not {kind!r}")
    return kind


def _check_alike(lattice: Lattice, kind: Kind, **arguments: object) -> None:
    """What every source checks first. Collective."""
    require_same(checks.instance("lattice", lattice, Lattice), kind=repr(kind), **arguments)
    checked_kind(kind)


def _blank(lattice: Lattice, kind: Kind, doublet: bool, precision: str) -> tuple[Any, list[core.Field]]:
    """A source of zeros, and for each flavour its columns that keep that flavour."""
    shape = Space(lattice, kind).site_shape
    source = kind.zeros(lattice, (2, *shape, 2) if doublet else shape, precision=precision)
    own, columns, flavours = storage_of(source), math.prod(shape), 2 if doublet else 1
    return source, [own.part((2 * columns + 1) * f, columns, flavours, own.parity) for f in range(flavours)]


def _diagonal(profile: ScalarField, kind: Kind, doublet: bool, precision: str) -> Any:
    """The profile times the unit matrix in spin, colour and flavour."""
    source, diagonal = _blank(profile.lattice, kind, doublet, precision)
    for columns in diagonal:
        kernels.diagonal(profile.lattice, columns.items, out=columns, source=profile)
    return source


def point_source(
    lattice: Lattice,
    site: Sequence[int] = (0, 0, 0, 0),
    *,
    doublet: bool = False,
    precision: str = "double",
    kind: Kind = SpinorField,
) -> Any:
    """1 at `site` (x, y, z, t), with batch (4, 3): the source's spin and colour.

    For a `doublet` the batch is (2, 4, 3, 2), the source's flavour first. With `kind=ColorField` it is (3,).
    """
    site = checks.four("site", site)
    _check_alike(lattice, kind, site=site, doublet=doublet, precision=precision)
    local = local_site(lattice, checked_site(lattice, site))
    source, diagonal = _blank(lattice, kind, doublet, precision)
    if local is not None:
        for columns in diagonal:
            kernels.point_source(lattice, columns.items, EVEN, 1, out=columns, local=local)
    return source


def wall_source(
    lattice: Lattice,
    t: int,
    momentum: Sequence[float] = (0, 0, 0),
    *,
    doublet: bool = False,
    precision: str = "double",
    kind: Kind = SpinorField,
) -> Any:
    """exp(+i p.x) on time slice `t`, with p = 2 pi momentum / L, and the batch of `point_source`.

    It is not gauge covariant, so fix the links to Coulomb gauge first.
    """
    _check_alike(lattice, kind, t=t, momentum=momentum, doublet=doublet, precision=precision)
    wave = ScalarField.plane_wave(lattice, checked_momentum(momentum), checks.integer("the time slice t", t))
    return _diagonal(wave, kind, doublet, precision)


def volume_source(
    lattice: Lattice,
    momentum: Sequence[float],
    *,
    doublet: bool = False,
    precision: str = "double",
    kind: Kind = SpinorField,
) -> Any:
    """exp(+i p.x) on every site, with p = 2 pi momentum / L, and the batch of `point_source`.

    `momentum` is (n_x, n_y, n_z, n_t), where n_t is a half-integer for quarks that are antiperiodic in time.
    Fix the links to Landau gauge first.
    """
    _check_alike(lattice, kind, momentum=momentum, doublet=doublet, precision=precision)
    return _diagonal(
        ScalarField.plane_wave(lattice, checked_momentum(momentum, (4,))), kind, doublet, precision
    )


def noise_source(
    lattice: Lattice,
    rng: Random | int,
    t: int | None = None,
    batch: int | Sequence[int] = (),
    *,
    precision: str = "double",
    kind: Kind = SpinorField,
) -> Any:
    """Z2 x Z2 noise: each component is (+-1 +- i) / sqrt(2), on time slice `t` or else on every site."""
    _check_alike(lattice, kind, t=t, batch=batch, precision=precision)
    where, source = checked_slice(lattice, t), empty(kind, lattice, checked_batch(batch), precision)
    own = storage_of(source)
    kernels.z2_noise(lattice, own.items, out=own, key=random_key(lattice, rng), t=where)
    return source


def dilute(
    source: VectorField, *, spin: bool = False, color: bool = False, time: int = 1, parity: bool = False
) -> Any:
    """Cuts a source into parts that add up to it. Each choice puts an axis before its batch, in this order.

    `spin` and `color` keep one component in each part. With `time=n`, part i has the slices with t % n = i.
    `parity` gives the even and the odd sites. For a ColorField, `spin` gives four spinors that each hold the
    same noise in one spin, as the one-end trick needs for any source but "g5".
    """
    if not isinstance(source, SpinorField | ColorField):
        raise TypeError(f"source must be a SpinorField or a ColorField, not {type(source).__name__}")
    lattice = source.lattice
    kind: Kind = type(source)
    require_same(lattice, spin=spin, color=color, time=time, parity=parity)
    time = checks.integer("time", time, 1, lattice.extents[3])
    parts: Any = kind.stack([source.even, source.odd]) if parity else on_all_sites(source).copy()
    if time > 1:
        parts = parts.stack([parts] * time)
        chosen = np.arange(lattice.extents[3]) % time == np.arange(time)[:, None]
        scale_slices(parts, np.expand_dims(chosen, tuple(range(1, len(parts.batch)))))
    batch, own_spin = string.ascii_uppercase[: len(parts.batch)], "s" * (kind is SpinorField)
    if color:
        parts = einsum(f"kc,{batch}{own_spin}c->k{batch}{own_spin}c", np.eye(3), parts, kind=kind)
        batch = "k" + batch
    if spin:
        parts = einsum(f"as,{batch}{own_spin}c->a{batch}sc", np.eye(4), parts, kind=SpinorField)
    return parts
