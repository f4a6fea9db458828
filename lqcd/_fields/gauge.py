"""Gauge fields: how links are made and stored."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple, Self

import numpy as np

from lqcd import _checks, _core
from lqcd._fields import storage as stored
from lqcd._fields.base import Field, Slabs
from lqcd._fields.matrix import Map, MatrixField, map_matrices
from lqcd._fields.orders import MATRIX_ORDERS, Layout
from lqcd._fields.scalar import ScalarField
from lqcd._fork_safe import cached_property
from lqcd._lattice import BOTH, Lattice
from lqcd._measure import gauge_fixing, link_smearing, observables
from lqcd._random import Random

# How far links of each precision may be from SU(3), and still be compressed.
COMPRESSIBLE = {"double": 1e-12, "single": 1e-5, "half": 1e-3}


class Plaquette(NamedTuple):
    """Means of Re tr / 3, over all planes, the three without t, and the three with it."""

    total: float
    spatial: float
    temporal: float


def _working_precision(precision: str) -> str:
    """Where links are worked on before they are stored: half precision needs its scale beforehand."""
    return "single" if stored.precision_code(precision) == stored.HALF else precision


class GaugeField(Field):
    """The links U_mu(x), of shape (4, t, z, y, x, 3, 3). Nothing changes them once they are made."""

    _orders = MATRIX_ORDERS
    _matrix = (3, 3)
    _metadata: Mapping[str, Any] = MappingProxyType({})
    _earlier_rounding = 0.0

    @classmethod
    def _of(cls, matrices: Field) -> Self:
        """Takes over four 18-real matrices a site, in double or single."""
        return cls._wrap(matrices.lattice, matrices._storage, (4,))

    @classmethod
    def from_array(
        cls,
        lattice: Lattice,
        array: Any,
        *,
        order: str = "lexicographic",
        precision: str = "double",
        reconstruct: int = 18,
    ) -> Self:
        """Copies this rank's block in, from any array on the host or a GPU.

        With `reconstruct` 12 or 8 a link keeps that many reals, and must be in SU(3).
        """
        layout = Layout.of(_checks.instance("lattice", lattice, Lattice), cls._orders, order, cls._matrix)
        return cls._read(layout, array, (4,), _working_precision(precision))._stored_as(
            precision, reconstruct
        )

    @classmethod
    def _from_slabs(
        cls, lattice: Lattice, slabs: Slabs, *, precision: str = "double", reconstruct: int = 18
    ) -> Self:
        return cls._read_slabs(lattice, (4,), slabs, _working_precision(precision))._stored_as(
            precision, reconstruct
        )

    @classmethod
    def from_matrices(cls, field: MatrixField, *, reconstruct: int = 18) -> Self:
        """Links from a MatrixField of batch (4,)."""
        if _checks.instance("field", field, MatrixField).batch != (4,):
            raise ValueError(f"links need a batch of (4,), not {field.batch}; MatrixField.stack makes one")
        links = cls._of(field.convert(precision="single") if field.precision == "half" else field)
        return links._stored_as(field.precision, reconstruct)

    @classmethod
    def unit(cls, lattice: Lattice, *, precision: str = "double", reconstruct: int = 18) -> Self:
        """Every link is the identity."""
        links = cls._empty(lattice, (4,), _working_precision(precision))
        lattice._launch("fill", 4, out=links._storage, numbers=np.eye(3, dtype=complex))
        return links._stored_as(precision, reconstruct)

    @classmethod
    def random(
        cls,
        lattice: Lattice,
        rng: Random | int,
        width: float | None = None,
        *,
        precision: str = "double",
        reconstruct: int = 18,
    ) -> Self:
        """Links drawn from the Haar measure, or as exp(width * P) with Gaussian momenta P."""
        if width is None:
            matrices = MatrixField._gaussian(lattice, rng, (4,))._mapped(Map.REUNITARIZE)
        else:
            matrices = (_checks.real("width", width) * MatrixField.momenta(lattice, rng)).exp()
        return cls._of(matrices)._stored_as(precision, reconstruct)

    @property
    def reconstruct(self) -> int:
        """The reals that a link keeps: 18, 12 or 8."""
        return self._storage.reals

    @property
    def metadata(self) -> Mapping[str, Any]:
        """What the header of the field's file said; empty if it has no file."""
        return MappingProxyType(self._metadata)

    def _details(self) -> list[str]:
        return [f"{self.reconstruct} reals a link"] if self.reconstruct < 18 else []

    @cached_property
    def _cache(self) -> dict[Any, Any]:
        return {}

    def _defect(self) -> float:
        """The largest distance of a link from SU(3)."""
        if "defect" not in self._cache:
            squared = self._lattice._max(self._lattice._launch("su3_defect", 4, links=self._storage)).max()
            self._cache["defect"] = math.sqrt(squared)
        return self._cache["defect"]

    def _is_compressible(self, precision: str) -> bool:
        return self.reconstruct < 18 or self._defect() <= max(
            COMPRESSIBLE[precision], COMPRESSIBLE[self.precision]
        )

    @property
    def _rounding(self) -> float:
        """The distance from SU(3) that rounding explains, in this precision or the one before compression."""
        return max(COMPRESSIBLE[self.precision], self._earlier_rounding)

    @property
    def _drift(self) -> float:
        """An update puts a link that ends this close to SU(3) back into it, and leaves all others alone.

        Rounding would otherwise add up in single and half precision, and in any precision grow
        exponentially where a third row is rebuilt from two. Whole links in double need no help.
        """
        return 0.0 if (self.precision, self.reconstruct) == ("double", 18) else self._rounding

    def _stored_as(self, precision: str, reconstruct: int) -> Self:
        code, lattice, largest = stored.precision_code(precision), self._lattice, 1.0
        if (precision, _checks.one_of("reconstruct", reconstruct, (18, 12, 8))) == (
            self.precision,
            self.reconstruct,
        ):
            return self
        if reconstruct < 18 and not self._is_compressible(precision):
            raise ValueError(
                f"links must be in SU(3) to be kept in {reconstruct} reals, but these are up to "
                f"{self._defect():.1e} from it; keep reconstruct=18, or use reunitarized() "
                "if that is only rounding"
            )
        if precision == "half" and reconstruct == self.reconstruct == 18:
            largest = float(lattice._max(lattice._launch("largest", 4, source=self._storage)).max()) or 1.0
            largest = 1.0 if abs(largest - 1) < 1e-5 else largest
        out = _core.Field(
            lattice._core, 4, BOTH, stored.FIXED if precision == "half" else code, int(reconstruct), largest
        )
        links = self._wrap(lattice, map_matrices(lattice, Map.COPY, out, self._storage), (4,))
        if reconstruct < 18:
            links._earlier_rounding = self._rounding
        return links

    def _in_format_of(self, model: "GaugeField") -> Self:
        """For links computed from `model`, which are in SU(3) if it is compressed."""
        if model.reconstruct < 18:
            self._cache["defect"] = 0.0
        return self._stored_as(model.precision, model.reconstruct)

    def _new_links(self) -> Self:
        """Unwritten links for a kernel's output; `_in_format_of(self)` then finishes them."""
        return self._empty(self._lattice, (4,), _working_precision(self.precision))

    def _for_updates(self) -> Self:
        """These links in a format that a chain of kernels can rewrite, each into `_like()` of the last."""
        return self._stored_as(_working_precision(self.precision), max(self.reconstruct, 12))

    def _sloppy(self, precision: str) -> "GaugeField":
        """The links for inner iterations, compressed if that loses no more than the precision does."""
        if precision == self.precision:
            return self
        if precision not in self._cache:
            exact_enough = self.reconstruct < 18 or self._defect() < 4 * stored.ROUNDING[precision]
            self._cache[precision] = self._stored_as(
                precision, min(self.reconstruct, 12) if exact_enough else 18
            )
        return self._cache[precision]

    def _plain(self) -> _core.Field:
        return (
            self._storage
            if self.reconstruct == 18
            else self._stored_as(_working_precision(self.precision), 18)._storage
        )

    def convert(
        self, *, precision: str | None = None, lattice: Lattice | None = None, reconstruct: int | None = None
    ) -> Self:
        """The same links in another precision or compression, or on the same sites of another device."""
        links = (
            self
            if lattice in (None, self._lattice)
            else self._moved(lattice, _working_precision(self.precision))
        )
        links = links._stored_as(
            self.precision if precision is None else precision,
            self.reconstruct if reconstruct is None else reconstruct,
        )
        links._metadata = self._metadata
        return links

    def write(
        self, path: str | os.PathLike[str], format: str = "ildg", *, precision: str | None = None
    ) -> None:
        """Saves the links as "ildg", "scidac", "nersc", "milc", "openqcd" or "ddalphaamg".

        `precision` is "double" or "single"; by default double, or the format's only one. The file appears
        under its name only when it is whole. Collective: the first rank writes for all.
        """
        from lqcd._io.gauge import write_gauge

        write_gauge(self, path, format, precision)

    def reunitarized(self) -> Self:
        """Links brought into SU(3), by Gram-Schmidt on their first two rows."""
        links = self._new_links()
        map_matrices(self._lattice, Map.REUNITARIZE, links._storage, self._storage)
        if not links._defect() < COMPRESSIBLE["half"]:
            raise ValueError(
                "some link's first two rows are zero or parallel, so no SU(3) matrix follows from them"
            )
        return links._in_format_of(self)

    def _check_momenta(self, momenta: MatrixField) -> None:
        if _checks.instance("momenta", momenta, MatrixField).batch != (4,) or momenta.lattice != self.lattice:
            raise ValueError(f"momenta must have batch (4,) and lie on {self.lattice}, but are {momenta}")

    def evolved(self, momenta: MatrixField, dt: float) -> Self:
        """The links exp(dt P) U, for momenta P of batch (4,)."""
        self._check_momenta(momenta)
        links, dt = self._new_links(), _checks.real("dt", dt)
        self._lattice._launch(
            "evolve",
            4,
            out=links._storage,
            links=self._storage,
            momenta=momenta._storage,
            dt=dt,
            drift=self._drift,
        )
        return links._stored_as(self.precision, self.reconstruct)

    def _matrices(self) -> MatrixField:
        """All four directions as a MatrixField, in the same memory if the format allows."""
        if self.reconstruct == 18 and self.precision != "half":
            return MatrixField._wrap(self._lattice, self._storage, (4,))
        matrices = MatrixField._empty(self._lattice, (4,), self.precision)
        map_matrices(self._lattice, Map.COPY, matrices._storage, self._storage)
        return matrices

    def __getitem__(self, mu: Any) -> MatrixField:
        """The links of one direction, or of several for a slice."""
        return self._matrices()[mu]

    def __iter__(self) -> Iterator[MatrixField]:
        return iter(self._matrices())

    def plaquette(self) -> Plaquette:
        """The mean of Re tr[U_mu(x) U_nu(x+mu) U_mu(x+nu)† U_nu(x)†] / 3. Unit links give 1."""
        lattice = self._lattice
        spatial, temporal = (
            lattice._sum(lattice._launch("plaquette", links=self._storage))[0] / (9 * lattice.volume)
        ).tolist()
        return Plaquette((spatial + temporal) / 2, spatial, temporal)

    def link_trace(self) -> float:
        """The mean of Re tr U / 3."""
        lattice = self._lattice
        return float(
            lattice._sum(lattice._launch("trace", 4, source=self._storage))[:, 0].sum()
            / (12 * lattice.volume)
        )

    def _field_strength(self, precision: str, reals: int) -> MatrixField:
        """With `reals` 10 the result is packed, and only kernels can read it."""
        strength = MatrixField._empty(self._lattice, (6,), precision, reals=reals)
        self._lattice._launch("field_strength", 6, out=strength._storage, links=self._storage)
        return strength

    def field_strength(self) -> MatrixField:
        """The clover-leaf F_mu_nu = (Q - Q†) / 8 for (mu, nu) = (1,0), (2,0), (2,1), (3,0), (3,1), (3,2)."""
        return self._field_strength(self.precision, 18)

    def rectangle(self) -> float:
        """The mean of Re tr / 3 over all 2x1 loops."""
        return observables.rectangle(self)

    def polyakov_loop(self) -> complex:
        """The mean of tr / 3 of the product of links once around time."""
        return observables.polyakov_loop(self)

    def wilson_loop(self, r: int, t: int) -> float:
        """The mean of Re tr / 3 over the loops of `r` steps along x, y or z and `t` steps along time."""
        return observables.wilson_loop(self, r, t)

    def energy(self) -> float:
        """The site mean of E = -sum_{mu<nu} tr G_mu_nu², with G the traceless part of `field_strength`."""
        return observables.energy_and_charge(self)[0]

    def topological_charge(self) -> float:
        """Q = -(1 / 4 pi²) sum_x tr(G_xy G_zt - G_xz G_yt + G_xt G_yz), which has MILC's sign."""
        return observables.energy_and_charge(self)[1]

    def energy_density(self) -> ScalarField:
        """E at each site. Its mean is `energy()`."""
        return observables.densities(self)[0]

    def charge_density(self) -> ScalarField:
        """The topological charge at each site. Its sum is `topological_charge()`."""
        return observables.densities(self)[1]

    def stout(
        self, rho: float, steps: int = 1, *, spatial: bool = False, progress: bool = True
    ) -> "GaugeField":
        """`steps` times U -> exp(rho Z) U, with Z the traceless anti-Hermitian part of staples U†.

        With `spatial`, time links stay as they are and enter no staple.
        """
        return link_smearing.stout(self, rho, steps, spatial, progress)

    def ape(
        self, alpha: float, steps: int = 1, *, spatial: bool = False, progress: bool = True
    ) -> "GaugeField":
        """`steps` times (1 - alpha) U + (alpha / 6) staples, projected onto SU(3).

        The projection is the unitary factor of the polar decomposition, over the cube root of its
        determinant, which is exp(i pi / 3) where that is -1 to within rounding. With `spatial`, time links
        stay as they are, and the four spatial staples get alpha / 4.
        """
        return link_smearing.ape(self, alpha, steps, spatial, progress)

    def hyp(self, alphas: Sequence[float] = (0.75, 0.6, 0.3)) -> "GaugeField":
        """Hypercubic smearing (hep-lat/0103029), outermost weight first, with the projection of `ape`."""
        return link_smearing.hyp(self, alphas)

    def transformed(self, g: MatrixField) -> "GaugeField":
        """The links g(x) U_mu(x) g(x+mu)†, for one matrix g a site."""
        return gauge_fixing.transformed(self, g)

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
        return gauge_fixing.fix_gauge(self, gauge, tol, maxiter, omega, progress)
