"""The numbers that make up a domain-wall operator, and its kernels."""

import numpy as np

from lqcd._fields.base import empty_like, storage_of
from lqcd._fields.batched import view
from lqcd._fields.boundary import Boundary
from lqcd._fields.space import Space
from lqcd._fields.spinor import SpinorField
from lqcd._fields.storage import OTHER_PARITY, PARITIES, working_precision
from lqcd._fields.vector import V, VectorField
from lqcd._gauge.field import GaugeField
from lqcd._gauge.links import sloppy_links
from lqcd._quarks.even_odd import INVERSE, LOCAL, ONE, EvenOddOperator, Summand
from lqcd._quarks.moebius.sweep import Bidiagonal, Sweep
from lqcd._runtime import core
from lqcd._runtime.fork_safe import cached_property
from lqcd._runtime.lattice import Lattice, uploaded

KAPPA = 0.5
SWEEP_OF = {ONE: core.SWEEP_ONE, LOCAL: core.SWEEP_A, INVERSE: core.SWEEP_INVERSE}
SWEEP_AFTER_ADJOINT_HOP = {ONE: core.SWEEP_B, INVERSE: core.SWEEP_B_OVER_A}  # P† B†


def five_dimensional(lattice: Lattice, Ls: int) -> Space:
    rule = (
        f"the field must be five-dimensional, with Ls = {Ls} slices on its last batch axis "
        "(propagator and import_source take four-dimensional ones)"
    )
    return Space(lattice, SpinorField, Ls, group_rule=rule)


class DomainWallMatrix(EvenOddOperator):
    """M = A - H B / 2, for Wilson's hopping term H, and a sweep B. A is a bidiagonal matrix along s."""

    _kappa = KAPPA

    def __init__(
        self, U: GaugeField, boundary: Boundary, A: Bidiagonal, B: Bidiagonal, *, over_A: bool = False
    ) -> None:
        """With `over_A` it is M A⁻¹ instead, whose local term is 1."""
        self._act_on(five_dimensional(U.lattice, A.own.size), U.precision)
        self.U, self.boundary, self.A, self.B = U, boundary, A, B
        one = A.unit()
        self._sweeps = Sweep(A, one), Sweep(one, A), Sweep(B, one), Sweep(B, A)
        if over_A:
            self._sweeps = Sweep(one, one), Sweep(one, one), Sweep(B, A), Sweep(B, A)
        self._kernels: dict[str, core.Moebius] = {}

    @cached_property
    def over_A(self) -> "DomainWallMatrix":
        return DomainWallMatrix(self.U, self.boundary, self.A, self.B, over_A=True)

    def _on_device(self, sweep: Sweep, precision: str) -> tuple[core.Buffer, core.Buffer, bool] | None:
        if sweep.is_one:
            return None
        steps, dtype = [sweep.steps(False), sweep.steps(True)], float if precision == "double" else np.float32
        plain, adjoint = (uploaded(self.lattice, np.concatenate([z.real, z.imag], -1), dtype) for z in steps)
        return plain, adjoint, bool(steps[0].imag.any())

    def kernel(self, precision: str) -> core.Moebius:
        if precision not in self._kernels:
            # The slices share each link, so links of 16 bits would save few bytes, and cost their decoding.
            links = storage_of(sloppy_links(self.U, working_precision(precision)))
            wilson = core.Wilson(links, None, None, KAPPA, 0, 0, 1, self.boundary)
            sweeps = (self._on_device(sweep, precision) for sweep in self._sweeps)
            self._kernels[precision] = core.Moebius(wilson, self._space.group, *sweeps)
        return self._kernels[precision]

    def times_B(self, psi: V) -> V:
        """B psi, which for Shamir's operator is psi itself."""
        if self._sweeps[2].is_one:
            return psi
        out = empty_like(psi)
        self.kernel(psi.precision).apply(
            storage_of(out), 1, core.SWEEP_B, False, storage_of(psi), 0, None, False
        )
        return out

    def _combine(
        self,
        out: VectorField,
        hopped: Summand | None = None,
        local: Summand | None = None,
        dagger: bool = False,
    ) -> VectorField:
        kernel, result = self.kernel(out.precision), storage_of(out)
        b, q, y = local or (0, ONE, None)
        if y is not None and (q != ONE or not hopped):
            kernel.apply(result, b, SWEEP_OF[q], False, storage_of(y), 0, None, dagger)
            b, y = 1, out
        if hopped:
            a, p, psi = hopped
            psi = view(psi, parity=PARITIES[OTHER_PARITY[out.parity]])
            source, sweep = (psi, SWEEP_AFTER_ADJOINT_HOP[p]) if dagger else (self.times_B(psi), SWEEP_OF[p])
            kernel.apply(
                result, a, sweep, True, storage_of(source), b, None if y is None else storage_of(y), dagger
            )
        return out

    def _compiled_schur(self, precision: str, symmetric: bool) -> core.Operator:
        return self.kernel(precision).schur(symmetric)
