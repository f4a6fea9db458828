"""The derivative of Wilson operators by their links."""

from typing import Any

from lqcd._fields.base import empty
from lqcd._fields.boundary import backward_weights
from lqcd._fields.matrix import MatrixField
from lqcd._fields.spinor import SpinorField
from lqcd._fields.storage import working_precision
from lqcd._gauge.field import GaugeField
from lqcd._quarks.wilson.clover import CloverField
from lqcd._quarks.wilson.matrix import WilsonMatrix
from lqcd._runtime import core, kernels


class WilsonDerivative:
    """A LinkDerivative. The costly derivative of the clover leaves is taken once, for the whole sum."""

    def __init__(self, U: GaugeField, projected: bool) -> None:
        self._U, self._projected = U, projected
        self._hopping: MatrixField | None = None
        self._blocks: CloverField | None = None  # the local terms' derivative

    def _new(self, items: int, reals: int = 18) -> MatrixField:
        return empty(
            MatrixField, self._U.lattice, (items,), working_precision(self._U.precision), reals=reals
        )

    def add_product(self, D: Any, chi: SpinorField, psi: SpinorField, factor: float) -> None:
        matrix: WilsonMatrix = D._wilson
        earlier, self._hopping = self._hopping, self._new(4)
        kernels.hopping_force(
            self._U.lattice,
            4,
            out=self._hopping,
            earlier=earlier,
            links=self._U,
            chi=chi,
            psi=psi,
            boundary=matrix.boundary,
            backward=backward_weights(matrix.boundary),
            factor=-matrix.kappa * factor,
            projected=self._projected,
        )
        self._blocks = matrix.local.product_derivative(self._blocks, chi, psi, factor)

    def add_odd_log_det(self, D: Any, factor: float) -> None:
        D._wilson.local.add_odd_log_det_derivative(self._blocks, factor)

    def total(self) -> MatrixField:
        assert self._hopping is not None
        if self._blocks is None:
            return self._hopping
        lattice, planes, total = self._U.lattice, self._new(6, core.ALGEBRA_REALS), self._new(4)
        kernels.clover_planes(lattice, out=planes, blocks=self._blocks)
        kernels.clover_force(
            lattice,
            4,
            out=total,
            earlier=self._hopping,
            links=self._U,
            planes=planes,
            projected=self._projected,
        )
        return total
