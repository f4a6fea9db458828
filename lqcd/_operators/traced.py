"""An operator that holds nothing traced, acting on a traced field."""

from typing import Any

from lqcd._expressions.graph import Node, Operation, make
from lqcd._expressions.trace import node_of, wrapped
from lqcd._fields.batched import on_all_sites
from lqcd._fields.vector import VectorField
from lqcd._runtime.tracing import current_trace


def _apply(dagger: bool, op: Any, psi: VectorField) -> VectorField:
    op = op.H if dagger else op
    return on_all_sites(op @ (getattr(psi, op.parity) if op.parity else psi))


def _adjoint(node: Node, g: Node) -> list[Node | None]:
    op, psi = node.operands
    return [None, make(APPLY, [op, g], (not node.options[0],), psi.type._replace(parity=None))]


APPLY = Operation("an operator", _apply, _adjoint)


def act_on_traced(op: Any, psi: Any, dagger: bool, parity: str | None) -> Any:
    """`parity` is that of the result."""
    trace, operand = current_trace.get(), node_of(psi)
    return wrapped(
        make(APPLY, [trace.opaque(op), operand], (dagger,), operand.type._replace(parity=parity)), trace
    )
