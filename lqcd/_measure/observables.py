"""Loops of links, the energy and the topological charge."""

import math
from typing import TYPE_CHECKING

from lqcd import _checks, _core
from lqcd._fields.matrix import MatrixField
from lqcd._fields.scalar import ScalarField
from lqcd._lattice import BOTH
from lqcd._long_work import long_work

if TYPE_CHECKING:
    from lqcd._fields.gauge import GaugeField


def rectangle(U: "GaugeField") -> float:
    lattice = U.lattice
    return float(
        lattice._sum(lattice._launch("rectangle", 4, links=U._storage)).sum() / (36 * lattice.volume)
    )


def polyakov_loop(U: "GaugeField") -> complex:
    lattice = U.lattice
    slices, *space = lattice.local_shape
    in_block = MatrixField._empty(lattice, (), "double")
    lattice._launch("time_lines", 1, BOTH, math.prod(space) // 2, out=in_block._storage, links=U._storage)
    loop = in_block
    for _ in range(lattice.grid[3] - 1):
        loop = in_block @ loop.shift(3, slices)
    return loop.trace().sum() / (3 * lattice.volume)


def _line(links: MatrixField, mu: int, length: int) -> MatrixField:
    """The product of `length` links along mu from each site."""
    line = link = links[mu]
    for _ in range(length - 1):
        line = link @ line.shift(mu)
    return line


def wilson_loop(U: "GaugeField", r: int, t: int) -> float:
    lattice = U.lattice
    with long_work(lattice, same={"r": r, "t": t}):
        r = _checks.integer("the loop's width r", r, 1, min(lattice.extents[:3]))
        t = _checks.integer("the loop's duration t", t, 1, lattice.extents[3])
        links = U._for_updates()._matrices()
        upward, total = _line(links, 3, t), 0.0
        for mu in range(3):
            across = _line(links, mu, r)
            total += (across @ upward.shift(mu, r))._products(upward @ across.shift(3, t))[0]
        return float(total / (9 * lattice.volume))


def energy_and_charge(U: "GaugeField", **outputs: _core.Field) -> tuple[float, float]:
    lattice = U.lattice
    strength = U._field_strength("double" if U.precision == "double" else "single", 10)
    energy, charge = lattice._sum(
        lattice._launch("energy_and_charge", strength=strength._storage, **outputs)
    )[0]
    return float(energy / lattice.volume), float(charge)


def densities(U: "GaugeField") -> tuple[ScalarField, ScalarField]:
    energy, charge = (ScalarField._empty(U.lattice, (), U.precision) for _ in range(2))
    energy_and_charge(U, energy=energy._storage, charge=charge._storage)
    return energy, charge
