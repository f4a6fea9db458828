"""What a solve returns."""

import dataclasses
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Solution:
    """The solution `x`, and how it was reached.

    `residual` is the largest true |b - A x| / |b| in the batch. `history` has the largest running residual
    after each of the `iterations`; for a batch that was solved in parts, both are those of the slowest part.
    """

    x: Any
    iterations: int
    residual: float
    seconds: float
    history: NDArray[np.float64]

    def __repr__(self) -> str:
        cost = f"{self.iterations} iterations, in {self.seconds:.3g} s"
        return f"<Solution: residual {self.residual:.2e} after {cost}>"
