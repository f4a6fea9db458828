"""Linear operators on a space of fields, and their algebra."""

import math
import numbers
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, cast, overload

import numpy as np

from lqcd._expressions.traced_arrays import TracedArray
from lqcd._expressions.traced_fields import TracedVectors
from lqcd._fields import storage as stored
from lqcd._fields.base import check_compatible, empty_like
from lqcd._fields.batched import set_sum
from lqcd._fields.conjugates import about_to_change
from lqcd._fields.space import Space
from lqcd._fields.spinor import SpinorField
from lqcd._fields.vector import V, VectorField
from lqcd._operators.traced import act_on_traced
from lqcd._runtime import checks, core
from lqcd._runtime.fork_safe import fork_waits
from lqcd._runtime.lattice import Lattice, require_whole
from lqcd._runtime.ranks import together
from lqcd._runtime.tracing import Traced, holds_traced

if TYPE_CHECKING:
    from scipy.sparse.linalg import LinearOperator

Function = Callable[[Any], Any]


class Operator:
    """A linear map of spinor fields. `op @ psi` applies it, and operators compose with @, + and scalar *.

    Adding a number adds that multiple of the identity.
    """

    __array_ufunc__ = None
    _takes_traced = False  # whether `_act` can take a field that jit or grad is tracing

    def __init__(self, lattice: Lattice, parity: str | None, doublet: bool, precision: str | None) -> None:
        self._act_on(Space(lattice, SpinorField, 2 if doublet else 1, parity), precision)

    def _act_on(self, space: Space, precision: str | None) -> None:
        """The constructor for an operator on any space."""
        self._space = space
        self._precision = precision  # of the fields that users may give it; None for any
        self._has_sloppy_forms = True  # `_act` takes any precision

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "_lattice" in state:  # pickled by the first release
            self._space = Space(state["_lattice"], SpinorField, 1 + state["_doublet"], state["_parity"])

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
        checks.instance("lattice", lattice, Lattice)
        space = Space(
            lattice, SpinorField, 2 if doublet else 1, checks.one_of("parity", parity, stored.PARITIES)
        )
        return FromFunction(function, adjoint, space)

    @property
    def lattice(self) -> Lattice:
        """The lattice of the fields that it acts on."""
        return self._space.lattice

    @property
    def parity(self) -> str | None:
        """ "even" or "odd" if it acts on those sites alone, else None."""
        return self._space.parity

    @property
    def doublet(self) -> bool:
        """Whether the last axis of a batch is flavour."""
        return self._space.doublet

    def _act(self, psi: VectorField, dagger: bool, out: VectorField | None = None) -> VectorField:
        """The result, which may or may not be `out`, for a field that has been checked."""
        raise NotImplementedError

    def _compiled(self, precision: str) -> core.Operator | None:
        """A form that the solvers can run without Python, if there is one."""
        return None

    def _result_parity(self, parity: str | None) -> str | None:
        return parity

    def apply(self, psi: V, out: V | None = None) -> V:
        """The operator times psi, as a new field or in `out`, which must not be psi."""
        check_operand(self, "psi", psi)
        if out is not None:
            check_out(self, out, psi, self._result_parity(psi.parity))
        result: Any = act(self, psi, False, out)
        if out is not None and result is not out:
            out[...] = result
        return result if out is None else out

    @property
    def H(self) -> "Operator":
        """The adjoint."""
        return Adjoint(self)

    @overload
    def __matmul__(self, other: V) -> V: ...
    @overload
    def __matmul__(self, other: "Operator") -> "Operator": ...
    def __matmul__(self, other: Any) -> Any:
        if isinstance(other, VectorField | TracedVectors):
            return self.apply(cast(VectorField, other))
        return _Product(self, other) if isinstance(other, Operator) else NotImplemented

    def __add__(self, other: "Operator | complex") -> "Operator":
        if isinstance(other, TracedArray):
            return self + _times(other, self._space)
        if isinstance(other, numbers.Complex):
            return _Affine(self, 1, checks.number("an operator's shift", other))
        return _Sum(self, other) if isinstance(other, Operator) else NotImplemented

    __radd__ = __add__

    def __mul__(self, factor: complex) -> "Operator":
        if isinstance(factor, TracedArray):
            return _times(factor, self._space.on(None)) @ self
        if not isinstance(factor, numbers.Complex):
            return NotImplemented
        return _Affine(self, checks.number("an operator's factor", factor), 0)

    __rmul__ = __mul__

    def __neg__(self) -> "Operator":
        return self * -1

    def __sub__(self, other: "Operator | complex") -> "Operator":
        return (
            self + -other if isinstance(other, Operator | numbers.Complex | TracedArray) else NotImplemented
        )

    def __rsub__(self, other: complex) -> "Operator":
        return -self + other

    def __repr__(self) -> str:
        return f"<Operator on {self._space}>"

    def to_scipy(self) -> "LinearOperator":
        """A SciPy LinearOperator on flattened lexicographic arrays. Sites that it does not act on give 0."""
        with fork_waits:
            from scipy.sparse.linalg import LinearOperator

        space = self._space
        require_whole(space.lattice, "to_scipy", "use lqcd.solvers")
        shape = (*space.batch(), *space.lattice.shape, *space.site_shape)
        size, precision = math.prod(shape), self._precision or "double"

        def times(columns: np.ndarray, dagger: bool) -> np.ndarray:
            array = np.asarray(columns).T.reshape(-1, *shape)
            psi = space.kind.from_array(space.lattice, array, precision=precision, parity=space.parity)
            return self._act(psi, dagger).to_array().reshape(-1, size).T

        forward, backward = (lambda v: times(v, False)), (lambda v: times(v, True))
        dtype = np.dtype(complex if precision == "double" else np.complex64)
        make: Any = LinearOperator
        return make(
            (size, size), matvec=forward, matmat=forward, rmatvec=backward, rmatmat=backward, dtype=dtype
        )


class FromFunction(Operator):
    _takes_traced = True

    def __init__(self, function: Function, adjoint: Function | None, space: Space) -> None:
        self._act_on(space, None)
        if not callable(function) or not (adjoint is None or callable(adjoint)):
            raise TypeError("function and adjoint must be callable")
        self._functions, self._has_sloppy_forms = (function, adjoint), False

    def _act(self, psi: VectorField, dagger: bool, out: VectorField | None = None) -> VectorField:
        function = self._functions[dagger]
        if function is None:
            raise ValueError("this operator's adjoint is unknown; give from_function an adjoint=")
        with together(self.lattice):  # what follows in a product may be collective
            result = function(psi.copy())
            if holds_traced(result):
                return check_operand(self, "the function's result", result, any_parity=True)
            check_like(self, "the function's result", result, psi, psi.parity)
            check_compatible(psi, result)
        return result


def _times(factor: TracedArray, space: Space) -> Operator:
    return FromFunction(lambda psi: psi * factor, lambda psi: psi * factor.conj(), space)


class _Composite(Operator):
    _takes_traced = True

    def __init__(self, *parts: Operator, parities: list[str | None] | None = None) -> None:
        """`parities` are what the parts ask of the whole's argument, if not the same as of their own."""

        def common(what: str, values: list[Any]) -> Any:
            given = [value for value in values if value is not None]
            if any(value != given[0] for value in given):
                raise ValueError(f"the operators differ in {what}: {' and '.join(map(str, given))}")
            return given[0] if given else None

        spaces = [part._space for part in parts]
        space = Space(
            common("lattice", [space.lattice for space in spaces]),
            common("the kind of their fields", [space.kind for space in spaces]),
            common("the size of a column", [space.group for space in spaces if space.group > 1]) or 1,
            common("parity", parities or [space.parity for space in spaces]),
            max(space.group_rule for space in spaces),
        )
        self._act_on(space, common("precision", [part._precision for part in parts]))
        self._parts, self._has_sloppy_forms = parts, all(part._has_sloppy_forms for part in parts)


class Adjoint(_Composite):
    def __init__(self, operator: Operator) -> None:
        super().__init__(operator, parities=[operator._result_parity(operator.parity)])

    @property
    def H(self) -> Operator:
        return self._parts[0]

    def _result_parity(self, parity: str | None) -> str | None:
        return self.H._result_parity(parity)

    def _act(self, psi: VectorField, dagger: bool, out: VectorField | None = None) -> VectorField:
        return act(self.H, psi, not dagger, out)

    def _compiled(self, precision: str) -> core.Operator | None:
        inner = self.H._compiled(precision)
        return inner and inner.adjoint()


class _Product(_Composite):
    def __init__(self, left: Operator, right: Operator) -> None:
        # An operator keeps or swaps parities, so its result's parity is also what leads to the given one.
        super().__init__(left, right, parities=[right._result_parity(left.parity), right.parity])

    def _result_parity(self, parity: str | None) -> str | None:
        return self._parts[0]._result_parity(self._parts[1]._result_parity(parity))

    def _act(self, psi: VectorField, dagger: bool, out: VectorField | None = None) -> VectorField:
        last, first = self._parts[::-1] if dagger else self._parts
        middle = act(first, psi, dagger)
        if last.parity not in (None, middle.parity):
            raise ValueError(
                f"an operator on {last.parity} sites follows one that gives parity {middle.parity}"
            )
        return act(last, middle, dagger, out)

    def _compiled(self, precision: str) -> core.Operator | None:
        left, right = self._parts
        is_normal = any(isinstance(a, Adjoint) and b == a.H for a, b in ((left, right), (right, left)))
        inner = right._compiled(precision) if is_normal else None
        return inner and inner.normal()


class _Sum(_Composite):
    def _result_parity(self, parity: str | None) -> str | None:
        first, second = (part._result_parity(parity) for part in self._parts)
        return first if first == second else None

    def _act(self, psi: VectorField, dagger: bool, out: VectorField | None = None) -> VectorField:
        return act(self._parts[0], psi, dagger) + act(self._parts[1], psi, dagger)


class _Affine(_Composite):
    """factor * operator + shift."""

    def __init__(self, operator: Operator, factor: complex, shift: complex) -> None:
        super().__init__(operator)
        self._factor, self._shift = complex(factor), complex(shift)

    def _result_parity(self, parity: str | None) -> str | None:
        inner = self._parts[0]._result_parity(parity)
        return inner if inner == parity or not self._shift else None

    def _act(self, psi: VectorField, dagger: bool, out: VectorField | None = None) -> VectorField:
        factor, shift = (z.conjugate() if dagger else z for z in (self._factor, self._shift))
        inner = act(self._parts[0], psi, dagger)
        if isinstance(inner, Traced):
            return inner * factor + psi * shift if shift else inner * factor
        out = out or empty_like(psi, parity=stored.PARITIES[self._result_parity(psi.parity)])
        return set_sum(out, factor, inner, shift, psi if shift else None)

    def _compiled(self, precision: str) -> core.Operator | None:
        inner = self._parts[0]._compiled(precision) if self._factor == 1 and not self._shift.imag else None
        return inner and inner.shifted(self._shift.real)


# What follows is how the layers above use an operator. It is no part of the public interface.


def space_of(op: Operator) -> Space:
    return op._space


def precision_of(op: Operator) -> str | None:
    """That of the fields that users may give it, or None for any."""
    return op._precision


def has_sloppy_forms(op: Operator) -> bool:
    """Whether `act` takes fields of any precision."""
    return op._has_sloppy_forms


def result_parity(op: Operator, parity: str | None) -> str | None:
    return op._result_parity(parity)


def act(op: Operator, psi: V, dagger: bool = False, out: V | None = None) -> V:
    """op psi or op† psi, with no checks. The result may or may not be `out`."""
    if isinstance(psi, Traced) and not op._takes_traced:
        return act_on_traced(op, psi, dagger, op._result_parity(psi.parity))
    result: Any = op._act(psi, dagger, out)
    return result


def compiled(op: Operator, precision: str) -> core.Operator | None:
    """A form that runs without Python, if there is one."""
    return op._compiled(precision)


def check_operand(op: Operator, name: str, field: V, any_parity: bool = False) -> V:
    """Returns the field, if the operator can act on it."""
    op._space.check(name, field, any_parity)
    if op._precision and field.precision != op._precision:
        raise ValueError(
            f"{name} has {field.precision} precision, but the operator {op._precision}; "
            "use convert(precision=...)"
        )
    return field


def check_like(op: Operator, name: str, field: Any, psi: VectorField, parity: str | None) -> None:
    """For a field that must have the batch of psi, and that parity."""
    if check_operand(op, name, field, True).batch != psi.batch or field.parity != parity:
        raise ValueError(
            f"{name} must have batch {psi.batch} and parity {parity}, not {field.batch} and {field.parity}"
        )


def check_out(op: Operator, out: Any, psi: VectorField, parity: str | None) -> None:
    if out is psi:
        raise ValueError("out must not be psi, whose neighbouring sites are still being read; leave out out=")
    check_like(op, "out", out, psi, parity)
    about_to_change(out)
