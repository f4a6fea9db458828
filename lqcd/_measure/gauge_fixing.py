"""Gauge transformations, and fixing to Landau and Coulomb gauge by over-relaxation."""

import math
from typing import TYPE_CHECKING

import numpy as np

from lqcd import _checks
from lqcd._errors import ConvergenceError
from lqcd._fields.matrix import MatrixField
from lqcd._fields.scalar import ScalarField
from lqcd._lattice import BOTH, EVEN, ODD
from lqcd._long_work import LongWork, long_work

if TYPE_CHECKING:
    from lqcd._fields.gauge import GaugeField

DIMENSIONS = {"landau": 4, "coulomb": 3}


def _apply(U: "GaugeField", g: MatrixField) -> "GaugeField":
    out = U._new_links()
    U.lattice._launch("transform_links", 4, out=out._storage, links=U._storage, g=g._storage, drift=U._drift)
    return out


def transformed(U: "GaugeField", g: MatrixField) -> "GaugeField":
    if _checks.instance("g", g, MatrixField).batch:
        raise ValueError(f"g must be one matrix a site, not a batch of {g.batch}; index it, as in g[0]")
    U._check_compatible(g)
    out = _apply(U, g)
    if U.reconstruct < 18 and out._is_compressible(U.precision):
        return out._in_format_of(U)
    return out._stored_as(U.precision, U.reconstruct)


def fix_gauge(
    U: "GaugeField", gauge: str, tol: float, maxiter: int, omega: float | None, progress: bool
) -> "tuple[GaugeField, MatrixField]":
    same = {"gauge": gauge, "tol": tol, "maxiter": maxiter, "omega": omega}
    with long_work(U.lattice, "gauge fixing", progress, unit="sweep", same=same) as work:
        return _relax(U, gauge, tol, maxiter, omega, work)


def _relax(
    U: "GaugeField", gauge: str, tol: float, maxiter: int, omega: float | None, work: LongWork
) -> "tuple[GaugeField, MatrixField]":
    lattice, dimensions = U.lattice, DIMENSIONS[_checks.one_of("gauge", gauge, DIMENSIONS)]
    tol, maxiter = _checks.positive("tol", tol), _checks.integer("maxiter", maxiter, 0)
    omega = 2 / (1 + 1.5 / max(lattice.extents[:dimensions])) if omega is None else omega
    if not 1 <= _checks.real("omega", omega) < 2:
        raise ValueError(f"omega must be at least 1 and less than 2, not {omega}")

    g = MatrixField._empty(lattice, (), "double")
    lattice._launch("fill", out=g._storage, numbers=np.eye(3, dtype=complex))
    members = {"links": U._storage, "g": g._storage, "omega": omega, "dimensions": dimensions}

    def mean(sums: np.ndarray) -> float:
        return float(lattice._sum(sums)[0, 0]) / (3 * lattice.volume)

    def violation() -> tuple[float, float]:
        """Returns that of the worst independent part, and the share of it that the lattice's mean is."""
        if gauge == "landau":
            return mean(lattice._launch("relax_gauge", 1, BOTH, **members)), 1.0
        sites = ScalarField._empty(lattice, (), "double")
        lattice._launch("relax_gauge", 1, BOTH, violations=sites._storage, **members)
        slices = sites.slice_sums().real / (3 * math.prod(lattice.extents[:3]))
        worst = float(slices.max())
        return worst, float(slices.mean()) / worst if worst else 1.0

    def sweep() -> float:
        """Returns the violation that each site had just before its update."""
        even, odd = (lattice._launch("relax_gauge", 1, p, out=g._storage, **members) for p in (EVEN, ODD))
        return mean(even + odd)

    reached, share = violation()
    for _ in range(maxiter if reached >= tol else 0):
        estimate = sweep()
        work.show(violation=estimate)
        if estimate < 4 * tol * share:  # Measuring costs as much as half a sweep, so wait until it may pass.
            reached, share = violation()
            if reached < tol:
                break
    else:
        reached = violation()[0]
    result = _apply(U, g)._in_format_of(U), g if U.precision == "double" else g.convert(precision=U.precision)
    if not reached < tol:
        raise ConvergenceError(
            f"{gauge.title()} gauge fixing reached {reached:.1e} in {maxiter} sweeps, not tol = {tol:g}; "
            "raise maxiter or tol, or go on from the (U, g) in this error's `solution`",
            result,
        )
    return result
