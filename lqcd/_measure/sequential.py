"""Sequential sources, for three-point functions with a fixed sink.

A correlator on the sink's slice is sum_y tr[W(y)† S(y)] in the propagator S of one of its quarks. A current
Gamma at x turns S(y) into S(y, x) Gamma S(x), and the sum into tr[B(x)† gamma5 Gamma S(x)], where B is the
propagator from the source gamma5 W. That is what `meson(S, B, sink=Gamma)` adds up.
"""

from collections.abc import Sequence

from numpy.typing import ArrayLike

from lqcd._expressions.einsum import einsum
from lqcd._fields.base import check_compatible
from lqcd._fields.gamma import gamma_matrix
from lqcd._fields.scalar import ScalarField, checked_momentum
from lqcd._fields.spinor import SpinorField
from lqcd._measure.correlators import (
    GAMMA5,
    NUCLEON_SUBSCRIPTS,
    NUCLEON_TENSORS,
    NUCLEON_TERMS,
    POSITIVE_PARITY,
    checked_propagator,
    source_subscripts,
)
from lqcd._runtime import checks
from lqcd._runtime.ranks import require_same


def _sink_wave(S: SpinorField, t: int, momentum: Sequence[float]) -> ScalarField:
    require_same(S.lattice, t=t, momentum=momentum)
    t = checks.integer("the time slice t", t)
    return ScalarField.plane_wave(S.lattice, checked_momentum(momentum), t, precision=S.precision)


def sequential_meson_source(
    S2: SpinorField,
    t: int,
    *,
    source: str | ArrayLike = "g5",
    sink: str | ArrayLike = "g5",
    momentum: Sequence[float] = (0, 0, 0),
) -> SpinorField:
    """The source through the sink of `meson(S1, S2, ...)` at time `t`, by default a pion's.

    With B its propagator, `meson(S1, B, sink=Gamma)` is the correlator at `t` with a current Gamma on the
    line of S1, as a function of the current's time. With a twisted mass, solve for B at -mu.
    """
    S2 = checked_propagator("S2", S2, any_batch=True)
    at_sink, at_source = GAMMA5 @ gamma_matrix(sink), gamma_matrix(source) @ GAMMA5
    batch, has_spin = source_subscripts(S2.batch, at_source)
    W = (_sink_wave(S2, t, momentum) * S2).gamma(GAMMA5 @ at_sink.conj().T)
    if not has_spin:
        return W
    return einsum(f"cd,d{batch[1:]}ak->c{batch[1:]}ak", at_source.conj(), W, kind=SpinorField)


def sequential_nucleon_source(
    up: SpinorField,
    down: SpinorField,
    t: int,
    flavor: str,
    *,
    momentum: Sequence[float] = (0, 0, 0),
    projector: str | ArrayLike | None = None,
) -> SpinorField:
    """The source through the sink of `nucleon(up, down, ...)` at time `t`, for a current on "up" or "down".

    With B its propagator and S that of the `flavor`, `meson(S, B, sink=Gamma)` is the connected three-point
    function of the current Gamma, as a function of its time. With a twisted mass, solve for B at -mu.
    """
    up, down = checked_propagator("up", up), checked_propagator("down", down)
    check_compatible(up, down)
    struck = [1, 2] if checks.one_of("flavor", flavor, ("up", "down")) == "up" else [0]
    tensors = *NUCLEON_TENSORS, POSITIVE_PARITY if projector is None else gamma_matrix(projector)
    wave = _sink_wave(up, t, momentum)
    derivative = SpinorField.zeros(up.lattice, (4, 3), precision=up.precision)
    for sign, quarks in NUCLEON_TERMS:
        for i in struck:
            others = ",".join(quarks[:i] + quarks[i + 1 :])
            subscripts = f"{NUCLEON_SUBSCRIPTS},Cc,{others}->{quarks[i]}"
            derivative += sign * einsum(subscripts, *tensors, down if i else up, up, kind=SpinorField)
    return (wave * derivative.conj()).gamma("g5")
