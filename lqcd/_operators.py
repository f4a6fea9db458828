"""Linear operators on spinor fields, and their algebra."""

import math
import numbers
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from lqcd import _checks, _core
from lqcd._fields import storage as stored
from lqcd._fields.spinor import SpinorField
from lqcd._lattice import Lattice

if TYPE_CHECKING:
    from scipy.sparse.linalg import LinearOperator

Function = Callable[[SpinorField], SpinorField]


class Operator:
    """A linear map of spinor fields. `op @ psi` applies it, and operators compose with @, + and scalar *.

    Adding a number adds that multiple of the identity.
    """

    __array_ufunc__ = None

    def __init__(self, lattice: Lattice, parity: str | None, doublet: bool, precision: str | None) -> None:
        self._lattice, self._parity, self._doublet = lattice, parity, doublet
        self._precision = precision  # of the fields that users may give it; None for any
        self._has_sloppy_forms = True  # `_act` takes any precision

    @staticmethod
    def from_function(
        function: Function,
        lattice: Lattice,
        *,
        adjoint: Function | None = None,
        parity: str | None = None,
        doublet: bool = False,
    ) -> "Operator":
        """Wraps Python code that maps a SpinorField, of any batch, to a new one of the same batch.

        `adjoint` is needed for `.H`. With `parity` the operator acts on those sites alone.
        """
        return _FromFunction(
            function, adjoint, _checks.instance("lattice", lattice, Lattice), parity, bool(doublet)
        )

    @property
    def lattice(self) -> Lattice:
        """The lattice of the fields that it acts on."""
        return self._lattice

    @property
    def parity(self) -> str | None:
        """ "even" or "odd" if it acts on those sites alone, else None."""
        return self._parity

    @property
    def doublet(self) -> bool:
        """Whether the last axis of a batch is flavour."""
        return self._doublet

    def _act(self, psi: SpinorField, dagger: bool, out: SpinorField | None = None) -> SpinorField:
        """The result, which may or may not be `out`, for a field that has been checked."""
        raise NotImplementedError

    def _compiled(self, precision: str) -> _core.Operator | None:
        """A form that the solvers can run without Python, if there is one."""
        return None

    def _check_field(self, name: str, psi: Any) -> SpinorField:
        _checks.instance(name, psi, SpinorField)
        if psi._lattice is not self._lattice and psi._lattice != self._lattice:
            raise ValueError(f"{name} lies on {psi.lattice}, but the operator on {self._lattice}")
        if self._precision and psi.precision != self._precision:
            raise ValueError(
                f"{name} has {psi.precision} precision, but the operator {self._precision}; "
                "use convert(precision=...)"
            )
        if self._doublet and psi._batch[-1:] != (2,):
            raise ValueError(
                f"a doublet's last batch axis is flavour, of length 2, but {name} has batch {psi.batch}"
            )
        return psi

    def _check_argument(self, name: str, psi: Any) -> SpinorField:
        if self._parity and self._check_field(name, psi).parity != self._parity:
            raise ValueError(f"the operator acts on {self._parity} sites; pass {name}.{self._parity}")
        return self._check_field(name, psi)

    def _result_parity(self, parity: str | None) -> str | None:
        return parity

    def _check_like(self, name: str, field: Any, psi: SpinorField, parity: str | None) -> None:
        if self._check_field(name, field)._batch != psi._batch or field.parity != parity:
            raise ValueError(
                f"{name} must have batch {psi.batch} and parity {parity}, "
                f"not {field.batch} and {field.parity}"
            )

    def apply(self, psi: SpinorField, out: SpinorField | None = None) -> SpinorField:
        """The operator times psi, as a new field or in `out`, which must not be psi."""
        self._check_argument("psi", psi)
        if out is psi:
            raise ValueError("out must not be psi, which is still being read; leave out out=")
        if out is not None:
            self._check_like("out", out, psi, self._result_parity(psi.parity))
        result = self._act(psi, False, out)
        if out is not None and result is not out:
            out[...] = result
        return result if out is None else out

    @property
    def H(self) -> "Operator":
        """The adjoint."""
        return _Adjoint(self)

    @overload
    def __matmul__(self, other: SpinorField) -> SpinorField: ...
    @overload
    def __matmul__(self, other: "Operator") -> "Operator": ...
    def __matmul__(self, other: Any) -> Any:
        if isinstance(other, SpinorField):
            return self.apply(other)
        return _Product(self, other) if isinstance(other, Operator) else NotImplemented

    def __add__(self, other: "Operator | complex") -> "Operator":
        if isinstance(other, numbers.Complex):
            return _Affine(self, 1, _checks.number("an operator's shift", other))
        return _Sum(self, other) if isinstance(other, Operator) else NotImplemented

    __radd__ = __add__

    def __mul__(self, factor: complex) -> "Operator":
        if not isinstance(factor, numbers.Complex):
            return NotImplemented
        return _Affine(self, _checks.number("an operator's factor", factor), 0)

    __rmul__ = __mul__

    def __neg__(self) -> "Operator":
        return self * -1

    def __sub__(self, other: "Operator | complex") -> "Operator":
        return self + -other if isinstance(other, Operator | numbers.Complex) else NotImplemented

    def __rsub__(self, other: complex) -> "Operator":
        return -self + other

    def __repr__(self) -> str:
        sites = f"the {self._parity} sites of " if self._parity else ""
        return f"<Operator on {'doublets on ' if self._doublet else ''}{sites}{self._lattice}>"

    def to_scipy(self) -> "LinearOperator":
        """A SciPy LinearOperator on flattened lexicographic arrays. Sites that it does not act on give 0."""
        from scipy.sparse.linalg import LinearOperator

        self._lattice._require_whole("to_scipy", "use lqcd.solvers")
        shape = (*((2,) if self._doublet else ()), *self._lattice.shape, 4, 3)
        size, precision = math.prod(shape), self._precision or "double"

        def times(columns: np.ndarray, dagger: bool) -> np.ndarray:
            array = np.asarray(columns).T.reshape(-1, *shape)
            psi = SpinorField.from_array(self._lattice, array, precision=precision, parity=self._parity)
            return self._act(psi, dagger).to_array().reshape(-1, size).T

        forward, backward = (lambda v: times(v, False)), (lambda v: times(v, True))
        dtype = np.dtype(complex if precision == "double" else np.complex64)
        make: Any = LinearOperator
        return make(
            (size, size), matvec=forward, matmat=forward, rmatvec=backward, rmatmat=backward, dtype=dtype
        )


class _FromFunction(Operator):
    def __init__(
        self,
        function: Function,
        adjoint: Function | None,
        lattice: Lattice,
        parity: str | None,
        doublet: bool,
    ) -> None:
        super().__init__(lattice, _checks.one_of("parity", parity, stored.PARITIES), doublet, None)
        if not callable(function) or not (adjoint is None or callable(adjoint)):
            raise TypeError("function and adjoint must be callable")
        self._functions, self._has_sloppy_forms = (function, adjoint), False

    def _act(self, psi: SpinorField, dagger: bool, out: SpinorField | None = None) -> SpinorField:
        function = self._functions[dagger]
        if function is None:
            raise ValueError("this operator's adjoint is unknown; give from_function an adjoint=")
        result = function(psi.copy())
        self._check_like("the function's result", result, psi, psi.parity)
        psi._check_compatible(result)
        return result


class _Composite(Operator):
    def __init__(self, *parts: Operator, parities: list[str | None] | None = None) -> None:
        """`parities` are what the parts ask of the whole's argument, if not the same as of their own."""

        def common(what: str, values: list[Any]) -> Any:
            given = [value for value in values if value is not None]
            if any(value != given[0] for value in given):
                raise ValueError(f"the operators differ in {what}: {' and '.join(map(str, given))}")
            return given[0] if given else None

        super().__init__(
            common("lattice", [part._lattice for part in parts]),
            common("parity", parities or [part._parity for part in parts]),
            any(part._doublet for part in parts),
            common("precision", [part._precision for part in parts]),
        )
        self._parts, self._has_sloppy_forms = parts, all(part._has_sloppy_forms for part in parts)


class _Adjoint(_Composite):
    def __init__(self, operator: Operator) -> None:
        super().__init__(operator, parities=[operator._result_parity(operator._parity)])

    @property
    def H(self) -> Operator:
        return self._parts[0]

    def _result_parity(self, parity: str | None) -> str | None:
        return self.H._result_parity(parity)

    def _act(self, psi: SpinorField, dagger: bool, out: SpinorField | None = None) -> SpinorField:
        return self.H._act(psi, not dagger, out)

    def _compiled(self, precision: str) -> _core.Operator | None:
        inner = self.H._compiled(precision)
        return inner and inner.adjoint()


class _Product(_Composite):
    def __init__(self, left: Operator, right: Operator) -> None:
        # An operator keeps or swaps parities, so its result's parity is also what leads to the given one.
        super().__init__(left, right, parities=[right._result_parity(left._parity), right._parity])

    def _result_parity(self, parity: str | None) -> str | None:
        return self._parts[0]._result_parity(self._parts[1]._result_parity(parity))

    def _act(self, psi: SpinorField, dagger: bool, out: SpinorField | None = None) -> SpinorField:
        last, first = self._parts[::-1] if dagger else self._parts
        middle = first._act(psi, dagger)
        if last._parity not in (None, middle.parity):
            raise ValueError(
                f"an operator on {last._parity} sites follows one that gives parity {middle.parity}"
            )
        return last._act(middle, dagger, out)

    def _compiled(self, precision: str) -> _core.Operator | None:
        left, right = self._parts
        is_normal = any(isinstance(a, _Adjoint) and b == a.H for a, b in ((left, right), (right, left)))
        inner = right._compiled(precision) if is_normal else None
        return inner and inner.normal()


class _Sum(_Composite):
    def _result_parity(self, parity: str | None) -> str | None:
        first, second = (part._result_parity(parity) for part in self._parts)
        return first if first == second else None

    def _act(self, psi: SpinorField, dagger: bool, out: SpinorField | None = None) -> SpinorField:
        return self._parts[0]._act(psi, dagger) + self._parts[1]._act(psi, dagger)


class _Affine(_Composite):
    """factor * operator + shift."""

    def __init__(self, operator: Operator, factor: complex, shift: complex) -> None:
        super().__init__(operator)
        self._factor, self._shift = complex(factor), complex(shift)

    def _result_parity(self, parity: str | None) -> str | None:
        inner = self._parts[0]._result_parity(parity)
        return inner if inner == parity or not self._shift else None

    def _act(self, psi: SpinorField, dagger: bool, out: SpinorField | None = None) -> SpinorField:
        factor, shift = (z.conjugate() if dagger else z for z in (self._factor, self._shift))
        out = out or psi._like(parity=stored.PARITIES[self._result_parity(psi.parity)])
        return out._set_sum(factor, self._parts[0]._act(psi, dagger), shift, psi if shift else None)

    def _compiled(self, precision: str) -> _core.Operator | None:
        inner = self._parts[0]._compiled(precision) if self._factor == 1 and not self._shift.imag else None
        return inner and inner.shifted(self._shift.real)
