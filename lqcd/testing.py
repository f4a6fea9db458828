"""Checks for your own operators and action terms, made for pytest. Each raises AssertionError.

All of them are collective on a split lattice. `rng` is a Random or a seed.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from lqcd._differences import TOLERANCES, irreversibility, random_transformation, relative_distance
from lqcd._ensembles.auxiliary_checks import gauge_dependence, refresh_fault
from lqcd._ensembles.force_check import check_force
from lqcd._ensembles.integrators import Integrator, Leapfrog
from lqcd._ensembles.term import Term, in_double, require_term
from lqcd._fields.base import Field
from lqcd._fields.vector import VectorField
from lqcd._gauge.field import GaugeField
from lqcd._operators.operator import Operator, precision_of, space_of
from lqcd._runtime import checks
from lqcd._runtime.random import Random, as_random

__all__ = [
    "assert_adjoint",
    "assert_close",
    "assert_force",
    "assert_gauge_covariant",
    "assert_gauge_invariant",
    "assert_linear",
    "assert_refresh",
    "assert_reversible",
]


def _tolerance(value: Any) -> float:
    if isinstance(value, Field):
        return TOLERANCES[value.precision]
    return TOLERANCES["single" if np.asarray(value).dtype in (np.float32, np.complex64) else "double"]


def _require(what: str, difference: float, rtol: float) -> None:
    __tracebackhide__ = True
    if not difference <= rtol:
        raise AssertionError(f"{what}: the relative difference is {difference:.2e}, and rtol is {rtol:.2e}")


def assert_close(actual: Any, expected: Any, rtol: float | None = None, *, atol: float = 0) -> None:
    """|actual - expected| <= atol + rtol |expected| in the 2-norm, for fields, global arrays or numbers.

    `rtol` follows the lower of the two precisions: 1e-13 for double, 2e-6 for single, 5e-4 for half. Two
    operators are compared on a random field of norm 1.
    """
    __tracebackhide__ = True
    if isinstance(actual, Operator) or isinstance(expected, Operator):
        actual, expected = _images(actual, expected)
    rtol = max(_tolerance(actual), _tolerance(expected)) if rtol is None else rtol
    _require("not close", relative_distance(actual, expected, checks.real("atol", atol)), rtol)


def _noise(op: Operator, rng: Random, parity: str | None) -> VectorField:
    return space_of(op).on(parity).gaussian(rng, precision=precision_of(op) or "double")


def _images(first: Operator, second: Operator) -> list[VectorField]:
    """What both operators make of one field, each in its own precision."""
    if not (isinstance(first, Operator) and isinstance(second, Operator)):
        raise TypeError("an operator can be compared only with an operator; apply it to a field first")
    psi = space_of(first).on(first.parity or second.parity).gaussian(0)
    psi /= np.sqrt(psi.norm2())
    return [op @ psi.convert(precision=precision_of(op)) for op in (first, second)]


def assert_linear(op: Operator, rng: Random | int = 0, rtol: float | None = None) -> None:
    """op (a psi + chi) = a op psi + op chi, for a complex a and random fields."""
    __tracebackhide__ = True
    op, rng, a = checks.instance("op", op, Operator), as_random(rng), 0.6 - 0.8j
    psi, chi = _noise(op, rng, op.parity), _noise(op, rng, op.parity)
    difference = relative_distance(op @ (a * psi + chi), a * (op @ psi) + op @ chi)
    _require("the operator is not linear", difference, _tolerance(psi) if rtol is None else rtol)


def assert_adjoint(op: Operator, rng: Random | int = 0, rtol: float | None = None) -> None:
    """<chi, op psi> = <op.H chi, psi> for random fields, relative to |chi| |op psi|."""
    __tracebackhide__ = True
    op, rng = checks.instance("op", op, Operator), as_random(rng)
    psi = _noise(op, rng, op.parity)
    image = op @ psi
    chi = _noise(op, rng, image.parity)
    size = np.sqrt(chi.norm2() * image.norm2()) or 1
    difference = abs(chi.vdot(image) - (op.H @ chi).vdot(psi)) / size
    _require("op.H is not the adjoint", difference, _tolerance(psi) if rtol is None else rtol)


def assert_gauge_covariant(
    operator_on: Callable[[GaugeField], Operator],
    U: GaugeField,
    rng: Random | int = 0,
    rtol: float | None = None,
) -> None:
    """op(U^g) g psi = g op(U) psi for a random transformation g, where `operator_on(U)` gives op(U)."""
    __tracebackhide__ = True
    rng = as_random(rng)
    transformed, g = random_transformation(U, rng)
    op = checks.instance("what operator_on returns", operator_on(U), Operator)
    psi = _noise(op, rng, op.parity).convert(precision=U.precision)
    difference = relative_distance(operator_on(transformed) @ (g @ psi), g @ (op @ psi))
    _require("the operator is not gauge covariant", difference, _tolerance(psi) if rtol is None else rtol)


def assert_force(term: Term, U: GaugeField, rng: Random | int = 0, rtol: float = 1e-6) -> None:
    """The term's force is the derivative of its action, as `check_force` measures it."""
    __tracebackhide__ = True
    _require("the force is not the action's derivative", check_force(term, U, rng), rtol)


def assert_gauge_invariant(term: Term, U: GaugeField, rng: Random | int = 0, rtol: float = 1e-9) -> None:
    """The action is the same on U and on a random gauge transform of it, and so on links nearby.

    The term's pseudofermions are transformed with the links. If it keeps its auxiliary fields in another
    form than as SpinorFields or their arrays, means over refreshes are compared, which finds gross faults.
    """
    __tracebackhide__ = True
    difference = gauge_dependence(require_term(term), in_double(U), as_random(rng))
    _require("the action is not gauge invariant", difference, rtol)


def assert_refresh(term: Term, U: GaugeField, rng: Random | int = 0, samples: int = 64) -> None:
    """`refresh` draws the term's auxiliary fields with the weight exp(-action).

    The test is statistical, and allows six standard errors. For pseudofermions that the term keeps as
    SpinorFields or their arrays, that is 2% of their variance on 4^4 sites. For other fields it is about 40%,
    from eight times as many draws. Both fall as 1 / sqrt(samples).
    """
    __tracebackhide__ = True
    samples = checks.integer("samples", samples, 32)
    if fault := refresh_fault(require_term(term), in_double(U), as_random(rng), samples):
        raise AssertionError(f"refresh does not draw with the weight exp(-action): {fault}")


def assert_reversible(
    term: Term | Integrator, U: GaugeField, rng: Random | int = 0, rtol: float = 1e-8
) -> None:
    """Links and momenta come back from a trajectory of length 0.5 when the momenta are reversed.

    A term takes four leapfrog steps. An integrator takes its own.
    """
    __tracebackhide__ = True
    integrator = term if isinstance(term, Integrator) else Leapfrog([term], steps=4)
    difference = irreversibility(integrator, checks.instance("U", U, GaugeField), as_random(rng))
    _require("the trajectory is not reversible", difference, rtol)
