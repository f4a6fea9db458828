"""Operators M = A - kappa H, where A keeps to a site and H joins sites of opposite parity.

Their parts and even-odd forms follow from A and H alone, and are written here once for every action.
"""

from collections.abc import Iterator
from typing import Any

from lqcd._fields import storage as stored
from lqcd._fields.base import empty_like, storage_of
from lqcd._fields.batched import on_all_sites, set_sum, view
from lqcd._fields.storage import OTHER_PARITY
from lqcd._fields.vector import V, VectorField
from lqcd._operators.operator import Operator, precision_of, space_of
from lqcd._runtime import core
from lqcd._runtime.lattice import BOTH, EVEN, ODD

ONE, LOCAL, INVERSE = core.FACTOR_ONE, core.FACTOR_LOCAL, core.FACTOR_INVERSE  # 1, A and A⁻¹

Summand = tuple[float, int, VectorField]  # a number, one of those factors, and a field


class EvenOddOperator(Operator):
    """A subclass gives `_hopping` and `_local`, or else for speed a `_combine` of its own.

    All must take fields of any precision and parity.
    """

    _kappa: float

    def _hopping(self, psi: Any, dagger: bool) -> VectorField:
        """H psi or H† psi, as a new field."""
        raise NotImplementedError

    def _local(self, psi: Any, dagger: bool, inverse: bool) -> VectorField:
        """A psi, or its adjoint or inverse, as a new field."""
        raise NotImplementedError

    def _combine(
        self,
        out: VectorField,
        hopped: Summand | None = None,
        local: Summand | None = None,
        dagger: bool = False,
    ) -> VectorField:
        """out = a P H psi + b Q y on the sites of `out`, for hopped = (a, P, psi) and local = (b, Q, y).

        With `dagger`, each of H, P and Q is its adjoint. Nothing is checked.
        """

        def times(factor: int, field: VectorField) -> VectorField:
            return field if factor == ONE else self._local(field, dagger, factor == INVERSE)

        terms: list[Any] = []
        if hopped:
            a, p, psi = hopped
            psi = view(psi, parity=stored.PARITIES[OTHER_PARITY[out.parity]])
            terms += a, times(p, self._hopping(psi, dagger))
        if local:
            b, q, y = local
            terms += b, times(q, view(y, parity=stored.PARITIES[out.parity]))
        return set_sum(out, *terms)

    def _compiled_schur(self, precision: str, symmetric: bool) -> core.Operator | None:
        """The even-odd operator in C, if the action has it there."""
        return None

    def _compiled_local(self, precision: str) -> core.Operator | None:
        """The same for A."""
        return None

    def _result_parity(self, parity: str | None) -> str | None:
        return None

    def _act(self, psi: VectorField, dagger: bool, out: VectorField | None = None) -> VectorField:
        whole = on_all_sites(psi)
        return self._combine(out or empty_like(whole), (-self._kappa, ONE, whole), (1, LOCAL, whole), dagger)


class _Part(Operator):
    def __init__(self, whole: EvenOddOperator, parity: str | None = None) -> None:
        self._act_on(space_of(whole).on(parity), precision_of(whole))
        self._whole = whole

    def __setstate__(self, state: dict[str, Any]) -> None:
        renamed = {"_dirac": "_whole", "_term": "_factor"}  # since the first release
        super().__setstate__({renamed.get(name, name): value for name, value in state.items()})


class Hopping(_Part):
    def _result_parity(self, parity: str | None) -> str | None:
        return OTHER_PARITY[parity]

    def _act(self, psi: VectorField, dagger: bool, out: VectorField | None = None) -> VectorField:
        out = out or empty_like(psi, parity=stored.PARITIES[OTHER_PARITY[psi.parity]])
        return self._whole._combine(out, (1, ONE, psi), dagger=dagger)


class Local(_Part):
    def __init__(self, whole: EvenOddOperator, factor: int) -> None:
        super().__init__(whole)
        self._factor = factor

    def _act(self, psi: VectorField, dagger: bool, out: VectorField | None = None) -> VectorField:
        return self._whole._combine(out or empty_like(psi), local=(1, self._factor, psi), dagger=dagger)

    def _compiled(self, precision: str) -> core.Operator | None:
        return self._whole._compiled_local(precision) if self._factor == LOCAL else None


class Schur(_Part):
    """1 - kappa² A⁻¹ H A⁻¹ H, or if not symmetric A times that."""

    def __init__(self, whole: EvenOddOperator, parity: str, symmetric: bool) -> None:
        super().__init__(whole, parity)
        self._symmetric = symmetric

    def _key(self) -> tuple[object, ...]:
        return self._whole, self.parity, self._symmetric

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Schur) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def _compiled(self, precision: str) -> core.Operator | None:
        return self._whole._compiled_schur(precision, self._symmetric)

    def _act(self, psi: VectorField, dagger: bool, out: VectorField | None = None) -> VectorField:
        whole, out = self._whole, out or empty_like(psi)
        if in_c := whole._compiled_schur(psi.precision, self._symmetric):
            in_c.apply(storage_of(out), storage_of(psi), self._space.group, dagger)
            return out
        start = (
            whole._combine(out, local=(1, INVERSE, psi), dagger=True) if self._symmetric and dagger else psi
        )
        middle = empty_like(psi, parity=stored.PARITIES[OTHER_PARITY[psi.parity]])
        whole._combine(middle, (1, INVERSE, start), dagger=dagger)
        p, q = (ONE if dagger else INVERSE, ONE) if self._symmetric else (ONE, LOCAL)
        return whole._combine(out, (-(whole._kappa**2), p, middle), (1, q, psi), dagger)


class EvenSites:
    """The solvers' Reduction of M x = b to the symmetric even-odd operator on the even sites."""

    def __init__(self, whole: EvenOddOperator) -> None:
        self._combine, self._kappa = whole._combine, whole._kappa
        self.op: Operator = Schur(whole, "even", True)

    def prepare(self, x: VectorField, b: VectorField) -> tuple[VectorField, VectorField]:
        even, odd = view(x, parity=EVEN), view(x, parity=ODD)
        self._combine(odd, local=(1, INVERSE, b))
        return even, self._combine(empty_like(even), (self._kappa, INVERSE, odd), (1, INVERSE, b))

    def reconstruct(self, x: VectorField, b: VectorField) -> None:
        self._combine(view(x, parity=ODD), (self._kappa, INVERSE, view(x, parity=EVEN)), (1, INVERSE, b))

    def residuals(self, x: VectorField, b: VectorField) -> Iterator[VectorField]:
        return (self._residual(x, b, parity) for parity in (EVEN, ODD))

    def _residual(self, x: VectorField, b: VectorField, parity: int) -> VectorField:
        r = self._combine(empty_like(b, parity=parity), (self._kappa, ONE, x), (-1, LOCAL, x))
        return set_sum(r, 1, r, 1, b)


def fill_odd_sites(D: EvenOddOperator, whole: V, dagger: bool = False) -> V:
    """Sets the odd sites so that M or M† gives zero there, and on the even sites an even-odd form."""
    D._combine(view(whole, parity=ODD), (D._kappa, INVERSE, view(whole, parity=EVEN)), dagger=dagger)
    return whole


def fill_even_sites(D: EvenOddOperator, out: V, whole: VectorField) -> V:
    """Sets the even sites of `out` to those of M whole."""
    D._combine(view(out, parity=EVEN), (-D._kappa, ONE, whole), (1, LOCAL, whole))
    return out


def with_odd_sites(D: EvenOddOperator, even: V, dagger: bool = False) -> V:
    """`fill_odd_sites` as a new field, from one on the even sites."""
    whole = empty_like(even, parity=BOTH)
    stored.copy(even.lattice, stored.part(storage_of(whole), parity=EVEN), storage_of(even))
    return fill_odd_sites(D, whole, dagger)
