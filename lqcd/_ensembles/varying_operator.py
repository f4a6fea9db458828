"""A user's function from links to an operator: the form of its determinant, and its derivative."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from lqcd._ensembles.automatic import ChainedDerivative, Fused, WholeDerivative
from lqcd._fields.matrix import MatrixField
from lqcd._gauge.field import GaugeField
from lqcd._operators.operator import Operator, has_sloppy_forms, precision_of
from lqcd._quarks.base import QuarkOperator, determinant_form, new_derivative, parameters_of
from lqcd._quarks.determinants import EvenOddForm, Form
from lqcd._quarks.protocols import LinkDerivative


class VaryingOperator:
    def __init__(self, name: str, function: Callable[[GaugeField], Operator]) -> None:
        if not callable(function):
            raise TypeError(
                f"{name} must be a function that maps links to an Operator, such as "
                f"lambda U: lqcd.Dirac(U, kappa=0.12), not a {type(function).__name__}"
            )
        self._name, self._function = name, function
        self._has_fixed_parameters: bool | None = None

    def on(self, U: GaugeField) -> Operator:
        op = self._function(U)
        if not isinstance(op, Operator):
            raise TypeError(f"{self._name} must return an Operator, not a {type(op).__name__}")
        if op.lattice != U.lattice or precision_of(op) not in (None, "double"):
            raise ValueError(
                f"{self._name} must return an operator in double precision on {U.lattice}, not {op}; "
                "solver={'sloppy': ...} sets the precision of the iterations"
            )
        return op

    def varies_by_its_links(self, op: Operator, U: GaugeField) -> bool:
        """Whether it is a quark operator whose parameters, unlike a tadpole factor, do not depend on U."""
        if not isinstance(op, QuarkOperator):
            return False
        if self._has_fixed_parameters is None:
            other = self.on(U.evolved(MatrixField.momenta(U.lattice, 0), 0.01))
            theirs: Any = parameters_of(other) if isinstance(other, QuarkOperator) else {}
            self._has_fixed_parameters = all(
                value is theirs.get(name) or np.array_equal(value, theirs.get(name))
                for name, value in parameters_of(op).items()
            )
        return self._has_fixed_parameters


def forms_of(functions: Sequence[VaryingOperator], U: GaugeField) -> list[Form]:
    """The actions' own forms if they fit together, or else the operators as they are."""
    operators: list[Any] = [function.on(U) for function in functions]
    own = all(each.varies_by_its_links(op, U) for each, op in zip(functions, operators, strict=True))
    forms = [determinant_form(D) for D in operators] if own else []
    if not forms or forms[-1].exponent != forms[0].exponent:
        forms = [Form(op if has_sloppy_forms(op) else Fused(op)) for op in operators]
    if forms[-1].space != forms[0].space:
        raise ValueError(
            f"operator and over must act on the same fields, not on a {forms[0].space.kind.__name__} on "
            f"{forms[0].space} and a {forms[-1].space.kind.__name__} on {forms[-1].space}"
        )
    return forms


def _derivative(function: VaryingOperator, form: Form, U: GaugeField) -> LinkDerivative:
    if not isinstance(form, EvenOddForm):
        return WholeDerivative(function.on, U)
    if form.operator.U is U:
        return new_derivative(form.operator, projected=True)
    return ChainedDerivative(function.on, U, new_derivative(form.operator, projected=False))


def derivatives_of(
    functions: Sequence[VaryingOperator], forms: Sequence[Form], U: GaugeField
) -> list[LinkDerivative]:
    """Operators of one action on the same links share a sum."""
    first, last = forms[0], forms[-1]
    alike = isinstance(first, EvenOddForm) and type(first.operator) is type(last.operator)
    if alike and first.operator.U is last.operator.U:
        return [_derivative(functions[0], first, U)] * len(forms)
    return [_derivative(function, form, U) for function, form in zip(functions, forms, strict=True)]
