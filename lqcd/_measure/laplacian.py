"""The spatial covariant Laplacian, and Gaussian smearing of quark fields."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lqcd._fields import storage as stored
from lqcd._fields.base import Field, check_compatible, empty_like, storage_of
from lqcd._fields.batched import on_all_sites
from lqcd._fields.color import ColorField
from lqcd._fields.scalar import checked_momentum
from lqcd._fields.space import Space
from lqcd._fields.spinor import SpinorField
from lqcd._fields.vector import V, VectorField
from lqcd._gauge.field import GaugeField
from lqcd._gauge.links import as_matrices, sloppy_links
from lqcd._measure.sources import Kind, checked_kind
from lqcd._operators.operator import Operator, space_of
from lqcd._runtime import checks, kernels
from lqcd._runtime.long_work import long_work
from lqcd._runtime.tracing import refuse_traced

SPACE = 0b0111  # the directions x, y and z


def spatial_hops(links: Field, psi: V, weights: ArrayLike, earlier: V | None = None) -> V:
    """The sum of psi's six spatial neighbours, psi and `earlier`, with three weights or three for each t."""
    lattice, source, out = psi.lattice, stored.part(storage_of(psi)), empty_like(psi)
    table = np.ascontiguousarray(weights, float)
    kernels.spatial_hops(
        lattice,
        math.ceil(source.items / 4) if isinstance(psi, ColorField) else source.items,
        out=out,
        links=links,
        source=source,
        earlier=earlier,
        weights=table.ravel()[:3],
        by_slice=table[lattice.local_slices[0]] if table.ndim == 2 else 0,
        ghost_directions=SPACE,
    )
    return out


class Laplacian(Operator):
    """The positive operator sum_i 2 psi(x) - U_i(x) psi(x+i) - U_i(x-i)† psi(x-i), periodic in space.

    It applies to colour vectors and spinors. Solvers, and sums and products of operators, take its `kind`.
    """

    def __init__(self, U: GaugeField, *, kind: Kind = ColorField) -> None:
        self._U = checks.instance("U", U, GaugeField)
        self._act_on(Space(U.lattice, checked_kind(kind)), U.precision)

    @property
    def U(self) -> GaugeField:
        """The links."""
        return self._U

    @property
    def H(self) -> "Laplacian":
        """The operator itself, which is Hermitian."""
        return self

    def apply(self, psi: V, out: V | None = None) -> V:
        """The operator times psi, as a new field or in `out`, which must not be psi."""
        for kind in {ColorField, SpinorField} - {space_of(self).kind}:
            if isinstance(psi, kind):
                return Laplacian(self._U, kind=kind).apply(psi, out)
        return super().apply(psi, out)

    def _result_parity(self, parity: str | None) -> str | None:
        return None

    def _act(self, psi: VectorField, dagger: bool, out: VectorField | None = None) -> VectorField:
        return spatial_hops(sloppy_links(self._U, psi.precision), on_all_sites(psi), (-1, 6, 0))

    def __repr__(self) -> str:
        return f"<Laplacian on {self.lattice}>"


def smear(
    psi: V,
    U: GaugeField,
    alpha: float,
    steps: int,
    *,
    progress: bool = True,
    momentum: Sequence[float] = (0, 0, 0),
) -> V:
    """`steps` times psi -= alpha * Laplacian(U) @ psi, as a new field, for spinors or colour vectors.

    On unit links a point spreads to a mean r² of 6 alpha steps. Above alpha = 1/6 short waves grow. With a
    `momentum`, which need not be whole, the cloud gets the phase exp(+i p.x) around each point, where
    p = 2 pi momentum / L.
    """
    if not isinstance(psi, SpinorField | ColorField):
        refuse_traced(psi)
        raise TypeError(f"psi must be a SpinorField or a ColorField, not {type(psi).__name__}")
    check_compatible(psi, checks.instance("U", U, GaugeField))
    lattice = psi.lattice
    same = {"alpha": alpha, "steps": steps, "momentum": momentum, "the batch of psi": psi.batch}
    with long_work(lattice, "smearing", progress, total=steps, unit="step", same=same) as work:
        alpha, turns = checks.real("alpha", alpha), np.divide(checked_momentum(momentum), lattice.extents)
        links = as_matrices(U) * np.exp(-2j * np.pi * turns) if turns.any() else U
        smeared: Any = on_all_sites(psi) if checks.integer("steps", steps, 0) else psi.copy()
        for _ in range(steps):
            smeared = spatial_hops(links, smeared, (alpha, 1 - 6 * alpha, 0))
            work.advance()
    return smeared
