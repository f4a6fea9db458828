"""The derivative of Wilson operators by their links."""

from collections.abc import Iterator
from typing import Any

from lqcd._fields.base import empty, empty_like
from lqcd._fields.boundary import backward_weights
from lqcd._fields.matrix import MatrixField
from lqcd._fields.open_time import clear_boundaries, clear_boundary_links
from lqcd._fields.spinor import SpinorField
from lqcd._fields.storage import working_precision
from lqcd._gauge.field import GaugeField
from lqcd._quarks.wilson.clover import CloverField, Recipe, linear_clover
from lqcd._quarks.wilson.local import LocalTerm
from lqcd._quarks.wilson.matrix import WilsonMatrix
from lqcd._runtime import core, kernels
from lqcd._runtime.lattice import ODD


def _family(recipe: Recipe) -> Recipe:
    """What the clover terms have in common whose derivatives can be added up as blocks."""
    return recipe if recipe.exponential else Recipe(**recipe.weights)


class WilsonDerivative:
    """A LinkDerivative. The costly derivative of the clover leaves is taken once, for the whole sum."""

    def __init__(self, U: GaugeField, projected: bool) -> None:
        self._U, self._projected, self._precision = U, projected, working_precision(U.precision)
        self._hopping: MatrixField | None = None
        # For each family, Hermitian blocks B: the action changes by tr(B dC) over the term's coefficient.
        self._blocks: dict[Recipe, CloverField] = {}

    def _new(self, items: int, reals: int = 18) -> MatrixField:
        return empty(MatrixField, self._U.lattice, (items,), self._precision, reals=reals)

    def add_product(self, D: Any, chi: SpinorField, psi: SpinorField, factor: float) -> None:
        matrix: WilsonMatrix = D._wilson
        lattice, recipe = self._U.lattice, matrix.local.recipe
        earlier, self._hopping = self._hopping, self._new(4)
        kernels.hopping_force(
            lattice,
            4,
            out=self._hopping,
            earlier=earlier,
            links=self._U,
            chi=chi,
            psi=psi,
            boundary=matrix.boundary,
            backward=backward_weights(matrix.boundary),
            factor=-matrix.kappa * factor,
            spatial_weight=matrix.spatial_weight,
            projected=self._projected,
        )
        if recipe.coefficient:
            family = _family(recipe)
            blocks = empty(CloverField, lattice, (2,), self._precision, reals=core.BLOCK_REALS)
            so_far, factor = self._blocks.get(family), factor * recipe.coefficient
            kernels.clover_outer(lattice, 2, out=blocks, earlier=so_far, chi=chi, psi=psi, factor=factor)
            self._blocks[family] = blocks

    def add_odd_log_det(self, D: Any, factor: float) -> None:
        local: LocalTerm = D._wilson.local
        if not local.recipe.coefficient or (local.recipe.exponential and local.shift is None):
            return  # det exp(K) is 1
        inverse = local.clover_inverse(self._U.precision)
        assert inverse is not None
        kernels.clover_log_det(
            self._U.lattice,
            2,
            ODD,
            blocks=self._blocks[_family(local.recipe)],
            inverse=inverse,
            clover=None if local.shift is None else local.clover(self._U.precision),
            factor=factor * local.recipe.coefficient * local.flavours,
        )

    def _planes(self) -> Iterator[MatrixField]:
        """For each family, the L for which the action changes by tr(dF_mu_nu L_mu_nu)."""
        for family, blocks in self._blocks.items():
            if family.exponential:
                by_term, blocks = blocks, empty_like(blocks)
                linear = linear_clover(self._U, family, self._precision)
                kernels.exponential_chain_rule(self._U.lattice, 2, out=blocks, linear=linear, blocks=by_term)
            planes = self._new(6, core.ALGEBRA_REALS)
            kernels.clover_planes(self._U.lattice, out=planes, blocks=blocks, **family.weights)
            yield planes

    def total(self) -> MatrixField:
        assert self._hopping is not None
        U = self._U
        hopping = clear_boundary_links(self._hopping) if U.open_time else self._hopping
        if not self._blocks:
            return hopping
        first, *others = self._planes()
        planes, total = sum(others, first), self._new(4)
        planes = clear_boundaries(planes) if U.open_time else planes
        kernels.clover_force(
            U.lattice, 4, out=total, earlier=hopping, links=U, planes=planes, projected=self._projected
        )
        return total
