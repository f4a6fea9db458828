"""Stout, APE and HYP smearing."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from lqcd import _checks
from lqcd._errors import SingularError
from lqcd._fields import storage as stored
from lqcd._long_work import long_work

if TYPE_CHECKING:
    from lqcd._fields.gauge import GaugeField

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
    out: "GaugeField",
    links: "GaugeField",
    stapled: "GaugeField",
    recipes: Recipes,
    alpha: float,
    rounding: float,
) -> None:
    lattice, table = links.lattice, np.array(recipes, np.int32)
    fields = {"out": out._storage, "links": links._storage, "stapled": stapled._storage}
    sums = lattice._launch(
        "projected_smearing",
        len(table),
        **fields,
        recipes=table,
        pairs=table.shape[1],
        alpha=alpha,
        uncertainty=rounding,
    )
    if lattice._sum(sums).any():
        raise SingularError(
            "a link and its staples add up to a singular matrix, which has no projection onto SU(3); "
            "stout() needs none"
        )


def _repeated(
    U: "GaugeField",
    step: "Callable[[GaugeField, GaugeField], object]",
    steps: int,
    spatial: bool,
    progress: bool,
    **weight: float,
) -> "GaugeField":
    """Calls step(out, links) over and over. A `spatial` step leaves the time links of `out` unwritten."""
    same = {**weight, "steps": steps, "spatial": spatial}
    with long_work(U.lattice, "smearing", progress, total=steps, unit="step", same=same) as work:
        if not _checks.integer("steps", steps, 0):
            return U
        links = U._for_updates()
        for _ in range(steps):
            out = links._like()
            step(out, links)
            if spatial:
                stored.copy(U.lattice, stored.part(out._storage, 3), stored.part(links._storage, 3))
            links = out
            work.advance()
        return links._in_format_of(U)


def stout(U: "GaugeField", rho: float, steps: int, spatial: bool, progress: bool) -> "GaugeField":
    dimensions, rho = 3 if spatial else 4, _checks.real("rho", rho)

    def step(out: "GaugeField", links: "GaugeField") -> None:
        U.lattice._launch(
            "stout",
            dimensions,
            out=out._storage,
            links=links._storage,
            rho=rho,
            drift=U._drift,
            dimensions=dimensions,
        )

    return _repeated(U, step, steps, spatial, progress, rho=rho)


def ape(U: "GaugeField", alpha: float, steps: int, spatial: bool, progress: bool) -> "GaugeField":
    recipes, alpha = _ape_recipes(3 if spatial else 4), _checks.real("alpha", alpha)
    return _repeated(
        U,
        lambda out, links: _project(out, links, links, recipes, alpha, U._rounding),
        steps,
        spatial,
        progress,
        alpha=alpha,
    )


def hyp(U: "GaugeField", alphas: Sequence[float]) -> "GaugeField":
    weights = [_checks.real("each of alphas", a) for a in alphas] if isinstance(alphas, Iterable) else []
    if len(weights) != 3:
        raise ValueError(f"alphas must be three numbers, such as (0.75, 0.6, 0.3), not {alphas!r}")
    with long_work(U.lattice, same={"alphas": weights}):
        level = links = U._for_updates()
        for recipes, alpha in zip(_hyp_recipes(), reversed(weights), strict=True):
            stapled, level = level, links._like(batch=(len(recipes),))
            _project(level, links, stapled, recipes, alpha, U._rounding)
        return level._in_format_of(U)
