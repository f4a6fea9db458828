"""The forces that come from the Dirac operator."""

from typing import TYPE_CHECKING

import numpy as np

from lqcd import _core
from lqcd._fields import storage as stored
from lqcd._fields.batched import common_batch
from lqcd._fields.clover import BLOCK_REALS
from lqcd._fields.gauge import GaugeField
from lqcd._fields.matrix import MatrixField
from lqcd._fields.spinor import SpinorField
from lqcd._lattice import BOTH, ODD

if TYPE_CHECKING:
    from lqcd._dirac import Dirac


class QuarkForce:
    """A sum of forces on U. The costly derivative of the clover leaves is taken once, for all of them."""

    def __init__(self, U: GaugeField) -> None:
        self._U, self._lattice = U, U.lattice
        self._hopping: _core.Field | None = None
        self._blocks: _core.Field | None = None  # B, where the action changes by tr(dC B) / (kappa csw)

    def _new(self, items: int, reals: int = 18) -> _core.Field:
        precision = "double" if self._U.precision == "double" else "single"
        return MatrixField._empty(self._lattice, (items,), precision, reals=reals)._storage

    def add_product(self, D: "Dirac", chi: SpinorField, psi: SpinorField, factor: float) -> None:
        """Adds the force of factor Re chi† M psi, for whole fields of one batch."""
        lattice = self._lattice
        outermost = np.add(lattice._origin, lattice._local) == lattice.extents
        # Views have ghosts of their own, which cannot be left over from before a change in place.
        spinors = {"chi": stored.part(chi._storage), "psi": stored.part(psi._storage)}
        earlier, self._hopping = self._hopping, self._new(4)
        lattice._launch(
            "hopping_force",
            4,
            out=self._hopping,
            earlier=earlier,
            links=self._U._storage,
            phase=np.where(outermost, D._boundary, 1 + 0j).view(float),
            factor=-D.kappa * factor,
            **spinors,
        )
        if D._csw:
            earlier, self._blocks = self._blocks, self._new(2, BLOCK_REALS)
            factor *= D.kappa * D._csw
            lattice._launch("clover_outer", 2, out=self._blocks, earlier=earlier, factor=factor, **spinors)

    def add_odd_log_det(self, D: "Dirac", factor: float) -> None:
        """Adds the force of factor times log |det A| on odd sites. It must follow a product with D."""
        if D._csw:
            self._lattice._launch(
                "clover_log_det",
                2,
                ODD,
                blocks=self._blocks,
                inverse=D._clover_storage(self._U.precision, True),
                clover=D._clover_storage(self._U.precision, False) if D._twist or D._flip else None,
                factor=factor * D.kappa * D._csw * (1 + D.doublet),
            )

    def total(self) -> MatrixField:
        assert self._hopping is not None
        force = self._hopping
        if self._blocks is not None:
            planes, force = self._new(6, 10), self._new(4)
            self._lattice._launch("clover_planes", out=planes, blocks=self._blocks)
            self._lattice._launch(
                "clover_force", 4, out=force, earlier=self._hopping, links=self._U._storage, planes=planes
            )
        return MatrixField._wrap(self._lattice, force, (4,))


def dirac_force(D: "Dirac", chi: SpinorField, psi: SpinorField) -> MatrixField:
    if D._given_clover is not None:
        raise ValueError("how a ready clover= depends on the links is unknown; give csw= for a force")
    batch = common_batch(D._check_field("chi", chi), D._check_field("psi", psi))
    chi, psi = (
        field
        if field.batch == batch and field.parity is None
        else field._like(batch, parity=BOTH)._set_sum(1, field)
        for field in (chi, psi)
    )
    force = QuarkForce(D.U)
    force.add_product(D, chi, psi, 1)
    return force.total()
