"""A graph as a list of steps to run, which drops each value after its last use."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from lqcd._expressions.fusion import Fusion
from lqcd._expressions.graph import INPUT, LATTICE, Node, in_order
from lqcd._expressions.items import STORE, TOTAL
from lqcd._expressions.launches import FusedStep


class _Instruction(NamedTuple):
    result: Node
    function: Callable[..., Any]
    operands: Sequence[Node]
    dropped: list[Node]


class Program:
    def __init__(self, outputs: Sequence[Node]) -> None:
        fusion = Fusion(outputs)
        self._outputs, self._instructions = fusion.outputs, list[_Instruction]()
        steps = [node for node in in_order([LATTICE, *self._outputs]) if not node.is_site]
        self._inputs = [node for node in steps if node.operation is INPUT]
        for node in steps:
            if node.operation in (STORE, TOTAL):
                fused = FusedStep(node, fusion)
                self._instructions.append(_Instruction(node, fused, [LATTICE, *fused.steps], []))
            elif node.operation is not INPUT:
                function = functools.partial(node.operation.evaluate, *node.options)
                self._instructions.append(_Instruction(node, function, node.operands, []))
        last_use = {operand: each for each in self._instructions for operand in each.operands}
        for node, instruction in last_use.items():
            if node not in self._outputs:
                instruction.dropped.append(node)

    def _run(self, instructions: Sequence[_Instruction], values: dict[Node, Any]) -> list[Any]:
        for result, function, operands, dropped in instructions:
            values[result] = function(*[values[operand] for operand in operands])
            for node in dropped:
                del values[node]
        return [values[output] for output in self._outputs]

    def __call__(self, inputs: Sequence[Any]) -> list[Any]:
        return self._run(self._instructions, {node: inputs[node.options[0]] for node in self._inputs})

    def as_function_of(self, varying: Node, inputs: Sequence[Any]) -> Callable[[Any], list[Any]]:
        """The program for new values of one input. The steps that do not depend on that are taken now."""
        fixed = {node: inputs[node.options[0]] for node in self._inputs if node is not varying}
        later = []
        for step in self._instructions:
            if all(operand in fixed for operand in step.operands):
                fixed[step.result] = step.function(*[fixed[operand] for operand in step.operands])
            else:
                later.append(step)
        return lambda value: self._run(later, fixed | {varying: value})


@functools.lru_cache(maxsize=256)
def program_for(outputs: tuple[Node, ...]) -> Program:
    return Program(outputs)
