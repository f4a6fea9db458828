"""Loops of links, the energy and the topological charge."""

import math

from lqcd._fields.base import empty
from lqcd._fields.batched import products
from lqcd._fields.matrix import MatrixField
from lqcd._fields.scalar import ScalarField
from lqcd._fields.storage import working_precision
from lqcd._gauge.links import Links, as_matrices, field_strength_as
from lqcd._runtime import checks, core, kernels
from lqcd._runtime.lattice import BOTH
from lqcd._runtime.long_work import long_work
from lqcd._runtime.ranks import global_sum


def rectangle(U: Links) -> float:
    lattice = U.lattice
    return float(global_sum(lattice, kernels.rectangle(lattice, 4, links=U)).sum() / (36 * lattice.volume))


def polyakov_loop(U: Links) -> complex:
    lattice = U.lattice
    slices, *space = lattice.local_shape
    in_block = empty(MatrixField, lattice, (), "double")
    kernels.time_lines(lattice, 1, BOTH, math.prod(space) // 2, out=in_block, links=U)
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


def wilson_loop(U: Links, r: int, t: int) -> float:
    lattice = U.lattice
    with long_work(lattice, same={"r": r, "t": t}):
        r = checks.integer("the loop's width r", r, 1, min(lattice.extents[:3]))
        t = checks.integer("the loop's duration t", t, 1, lattice.extents[3])
        links = as_matrices(U._for_updates())
        upward, total = _line(links, 3, t), 0.0
        for mu in range(3):
            across = _line(links, mu, r)
            total += products(across @ upward.shift(mu, r), upward @ across.shift(3, t))[0]
        return float(total / (9 * lattice.volume))


def energy_and_charge(
    U: Links, energies: ScalarField | None = None, charges: ScalarField | None = None
) -> tuple[float, float]:
    lattice = U.lattice
    strength = field_strength_as(U, working_precision(U.precision), core.ALGEBRA_REALS)
    energy, charge = global_sum(
        lattice, kernels.energy_and_charge(lattice, strength=strength, energy=energies, charge=charges)
    )[0]
    return float(energy / lattice.volume), float(charge)


def densities(U: Links) -> tuple[ScalarField, ScalarField]:
    energy, charge = (empty(ScalarField, U.lattice, (), U.precision) for _ in range(2))
    energy_and_charge(U, energy, charge)
    return energy, charge
