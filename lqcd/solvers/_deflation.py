"""Taking known low modes out of a solve."""

from typing import Any

import numpy as np

from lqcd._fields.spinor import SpinorField
from lqcd._operators import Operator
from lqcd.solvers._basis import Basis
from lqcd.solvers._run import Attempt, Floats, Run

Eigenpairs = tuple[Any, SpinorField]

# Rounding and the vectors' own errors bring the low modes back, so they are removed again at these residuals.
STAGES = (1e-4, 1e-7, 0.0)


class Deflation:
    """Eigenpairs of `op`, or with `normal` of op† op."""

    def __init__(self, run: Run, op: Operator, pairs: Eigenpairs, normal: bool) -> None:
        if not isinstance(pairs, tuple | list) or len(pairs) != 2:
            raise TypeError("deflation must be the pair (values, vectors) that eigsh returns")
        self.values, vectors = np.asarray(pairs[0], float), op._check_field("deflation's vectors", pairs[1])
        run.b._check_compatible(vectors)
        parity = op.parity or run.b.parity
        if vectors.parity != parity:
            source = "S.H @ S, with S = D.schur()" if normal else "op"
            raise ValueError(
                f"deflation's vectors have parity {vectors.parity}, not {parity}; take them from {source}"
            )
        if self.values.ndim != 1 or vectors.batch != (self.values.size, 2)[: run.flavours]:
            raise ValueError(
                f"deflation has values of shape {self.values.shape} for a batch of {vectors.batch}"
            )
        if not (self.values > 0).all() or not np.isfinite(vectors.norm2()):
            raise ValueError("deflation's values must be positive, and its vectors finite")
        self.run, self.normal, self.basis = run, normal, Basis(vectors, run.flavours)

    def converge(
        self,
        op: Operator,
        x: SpinorField,
        b: SpinorField,
        attempts: list[Attempt],
        norms: Floats,
        targets: Floats,
        guessed: bool,
        **options: Any,
    ) -> Floats:
        """Run.converge, with x += V values⁻¹ V† residual before each stage."""
        for stage in STAGES:
            residual = b - op @ x
            self.basis.add_to(
                x, self.basis.overlaps(op.H @ residual if self.normal else residual) / self.values
            )
            del residual
            aims = np.maximum(targets, stage * norms)
            reached = self.run.converge(op, x, b, attempts, norms, aims, True, **options)
            if (reached <= targets).all() or not (reached <= aims).all():
                break
        return reached
