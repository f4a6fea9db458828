"""Steps on whole fields that have kernels of their own, with their adjoints."""

import math
from typing import Any

import numpy as np

from lqcd._expressions import arrays, primitives
from lqcd._expressions.graph import LATTICE, ArrayType, FieldType, FrozenArray, Node, Operation, make
from lqcd._expressions.items import Items, each, items_of, stored
from lqcd._fields import storage
from lqcd._fields.base import empty, storage_of
from lqcd._fields.batched import B, view
from lqcd._fields.boundary import PERIODIC
from lqcd._fields.scalar import ScalarField
from lqcd._fields.shifts import shifted
from lqcd._fields.slice_algebra import slice_combinations, slice_overlaps
from lqcd._runtime import kernels
from lqcd._runtime.lattice import BOTH, Lattice


def _scalars(
    operation: Operation, options: tuple[Any, ...], batch: tuple[int, ...], like: FieldType
) -> Items:
    precision = storage.working_precision(like.precision)
    own = FieldType(ScalarField, batch, (), precision, like.extents)
    return items_of(make(operation, [LATTICE], (*options, precision), own))


def _ones_on(parity: int, precision: str, lattice: Lattice) -> ScalarField:
    field = empty(ScalarField, lattice, (), precision)
    storage_of(field).set(None)
    kernels.fill(lattice, 1, parity, out=view(field, parity=parity), numbers=np.ones(1, complex))
    return field


def _edge_phases(mu: int, steps: int, phase: complex, precision: str, lattice: Lattice) -> ScalarField:
    return shifted(
        _ones_on(BOTH, precision, lattice), mu, steps, (*PERIODIC[:mu], phase, *PERIODIC[mu + 1 :])
    )


def _plane_waves(momenta: FrozenArray, precision: str, lattice: Lattice) -> ScalarField:
    """The CPU makes a wave one lane at a time, so opposite momenta share that work."""
    waves = {(0.0, 0.0, 0.0): _ones_on(BOTH, precision, lattice)}
    for x, y, z in momenta.array.tolist():
        if (-x, -y, -z) in waves:
            waves[x, y, z] = waves[-x, -y, -z].conj()
        else:
            waves[x, y, z] = ScalarField.plane_wave(lattice, (x, y, z), precision=precision)
    return ScalarField.stack(waves[x, y, z] for x, y, z in momenta.array.tolist())


PARITY_MASK = Operation("parity", _ones_on)
EDGE_PHASES = Operation("boundary", _edge_phases)
PLANE_WAVES = Operation("plane_wave", _plane_waves)


def parity_mask(parity: str, like: FieldType) -> Node:
    return _scalars(PARITY_MASK, (storage.parity_code(parity),), (), like).item()


def edge_phases(mu: int, steps: int, phase: complex, like: FieldType) -> Node:
    """The factor that the boundary gives a shift at each site."""
    return _scalars(EDGE_PHASES, (mu, steps, phase), (), like).item()


def plane_waves(momenta: np.ndarray, like: FieldType) -> Items:
    """exp(+i p.x). Many waves are products of a few along the axes, which are quicker to make."""
    along_axes = (momenta[:, :, None] * np.eye(3)).reshape(-1, 3) + 0
    distinct, which = np.unique(along_axes, axis=0, return_inverse=True)
    if len(distinct) >= len(momenta):
        return _scalars(PLANE_WAVES, (FrozenArray(momenta),), (len(momenta),), like)
    x, y, z = _scalars(PLANE_WAVES, (FrozenArray(distinct),), (len(distinct),), like)[which.reshape(-1, 3).T]
    return each(primitives.scaled, each(primitives.scaled, x, y), z)


def _flat(field: B) -> B:
    return view(field, (math.prod(field.batch),))


def _dagger(matrices: Node) -> Node:
    """Of an array (i, j, t), for each t."""
    return arrays.conjugate(arrays.rearranged(lambda places: places.swapaxes(0, 1), matrices))


def _overlaps_adjoint(node: Node, g: Node) -> list[Node]:
    left, right = node.operands
    return [
        make(COMBINATIONS, [right, _dagger(g)], (), left.type),
        make(COMBINATIONS, [left, g], (), right.type),
    ]


def _combinations_adjoint(node: Node, g: Node) -> list[Node]:
    vectors, factors = node.operands
    return [make(COMBINATIONS, [g, _dagger(factors)], (), vectors.type), overlaps(vectors, g)]


OVERLAPS = Operation(
    "contract", lambda left, right: slice_overlaps(_flat(left), _flat(right)), _overlaps_adjoint
)
COMBINATIONS = Operation(
    "contract",
    lambda vectors, factors: slice_combinations(_flat(vectors), factors),
    _combinations_adjoint,
)


def overlaps(left: Node, right: Node) -> Node:
    """<left_i, right_j> on each time slice, as an array (i, j, t)."""
    shape = math.prod(left.type.batch), math.prod(right.type.batch), left.type.extents[3]
    return make(OVERLAPS, [left, right], (), ArrayType(shape, True))


def _fourier_adjoint(node: Node, g: Node) -> list[Node]:
    directions, inverse = node.options
    sites = math.prod(n for letter, n in zip("xyzt", node.type.extents, strict=True) if letter in directions)
    factor = primitives.number(arrays.literal([1 / sites if inverse else sites]))
    back = fourier(g, directions, not inverse)
    return [stored(each(primitives.scaled, factor, items_of(back)), back.type)]


FOURIER = Operation(
    "fft",
    lambda directions, inverse, field: field.ifft(directions) if inverse else field.fft(directions),
    _fourier_adjoint,
)


def fourier(field: Node, directions: str, inverse: bool) -> Node:
    return make(FOURIER, [field], (directions, inverse), field.type._replace(parity=None))


CONVERSION = Operation(
    "convert",
    lambda options, field: field.convert(**dict(options)),
    lambda node, g: [converted(g, node.operands[0].type.precision)],
)


def converted(field: Node, precision: str, **options: Any) -> Node:
    keywords = tuple((options | {"precision": precision}).items())
    return make(CONVERSION, [field], (keywords,), field.type._replace(precision=precision))
