"""Each level against NumPy. 16-bit matrices are good to about 1e-4."""

import formulas
import numpy as np
import pytest
from support import (
    ACTIONS,
    assert_close,
    fitted_blocks,
    flavours,
    links_array,
    make_lattice,
    make_links,
    noise,
    upload,
)

import lqcd
from lqcd._multigrid.levels import LevelParts
from lqcd._multigrid.storage import Coarse
from lqcd._quarks.protocols import Mass

pytestmark = pytest.mark.split

BOUNDARY = (1, np.exp(0.3j), 0, -1)
# Even coarse extents, odd ones, and blocks that are thin or fill a direction.
SHAPES = {
    "even": ((4, 4, 4, 16), [(2, 2, 2, 2), (1, 1, 2, 2)]),
    "odd": ((4, 6, 2, 12), [(4, 2, 1, 2), (1, 3, 1, 1)]),
}


class Reference:
    """P in NumPy, from a transfer's columns. Local arrays are (item, t, z, y, x, chirality, number)."""

    def __init__(self, transfer):
        self.transfer, columns = transfer, transfer.columns
        self.columns = (
            self.array(columns, transfer.grid) if isinstance(columns, Coarse) else columns.to_array()
        )
        self.columns = self.columns.reshape(*self.columns.shape[:5], 2, -1)

    def array(self, field, grid):
        sites = np.moveaxis(field.to_array(self.transfer.lattice)[grid.numbers], 4, 0)
        return sites.reshape(*sites.shape[:5], 2, -1)

    def field(self, array):
        grid = self.transfer.coarse
        return Coarse.from_array(
            self.transfer.lattice, array.reshape(len(array), grid.sites, -1).swapaxes(0, 1)[grid.places]
        )

    def prolong(self, array):
        for axis, edge in enumerate(self.transfer.block[::-1]):
            array = array.repeat(edge, axis + 1)
        return np.einsum("v...cn,i...cv->i...cn", self.columns, array)

    def restrict(self, array):
        products = np.einsum("v...cn,i...cn->i...cv", self.columns.conj(), array)
        for axis, edge in enumerate(self.transfer.block[::-1]):
            products = np.add.reduceat(products, range(0, products.shape[axis + 1], edge), axis + 1)
        return products

    def noise(self, items):
        shape = (items, *self.transfer.coarse.extents[::-1], 2, self.transfer.count)
        return noise(*shape, seed=self.transfer.lattice.rank)


@pytest.fixture(scope="module", params=SHAPES)
def mg(request):
    extents, blocks = SHAPES[request.param]
    D = lqcd.Dirac(make_links(make_lattice(extents)), boundary=BOUNDARY, **ACTIONS["twisted_clover"])
    return lqcd.Multigrid(D, block=fitted_blocks(extents, blocks), vectors=[8, 16])


def galerkin_product(mg, level, array, action):
    lattice, references = mg._lattice, [Reference(transfer) for transfer in mg._transfers[: level + 1]]
    for reference in references[::-1]:
        array = reference.prolong(array)
    whole = lqcd.SpinorField.from_array(
        lattice, array.reshape(-1, *flavours(action), *lattice.local_shape, 4, 3)
    ).gather()
    image = formulas.Dirac(links_array(lattice.extents), boundary=BOUNDARY, **action).apply(whole)
    array = upload(lqcd.SpinorField, lattice, image).to_array().reshape(array.shape)
    for reference in references:
        array = reference.restrict(array)
    return array


@pytest.mark.parametrize("level", [0, 1])
def test_restriction_undoes_prolongation(mg, level):
    reference = Reference(mg._transfers[level])
    array = reference.noise(2)
    assert_close(reference.restrict(reference.prolong(array)), array, 2e-4)


@pytest.mark.parametrize("level", [0, 1])
@pytest.mark.parametrize("items", [1, 5])
def test_the_cycles_transfers_are_those_of_the_even_sites(mg, level, items):
    transfer, lattice = mg._transfers[level], mg._lattice
    reference = Reference(transfer)
    array = reference.noise(items)
    expected = reference.restrict(reference.prolong(array) * transfer.grid.even[..., None, None])
    there = transfer.prolongation.times(lattice, reference.field(array))
    assert_close(reference.array(transfer.restriction.times(lattice, there), transfer.coarse), expected, 1e-4)


@pytest.mark.parametrize("level", [0, 1])
def test_coarse_operator_is_the_galerkin_product(mg, level):
    reference, operator = Reference(mg._transfers[level]), mg._operators[level]
    array = reference.noise(3)
    image = reference.array(operator.apply(reference.field(array)), operator.grid)
    assert_close(image, galerkin_product(mg, level, array, ACTIONS["clover"]), 2e-4)


@pytest.mark.parametrize("level", [0, 1])
@pytest.mark.parametrize("epsilon", [None, 0.2])
def test_a_level_inverts_the_galerkin_product_of_another_mass(mg, level, epsilon):
    action = ACTIONS["clover"] | {"kappa": 0.11, "mu": -0.3, "epsilon": epsilon}
    mass = Mass(0.11 / 0.125, 0.22 * -0.3, 0.22 * (epsilon or 0), 1 + bool(epsilon))
    reference, parts = Reference(mg._transfers[level]), LevelParts(mg._operators[level], mass)
    array = reference.noise(2)
    b = reference.field(galerkin_product(mg, level, array, action))
    alone = level == 1 and mg._lattice.comm is None
    for solver in [parts.level(1e-5, 50)] + ([parts.direct_level()] if alone else []):
        x = b.like(mg._lattice)
        solver.solve(x, b)
        assert_close(reference.array(x, mg._operators[level].grid), array, 4e-4)
