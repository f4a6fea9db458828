"""Matrices along s, and the steps by which csrc/site/sweep.h applies them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lqcd._runtime.errors import SingularError

Numbers = NDArray[np.complex128]

WORST_CONDITION = 1e13
MOST_GROWTH = 1e4  # of a rounding error, on its way through the slices


class Bidiagonal(NamedTuple):
    """own + neighbour L, with a number of each for every row s.

    L psi(s) = P+ psi(s - 1) + P- psi(s + 1), times -mass across the ends.
    """

    own: Numbers
    neighbour: Numbers
    mass: float

    def unit(self) -> "Bidiagonal":
        """The unit matrix of the same size."""
        return Bidiagonal(np.ones_like(self.own), np.zeros_like(self.own), self.mass)

    def dense(self) -> Numbers:
        """For each chirality, the matrix (s, s')."""
        size = self.own.size
        below = np.eye(size, k=-1) - self.mass * np.eye(size, k=size - 1)
        return np.diag(self.own) + self.neighbour[:, None] * np.stack([below, below.T])

    def check_invertible(self, name: str) -> None:
        largest, *_, smallest = np.linalg.svd(self.dense(), compute_uv=False).T
        if not (WORST_CONDITION * smallest > largest).all():
            raise SingularError(f"{name} is singular; change M5, b5, c5 or the mass")
        growth = 1.0
        for own, neighbour in 2 * list(zip(np.abs(self.own), np.abs(self.neighbour), strict=True)):
            if growth * neighbour >= MOST_GROWTH**2 * own:
                raise SingularError(
                    f"{name} is too near singular to be inverted slice by slice: its diagonal is smaller "
                    "than its other entries; choose M5 below 4, and b5 larger than |c5|"
                )
            growth = max(growth * neighbour / own, 1)


class Sweep(NamedTuple):
    """The matrix numerator denominator⁻¹."""

    numerator: Bidiagonal
    denominator: Bidiagonal

    @property
    def is_one(self) -> bool:
        return np.array_equal(self.numerator[:2], self.denominator[:2])

    def steps(self, dagger: bool) -> Numbers:
        """(chirality, step, coefficient). The number h that is carried along is denominator⁻¹ in."""
        above, below = self
        carry, gain = -below.neighbour / below.own, 1 / below.own
        mix, direct = above.neighbour + above.own * carry, above.own * gain
        closure = -below.mass / (1 + below.mass * carry.prod())
        # The adjoint goes the other way, and what came out of h now goes into it.
        first = (
            np.transpose([carry, mix, gain, direct])[::-1]
            if dagger
            else np.transpose([carry, gain, mix, direct])
        )
        table = np.array([[*steps, [closure, 0, 0, 0]] for steps in (first, first[::-1])])
        return table.conj() if dagger else table
