"""Sources for quark propagators."""

from collections.abc import Sequence

from lqcd._fields.base import empty, storage_of
from lqcd._fields.batched import checked_batch
from lqcd._fields.scalar import ScalarField, checked_momentum, checked_slice
from lqcd._fields.spinor import SpinorField
from lqcd._runtime import checks, core, kernels
from lqcd._runtime.lattice import EVEN, Lattice, block_of
from lqcd._runtime.random import Random
from lqcd._runtime.ranks import random_key, require_same


def _blank(lattice: Lattice, doublet: bool, precision: str) -> tuple[SpinorField, list[core.Field]]:
    """A source of zeros, and for each flavour its 12 columns that keep that flavour."""
    source = SpinorField.zeros(lattice, (2, 4, 3, 2) if doublet else (4, 3), precision=precision)
    own, flavours = storage_of(source), 2 if doublet else 1
    return source, [own.part(25 * flavour, 12, flavours, own.parity) for flavour in range(flavours)]


def point_source(
    lattice: Lattice, site: Sequence[int] = (0, 0, 0, 0), *, doublet: bool = False, precision: str = "double"
) -> SpinorField:
    """1 at `site` (x, y, z, t), with batch (4, 3): the source's spin and colour.

    For a `doublet` the batch is (2, 4, 3, 2), the source's flavour first.
    """
    extents = checks.instance("lattice", lattice, Lattice).extents
    site = checks.four("site", site)
    require_same(lattice, site=site, doublet=doublet, precision=precision)
    place = [
        checks.integer(f"the site's {name}", c, 0, n - 1)
        for name, c, n in zip("xyzt", site, extents, strict=True)
    ]
    source, diagonal = _blank(lattice, doublet, precision)
    local = [c - origin for c, origin in zip(place, block_of(lattice).origin, strict=True)]
    if all(0 <= c < n for c, n in zip(local, block_of(lattice).extents, strict=True)):
        for columns in diagonal:
            kernels.point_source(lattice, 12, EVEN, 1, out=columns, local=local)
    return source


def wall_source(
    lattice: Lattice,
    t: int,
    momentum: Sequence[float] = (0, 0, 0),
    *,
    doublet: bool = False,
    precision: str = "double",
) -> SpinorField:
    """exp(+i p.x) on time slice `t`, with p = 2 pi momentum / L, and the batch of `point_source`.

    It is not gauge covariant, so fix the links to Coulomb gauge first.
    """
    require_same(
        checks.instance("lattice", lattice, Lattice),
        t=t,
        momentum=momentum,
        doublet=doublet,
        precision=precision,
    )
    wave = ScalarField.plane_wave(lattice, checked_momentum(momentum), checks.integer("the time slice t", t))
    source, diagonal = _blank(lattice, doublet, precision)
    for columns in diagonal:
        kernels.diagonal_spinors(lattice, 12, out=columns, source=wave)
    return source


def noise_source(
    lattice: Lattice,
    rng: Random | int,
    t: int | None = None,
    batch: int | Sequence[int] = (),
    *,
    precision: str = "double",
) -> SpinorField:
    """Z2 x Z2 noise: each component is (+-1 +- i) / sqrt(2), on time slice `t` or else on every site."""
    require_same(checks.instance("lattice", lattice, Lattice), t=t, batch=batch, precision=precision)
    where, source = checked_slice(lattice, t), empty(SpinorField, lattice, checked_batch(batch), precision)
    own = storage_of(source)
    kernels.z2_noise(lattice, own.items, out=own, key=random_key(lattice, rng), t=where)
    return source
