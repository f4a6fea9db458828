"""Moving a field along a direction."""

from collections.abc import Sequence

from lqcd._fields.base import F, empty_like
from lqcd._fields.boundary import PERIODIC, Boundary, winding_factor
from lqcd._runtime import checks, core, kernels
from lqcd._runtime.lattice import BOTH, block_of
from lqcd._runtime.ranks import require_same


def shifted(field: F, mu: int, steps: int, boundary: Boundary = PERIODIC) -> F:
    """The value at x + steps * mu, as a new field. Collective."""
    lattice, mu = field.lattice, checks.integer("mu", mu, 0, 3)
    if lattice.grid[mu] > 1:  # along other directions the ranks need not wait for each other
        require_same(lattice, mu=mu, steps=steps, boundary=boundary[mu])
    sign = 1 if checks.integer("steps", steps) > 0 else -1
    windings, remaining = divmod(abs(int(steps)), lattice.extents[mu])
    if windings or not remaining:
        field = field * winding_factor(boundary[mu], sign * windings)  # type: ignore[operator, assignment]
    while remaining:
        distance = min(remaining, block_of(lattice).core.sub_lattice[mu], core.MAX_GHOST_DEPTH)
        source, remaining = field._storage, remaining - distance
        parity = BOTH if source.parity == BOTH else (source.parity + distance) % 2
        field = empty_like(field, parity=parity)
        kernels.shift(
            lattice,
            source.items,
            parity,
            out=field,
            source=source,
            mu=mu,
            steps=sign * distance,
            boundary=boundary,
            ghost_directions=1 << mu,
            ghost_depth=distance,
        )
    return field


def shifted_by(field: F, offset: Sequence[int]) -> F:
    """The value at x + offset, on a periodic lattice. For no offset it is the field itself. Collective."""
    for mu, steps in enumerate(offset):
        field = shifted(field, mu, steps) if steps else field
    return field
