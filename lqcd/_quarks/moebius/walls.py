"""The way between four-dimensional quarks and five-dimensional fields, whose last batch axis is s."""

from collections.abc import Sequence

import numpy as np

from lqcd._fields.gamma import gamma
from lqcd._fields.spinor import SpinorField
from lqcd._operators.operator import Operator

PLUS, MINUS = (np.eye(4) + gamma("g5")) / 2, (np.eye(4) - gamma("g5")) / 2


def on_walls(eta: SpinorField, hop: Operator, M5: float, c5: Sequence[complex]) -> SpinorField:
    """(1 - c5 D_W) on the field that is P+ eta at s = 0 and P- eta at s = Ls - 1."""
    walls = []
    for s, projector in ((0, PLUS), (-1, MINUS)):
        half, c = eta.gamma(projector), c5[s]
        wall = (1 - c * (4 - M5)) * half + c / 2 * (hop @ half)
        walls.append(wall[..., None] * np.eye(len(c5))[s])
    return walls[0] + walls[1]


def quark_at(psi: SpinorField, cut: int) -> SpinorField:
    """P+ psi(cut - 1) + P- psi(cut). The ends, at cut = 0, hold the physical quark."""
    return psi[..., cut - 1].gamma(PLUS) + psi[..., cut].gamma(MINUS)
