"""Gauge fields, as users make and measure them."""

import functools
import os
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self, cast

import numpy as np

from lqcd._fields.base import Field, empty, write_field
from lqcd._fields.matrix import Map, MatrixField, gaussian_matrices, mapped
from lqcd._fields.open_time import clear_absent_links, size_of_last_links
from lqcd._fields.orders import Layout
from lqcd._fields.scalar import ScalarField
from lqcd._fields.slice_algebra import widened
from lqcd._fields.storage import working_precision
from lqcd._gauge import fixing, observables, paths, smearing
from lqcd._gauge.links import (
    COMPRESSIBLE,
    L,
    Links,
    as_matrices,
    check_four_matrices,
    check_momenta,
    field_strength_as,
    in_format_of,
    links_from,
    reunitarized,
    stored_as,
    su3_distance,
)
from lqcd._runtime import checks, kernels
from lqcd._runtime.lattice import Lattice
from lqcd._runtime.random import Random
from lqcd._runtime.ranks import global_sum, require_same
from lqcd._runtime.tracing import traceable


class Plaquette(NamedTuple):
    """Means of Re tr / 3, over all planes, the three without t, and the three with it."""

    total: float
    spatial: float
    temporal: float


class GaugeField(Links):
    """The links U_mu(x), of shape (4, t, z, y, x, 3, 3). Nothing changes them once they are made."""

    @classmethod
    @traceable
    def from_array(
        cls,
        lattice: Lattice,
        array: Any,
        *,
        order: str = "lexicographic",
        precision: str = "double",
        reconstruct: int = 18,
        open_time: bool = False,
    ) -> Self:
        """Copies this rank's block in, from any array on the host or a GPU.

        With `reconstruct` 12 or 8 a link keeps that many reals, and must be in SU(3). With `open_time`, the
        time links of the last slice must be zero.
        """
        layout = Layout.of(lattice, cls._orders, order, cls._matrix)
        links = cls._read(layout, array, (4,), working_precision(precision))
        return stored_as(with_time(cls, links, open_time), precision, reconstruct)

    @classmethod
    @traceable
    def from_matrices(cls, field: MatrixField, *, reconstruct: int = 18, open_time: bool = False) -> Self:
        """Links from a MatrixField of batch (4,). The keywords are those of `from_array`."""
        check_four_matrices(field)
        return stored_as(with_time(cls, widened(field), open_time), field.precision, reconstruct)

    @classmethod
    def unit(
        cls, lattice: Lattice, *, precision: str = "double", reconstruct: int = 18, open_time: bool = False
    ) -> Self:
        """Every link is the identity, unless `open_time` makes it absent."""
        links = empty(cls, lattice, (4,), working_precision(precision))
        kernels.fill(lattice, 4, out=links, numbers=np.eye(3, dtype=complex))
        links = clear_absent_links(links) if open_time else links
        return stored_as(with_time(cls, links, open_time), precision, reconstruct)

    @classmethod
    def random(
        cls,
        lattice: Lattice,
        rng: Random | int,
        width: float | None = None,
        *,
        precision: str = "double",
        reconstruct: int = 18,
        open_time: bool = False,
    ) -> Self:
        """Links drawn from the Haar measure, or as exp(width * P) with Gaussian momenta P."""
        if width is None:
            matrices = mapped(gaussian_matrices(lattice, rng, (4,)), Map.REUNITARIZE)
        else:
            matrices = (checks.real("width", width) * MatrixField.momenta(lattice, rng)).exp()
        matrices = clear_absent_links(matrices) if open_time else matrices
        return stored_as(with_time(cls, matrices, open_time), precision, reconstruct)

    def write(
        self, path: str | os.PathLike[str], format: str = "ildg", *, precision: str | None = None
    ) -> None:
        """Saves the links as "ildg", "scidac", "nersc", "milc", "openqcd" or "ddalphaamg".

        `precision` is "double" or "single"; by default double, or the format's only one. The file appears
        under its name only when it is whole. Collective: the first rank writes for all.
        """
        write_field(self, path, format, precision)

    def reunitarized(self) -> Self:
        """Links brought into SU(3), by Gram-Schmidt on their first two rows."""
        links = reunitarized(self._new_links(), self)
        if not su3_distance(links) < COMPRESSIBLE["half"]:
            raise ValueError(
                "some link's first two rows are zero or parallel, so no SU(3) matrix follows from them; "
                "the zero links of an open boundary need open_time=True"
            )
        return in_format_of(links, self)

    @traceable
    def evolved(self, momenta: MatrixField, dt: float) -> Self:
        """The links exp(dt P) U, for momenta P of batch (4,)."""
        check_momenta(self, momenta)
        links, dt = self._new_links(), checks.real("dt", dt)
        kernels.evolve(self._lattice, 4, out=links, links=self, momenta=momenta, dt=dt, drift=self._drift)
        return stored_as(links, self.precision, self.reconstruct)

    def __getitem__(self, mu: Any) -> MatrixField:
        """The links of one direction, or of several for a slice."""
        return as_matrices(self)[mu]

    def __iter__(self) -> Iterator[MatrixField]:
        return iter(as_matrices(self))

    def path(self, steps: Sequence[int]) -> MatrixField:
        """The product of links along a path from each site. A step is +-(mu + 1), as in (1, 2, -1, -2)."""
        return paths.product_along(self, steps)

    def plaquette(self, weighted: bool = False) -> Plaquette:
        """The mean of Re tr[U_mu(x) U_nu(x+mu) U_mu(x+nu)† U_nu(x)†] / 3. Unit links give 1.

        Under open time, absent plaquettes count as 0, as in the headers of files. The `weighted` mean leaves
        them out, and counts those within a boundary half.
        """
        spatial, temporal = observables.plaquettes(self, weighted)
        return Plaquette((spatial + temporal) / 2, spatial, temporal)

    def link_trace(self) -> float:
        """The mean of Re tr U / 3, in which absent links count as 0."""
        lattice = self._lattice
        return float(
            global_sum(lattice, kernels.trace(lattice, 4, source=self))[:, 0].sum() / (12 * lattice.volume)
        )

    def field_strength(self) -> MatrixField:
        """The clover-leaf F_mu_nu = (Q - Q†) / 8 for (mu, nu) = (1,0), (2,0), (2,1), (3,0), (3,1), (3,2).

        It is zero on open boundaries, and with it the energy and charge densities.
        """
        return field_strength_as(self, self.precision, 18)

    def rectangle(self) -> float:
        """The mean of Re tr / 3 over all 2x1 loops. Under open time it is weighted, as in `plaquette`."""
        return observables.rectangle(self)

    def polyakov_loop(self) -> complex:
        """The mean of tr / 3 of the product of links once around time."""
        return observables.polyakov_loop(self)

    def wilson_loop(self, r: int, t: int) -> float:
        """The mean of Re tr / 3 over the loops of `r` steps along x, y or z and `t` steps along time.

        Under open time it takes only the loops that fit between the boundaries.
        """
        return observables.wilson_loop(self, r, t)

    def energy(self) -> float:
        """The site mean of E = -sum_{mu<nu} tr G_mu_nu², with G the traceless part of `field_strength`."""
        return observables.energy_and_charge(self)[0]

    def topological_charge(self) -> float:
        """Q = -(1 / 4 pi²) sum_x tr(G_xy G_zt - G_xz G_yt + G_xt G_yz), which has MILC's sign."""
        return observables.energy_and_charge(self)[1]

    def energy_density(self, *, clover: bool = True) -> ScalarField:
        """E at each site. Its mean is `energy()`.

        Without `clover` it is 6 (1 - P) for each plaquette, as the Wilson action weighs them. One along time
        gives half to each of its slices.
        """
        return observables.densities(self)[0] if clover else observables.plaquette_energy_density(self)

    def charge_density(self) -> ScalarField:
        """The topological charge at each site. Its sum is `topological_charge()`."""
        return observables.densities(self)[1]

    @traceable
    def stout(
        self, rho: float, steps: int = 1, *, spatial: bool = False, progress: bool = True
    ) -> "GaugeField":
        """`steps` times U -> exp(rho Z) U, with Z the traceless anti-Hermitian part of staples U†.

        With `spatial`, time links stay as they are and enter no staple.
        """
        return smearing.stout(self, rho, steps, spatial, progress)

    def ape(
        self, alpha: float, steps: int = 1, *, spatial: bool = False, progress: bool = True
    ) -> "GaugeField":
        """`steps` times (1 - alpha) U + (alpha / 6) staples, projected onto SU(3).

        The projection is the unitary factor of the polar decomposition, over the cube root of its
        determinant, which is exp(i pi / 3) where that is -1 to within rounding. With `spatial`, time links
        stay as they are, and the four spatial staples get alpha / 4.
        """
        return smearing.ape(self, alpha, steps, spatial, progress)

    def hyp(self, alphas: Sequence[float] = (0.75, 0.6, 0.3)) -> "GaugeField":
        """Hypercubic smearing (hep-lat/0103029), outermost weight first, with the projection of `ape`."""
        return smearing.hyp(self, alphas)

    @traceable
    def transformed(self, g: MatrixField) -> "GaugeField":
        """The links g(x) U_mu(x) g(x+mu)†, for one matrix g a site."""
        return fixing.transformed(self, g)

    def fix_gauge(
        self,
        gauge: str,
        *,
        tol: float = 1e-12,
        maxiter: int = 20000,
        omega: float | None = None,
        progress: bool = True,
    ) -> "tuple[GaugeField, MatrixField]":
        """The links in "landau" or "coulomb" gauge, and the g for which they are `transformed(g)`.

        Sweeps until the site mean of tr(d† d) / 3 is below `tol`, where d is the traceless anti-Hermitian
        part of sum_mu U_mu(x) - U_mu(x-mu). Coulomb gauge leaves out mu = t, and each time slice must meet
        `tol` by itself. After `maxiter` sweeps it raises ConvergenceError. The over-relaxation `omega`, in
        [1, 2), by default follows the extents.
        """
        return fixing.fix_gauge(self, gauge, tol, maxiter, omega, progress)


class OpenGaugeField(GaugeField):
    """A GaugeField whose `open_time` is true."""

    _open_time = True


@functools.cache
def kind_with_time(kind: type, open_time: bool) -> Any:
    """The class that is like `kind`, which may be a user's, but has that boundary."""
    periodic = next(base for base in kind.__mro__ if not issubclass(base, OpenGaugeField))
    if not open_time:
        return periodic
    if issubclass(kind, OpenGaugeField):
        return kind
    if kind is GaugeField:
        return OpenGaugeField
    return type(kind.__name__, (kind, OpenGaugeField), {"__module__": kind.__module__})


def with_time(kind: type[L], matrices: Field, open_time: bool) -> L:
    """Takes over four 18-real matrices a site, as links with that boundary. Collective."""
    require_same(matrices.lattice, open_time=open_time)
    open_time = bool(checks.one_of("open_time", open_time, (False, True)))
    if open_time and (size := size_of_last_links(matrices)) != 0:
        raise ValueError(
            f"with open_time=True the time links of the last slice must be zero, but they hold "
            f"numbers up to {size:.1e}; set links[3, -1] = 0 to cut the lattice open there, or leave it out"
        )
    return links_from(kind_with_time(cast(type, kind), open_time), matrices)
