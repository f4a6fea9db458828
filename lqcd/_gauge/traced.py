"""Links under `jit` and `grad`."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

import numpy as np

from lqcd._expressions.blocks import from_traced_array
from lqcd._expressions.graph import INPUT, Operation, make
from lqcd._expressions.items import items_of, stored
from lqcd._expressions.reverse import VARIABLE
from lqcd._expressions.trace import formula, lift, node_of, wrapped
from lqcd._expressions.traced_arrays import TracedArray, real_number
from lqcd._expressions.traced_fields import TracedField, TracedMatrices, TracedScalars
from lqcd._fields.matrix import MatrixField
from lqcd._fields.open_time import loop_count
from lqcd._fields.storage import working_precision
from lqcd._gauge import fixing, formulas, observables, paths
from lqcd._gauge.chain_steps import STOUT, flowed, tangent
from lqcd._gauge.field import GaugeField, OpenGaugeField, kind_with_time
from lqcd._gauge.flow import MEASURED, Flow, averaged_slices, fixed_times, flow
from lqcd._gauge.links import COMPRESSIBLE, check_four_matrices, check_momenta, su3_distance
from lqcd._runtime import checks
from lqcd._runtime.lattice import Lattice
from lqcd._runtime.tracing import TracingError, current_trace, traced_form


def _volume(U: "TracedLinks") -> int:
    return math.prod(node_of(U).type.extents)


def _without_derivative(name: str) -> Callable[..., "TracedLinks"]:
    """A method that `jit` calls as it is."""
    operation = Operation(f"GaugeField.{name}", lambda U, call: getattr(U, name)(*call[0], **call[1]))

    def method(U: Any, *args: Any, **options: Any) -> Any:
        call = current_trace.get().opaque((args, options))
        return wrapped(make(operation, [node_of(U), call], (), node_of(U).type), current_trace.get())

    return method


_path, _wilson_loops = formula(formulas.path), formula(formulas.wilson_loops)
_plaquettes, _rectangles = formula(formulas.plaquettes), formula(formulas.rectangles)
_field_strength, _densities = formula(formulas.field_strength), formula(formulas.densities)


class TracedLinks(TracedField, kind=GaugeField):
    def _gradient_from(self, euclidean: Any) -> TracedMatrices:
        return tangent(euclidean, self)

    def __getitem__(self, mu: Any) -> TracedMatrices:
        return self._indexed(mu, MatrixField)

    def __iter__(self) -> Iterator[TracedMatrices]:
        return (self[mu] for mu in range(4))

    def __mul__(self, other: Any) -> Any:
        return self[:] * other

    __rmul__ = __mul__

    def path(self, steps: Sequence[int]) -> TracedMatrices:
        if steps := paths.checked_steps(steps):
            return _path(self, steps)
        return lift(MatrixField.identity(self.lattice, precision=self.precision))

    @property
    def open_time(self) -> bool:
        return issubclass(self._node.type.kind, OpenGaugeField)

    # These build on functions that have traced forms below.
    plaquette, rectangle = GaugeField.plaquette, GaugeField.rectangle
    energy, energy_density = GaugeField.energy, GaugeField.energy_density
    topological_charge, charge_density = GaugeField.topological_charge, GaugeField.charge_density

    @formula
    def link_trace(self) -> TracedArray:
        return self[:].trace().sum().real / (12 * _volume(self))

    @formula
    def polyakov_loop(self: Any) -> TracedArray:
        observables.require_closed_time(self)
        return formulas.line(self[3], 3, self._node.type.extents[3]).trace().sum() / (3 * _volume(self))

    def wilson_loop(self: Any, r: int, t: int) -> TracedArray:
        r, t = observables.checked_loop(self, r, t)
        return _wilson_loops(self, r, t) / (9 * loop_count(self.lattice, self.open_time, t))

    def field_strength(self) -> TracedMatrices:
        return _field_strength(self, formulas.weights(self, 0))

    def _with(self, matrices: Any) -> "TracedLinks":
        """Links with the same boundary."""
        return _as_links(self._node.type.kind, matrices)

    def evolved(self, momenta: Any, dt: float | TracedArray) -> "TracedLinks":
        check_momenta(self, momenta)  # type: ignore[arg-type]
        return self._with((lift(momenta) * real_number("dt", dt)).exp() @ self[:])

    def transformed(self, g: Any) -> "TracedLinks":
        fixing.check_transformation(g)
        g = lift(g)
        return self._with(MatrixField.stack([g @ self[mu] @ g.shift(mu).H for mu in range(4)]))

    def _varies_in_su3(self) -> bool:
        """Whether these links lie in SU(3), and stay there whatever a gradient is by."""
        node = self._node
        while node.operation is VARIABLE:
            node = node.operands[0]
        if node.operation is INPUT:
            return su3_distance(self._trace.inputs[node.options[0]]) <= COMPRESSIBLE[self.precision]
        return node.operation is STOUT and node.options[1]

    def stout(
        self, rho: float | TracedArray, steps: int = 1, *, spatial: bool = False, progress: bool = True
    ) -> Self:
        rhos = lift(real_number("rho", rho) * np.ones(checks.integer("steps", steps, 0)))
        start, options = self._node, (bool(spatial), self._varies_in_su3())
        if start.operation is STOUT and start.options == options:  # one chain, which the gradient can redo
            start, rhos = start.operands[0], np.concatenate([self._new(start.operands[1]), rhos])
        return self._new(make(STOUT, [start, node_of(rhos)], options, start.type)) if steps else self

    ape, hyp, reunitarized = map(_without_derivative, ("ape", "hyp", "reunitarized"))


@traced_form(observables.plaquette_traces)
def _plaquette_traces(U: TracedLinks, boundary: float) -> tuple[TracedArray, TracedArray]:
    return _plaquettes(U, formulas.weights(U, boundary))


@traced_form(observables.rectangle_traces)
def _rectangle_traces(U: TracedLinks, weights: observables.LoopWeights) -> TracedArray:
    flat, low, tall = _rectangles(U, formulas.weights(U, weights.boundary))
    return weights.flat * flat + weights.low * low + weights.tall * tall


@traced_form(observables.densities)
def _traced_densities(U: TracedLinks) -> tuple[TracedScalars, TracedScalars]:
    return _densities(U, formulas.weights(U, 0))


@traced_form(observables.energy_and_charge)
def _energy_and_charge(U: TracedLinks) -> tuple[TracedArray, TracedArray]:
    energy, charge = _traced_densities(U)
    return energy.sum().real / _volume(U), charge.sum().real


def _as_links(kind: type, matrices: TracedMatrices) -> TracedLinks:
    own = node_of(matrices).type._replace(kind=kind, precision=working_precision(matrices.precision))
    links = wrapped(stored(items_of(node_of(matrices)), own), current_trace.get())
    return links if matrices.precision == own.precision else links.convert(precision=matrices.precision)


OPENED = Operation(
    "from_matrices", lambda kind, matrices: kind.from_matrices(matrices, open_time=True), lambda node, g: [g]
)


@traced_form(GaugeField.from_matrices)
def _from_matrices(kind: type, field: Any, *, reconstruct: int = 18, open_time: bool = False) -> TracedLinks:
    check_four_matrices(field)
    links = _as_links(kind_with_time(kind, bool(open_time)), field)
    if open_time:  # this step checks that the absent links are zero
        links = wrapped(make(OPENED, [node_of(field)], (kind,), node_of(links).type), current_trace.get())
    return links if reconstruct == 18 else links.convert(reconstruct=reconstruct)


@traced_form(GaugeField.from_array)
def _from_array(kind: type, lattice: Lattice, array: Any, **options: Any) -> TracedLinks:
    of_matrices = {name: options.pop(name) for name in ("order", "precision") if name in options}
    return _from_matrices(kind, from_traced_array(MatrixField, lattice, array, **of_matrices), **options)


for _name in ("evolved", "transformed", "stout"):
    traced_form(getattr(GaugeField, _name))(
        lambda U, *args, _name=_name, **options: getattr(lift(U), _name)(*args, **options)
    )

FLOW = Operation("flow", lambda U, options: flow(U, **options))


@traced_form(flow)
def _flow(
    U: Any, time: float, *, step: float | None = None, slices: Sequence[int] | None = None, **options: Any
) -> Flow:
    if step is None:
        raise TracingError(
            "flow chooses its steps by the links, which has no derivative; give it a fixed step="
        )
    times, trace = fixed_times(time, step), current_trace.get()
    links, slices = node_of(lift(checks.instance("U", U, GaugeField))), averaged_slices(U, slices)
    options = options | {"time": time, "step": step, "slices": slices, "progress": False}
    history, own = make(FLOW, [links, trace.opaque(options)], (), None), tuple(slices) if slices else None
    names = ["energy", "charge", "plaquette", "U", *(MEASURED[-2:] if slices else ())]
    return Flow(times, *(wrapped(flowed(history, links, name, own, len(times)), trace) for name in names))
