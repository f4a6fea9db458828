"""`from_array` and `to_array` under tracing. Their arrays may lie on a GPU, so no other step takes them."""

from typing import Any, NoReturn

from lqcd._expressions.graph import LATTICE, ArrayType, BlockType, FieldType, Node, Operation, make
from lqcd._expressions.trace import TracedValue, lift, node_of, wrapped
from lqcd._fields.base import Field, site_shape_of
from lqcd._fields.matrix import MatrixField
from lqcd._fields.scalar import ScalarField
from lqcd._fields.storage import precision_code
from lqcd._fields.vector import VectorField
from lqcd._runtime import checks
from lqcd._runtime.lattice import Lattice
from lqcd._runtime.tracing import TracingError, current_trace, refuse_step, traced_form


class TracedBlock(TracedValue, kind=BlockType):
    """An array with site axes."""

    __array_ufunc__ = None

    @property
    def shape(self) -> tuple[int, ...]:
        return self._node.type.shape

    def __repr__(self) -> str:
        return f"<traced array of shape {self.shape}>"

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise TracingError(
            "a traced array with site axes, from to_array or from JAX or PyTorch, would lose its derivative "
            "in NumPy; make it a field with from_array, as in GaugeField.from_array(lattice, array)"
        )

    __array__ = __array_function__ = __getitem__ = __abs__ = __neg__ = __pow__ = __matmul__ = _refuse
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __rtruediv__ = _refuse

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_") or name == "tolist":
            raise AttributeError(name)
        self._refuse()


def _from_array_adjoint(node: Node, g: Node) -> list[Node | None]:
    array = node.operands[1].type
    return [None, make(TO_ARRAY, [g], (isinstance(array, BlockType),), array._replace(is_complex=True))]


def _to_array(on_its_device: bool, field: Field) -> Any:
    return field.to_array(device=field.lattice.device if on_its_device else "cpu")


def _to_array_adjoint(node: Node, g: Node) -> list[Node]:
    own = node.operands[0].type
    kind = own.kind if hasattr(own.kind, "batch") else MatrixField
    return [_field_from(g, own._replace(kind=kind, parity=None))]


FROM_ARRAY = Operation(
    "from_array",
    lambda kind, precision, lattice, array: kind.from_array(lattice, array, precision=precision),
    _from_array_adjoint,
)
TO_ARRAY = Operation("to_array", _to_array, _to_array_adjoint)


def _field_from(array: Node, own: FieldType) -> Node:
    return make(FROM_ARRAY, [LATTICE, array], (own.kind, own.precision), own)


def block_of_field(field: Node, lattice: Lattice, on_its_device: bool) -> Node:
    shape = (*field.type.batch, *lattice.local_shape, *field.type.site_shape)
    return make(TO_ARRAY, [field], (on_its_device,), BlockType(shape, True))


def batch_in(shape: tuple[int, ...], sites: tuple[int, ...], kind: type[Field]) -> tuple[int, ...] | None:
    """The batch of a lexicographic array of that kind, or None if the shape is not that of one."""
    tail = (*sites, *site_shape_of(kind))
    return shape[: -len(tail)] if shape[-len(tail) :] == tail else None


@traced_form(ScalarField.from_array)
@traced_form(VectorField.from_array)
@traced_form(MatrixField.from_array)
def from_traced_array(
    kind: type[Field],
    lattice: Lattice,
    array: Any,
    *,
    order: str = "lexicographic",
    precision: str = "double",
    parity: str | None = None,
) -> Any:
    trace = current_trace.get()
    trace.on(checks.instance("lattice", lattice, Lattice))
    if order != "lexicographic" or not isinstance(array, TracedValue):
        refuse_step("from_array, but for one lexicographic array,")
    source = node_of(lift(array))
    batch = batch_in(array.shape, lattice.local_shape, kind)  # type: ignore[attr-defined]
    if batch is None or not isinstance(source.type, ArrayType | BlockType):
        tail = (*lattice.local_shape, *site_shape_of(kind))
        raise ValueError(f"a {kind.__name__} needs an array whose shape ends in {tail}, not {array!r}")
    precision_code(precision)
    own = FieldType(kind, batch, site_shape_of(kind), precision, lattice.extents)
    field = wrapped(_field_from(source, own), trace)
    return field if parity is None else getattr(field, checks.one_of("parity", parity, ("even", "odd")))
