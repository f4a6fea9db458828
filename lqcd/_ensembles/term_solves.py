"""The solves of a quark term."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from lqcd._ensembles.approximation import Floats
from lqcd._fields.batched import view
from lqcd._fields.vector import V
from lqcd._quarks.determinants import Form
from lqcd.solvers._krylov import preconditioned_cg
from lqcd.solvers._multishift import solve_shifted
from lqcd.solvers._solution import Solution


class Solves(NamedTuple):
    """Each starts from zero, so that a trajectory is reversible."""

    term: object  # for messages
    rtol: float
    force_rtol: float
    method: Any
    options: Mapping[str, Any]
    counted: Callable[[Solution], Any]  # notes the iterations, and gives x

    def require_multishift(self) -> None:
        if self.method not in ("auto", "cg"):
            raise ValueError(
                f"{self.term} solves by multishift CG, so method is 'auto' or 'cg', not {self.method!r}"
            )

    def root(self, form: Form, b: V, rtol: float, dagger: bool) -> V:
        """N⁻¹ b or N†⁻¹ b."""
        return self.counted(form.solve(b, dagger, self.method, rtol=rtol, **self.options))

    def both_roots(self, form: Form, b: V, rtol: float) -> tuple[V, V]:
        """N†⁻¹ b and (N† N)⁻¹ b. Where the method would be CG, one solve gives both."""
        if self.method == "cg" or (self.method == "auto" and form.prefers_cg()):
            solution = preconditioned_cg(form.positive, b, form.preconditioner(), rtol=rtol, **self.options)
            return form.root @ (x := self.counted(solution)), x
        y = self.root(form, b, rtol, dagger=True)
        return y, self.root(form, y, rtol, dagger=False)

    def shifted(
        self, form: Form, b: V, shifts: Floats, rtol: float, see_spectrum: Callable[[float, float], None]
    ) -> V:
        """(K + shift)⁻¹ b, as a column for each shift."""
        rtols = np.full(shifts.size, rtol)
        return self.counted(
            solve_shifted(
                form.positive, b, shifts, rtols, checked=True, see_spectrum=see_spectrum, **self.options
            )
        )

    def shifted_for_force(self, form: Form, b: V, shifts: Floats, rtols: Floats) -> V:
        """The same without a look at the true residuals, as an error in a force only costs acceptance."""
        if shifts.size > 1:
            return self.counted(solve_shifted(form.positive, b, shifts, rtols, checked=False, **self.options))
        # With reliable updates, which serve only one shift, all iterations can be in a low precision.
        op = form.positive + shifts[0] if shifts[0] else form.positive
        x = self.counted(preconditioned_cg(op, b, form.preconditioner(), rtol=rtols[0], **self.options))
        return view(x, form.space.batch(1))
