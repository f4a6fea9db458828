"""The numbers that make up a Wilson operator, and its kernels."""

from lqcd._fields.base import storage_of
from lqcd._fields.boundary import Boundary
from lqcd._gauge.field import GaugeField
from lqcd._gauge.links import interior_links, sloppy_links
from lqcd._quarks.wilson.local import LocalTerm
from lqcd._runtime import core


class WilsonMatrix:
    """M = A - kappa H, for the local term A and its links, with H = H_t + spatial_weight H_xyz."""

    def __init__(self, kappa: float, local: LocalTerm, boundary: Boundary, spatial_weight: float) -> None:
        self.kappa, self.local, self.boundary, self.spatial_weight = kappa, local, boundary, spatial_weight
        self._kernels: dict[tuple[str, bool], core.Wilson] = {}

    def links(self, precision: str) -> GaugeField:
        """Those of the hopping term."""
        return sloppy_links(interior_links(self.local.U), precision)

    def kernel(self, precision: str, inverse: bool = True) -> core.Wilson:
        """The kernel for fields of that precision. Only one with `inverse` can apply A⁻¹."""
        if (precision, inverse) not in self._kernels:
            local = self.local
            fields = local.clover(precision), local.clover_inverse(precision) if inverse else None
            clover, clover_inverse = (None if field is None else storage_of(field) for field in fields)
            self._kernels[precision, inverse] = core.Wilson(
                storage_of(self.links(precision)),
                clover,
                clover_inverse,
                self.kappa,
                local.twist,
                local.flip,
                local.flavours,
                self.boundary,
                self.spatial_weight,
                local.U.open_time,
            )
        return self._kernels[precision, inverse]

    def without_twist(self) -> "WilsonMatrix":
        """For one flavour."""
        own = self.local
        local = LocalTerm(own.U, own.recipe, own.given, 0, 0, 1)
        local.share_with(own)
        return WilsonMatrix(self.kappa, local, self.boundary, self.spatial_weight)
