"""The derivative of staggered operators by their links."""

from typing import Any

from lqcd._fields.color import ColorField
from lqcd._fields.matrix import MatrixField
from lqcd._gauge.field import GaugeField
from lqcd._gauge.links import as_matrices
from lqcd._quarks.staggered.fattening import (
    FAT7_WITH_LEPAGE,
    gradient_by_thin_links,
    new_matrices,
    smeared_links,
)
from lqcd._quarks.staggered.hops import LONG, SHORT, HisqHops, NaiveHops
from lqcd._runtime import kernels


def _add_hop_gradient(
    earlier: MatrixField | None, hops: NaiveHops, steps: int, chi: ColorField, psi: ColorField, factor: float
) -> MatrixField:
    out = new_matrices(hops.U)
    kernels.hop_gradient(
        out.lattice,
        4,
        out=out,
        earlier=earlier,
        chi=chi,
        psi=psi,
        boundary=hops.boundary,
        factor=factor,
        steps=steps,
    )
    return out


class NaiveDerivative:
    """A LinkDerivative. It sums the gradients by the links of the hops, and only then goes back to U."""

    def __init__(self, U: GaugeField, projected: bool) -> None:
        self._U, self._projected = U, projected
        self._by_short: MatrixField | None = None

    def add_product(self, D: Any, chi: ColorField, psi: ColorField, factor: float) -> None:
        self._by_short = _add_hop_gradient(self._by_short, D._hops, SHORT, chi, psi, factor)

    def add_odd_log_det(self, D: Any, factor: float) -> None:
        """The local term is a constant."""

    def _by_links(self, by_short: MatrixField) -> MatrixField:
        return by_short

    def total(self) -> MatrixField:
        assert self._by_short is not None
        gradient = self._by_links(self._by_short)
        if not self._projected:
            return gradient
        return (as_matrices(self._U) @ gradient.H).traceless_antihermitian() / 2


class HisqDerivative(NaiveDerivative):
    def __init__(self, U: GaugeField, projected: bool) -> None:
        super().__init__(U, projected)
        self._by_long: MatrixField | None = None  # by W W W
        self._by_unitary: MatrixField | None = None  # by the W that epsilon adds to the short links

    def add_product(self, D: Any, chi: ColorField, psi: ColorField, factor: float) -> None:
        super().add_product(D, chi, psi, factor)
        hops: HisqHops = D._hops
        self._by_long = _add_hop_gradient(self._by_long, hops, LONG, chi, psi, factor * hops.long_weight)
        if hops.epsilon:
            self._by_unitary = _add_hop_gradient(
                self._by_unitary, hops, SHORT, chi, psi, factor * hops.epsilon / 8
            )

    def _by_links(self, by_short: MatrixField) -> MatrixField:
        assert self._by_long is not None
        W = smeared_links(self._U).unitary
        through_fat, by_unitary = FAT7_WITH_LEPAGE.pullback(W, by_short), new_matrices(W)
        if self._by_unitary is not None:
            through_fat = through_fat + self._by_unitary
        kernels.long_hop_pullback(
            W.lattice, 4, out=by_unitary, earlier=through_fat, links=W, gradient=self._by_long
        )
        del through_fat
        return gradient_by_thin_links(self._U, by_unitary)
