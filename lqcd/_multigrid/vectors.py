"""Near-null vectors: what filters and approximate inverses make of noise."""

import math
from collections.abc import Iterator

import numpy as np

from lqcd._fields import storage as stored
from lqcd._fields.base import empty, empty_like, storage_of, zeros_like
from lqcd._fields.batched import products, set_sum, view
from lqcd._fields.open_time import clear_boundaries
from lqcd._fields.space import Space
from lqcd._fields.spinor import SpinorField
from lqcd._multigrid.galerkin import CoarseOperator
from lqcd._multigrid.levels import LevelParts
from lqcd._multigrid.plans import VECTORS_AT_ONCE
from lqcd._multigrid.smoothers import check_finite
from lqcd._multigrid.storage import Coarse
from lqcd._multigrid.transfer import Transfer
from lqcd._operators.operator import Operator, compiled
from lqcd._quarks.base import QuarkOperator
from lqcd._quarks.even_odd import with_odd_sites
from lqcd._quarks.protocols import Mass
from lqcd._runtime import core
from lqcd._runtime.lattice import EVEN, Lattice, block_of, on_cpu
from lqcd._runtime.random import Random
from lqcd.solvers._basis import Basis

LANCZOS_STEPS = 16
SAFETY = 1.1  # over the largest eigenvalue that those steps find
STEEPNESS = 4  # the filter damps a singular value s as (degree s)^-(STEEPNESS + 1/2)
COARSE_TOLERANCE = 1e-2


def fastest_precision(lattice: Lattice) -> str:
    return "single" if on_cpu(lattice) else "half"


def noise(lattice: Lattice, rng: Random | int, count: int = VECTORS_AT_ONCE) -> SpinorField:
    return SpinorField.gaussian(lattice, rng, count, precision="single", parity="even")


def parts_of(vectors: SpinorField) -> Iterator[SpinorField]:
    """A few at a time, in the same memory."""
    return (view(vectors, (VECTORS_AT_ONCE,), first) for first in range(0, vectors.batch[0], VECTORS_AT_ONCE))


class Filter:
    """Jacobi polynomials in N† N, for the even-odd operator N, which are 1 at 0 and then fall as a power.

    Conjugate gradients would build much the same, but these need no sums, and no guess of the lowest modes.
    """

    def __init__(self, D: QuarkOperator) -> None:
        self._precision = fastest_precision(D.lattice)
        N = compiled(D.schur(symmetric=False), self._precision)
        assert N is not None
        self._normal = N.normal()
        self._bound = SAFETY * self._largest_eigenvalue(noise(D.lattice, 0, 2))

    def _image(self, v: SpinorField) -> SpinorField:
        image = empty_like(v)
        self._normal.apply(storage_of(image), storage_of(v), 1, False)
        return image

    def _largest_eigenvalue(self, start: SpinorField) -> float:
        """By Lanczos's method. A batch is one vector here, and so shares its kernels with the filter."""
        v = start.convert(precision=self._precision)
        earlier, length = zeros_like(v), math.sqrt(v.norm2())
        tridiagonal = np.zeros((LANCZOS_STEPS + 1, LANCZOS_STEPS + 1))
        for j in range(LANCZOS_STEPS):
            w = self._image(set_sum(v, 1 / length, v))
            tridiagonal[j, j] = diagonal = products(v, w)[..., 0].sum()
            set_sum(w, 1, set_sum(w, 1, w, -diagonal, v), -length, earlier)
            earlier, v, length = v, w, math.sqrt(w.norm2())
            check_finite(length)
            if length <= 1e-4 * diagonal:
                break
            tridiagonal[j + 1, j] = length
        return float(np.linalg.eigvalsh(tridiagonal)[-1])

    def apply(self, vectors: SpinorField, degree: int) -> None:
        """In place."""
        v = set_sum(empty_like(vectors, precision=self._precision), 1, vectors)
        change, alpha, beta = zeros_like(v), STEEPNESS, -0.5
        for n in range(degree):
            s, denominator = 2 * n + alpha + beta, (n + alpha + beta + 1) * (n + alpha + 1)
            momentum, step = n * (n + beta) * (s + 2) / (s * denominator), (s + 1) * (s + 2) / denominator
            set_sum(change, momentum, change, -step / self._bound, self._image(v))
            set_sum(v, 1, v, 1, change)
        set_sum(vectors, 1, v)


def orthonormalise(vectors: SpinorField) -> None:
    """In place, on the whole lattice, so that none drowns in the lowest modes. Dependent ones stay short."""
    basis = Basis(Space(vectors.lattice, parity="even"), vectors)
    values, modes = np.linalg.eigh(check_finite(basis.overlaps(vectors).T))
    root = np.sqrt(np.maximum(values, 1e-10 * values[-1]) + 1e-60)[:, None] * modes.conj().T
    weights = np.linalg.inv(np.linalg.qr(root, mode="r")).T  # each vector takes from earlier ones only
    for end in range(len(basis), 0, -VECTORS_AT_ONCE):
        first = end - VECTORS_AT_ONCE
        set_sum(
            basis.columns(first, VECTORS_AT_ONCE), 1, basis.head(end).combinations(weights[first:end, :end])
        )


def filtered_noise(D: QuarkOperator, count: int, rng: Random, degree: int) -> SpinorField:
    low_pass, vectors = Filter(D), noise(D.lattice, rng, count)
    if D.U.open_time:  # All that follows keeps the boundaries zero.
        clear_boundaries(vectors)
    for part in parts_of(vectors):
        low_pass.apply(part, degree)
    orthonormalise(vectors)
    return vectors


def iterate_inversely(vectors: SpinorField, inverse: Operator) -> None:
    """One step in place, with an approximate inverse of the even-odd operator."""
    in_c = compiled(inverse, vectors.precision)
    assert in_c is not None
    for part in parts_of(vectors):
        source = part.copy()
        in_c.apply(storage_of(part), storage_of(source), 1, False)
    orthonormalise(vectors)


def as_columns(D: QuarkOperator, vectors: SpinorField, out: SpinorField | None = None) -> SpinorField:
    """The vectors on all sites, in 16 bits."""
    columns = empty(SpinorField, D.lattice, vectors.batch, "half") if out is None else out
    for some, part in zip(parts_of(columns), parts_of(vectors), strict=True):
        rough = set_sum(empty_like(part, precision=fastest_precision(D.lattice)), 1, part)
        stored.copy(D.lattice, storage_of(some), storage_of(with_odd_sites(D, rough)))
    return columns


def vectors_of(transfer: Transfer) -> SpinorField:
    """Those that the first transfer was made from, on the even sites."""
    vectors = empty(SpinorField, transfer.lattice, (transfer.count,), "single", parity=EVEN)
    for number, part in enumerate(parts_of(vectors)):
        transfer.prolong(transfer.weights.some_items(number * VECTORS_AT_ONCE, VECTORS_AT_ONCE), part)
    return vectors


def coarse_vectors(
    transfer: Transfer, operator: CoarseOperator, count: int, rng: Random, rounds: int, iterations: int
) -> Coarse:
    """Near-null vectors of the first coarse operator. They start from the fine ones, and then from noise."""
    lattice, block, known = transfer.lattice, block_of(transfer.lattice).core, min(count, transfer.count)
    vectors = Coarse.zeros(lattice, operator.grid.sites, count, 2 * transfer.count)
    core.coarse_add(block, vectors.some_items(0, known), 1, transfer.weights.some_items(0, known))
    for first in range(known, count, VECTORS_AT_ONCE):
        transfer.restrict(noise(lattice, rng), vectors.some_items(first, VECTORS_AT_ONCE))
    level, error = LevelParts(operator, Mass()).level(COARSE_TOLERANCE, iterations), vectors.like(lattice)
    for _ in range(rounds):
        level.solve(error, operator.apply(vectors))
        core.coarse_add(block, vectors, COARSE_TOLERANCE / 10 - 1, error)  # a trace stays, should all else go
    return vectors
