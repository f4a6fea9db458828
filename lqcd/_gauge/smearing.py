"""Stout, APE and HYP smearing."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from lqcd._fields import storage as stored
from lqcd._fields.base import empty_like, storage_of
from lqcd._fields.matrix import MatrixField
from lqcd._gauge.links import L, Links, in_format_of
from lqcd._runtime import checks, kernels
from lqcd._runtime.errors import SingularError
from lqcd._runtime.long_work import long_work
from lqcd._runtime.ranks import global_sum

# For each new link, its pairs of staples: (mu, nu, the item of their sides, the item of their middle).
Recipes = Sequence[Sequence[tuple[int, int, int, int]]]


def _others(*directions: int, dimensions: int = 4) -> list[int]:
    return [nu for nu in range(dimensions) if nu not in directions]


def _ape_recipes(dimensions: int) -> Recipes:
    return [[(mu, nu, nu, mu) for nu in _others(mu, dimensions=dimensions)] for mu in range(dimensions)]


def _hyp_recipes() -> list[Recipes]:
    """Item (mu, nu) is a link along mu. The first level smears it along nu alone, the second avoids nu."""
    item = {pair: i for i, pair in enumerate(itertools.permutations(range(4), 2))}
    return [
        [[(mu, nu, nu, mu)] for mu, nu in item],
        [
            [(mu, rho, item[rho, eta], item[mu, eta]) for rho, eta in itertools.permutations(_others(mu, nu))]
            for mu, nu in item
        ],
        [[(mu, nu, item[nu, mu], item[mu, nu]) for nu in _others(mu)] for mu in range(4)],
    ]


def _project(
    out: L,
    links: L,
    stapled: L,
    recipes: Recipes,
    alpha: float,
    rounding: float,
) -> None:
    lattice, table = links.lattice, np.array(recipes, np.int32)
    sums = kernels.projected_smearing(
        lattice,
        len(table),
        out=out,
        links=links,
        stapled=stapled,
        recipes=table,
        pairs=table.shape[1],
        open_time=links.open_time,
        alpha=alpha,
        uncertainty=rounding,
    )
    if global_sum(lattice, sums).any():
        raise SingularError(
            "a link and its staples add up to a singular matrix, which has no projection onto SU(3); "
            "stout() needs none"
        )


def _repeated(
    U: L,
    step: Callable[[L, L], object],
    steps: int,
    spatial: bool,
    progress: bool,
    **weight: float,
) -> L:
    """Calls step(out, links) over and over. A `spatial` step leaves the time links of `out` unwritten."""
    same = {**weight, "steps": steps, "spatial": spatial}
    with long_work(U.lattice, "smearing", progress, total=steps, unit="step", same=same) as work:
        if not checks.integer("steps", steps, 0):
            return U
        links = U._for_updates()
        for _ in range(steps):
            out = empty_like(links)
            step(out, links)
            if spatial:
                stored.copy(U.lattice, stored.part(storage_of(out), 3), stored.part(storage_of(links), 3))
            links = out
            work.advance()
        return in_format_of(links, U)


def stout(U: L, rho: float, steps: int, spatial: bool, progress: bool) -> L:
    dimensions, rho = 3 if spatial else 4, checks.real("rho", rho)

    def step(out: L, links: L) -> None:
        kernels.stout(
            U.lattice, dimensions, out=out, links=links, rho=rho, drift=U._drift, dimensions=dimensions
        )

    return _repeated(U, step, steps, spatial, progress, rho=rho)


def force_before_stout(force: MatrixField, U: Links, rho: float, spatial: bool) -> MatrixField:
    """The force on U, from that on U.stout(rho, spatial=spatial)."""
    own, motion = empty_like(force), empty_like(force)
    step: dict[str, Any] = {"links": U, "motion": motion, "rho": rho, "dimensions": 3 if spatial else 4}
    kernels.stout_own_force(U.lattice, 4, out=own, force=force, **step)
    del force  # whose memory may serve the result
    total = empty_like(own)
    kernels.stout_staple_force(U.lattice, 4, out=total, earlier=own, **step)
    return total


def ape(U: L, alpha: float, steps: int, spatial: bool, progress: bool) -> L:
    recipes, alpha = _ape_recipes(3 if spatial else 4), checks.real("alpha", alpha)
    return _repeated(
        U,
        lambda out, links: _project(out, links, links, recipes, alpha, U._rounding),
        steps,
        spatial,
        progress,
        alpha=alpha,
    )


def hyp(U: L, alphas: Sequence[float]) -> L:
    weights = [checks.real("each of alphas", a) for a in alphas] if isinstance(alphas, Iterable) else []
    if len(weights) != 3:
        raise ValueError(f"alphas must be three numbers, such as (0.75, 0.6, 0.3), not {alphas!r}")
    with long_work(U.lattice, same={"alphas": weights}):
        level = links = U._for_updates()
        for recipes, alpha in zip(_hyp_recipes(), reversed(weights), strict=True):
            stapled, level = level, empty_like(links, batch=(len(recipes),))
            _project(level, links, stapled, recipes, alpha, U._rounding)
        return in_format_of(level, U)
