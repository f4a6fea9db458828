"""The even-odd system that a domain-wall solve works on."""

from lqcd._fields.base import empty_like
from lqcd._fields.batched import view
from lqcd._fields.vector import VectorField
from lqcd._quarks.even_odd import INVERSE, LOCAL, EvenSites
from lqcd._quarks.moebius.matrix import DomainWallMatrix
from lqcd._runtime.lattice import EVEN


class InverseOnTheRight(EvenSites):
    """Solves for A x, with the even-odd operator of M A⁻¹: 1 - H B A⁻¹ H B A⁻¹ / 4.

    Its adjoint needs no pass beside its two hops, and its residual is that of the whole system.
    """

    def __init__(self, whole: DomainWallMatrix) -> None:
        super().__init__(whole)
        self._rescaled = EvenSites(whole.over_A)
        self.op = self._rescaled.op

    def prepare(self, x: VectorField, b: VectorField) -> tuple[VectorField, VectorField]:
        even, source = self._rescaled.prepare(x, b)
        self._unknown = self._combine(empty_like(even), local=(1, LOCAL, even))
        return self._unknown, source

    def reconstruct(self, x: VectorField, b: VectorField) -> None:
        self._combine(view(x, parity=EVEN), local=(1, INVERSE, self._unknown))
        super().reconstruct(x, b)
