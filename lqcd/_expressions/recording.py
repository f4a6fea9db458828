"""A function of ours as one step of another framework, which asks for its values and later its gradients."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from lqcd._expressions import arrays
from lqcd._expressions.blocks import block_of_field
from lqcd._expressions.graph import ArrayType, BlockType, FieldType, Node
from lqcd._expressions.program import program_for
from lqcd._expressions.reverse import pull_back, variable
from lqcd._expressions.trace import lift, new_trace, node_of, wrapped
from lqcd._expressions.transforms import with_traced_fields
from lqcd._expressions.trees import leaves, map_leaves, with_leaves
from lqcd._runtime.tracing import active_trace

SITE_AXES = 4  # an array with fewer axes cannot be a field


class Recording:
    """One call, traced before any number is known. `is_complex` tells the framework's arrays from all else.

    It gives True or False for an array of complex or real numbers, and None for any other value.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        call: tuple[tuple[Any, ...], dict[str, Any]],
        is_complex: Callable[[Any], bool | None],
    ) -> None:
        self.arrays: list[Any] = []  # among the arguments
        self._slots, self._variables = list[Node](), list[Node]()

        def stand_in(leaf: Any) -> Any:
            if (complex_numbers := is_complex(leaf)) is None:
                return with_traced_fields(leaf)
            own = (BlockType if leaf.ndim >= SITE_AXES else ArrayType)(tuple(leaf.shape), complex_numbers)
            self.arrays.append(leaf)
            self._slots.append(self._trace.take_in(None, own))
            self._variables.append(variable(self._slots[-1], "a framework's array"))
            return wrapped(self._variables[-1], self._trace)

        with new_trace() as self._trace:
            args, keywords = map_leaves(stand_in, call)
            self._result = function(*args, **keywords)
            self._outputs = tuple(self._as_array(leaf) for leaf in leaves(self._result))
            self.types: list[Any] = [output.type for output in self._outputs]
            self._seeds = tuple(self._trace.take_in(None, own) for own in self.types)

    def _as_array(self, leaf: Any) -> Node:
        node = node_of(lift(leaf, "each result"))
        return block_of_field(node, self._trace.lattice, True) if isinstance(node.type, FieldType) else node

    def _run(self, outputs: Sequence[Node], given: Sequence[Any]) -> list[Any]:
        self._trace.check_inputs()
        inputs = list(self._trace.inputs)
        for slot, array in zip((*self._slots, *self._seeds), given, strict=False):
            is_small = isinstance(slot.type, ArrayType)
            inputs[slot.options[0]] = arrays.as_numbers(array.tolist()) if is_small else array
        with active_trace(None):
            values = program_for(tuple(outputs))(inputs)
        return [np.array(value) if isinstance(value, np.ndarray | np.generic) else value for value in values]

    def values(self, given: Sequence[Any]) -> list[Any]:
        """NumPy arrays, or DeviceArrays for fields on a GPU."""
        return self._run(self._outputs, given)

    def gradients(self, given: Sequence[Any], seeds: Sequence[Any], needed: Sequence[bool]) -> list[Any]:
        """The g of df = Re <g, dx> for each array, from those for the results. None stands for zero."""
        chosen = tuple(node for node, is_needed in zip(self._variables, needed, strict=True) if is_needed)
        nodes = dict(zip(chosen, pull_back(self._outputs, self._seeds, chosen), strict=True))
        found = {node: gradient for node, gradient in nodes.items() if gradient}
        values = dict(zip(found, self._run(list(found.values()), [*given, *seeds]), strict=True))
        return [values.get(node) for node in self._variables]

    def result(self, outputs: Sequence[Any]) -> Any:
        """The outputs, nested as the function returned them."""
        return with_leaves(self._result, outputs)
