"""The derivative of domain-wall operators by their links."""

from typing import Any

from lqcd._fields.spinor import SpinorField
from lqcd._quarks.wilson.derivative import WilsonDerivative


class MoebiusDerivative(WilsonDerivative):
    """Only H depends on the links, so this is Wilson's derivative between chi and B psi."""

    def add_product(self, D: Any, chi: SpinorField, psi: SpinorField, factor: float) -> None:
        super().add_product(D._wilson_operator(), chi, D._matrix.times_B(psi), factor)

    def add_odd_log_det(self, D: Any, factor: float) -> None:
        pass
