"""einsum and contract."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lqcd._expressions.contraction import summed_over_slices
from lqcd._expressions.graph import FieldType, FrozenArray, Node, memoised
from lqcd._expressions.tensors import Patterns, einsum_node, parsed, weights_pattern
from lqcd._expressions.trace import TracedValue, can_be_traced, lift, node_of, wrapped
from lqcd._expressions.transforms import evaluate
from lqcd._fields.base import Field
from lqcd._fields.batched import BatchedField
from lqcd._fields.scalar import ScalarField, checked_momentum
from lqcd._runtime import checks
from lqcd._runtime.devices import CPU, available_bytes, device_name
from lqcd._runtime.lattice import Lattice, block_of
from lqcd._runtime.ranks import require_same, together
from lqcd._runtime.tracing import current_trace, holds_traced

SURELY_FITS = 2**28  # bytes; asking the device would take longer than a small einsum

# From the lattice, the size of the output and the operands, the node of the result.
Builder = Callable[[Lattice, int, tuple[Node, ...], Patterns], Node]


def _checked_operand(number: int, operand: Any) -> Any:
    if isinstance(operand, TracedValue) or can_be_traced(operand):
        return operand
    try:
        array = (
            None if isinstance(operand, Field) else np.asarray(getattr(operand, "tolist", lambda: operand)())
        )
    except ValueError:
        array = None
    if array is None or array.dtype.kind not in "biufc":
        raise TypeError(
            f"operand {number} must be a field or an array of numbers, not {type(operand).__name__}"
        )
    if not np.isfinite(array).all():
        raise ValueError(f"operand {number} holds numbers that are not finite")
    return array.reshape(np.shape(operand))


@memoised
def _output_size(subscripts: str, nodes: tuple[Node, ...]) -> int:
    sum_ = parsed(subscripts, nodes)
    return math.prod(sum_.lengths[label] for label in sum_.result)


def _require_room(lattice: Lattice, device: int, nbytes: int, subscripts: str) -> None:
    if nbytes > SURELY_FITS:
        with together(lattice):
            if nbytes > (available := available_bytes(device)):
                raise MemoryError(
                    f"the result of {subscripts!r} needs {nbytes / 1e9:.3g} GB, but {device_name(device)} "
                    f"has only {available / 1e9:.3g} GB free; take the batch in parts"
                )


def _run(build: Builder, subscripts: str, operands: Sequence[Any], **same: object) -> Any:
    checks.instance("subscripts", subscripts, str)
    checked = [_checked_operand(i, operand) for i, operand in enumerate(operands)]

    def traced() -> Any:
        nodes, trace = tuple(node_of(lift(operand)) for operand in checked), current_trace.get()
        if trace.lattice is not None:
            shapes = [operand.shape for operand in checked]
            constants = [operand for operand in checked if isinstance(operand, np.ndarray)]
            require_same(trace.lattice, subscripts=subscripts, shapes=shapes, constants=constants, **same)
        patterns = tuple(
            None if isinstance(node.type, FieldType) else weights_pattern(operand)
            for node, operand in zip(nodes, checked, strict=True)
        )
        return wrapped(build(trace.lattice, _output_size(subscripts, nodes), nodes, patterns), trace)

    return traced() if holds_traced(operands) and current_trace.get() else evaluate(traced)


def einsum(subscripts: str, *operands: Any, kind: type[BatchedField] = ScalarField) -> Any:
    """NumPy's einsum at every site, for fields and constant arrays.

    A field's subscripts name its batch axes and then its axes at a site; the site axes are implied. The
    output's last axes are those of `kind` at a site, and the others are its batch. For example,
    `einsum("ab,sb->sa", U[0], psi, kind=SpinorField)` is `U[0] @ psi`. Zeros in the arrays cost nothing.
    """
    if not (isinstance(kind, type) and issubclass(kind, BatchedField)):
        raise TypeError(f"kind must be ScalarField, ColorField, SpinorField or MatrixField, not {kind!r}")

    def build(lattice: Lattice, size: int, nodes: tuple[Node, ...], patterns: Patterns) -> Node:
        precision = next(node.type.precision for node in nodes if isinstance(node.type, FieldType))
        nbytes = size * math.prod(lattice.local_shape) * {"double": 16, "single": 8, "half": 4}[precision]
        _require_room(lattice, block_of(lattice).device, nbytes, subscripts)
        return einsum_node(subscripts, nodes, patterns, kind)

    return _run(build, subscripts, operands)


def contract(
    subscripts: str, *operands: Any, momenta: Iterable[Sequence[float]] | None = None
) -> NDArray[np.complex128]:
    """The `einsum` of the operands summed over each time slice: an array (*output, t), on every rank.

    With a list of `momenta` (n_x, n_y, n_z) it is (*output, momenta, t), where each site is weighted with
    exp(-i p.x) and p = 2 pi n / L. The unsummed field is never held.
    """
    chosen = None
    if momenta is not None:
        if not isinstance(momenta, Iterable) or not all(map(np.iterable, momenta := list(momenta))):
            raise ValueError(f"momenta must be a list such as [(0, 0, 0), (1, 0, 0)], not {momenta!r}")
        chosen = FrozenArray(np.reshape([checked_momentum(p)[:3] for p in momenta], (-1, 3)))

    def build(lattice: Lattice, size: int, nodes: tuple[Node, ...], patterns: Patterns) -> Node:
        count = size * lattice.extents[3] * (1 if chosen is None else len(chosen.array))
        _require_room(lattice, CPU, 16 * count, subscripts)
        return summed_over_slices(subscripts, nodes, patterns, chosen)

    return _run(build, subscripts, operands, momenta=chosen and chosen.array)
