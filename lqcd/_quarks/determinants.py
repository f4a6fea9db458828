"""An operator's determinant as that of a Hermitian positive operator K, which is what pseudofermions need."""

import copy
import dataclasses
import math
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from lqcd._fields.base import empty_like
from lqcd._fields.batched import set_sum, view
from lqcd._fields.vector import VectorField
from lqcd._operators.operator import Operator, space_of
from lqcd._quarks.even_odd import fill_even_sites, fill_odd_sites, with_odd_sites
from lqcd._quarks.protocols import LinkDerivative
from lqcd._runtime.lattice import BOTH, EVEN
from lqcd.solvers._krylov import bicgstab, craig, gcr
from lqcd.solvers._solution import Solution

Floats = NDArray[np.float64]

NUMBERS_TOGETHER = 96  # at a site, in one pass of the force kernels: four doublets


class Form:
    """|det M| = exp(log_det_local()) det(K)^exponent, where K is `positive`.

    Here K = N† N, where the `root` N is M itself.
    """

    exponent = 0.5
    is_square = True  # K is N† N, with nothing added
    _diagonal = 0.0  # the number in K by which forms of one family differ

    def __init__(self, operator: Any, root: Operator | None = None) -> None:
        self.operator, self.root = operator, root or operator
        self.positive: Operator = self.root.H @ self.root
        self.space = space_of(self.positive)

    def regulated(self, regulator: float) -> Self:
        """The form whose K is greater by regulator²."""
        if not regulator:
            return self
        other = copy.copy(self)
        other.positive, other.is_square = self.positive + regulator**2, False
        other._diagonal = self._diagonal + regulator**2
        return other

    def _family(self) -> Any:
        return id(self.operator)

    def shift_to(self, other: "Form") -> float | None:
        """The other's K minus this one, if that is a number and their log_det_local have one force."""
        return other._diagonal - self._diagonal if other._family() == self._family() else None

    def log_det_local(self) -> float:
        return 0

    def expectation(self, x: VectorField) -> float:
        """x† K x."""
        return (self.root @ x).norm2() if self.is_square else x.vdot(self.positive @ x).real

    def prefers_cg(self) -> bool:
        """Whether CG on K is faster than two solves with N."""
        return True

    def preconditioner(self) -> Operator | None:
        """For CG on K."""
        return None

    def solve(self, b: VectorField, dagger: bool, method: Any, **options: Any) -> Solution:
        """N⁻¹ b or N†⁻¹ b."""
        if not isinstance(method, str):
            raise ValueError(
                f"multigrid serves only quark operators with fixed parameters, not {self.operator}"
            )
        solve: Any = {"auto": craig, "cg": craig, "bicgstab": bicgstab, "gcr": gcr}[method]
        return solve(self.root.H if dagger else self.root, b, **options)

    def add_log_det_local(self, derivative: LinkDerivative, factor: float) -> None:
        """Adds factor log_det_local(). It must follow a product."""

    def add_root_product(
        self, derivative: LinkDerivative, y: VectorField, x: VectorField, factor: float
    ) -> None:
        """Adds factor Re y† N x."""
        derivative.add_product(self.operator, y, x, factor)

    def add_products(
        self, derivative: LinkDerivative, ys: VectorField, xs: VectorField, weights: Floats
    ) -> None:
        """Adds the sum over columns of weight Re y† K x. The weights have one sign, and ys may be xs."""
        sign, scales = math.copysign(1, weights.sum()), np.sqrt(np.abs(weights))
        together = max(NUMBERS_TOGETHER // (self.space.group * math.prod(self.space.site_shape)), 1)
        for first in range(0, scales.size, together):
            x = self._gathered(xs, first, part := scales[first : first + together])
            self._add_product(derivative, x if ys is xs else self._gathered(ys, first, part), x, sign)

    def _gathered(self, xs: VectorField, first: int, scales: Floats) -> VectorField:
        """Scaled columns, as the derivative of M takes them on its right."""
        gathered = empty_like(xs, self.space.batch(scales.size))
        self._scale_into(gathered, xs, first, scales)
        return gathered

    def _scale_into(self, out: VectorField, xs: VectorField, first: int, scales: Floats) -> None:
        for i, scale in enumerate(scales.tolist()):
            set_sum(self.space.columns(out, i, 1), scale, self.space.columns(xs, first + i, 1))

    def _image(self, gathered: VectorField) -> VectorField:
        """N x, as the derivative of M takes it on its left."""
        return self.root @ gathered

    def _add_product(self, derivative: LinkDerivative, y: VectorField, x: VectorField, factor: float) -> None:
        for left, right, count in [(x, x, 2)] if y is x else [(y, x, 1), (x, y, 1)]:
            derivative.add_product(self.operator, self._image(left), right, count * factor)


class EvenOddForm(Form):
    """det M = det A_odd det N, with N = A - kappa² H A⁻¹ H on the even sites.

    Once their odd sites are filled in, Re y† M x has the derivative of Re y† N x.
    """

    def __init__(self, operator: Any) -> None:
        super().__init__(operator, operator.schur(symmetric=False))

    def log_det_local(self) -> float:
        return self.operator.log_det_local()[1]

    def prefers_cg(self) -> bool:
        return self.operator._methods()[0] == "cg"

    def preconditioner(self) -> Operator | None:
        return self.operator._normal_preconditioner()

    def solve(self, b: VectorField, dagger: bool, method: Any, **options: Any) -> Solution:
        """N⁻¹ b is the even part of M⁻¹ b."""
        solution = (self.operator.H if dagger else self.operator).solve(b, method=method, **options)
        return dataclasses.replace(solution, x=solution.x.even)

    def add_log_det_local(self, derivative: LinkDerivative, factor: float) -> None:
        derivative.add_odd_log_det(self.operator, factor)

    def add_root_product(
        self, derivative: LinkDerivative, y: VectorField, x: VectorField, factor: float
    ) -> None:
        D = self.operator
        derivative.add_product(D, with_odd_sites(D, y, dagger=True), with_odd_sites(D, x), factor)

    def _gathered(self, xs: VectorField, first: int, scales: Floats) -> VectorField:
        whole = empty_like(xs, self.space.batch(scales.size), parity=BOTH)
        self._scale_into(view(whole, parity=EVEN), xs, first, scales)
        return fill_odd_sites(self.operator, whole)

    def _image(self, gathered: VectorField) -> VectorField:
        D = self.operator
        return fill_odd_sites(D, fill_even_sites(D, empty_like(gathered), gathered), dagger=True)


class SymmetricForm(EvenOddForm):
    """The root is A⁻¹ N, which is better conditioned. It is for an A that does not depend on the links."""

    def __init__(self, operator: Any) -> None:
        Form.__init__(self, operator, operator.schur(symmetric=True))

    def log_det_local(self) -> float:
        return sum(self.operator.log_det_local())

    def preconditioner(self) -> None:
        return None

    def solve(self, b: VectorField, dagger: bool, method: Any, **options: Any) -> Solution:
        return Form.solve(self, b, dagger, method, **options)

    def add_root_product(
        self, derivative: LinkDerivative, y: VectorField, x: VectorField, factor: float
    ) -> None:
        super().add_root_product(derivative, self.operator.local_inverse.H @ y, x, factor)

    def _image(self, gathered: VectorField) -> VectorField:
        D = self.operator
        image = view(fill_even_sites(D, empty_like(gathered), gathered), parity=EVEN)
        return with_odd_sites(D, D.local_inverse.H @ (D.local_inverse @ image), dagger=True)


class PositiveForm(EvenOddForm):
    """det M = det K, for an action whose K = factor N is itself Hermitian and positive.

    The parameter "mass" enters K only through the number `diagonal` that it adds.
    """

    exponent, is_square = 1, False

    def __init__(self, operator: Any, K: Operator, factor: float, diagonal: float) -> None:
        self.operator, self.positive, self.space = operator, K, space_of(K)
        self._factor, self._diagonal = factor, diagonal

    def log_det_local(self) -> float:
        return 0

    def add_log_det_local(self, derivative: LinkDerivative, factor: float) -> None:
        pass

    def _family(self) -> Any:
        D = self.operator
        return type(D), id(D.U), D._parameters() | {"mass": None}

    def _add_product(self, derivative: LinkDerivative, y: VectorField, x: VectorField, factor: float) -> None:
        left = with_odd_sites(self.operator, view(y, parity=EVEN), dagger=True)
        derivative.add_product(self.operator, left, x, self._factor * factor)
