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
from lqcd._multigrid.transfer import Transfer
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
        self.aggregation = transfer.aggregation
        self.columns = (
            self.array(columns, self.aggregation.grid) if isinstance(columns, Coarse) else columns.to_array()
        )
        self.columns = self.columns.reshape(*self.columns.shape[:5], 2, -1)

    def array(self, field, grid):
        sites = np.moveaxis(field.to_array(self.transfer.lattice)[grid.numbers], 4, 0)
        return sites.reshape(*sites.shape[:5], 2, -1)

    def field(self, array):
        grid = self.aggregation.coarse
        return Coarse.from_array(
            self.transfer.lattice, array.reshape(len(array), grid.sites, -1).swapaxes(0, 1)[grid.places]
        )

    def for_operator(self, array):
        """The coarse operator of a split lattice may have all ranks' sites."""
        return self.aggregation.gathered(self.field(array))

    def from_operator(self, field):
        grid, lattice = self.aggregation.neighborhood.grid, self.transfer.lattice
        if self.aggregation.gathering is None:
            return self.array(field, grid)
        edges = np.floor_divide(lattice.shape, grid.extents[::-1])
        own = (slice(s.start // n, s.stop // n) for s, n in zip(lattice.local_slices, edges, strict=True))
        return self.array(field, grid)[(slice(None), *own)]

    def prolong(self, array):
        for axis, edge in enumerate(self.aggregation.block[::-1]):
            array = array.repeat(edge, axis + 1)
        return np.einsum("v...cn,i...cv->i...cn", self.columns, array)

    def restrict(self, array):
        products = np.einsum("v...cn,i...cn->i...cv", self.columns.conj(), array)
        for axis, edge in enumerate(self.aggregation.block[::-1]):
            products = np.add.reduceat(products, range(0, products.shape[axis + 1], edge), axis + 1)
        return products

    def noise(self, items):
        shape = (items, *self.aggregation.coarse.extents[::-1], 2, self.transfer.count)
        return noise(*shape, seed=self.transfer.lattice.rank)


@pytest.fixture(scope="module", params=SHAPES)
def mg(request):
    extents, blocks = SHAPES[request.param]
    D = lqcd.Dirac(make_links(make_lattice(extents)), boundary=BOUNDARY, **ACTIONS["twisted_clover"])
    return lqcd.Multigrid(D, block=fitted_blocks(extents, blocks), vectors=[8, 16])


def galerkin_product(mg, level, array, action):
    lattice, references = (
        mg._lattice,
        [Reference(transfer) for transfer in mg._hierarchy.transfers[: level + 1]],
    )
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
    reference = Reference(mg._hierarchy.transfers[level])
    array = reference.noise(2)
    assert_close(reference.restrict(reference.prolong(array)), array, 2e-4)


@pytest.mark.parametrize("level", [0, 1])
@pytest.mark.parametrize("items", [1, 5, 19])
def test_the_cycles_transfers_are_those_of_the_even_sites(mg, level, items):
    transfer, lattice = mg._hierarchy.transfers[level], mg._lattice
    reference = Reference(transfer)
    array = reference.noise(items)
    grid = transfer.aggregation.grid
    even = np.indices(grid.extents[::-1]).sum(axis=0) % grid.parities == 0
    expected = reference.restrict(reference.prolong(array) * even[..., None, None])
    there = transfer.prolongation.times(lattice, reference.field(array))
    assert_close(
        reference.array(transfer.restriction.times(lattice, there), transfer.aggregation.coarse),
        expected,
        1e-4,
    )


@pytest.mark.parametrize("level", [0, 1])
def test_coarse_operator_is_the_galerkin_product(mg, level):
    reference, operator = Reference(mg._hierarchy.transfers[level]), mg._hierarchy.operators[level]
    array = reference.noise(3)
    image = reference.from_operator(operator.apply(reference.for_operator(array)))
    assert_close(image, galerkin_product(mg, level, array, ACTIONS["clover"]), 2e-4)


@pytest.mark.parametrize("level", [0, 1])
@pytest.mark.parametrize("epsilon", [None, 0.2])
def test_a_level_inverts_the_galerkin_product_of_another_mass(mg, level, epsilon):
    action = ACTIONS["clover"] | {"kappa": 0.11, "mu": -0.3, "epsilon": epsilon}
    mass = Mass(0.11 / 0.125, 0.22 * -0.3, 0.22 * (epsilon or 0), 1 + bool(epsilon))
    reference, parts = (
        Reference(mg._hierarchy.transfers[level]),
        LevelParts(mg._hierarchy.operators[level], mass),
    )
    array = reference.noise(2)
    b = reference.for_operator(galerkin_product(mg, level, array, action))
    for solver in [parts.level(1e-5, 50)] + ([parts.direct_level()] if level == 1 else []):
        x = b.like(mg._lattice)
        solver.solve(x, b)
        assert_close(reference.from_operator(x), array, 4e-4)


@pytest.mark.parametrize("kind", ["independent", "nearly parallel", "equal", "zero", "tiny"])
def test_any_vectors_give_orthonormal_columns_that_span_them(mg, kind):
    lattice, count = mg._lattice, 8
    vectors = noise(count, *lattice.local_shape, 4, 3, seed=lattice.rank)
    vectors = {
        "independent": vectors,
        "nearly parallel": vectors[0] + 1e-6 * vectors,
        "equal": np.ones_like(vectors),
        "zero": vectors * (np.arange(count) % 2)[:, None, None, None, None, None, None],
        "tiny": 1e-25 * vectors,
    }[kind]
    transfer = Transfer(
        mg._aggregations[0], lqcd.SpinorField.from_array(lattice, vectors, precision="single")
    )
    reference = Reference(transfer)
    array = reference.noise(2)
    assert_close(reference.restrict(reference.prolong(array)), array, 2e-6)
    if kind != "tiny":  # these count as zero
        weights = reference.array(transfer.weights, transfer.aggregation.coarse)
        assert_close(reference.prolong(weights).reshape(vectors.shape), vectors, 1e-5)


def test_the_profile_counts_a_products_work(mg):
    hops, lattice = mg._hierarchy.operators[0].hops[0], mg._lattice
    field = Coarse.zeros(lattice, hops.sites, 3, 16)
    with lqcd.profile() as profile:
        hops.times(lattice, field)
    (row,) = (row for row in profile.kernels if row.kernel == "coarse_multiply")
    entries = hops.sites * 8 * 16 * 16
    assert row.gflops * row.seconds * 1e9 == pytest.approx(8 * 3 * entries)
    assert row.gbytes_per_second * row.seconds * 1e9 == pytest.approx(
        4 * entries * 17 / 16 + 2 * field.nbytes
    )
