"""Sources and mesons of staggered quarks.

A site x carries the spin matrix g(x) = gt^t gx^x gy^y gz^z, which gives MILC's phases. The operator of spin S
and taste T joins x to x + d, where d has a 1 for each gamma matrix that is in only one of S and T:

    (S x T) chi(x) = tr[g(x)† S g(x + d) T†] / 4  times the mean of chi(x +- d) over all shortest paths
"""

import functools
import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lqcd._fields.base import check_compatible
from lqcd._fields.batched import on_all_sites
from lqcd._fields.boundary import Boundary, checked_boundary
from lqcd._fields.color import ColorField
from lqcd._fields.gamma import gamma_matrix
from lqcd._fields.scalar import ScalarField, checked_momentum
from lqcd._gauge.field import GaugeField
from lqcd._measure.sources import wall_source
from lqcd._operators.operator import check_operand
from lqcd._quarks.staggered.operators import Staggered
from lqcd._runtime import checks
from lqcd._runtime.lattice import Lattice
from lqcd._runtime.ranks import require_same

CORNERS = list(itertools.product((0, 1), repeat=4))  # of a hypercube, as (x, y, z, t)


def _repeated(lattice: Lattice, hypercube: NDArray[Any], precision: str) -> ScalarField:
    """The field that has these values, indexed (x, y, z, t), in every hypercube."""
    values = np.tile(hypercube.T.astype(complex), [extent // 2 for extent in lattice.local_shape])
    return ScalarField.from_array(lattice, values, precision=precision)


def corner_wall_source(lattice: Lattice, t: int, *, precision: str = "double") -> ColorField:
    """1 on the sites of time slice `t` whose x, y and z are all even, with batch (3,): the source's colour.

    It is not gauge covariant, so fix the links to Coulomb gauge first.
    """
    wall, corner = wall_source(lattice, t, precision=precision, kind=ColorField), np.zeros((2, 2, 2, 2))
    corner[0, 0, 0] = 1
    return _repeated(lattice, corner, precision) * wall


def _site_matrix(site: Sequence[int]) -> NDArray[np.complex128]:
    return gamma_matrix("".join(f"g{'xyzt'[mu]}" * site[mu] for mu in (3, 0, 1, 2)) or "1")


class _SpinTaste:
    def __init__(self, spin: str, taste: str) -> None:
        S, T = (gamma_matrix(checks.instance(*named, str)) for named in (("spin", spin), ("taste", taste)))

        def phase(site: Sequence[int], offset: Sequence[int]) -> complex:
            return complex(
                np.vdot(_site_matrix(site) @ T, S @ _site_matrix(np.add(site, offset).tolist())) / 4
            )

        offset = next(corner for corner in CORNERS if phase(CORNERS[0], corner))
        self.directions = tuple(np.flatnonzero(offset).tolist())
        self.phases = np.reshape([phase(corner, offset) for corner in CORNERS], (2, 2, 2, 2))

    def apply(
        self, chi: ColorField, U: GaugeField | None, boundary: Boundary, dagger: bool = False
    ) -> ColorField:
        phases = _repeated(chi.lattice, self.phases.conj() if dagger else self.phases, chi.precision)
        if dagger:
            return _mean_over_paths(phases * chi, U, self.directions, boundary)
        return phases * _mean_over_paths(chi, U, self.directions, boundary)


def _mean_over_paths(chi: ColorField, U: Any, directions: tuple[int, ...], boundary: Boundary) -> ColorField:
    """One step, forwards or backwards, along each of the directions in any order."""
    terms = []
    for mu in directions:
        rest = _mean_over_paths(chi, U, tuple(nu for nu in directions if nu != mu), boundary)
        terms += [U[mu] @ rest.shift(mu, 1, boundary), (U[mu].H @ rest).shift(mu, -1, boundary)]
    return functools.reduce(ColorField.__add__, terms) / len(terms) if terms else chi


def spin_taste(
    chi: ColorField,
    spin: str,
    taste: str,
    U: GaugeField | None = None,
    *,
    boundary: Sequence[complex] = (1, 1, 1, -1),
) -> ColorField:
    """The operator spin x taste times chi, for names of gamma matrices such as "g5" or "gxg5".

    Where the two differ, it reaches other sites of the hypercube over the links U.
    """
    operator = _SpinTaste(spin, taste)
    require_same(checks.instance("chi", chi, ColorField).lattice, spin=spin, taste=taste)
    if operator.directions and U is None:
        raise ValueError(f"{spin} x {taste} joins different sites, so it needs the links U")
    return operator.apply(
        chi, U if U is None else checks.instance("U", U, GaugeField), checked_boundary(boundary)
    )


def staggered_mesons(
    D: Staggered,
    source: ColorField,
    operators: Iterable[tuple[str, str]],
    *,
    antiquark: Staggered | None = None,
    U: GaugeField | None = None,
    momentum: Sequence[float] = (0, 0, 0),
    **solve_options: Any,
) -> NDArray[np.complex128]:
    """The correlator of each (spin, taste) in `operators`, as an array (operator, global t).

    With G that operator and e(x) = (-1)^(x+y+z+t), it is the sum over each time slice and the batch of
    exp(-i p.x) (S' source)† e G S G† e source, where S is the propagator of D, and S' that of `antiquark`, by
    default D. So ("g5", "g5") gives `pion`. Each other operator costs a solve, with the options of
    `propagator`. `U` is for the operators that join different sites, and by default that of D.
    """
    pairs = list(operators)
    if not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in pairs):
        raise TypeError(f"operators must be a list of (spin, taste), such as [('g5', 'gxg5')], not {pairs!r}")
    lattice = checks.instance("D", D, Staggered).lattice
    antiquark = D if antiquark is None else checks.instance("antiquark", antiquark, Staggered)
    links = D.U if U is None else checks.instance("U", U, GaugeField)
    source = on_all_sites(check_operand(D, "source", source))
    check_compatible(source, links)
    require_same(lattice, operators=repr(pairs), momentum=momentum)
    forms, epsilon = [_SpinTaste(*pair) for pair in pairs], _SpinTaste("g5", "g5")
    wave = ScalarField.plane_wave(
        lattice, [-n for n in checked_momentum(momentum)], precision=source.precision
    )

    backward = antiquark.propagator(source, **solve_options)
    sink, start = (epsilon.apply(field, None, D.boundary) for field in (backward, source))
    correlators = np.empty((len(forms), lattice.shape[0]), complex)
    for correlator, form in zip(correlators, forms, strict=True):
        is_solved = antiquark is D and not form.directions and np.array_equal(form.phases, epsilon.phases)
        forward = (
            backward
            if is_solved
            else D.propagator(form.apply(start, links, D.boundary, True), **solve_options)
        )
        density = wave * sink.inner(form.apply(forward, links, D.boundary))
        correlator[:] = density.slice_sums().reshape(-1, correlator.size).sum(axis=0)
    return correlators
