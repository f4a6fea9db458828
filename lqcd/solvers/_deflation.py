"""Taking known low modes out of a solve."""

from typing import Any

import numpy as np

from lqcd._fields.base import check_compatible
from lqcd._fields.vector import VectorField
from lqcd._operators.operator import Operator, check_operand
from lqcd._runtime.ranks import require_same
from lqcd.solvers._attempts import Attempt
from lqcd.solvers._basis import Basis
from lqcd.solvers._driver import Driver, Report, System

Eigenpairs = tuple[Any, VectorField]

# Rounding and the vectors' own errors bring the low modes back, so they are removed again at these residuals.
STAGES = (1e-4, 1e-7, 0.0)


class Deflation:
    """Eigenpairs of `op`, or with `normal` of op† op."""

    def __init__(self, driver: Driver, op: Operator, pairs: Eigenpairs, normal: bool) -> None:
        if not isinstance(pairs, tuple | list) or len(pairs) != 2:
            raise TypeError("deflation must be the pair (values, vectors) that eigsh returns")
        self.values = np.asarray(pairs[0], float)
        vectors = check_operand(op, "deflation's vectors", pairs[1], any_parity=True)
        check_compatible(driver.b, vectors)
        space = driver.space.on(op.parity or driver.b.parity)
        if vectors.parity != space.parity:
            source = "S.H @ S, with S = D.schur()" if normal else "op"
            raise ValueError(
                f"deflation's vectors have parity {vectors.parity}, not {space.parity}; "
                f"take them from {source}"
            )
        if self.values.ndim != 1 or vectors.batch != space.batch(self.values.size):
            raise ValueError(
                f"deflation has values of shape {self.values.shape} for a batch of {vectors.batch}"
            )
        require_same(op.lattice, deflation=self.values)
        if not (self.values > 0).all() or not np.isfinite(vectors.norm2()):
            raise ValueError("deflation's values must be positive, and its vectors finite")
        self.driver, self.normal, self.basis = driver, normal, Basis(space, vectors)

    def converge(self, system: System, attempts: list[Attempt], **options: Any) -> Report:
        """Driver.converge, with x += V values⁻¹ V† residual before each stage."""
        op, x, b, norms, targets, _ = system
        for stage in STAGES:
            residual = b - op @ x
            self.basis.add_to(
                x, self.basis.overlaps(op.H @ residual if self.normal else residual) / self.values
            )
            del residual
            aims = np.maximum(targets, stage * norms)
            report = self.driver.converge(system._replace(targets=aims, guessed=True), attempts, **options)
            if (report.residuals <= targets).all() or not report.converged:
                break
        return report
