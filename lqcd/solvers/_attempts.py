"""Which precision a solve iterates in, and what it tries after a stall."""

import math
from typing import NamedTuple

from lqcd._operators.operator import Operator, has_sloppy_forms
from lqcd._runtime import checks
from lqcd._runtime.lattice import on_cpu

LADDER = ("half", "single", "double")
# How far the residual falls between reliable updates.
UPDATE_FACTOR = {"half": 0.1, "single": 1e-3, "double": 0.0}
QUICK_UPDATE_FACTOR = {("cg", "half"): 1e-2}  # the same, where that takes few iterations
# Iterations without progress before the next attempt takes over. CG's residual can rest for long.
PATIENCE = {"cg": 2000, "bicgstab": 300, "gcr": 300}
# The sites of a rank from which each inner precision repays its conversions and extra kernels.
MIXING_PAYS = {"cpu": {"single": 8**4}, "cuda": {"half": 12**4, "single": 8**3 * 16}}


class Attempt(NamedTuple):
    method: str
    sloppy: str
    patience: int = 0  # 0 never gives up

    @property
    def update_factors(self) -> tuple[float, float]:
        usual = UPDATE_FACTOR[self.sloppy]
        return usual, QUICK_UPDATE_FACTOR.get((self.method, self.sloppy), usual)


def checked_sloppy(sloppy: str | None) -> str | None:
    return checks.one_of("sloppy", sloppy, ("auto", None, *LADDER))


def inner_precision(op: Operator, precision: str, sloppy: str | None) -> str:
    """What a user's `sloppy` means for a source of that precision."""
    if checked_sloppy(sloppy) == "auto":
        thresholds = MIXING_PAYS["cpu" if on_cpu(op.lattice) else "cuda"] if has_sloppy_forms(op) else {}
        sites = math.prod(op.lattice.local_shape)
        sloppy = next((inner for inner, least in thresholds.items() if sites >= least), None)
    return min(sloppy or precision, precision, key=LADDER.index)


def escalation(methods: tuple[str, ...], sloppy: str, precision: str) -> list[Attempt]:
    """The methods in turn, then the last in each higher precision. The final attempt never gives up."""
    higher = LADDER[LADDER.index(sloppy) + 1 : LADDER.index(precision) + 1]
    *earlier, last = [(method, sloppy) for method in methods] + [(methods[-1], inner) for inner in higher]
    return [*(Attempt(method, inner, PATIENCE[method]) for method, inner in earlier), Attempt(*last)]
