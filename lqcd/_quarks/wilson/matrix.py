"""The numbers that make up a Wilson operator, and its kernels."""

from lqcd._fields.base import storage_of
from lqcd._fields.boundary import Boundary
from lqcd._gauge.links import sloppy_links
from lqcd._quarks.wilson.local import LocalTerm
from lqcd._runtime import core


class WilsonMatrix:
    """M = A - kappa H, for the local term A and its links."""

    def __init__(self, kappa: float, local: LocalTerm, boundary: Boundary) -> None:
        self.kappa, self.local, self.boundary = kappa, local, boundary
        self._kernels: dict[tuple[str, bool], core.Wilson] = {}

    def kernel(self, precision: str, inverse: bool = True) -> core.Wilson:
        """The kernel for fields of that precision. Only one with `inverse` can apply A⁻¹."""
        if (precision, inverse) not in self._kernels:
            local = self.local
            fields = local.clover(precision), local.clover_inverse(precision) if inverse else None
            clover, clover_inverse = (None if field is None else storage_of(field) for field in fields)
            self._kernels[precision, inverse] = core.Wilson(
                storage_of(sloppy_links(local.U, precision)),
                clover,
                clover_inverse,
                self.kappa,
                local.twist,
                local.flip,
                local.flavours,
                self.boundary,
            )
        return self._kernels[precision, inverse]

    def without_twist(self) -> "WilsonMatrix":
        """For one flavour."""
        own = self.local
        local = LocalTerm(own.U, own.coefficient, own.given, 0, 0, 1)
        local.share_with(own)
        return WilsonMatrix(self.kappa, local, self.boundary)
