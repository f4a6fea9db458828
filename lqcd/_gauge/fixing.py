"""Gauge transformations, and fixing to Landau and Coulomb gauge by over-relaxation."""

import functools
import math

import numpy as np

from lqcd._fields.base import check_compatible, empty
from lqcd._fields.matrix import MatrixField
from lqcd._fields.scalar import ScalarField
from lqcd._gauge.links import L, in_format_of, is_compressible, stored_as
from lqcd._runtime import checks, kernels
from lqcd._runtime.errors import ConvergenceError
from lqcd._runtime.lattice import BOTH, EVEN, ODD
from lqcd._runtime.long_work import LongWork, long_work
from lqcd._runtime.ranks import global_sum

DIMENSIONS = {"landau": 4, "coulomb": 3}


def _apply(U: L, g: MatrixField) -> L:
    out = U._new_links()
    kernels.transform_links(U.lattice, 4, out=out, links=U, g=g, drift=U._drift)
    return out


def check_transformation(g: MatrixField) -> None:
    if checks.instance("g", g, MatrixField).batch:
        raise ValueError(f"g must be one matrix a site, not a batch of {g.batch}; index it, as in g[0]")


def transformed(U: L, g: MatrixField) -> L:
    check_transformation(g)
    check_compatible(U, g)
    out = _apply(U, g)
    if U.reconstruct < 18 and is_compressible(out, U.precision):
        return in_format_of(out, U)
    return stored_as(out, U.precision, U.reconstruct)


def fix_gauge(
    U: L, gauge: str, tol: float, maxiter: int, omega: float | None, progress: bool
) -> tuple[L, MatrixField]:
    same = {"gauge": gauge, "tol": tol, "maxiter": maxiter, "omega": omega}
    with long_work(U.lattice, "gauge fixing", progress, unit="sweep", same=same) as work:
        return _relax(U, gauge, tol, maxiter, omega, work)


def _relax(
    U: L, gauge: str, tol: float, maxiter: int, omega: float | None, work: LongWork
) -> tuple[L, MatrixField]:
    lattice, dimensions = U.lattice, DIMENSIONS[checks.one_of("gauge", gauge, DIMENSIONS)]
    tol, maxiter = checks.positive("tol", tol), checks.integer("maxiter", maxiter, 0)
    omega = 2 / (1 + 1.5 / max(lattice.extents[:dimensions])) if omega is None else omega
    if not 1 <= checks.real("omega", omega) < 2:
        raise ValueError(f"omega must be at least 1 and less than 2, not {omega}")

    g = MatrixField.identity(lattice)
    relax = functools.partial(kernels.relax_gauge, links=U, g=g, omega=omega, dimensions=dimensions)

    def mean(sums: np.ndarray) -> float:
        return float(global_sum(lattice, sums)[0, 0]) / (3 * lattice.volume)

    def violation() -> tuple[float, float]:
        """Returns that of the worst independent part, and the share of it that the lattice's mean is."""
        if gauge == "landau":
            return mean(relax(lattice, 1, BOTH)), 1.0
        sites = empty(ScalarField, lattice, (), "double")
        relax(lattice, 1, BOTH, violations=sites)
        slices = sites.slice_sums().real / (3 * math.prod(lattice.extents[:3]))
        worst = float(slices.max())
        return worst, float(slices.mean()) / worst if worst else 1.0

    def sweep() -> float:
        """Returns the violation that each site had just before its update."""
        even, odd = (relax(lattice, 1, p, out=g) for p in (EVEN, ODD))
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
    result = in_format_of(_apply(U, g), U), g if U.precision == "double" else g.convert(precision=U.precision)
    if not reached < tol:
        raise ConvergenceError(
            f"{gauge.title()} gauge fixing reached {reached:.1e} in {maxiter} sweeps, not tol = {tol:g}; "
            "raise maxiter or tol, or go on from the (U, g) in this error's `solution`",
            result,
        )
    return result
