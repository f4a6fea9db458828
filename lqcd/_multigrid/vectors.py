"""Near-null vectors: what is left of noise after a solver has worked on M x = 0."""

import numpy as np

from lqcd._fields.batched import set_sum, view
from lqcd._fields.space import Space
from lqcd._fields.spinor import SpinorField
from lqcd._multigrid.galerkin import VECTORS_AT_ONCE, CoarseOperator
from lqcd._multigrid.levels import LevelParts
from lqcd._multigrid.storage import Coarse
from lqcd._operators.operator import act, space_of
from lqcd._quarks.base import QuarkOperator
from lqcd._quarks.even_odd import with_odd_sites
from lqcd._quarks.protocols import Mass
from lqcd._runtime import core
from lqcd._runtime.lattice import block_of
from lqcd._runtime.long_work import LongWork, long_work
from lqcd._runtime.random import Random
from lqcd.solvers._attempts import Attempt
from lqcd.solvers._basis import Basis
from lqcd.solvers._driver import Driver, System

LEAST_RESIDUAL = 1e-5  # of a vector of norm 1; beyond it a heavy quark would leave only rounding errors
TRACE = 1e-8  # of each vector stays, in case the solver removes all
COARSE_TOLERANCE = 1e-2


def orthonormalised(vectors: SpinorField) -> SpinorField:
    basis = Basis(Space(vectors.lattice, parity=vectors.parity), vectors)
    values, rotation = np.linalg.eigh(basis.overlaps(vectors).T)
    return basis.combinations((rotation / np.sqrt(np.maximum(values, 1e-10 * values[-1]))).T)


def relax(D: QuarkOperator, vectors: SpinorField, iterations: int, work: LongWork) -> SpinorField:
    """Improves vectors on even sites by CG on S S†, which makes each as short as a polynomial in S† S can."""
    vectors = orthonormalised(vectors)
    zeros = SpinorField.zeros(D.lattice, VECTORS_AT_ONCE, precision=D.U.precision, parity="even")
    ones, unseen = np.ones(VECTORS_AT_ONCE), long_work(D.lattice)
    for first in range(0, vectors.batch[0], VECTORS_AT_ONCE):
        some = view(vectors, zeros.batch, first)
        driver, x = (
            Driver(D.schur(), zeros, None, "auto", iterations, unseen),
            some.convert(precision=zeros.precision),
        )
        system = System(driver.op, x, zeros, ones, LEAST_RESIDUAL * ones, guessed=True)
        driver.iterate(system, Attempt("cg", driver.sloppy), any_matrix=True)
        set_sum(some, 1, x.convert(precision="single"), TRACE, some)
        work.advance(VECTORS_AT_ONCE)
    return orthonormalised(vectors)


def defect(D: QuarkOperator, vectors: SpinorField) -> float:
    """The mean |S v| of the first few vectors, which grows as the links move away from theirs."""
    return float(space_of(D).norms(act(D.schur(), view(vectors, (VECTORS_AT_ONCE,)))).mean())


def with_noise(D: QuarkOperator, vectors: SpinorField, count: int, rng: Random) -> SpinorField:
    """`count` fields on all sites: the vectors, and then noise."""
    fields = SpinorField.gaussian(D.lattice, rng, count, precision="single")
    shared = (min(count, vectors.batch[0]),)
    view(fields, shared)[...] = with_odd_sites(D, view(vectors, shared))
    return fields


def relax_coarse(operator: CoarseOperator, vectors: Coarse, rounds: int, iterations: int) -> None:
    lattice = operator.lattice
    level, error = LevelParts(operator, Mass()).level(COARSE_TOLERANCE, iterations), vectors.like(lattice)
    for _ in range(rounds):
        level.solve(error, operator.apply(vectors))
        core.coarse_add(block_of(lattice).core, vectors, COARSE_TOLERANCE / 10 - 1, error)
