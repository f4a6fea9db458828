"""The energy of the momenta."""

from typing import Any, Protocol

import numpy as np

from lqcd._ensembles.term import checked_algebra
from lqcd._fields.batched import products
from lqcd._fields.matrix import MatrixField
from lqcd._fields.scalar import ScalarField
from lqcd._runtime import checks
from lqcd._runtime.lattice import Lattice
from lqcd._runtime.random import Random


class Kinetic(Protocol):
    """An energy T(P) = T(-P) that does not depend on the links. They move by dU/dtau = velocity(P) U."""

    def momenta(self, lattice: Lattice, rng: Random) -> MatrixField:
        """Traceless anti-Hermitian matrices of batch (4,), drawn with the weight exp(-T)."""

    def energy(self, momenta: MatrixField) -> float:
        """T, the same on every rank."""

    def velocity(self, momenta: MatrixField) -> MatrixField:
        """The V with dT = 2 Re <V, dP>."""


class _Plain:
    """T = -tr P²."""

    def momenta(self, lattice: Lattice, rng: Random) -> MatrixField:
        return MatrixField.momenta(lattice, rng)

    def energy(self, momenta: MatrixField) -> float:
        return momenta.norm2()

    def velocity(self, momenta: MatrixField) -> MatrixField:
        return momenta


class FourierAcceleration:
    """A kinetic term for `HMC` under which long waves move faster: T = <P, G P>.

    G = (16 + mass²) / (p² + mass²), with the lattice momentum p² = sum 4 sin²(p_mu / 2). So the shortest
    waves move as with -tr P², and a large `mass` gives that term back.
    """

    def __init__(self, mass: float) -> None:
        self._mass = checks.positive("mass", mass)
        self._speeds: ScalarField | None = None

    def __repr__(self) -> str:
        return f"FourierAcceleration(mass={self._mass})"

    def _speeds_on(self, lattice: Lattice) -> ScalarField:
        """G, in momentum space."""
        if self._speeds is None or self._speeds.lattice != lattice:
            phases = (
                (2j * np.pi / length * ScalarField.coordinate(lattice, mu)).exp()
                for mu, length in enumerate(lattice.extents)
            )
            squared: Any = sum(2 - 2 * phase.real for phase in phases)
            self._speeds = (16 + self._mass**2) / (squared + self._mass**2)
        return self._speeds

    @staticmethod
    def _filtered(weights: ScalarField, momenta: MatrixField) -> MatrixField:
        return (weights * momenta.fft()).ifft().traceless_antihermitian()

    def momenta(self, lattice: Lattice, rng: Random | int) -> MatrixField:
        """Draws P with the weight exp(-T)."""
        return self._filtered(self._speeds_on(lattice) ** -0.5, MatrixField.momenta(lattice, rng))

    def energy(self, momenta: MatrixField) -> float:
        """T."""
        return float(products(momenta, self.velocity(momenta))[..., 0].sum())

    def velocity(self, momenta: MatrixField) -> MatrixField:
        """G P, along which the links move."""
        lattice = checks.instance("momenta", momenta, MatrixField).lattice
        return self._filtered(self._speeds_on(lattice).convert(precision=momenta.precision), momenta)


def checked_kinetic(kinetic: Any) -> Kinetic:
    if kinetic is None:
        return _Plain()
    if isinstance(kinetic, type) or not all(
        callable(getattr(kinetic, name, None)) for name in ("momenta", "energy", "velocity")
    ):
        raise TypeError(
            "kinetic must be an object with the methods momenta, energy and velocity, such as "
            f"FourierAcceleration(1.0), but got {kinetic!r}"
        )
    return kinetic


def draw_momenta(kinetic: Kinetic, lattice: Lattice, rng: Random) -> MatrixField:
    return checked_algebra(f"{type(kinetic).__name__}.momenta", kinetic.momenta(lattice, rng), lattice)


def velocity_of(kinetic: Kinetic, momenta: MatrixField) -> MatrixField:
    return checked_algebra(f"{type(kinetic).__name__}.velocity", kinetic.velocity(momenta), momenta.lattice)
