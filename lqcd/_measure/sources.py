"""Sources for quark propagators."""

from collections.abc import Sequence

from lqcd import _checks
from lqcd._fields.spinor import SpinorField
from lqcd._lattice import EVEN, Lattice


def point_source(
    lattice: Lattice, site: Sequence[int] = (0, 0, 0, 0), *, doublet: bool = False, precision: str = "double"
) -> SpinorField:
    """1 at `site` (x, y, z, t), with batch (4, 3): the source's spin and colour.

    For a `doublet` the batch is (2, 4, 3, 2), the source's flavour first.
    """
    extents = _checks.instance("lattice", lattice, Lattice).extents
    place = [
        _checks.integer(f"the site's {name}", c, 0, n - 1)
        for name, c, n in zip("xyzt", _checks.four("site", site), extents, strict=True)
    ]
    source = SpinorField.zeros(lattice, (2, 4, 3, 2) if doublet else (4, 3), precision=precision)
    local = [c - origin for c, origin in zip(place, lattice._origin, strict=True)]
    if all(0 <= c < n for c, n in zip(local, lattice._local, strict=True)):
        for flavour in range(1 + doublet):
            columns = source._storage.part(25 * flavour, 12, 1 + doublet, source._storage.parity)
            lattice._launch("point_source", 12, EVEN, 1, out=columns, local=local)
    return source
