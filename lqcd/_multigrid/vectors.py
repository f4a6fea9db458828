"""Near-null vectors: what is left of noise after a solver has worked on M x = 0."""

from typing import TYPE_CHECKING

import numpy as np

from lqcd import _core
from lqcd._fields.spinor import SpinorField
from lqcd._lattice import BOTH, EVEN, ODD
from lqcd._long_work import LongWork
from lqcd._multigrid.galerkin import VECTORS_AT_ONCE, CoarseOperator
from lqcd._multigrid.levels import LevelParts, Mass
from lqcd._multigrid.storage import Coarse
from lqcd._random import Random
from lqcd.solvers._basis import Basis
from lqcd.solvers._even_odd import INVERSE
from lqcd.solvers._run import Attempt, Run, column_norms

if TYPE_CHECKING:
    from lqcd._dirac import Dirac

LEAST_RESIDUAL = 1e-5  # of a vector of norm 1; beyond it a heavy quark would leave only rounding errors
TRACE = 1e-8  # of each vector stays, in case the solver removes all
COARSE_TOLERANCE = 1e-2


def orthonormalised(vectors: SpinorField) -> SpinorField:
    basis = Basis(vectors, 1)
    values, rotation = np.linalg.eigh(basis.overlaps(vectors).T)
    return basis.combinations((rotation / np.sqrt(np.maximum(values, 1e-10 * values[-1]))).T)


def relax(D: "Dirac", vectors: SpinorField, iterations: int, work: LongWork) -> SpinorField:
    """Improves vectors on even sites by CG on S S†, which makes each as short as a polynomial in S† S can."""
    vectors = orthonormalised(vectors)
    zeros = SpinorField.zeros(D.lattice, VECTORS_AT_ONCE, precision=D.U.precision, parity="even")
    ones = np.ones(VECTORS_AT_ONCE)
    for first in range(0, vectors.batch[0], VECTORS_AT_ONCE):
        some = vectors._view(zeros.batch, first)
        run, x = (
            Run(D.schur(), zeros, None, "auto", iterations, False),
            some.convert(precision=zeros.precision),
        )
        run.iterate(
            D.schur(), x, zeros, Attempt("cg", run.sloppy), ones, LEAST_RESIDUAL * ones, True, any_matrix=True
        )
        some._set_sum(1, x.convert(precision="single"), TRACE, some)
        work.advance(VECTORS_AT_ONCE)
    return orthonormalised(vectors)


def defect(D: "Dirac", vectors: SpinorField) -> float:
    """The mean |S v| of the first few vectors, which grows as the links move away from theirs."""
    return float(column_norms(D.schur()._act(vectors._view((VECTORS_AT_ONCE,)), False), 1).mean())


def on_all_sites(D: "Dirac", vectors: SpinorField) -> SpinorField:
    """With odd sites such that M v vanishes there."""
    whole = vectors._like(parity=BOTH)
    whole._view(parity=EVEN)[...] = vectors
    D._hop(whole._view(parity=ODD), (D.kappa, INVERSE, vectors))
    return whole


def with_noise(D: "Dirac", vectors: SpinorField, count: int, rng: Random) -> SpinorField:
    """`count` fields on all sites: the vectors, and then noise."""
    fields = SpinorField.gaussian(D.lattice, rng, count, precision="single")
    shared = (min(count, vectors.batch[0]),)
    fields._view(shared)[...] = on_all_sites(D, vectors._view(shared))
    return fields


def relax_coarse(operator: CoarseOperator, vectors: Coarse, rounds: int, iterations: int) -> None:
    lattice = operator.lattice
    level, error = LevelParts(operator, Mass()).level(COARSE_TOLERANCE, iterations), vectors.like(lattice)
    for _ in range(rounds):
        level.solve(error, operator.apply(vectors))
        _core.coarse_add(lattice._core, vectors, COARSE_TOLERANCE / 10 - 1, error)
