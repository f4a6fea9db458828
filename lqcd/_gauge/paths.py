"""Products of links along paths, whose steps are +-(mu + 1)."""

from collections.abc import Iterable, Sequence
from typing import Any

from lqcd._fields.base import empty
from lqcd._fields.matrix import MatrixField
from lqcd._gauge.links import Links
from lqcd._runtime import checks, kernels
from lqcd._runtime.long_work import long_work


def checked_steps(path: Any) -> tuple[int, ...]:
    if not isinstance(path, Iterable):
        raise TypeError(f"a path is a tuple of steps, such as (1, 2, -1, -2), not {path!r}")
    steps = tuple(checks.integer("a step", step) for step in path)
    if not all(1 <= abs(step) <= 4 for step in steps):
        raise ValueError(f"a path has steps out of +-1, +-2, +-3 and +-4, unlike {steps}")
    return steps


def walk(
    U: Links,
    steps: Sequence[int],
    tail: MatrixField | None,
    force: MatrixField | None = None,
    coefficient: float = 0,
) -> MatrixField:
    """Runs prepend_link for each step, from the last to the first."""
    for step in reversed(steps):
        path = empty(MatrixField, U.lattice, (), U.precision)
        mu, way = abs(step) - 1, 1 if step > 0 else -1
        kernels.prepend_link(
            U.lattice, out=path, force=force, links=U, tail=tail, mu=mu, step=way, coefficient=coefficient
        )
        tail = path
    return path


def product_along(U: Links, path: Sequence[int]) -> MatrixField:
    with long_work(U.lattice, same={"steps": path}):
        steps = checked_steps(path)
        return walk(U, steps, None) if steps else MatrixField.identity(U.lattice, precision=U.precision)
