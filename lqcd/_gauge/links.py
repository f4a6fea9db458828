"""How links are stored: their precisions, their compression, and their distance from SU(3)."""

import math
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any, ClassVar, Self, TypeVar

from lqcd._fields import storage as stored
from lqcd._fields.base import Field, Slabs, empty, empty_like, from_slabs, storage_of, wrap
from lqcd._fields.matrix import Map, MatrixField, map_matrices
from lqcd._fields.open_time import clear_absent_links, clear_boundaries, clear_boundary_links
from lqcd._fields.orders import MATRIX_ORDERS
from lqcd._fields.storage import working_precision
from lqcd._runtime import checks, core, kernels
from lqcd._runtime.fork_safe import cached_property
from lqcd._runtime.lattice import BOTH, Lattice, block_of
from lqcd._runtime.ranks import global_max

L = TypeVar("L", bound="Links")
T = TypeVar("T")

# How far links of each precision may be from SU(3), and still be compressed.
COMPRESSIBLE = {"double": 1e-12, "single": 1e-5, "half": 1e-3}


class Links(Field):
    """A GaugeField without its physics, which the modules beside this one add."""

    _orders = MATRIX_ORDERS
    _matrix = (3, 3)
    _metadata: Mapping[str, Any] = MappingProxyType({})
    _earlier_rounding = 0.0
    _open_time: ClassVar[bool] = False  # a matter of the class, so that whatever is made like them has it too

    @property
    def open_time(self) -> bool:
        """Whether time has open boundaries. The time links of the last slice are then absent, and zero."""
        return self._open_time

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
    def _cache(self) -> dict[str, Any]:
        return {}

    def _plain(self) -> core.Field:
        return (
            self._storage
            if self.reconstruct == 18
            else storage_of(stored_as(self, working_precision(self.precision), 18))
        )

    def convert(
        self, *, precision: str | None = None, lattice: Lattice | None = None, reconstruct: int | None = None
    ) -> Self:
        """The same links in another precision or compression, or on the same sites of another device."""
        links = (
            self
            if lattice in (None, self._lattice)
            else self._moved(lattice, working_precision(self.precision))
        )
        links = stored_as(
            links,
            self.precision if precision is None else precision,
            self.reconstruct if reconstruct is None else reconstruct,
        )
        links._metadata = self._metadata
        return links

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

    def _new_links(self) -> Self:
        """Unwritten links for a kernel's output; `in_format_of` then finishes them."""
        return empty(type(self), self._lattice, (4,), working_precision(self.precision))

    def _for_updates(self) -> Self:
        """These links in a format that a chain of kernels can rewrite, each into `empty_like` the last."""
        return stored_as(self, working_precision(self.precision), max(self.reconstruct, 12))

    def _in_products(self) -> MatrixField:
        return as_matrices(self)

    def _pickled_options(self) -> dict[str, Any]:
        return {"reconstruct": self.reconstruct, "metadata": dict(self._metadata)}

    @classmethod
    def _unpickled(
        cls, *, precision: str = "", reconstruct: int = 18, metadata: Any = None, **array: Any
    ) -> Self:
        links = super()._unpickled(precision=working_precision(precision), open_time=cls._open_time, **array)
        if reconstruct < 18:
            assume_su3_distance(links, 0.0)  # They were accepted once, perhaps in a lower precision.
        return with_metadata(stored_as(links, precision, reconstruct), metadata)


def links_from(kind: type[L], matrices: Field) -> L:
    """Takes over four 18-real matrices a site, in double or single."""
    return wrap(kind, matrices.lattice, storage_of(matrices), (4,))


def links_from_slabs(
    kind: type[L], lattice: Lattice, slabs: Slabs, *, precision: str = "double", reconstruct: int = 18
) -> L:
    return stored_as(
        from_slabs(kind, lattice, (4,), slabs, working_precision(precision)), precision, reconstruct
    )


def su3_distance(U: Links) -> float:
    """The largest distance of a link from SU(3)."""
    if "distance" not in U._cache:
        squared = global_max(
            U.lattice, kernels.su3_defect(U.lattice, 4, links=U, open_time=U.open_time)
        ).max()
        U._cache["distance"] = math.sqrt(squared)
    return U._cache["distance"]


def reunitarized(out: L, U: Links) -> L:
    """Fills new links with U after Gram-Schmidt."""
    map_matrices(U.lattice, Map.REUNITARIZE, storage_of(out), storage_of(U))
    return clear_absent_links(out) if U.open_time else out


def assume_su3_distance(U: Links, distance: float) -> None:
    """For new links of which that is known without measuring."""
    U._cache["distance"] = distance


def kept_with(U: Links, name: str, make: Callable[[], T]) -> T:
    """What is made from the links once, and lives as long as they do. It must not refer to them."""
    if name not in U._cache:
        U._cache[name] = make()
    return U._cache[name]


def with_metadata(U: L, metadata: Mapping[str, Any]) -> L:
    """For new links, which no user has yet."""
    U._metadata = metadata
    return U


def is_compressible(U: Links, precision: str) -> bool:
    return U.reconstruct < 18 or su3_distance(U) <= max(COMPRESSIBLE[precision], COMPRESSIBLE[U.precision])


def stored_as(U: L, precision: str, reconstruct: int) -> L:
    code, lattice, largest = stored.precision_code(precision), U.lattice, 1.0
    checks.one_of("reconstruct", reconstruct, (18, 12, 8))
    if (precision, reconstruct) == (U.precision, U.reconstruct):
        return U
    if reconstruct < 18 and not is_compressible(U, precision):
        raise ValueError(
            f"links must be in SU(3) to be kept in {reconstruct} reals, but these are up to "
            f"{su3_distance(U):.1e} from it; keep reconstruct=18, or use reunitarized() "
            "if that is only rounding, or open_time=True for the zero links of an open boundary"
        )
    if precision == "half" and reconstruct == U.reconstruct == 18:
        largest = float(global_max(lattice, kernels.largest(lattice, 4, source=U)).max()) or 1.0
        largest = 1.0 if abs(largest - 1) < 1e-5 else largest
    code = core.FIXED if precision == "half" else code
    out = core.Field(block_of(lattice).core, 4, BOTH, code, int(reconstruct), largest)
    links = wrap(type(U), lattice, map_matrices(lattice, Map.COPY, out, storage_of(U)), (4,))
    if reconstruct < 18:
        links._earlier_rounding = U._rounding
    return links


def in_format_of(U: L, model: Links) -> L:
    """For links computed from `model`, which are in SU(3) if it is compressed."""
    if model.reconstruct < 18:
        assume_su3_distance(U, 0.0)
    return stored_as(U, model.precision, model.reconstruct)


def sloppy_links(U: L, precision: str) -> L:
    """The links for inner iterations, compressed if that loses no more than the precision does."""
    if precision == U.precision:
        return U
    if precision not in U._cache:
        exact_enough = U.reconstruct < 18 or su3_distance(U) < 4 * stored.ROUNDING[precision]
        U._cache[precision] = stored_as(U, precision, min(U.reconstruct, 12) if exact_enough else 18)
    return U._cache[precision]


def interior_links(U: L) -> L:
    """The links that quarks hop along. Under open time all that touch a boundary are zero."""
    if not U.open_time:
        return U
    if "interior" not in U._cache:
        source = stored_as(U, working_precision(U.precision), U.reconstruct)
        copy = empty_like(source)
        storage_of(copy).set(storage_of(source))
        links = U._cache["interior"] = stored_as(clear_boundary_links(copy), U.precision, U.reconstruct)
        assume_su3_distance(links, 0.0 if U.reconstruct < 18 else su3_distance(U))
    return U._cache["interior"]


def check_four_matrices(field: MatrixField) -> None:
    if checks.instance("field", field, MatrixField).batch != (4,):
        raise ValueError(f"links need a batch of (4,), not {field.batch}; MatrixField.stack makes one")


def check_momenta(U: Links, momenta: MatrixField) -> None:
    if checks.instance("momenta", momenta, MatrixField).batch != (4,) or momenta.lattice != U.lattice:
        raise ValueError(f"momenta must have batch (4,) and lie on {U.lattice}, but are {momenta}")


def as_matrices(U: Links) -> MatrixField:
    """All four directions as a MatrixField, in the same memory if the format allows."""
    if U.reconstruct == 18 and U.precision != "half":
        return wrap(MatrixField, U.lattice, storage_of(U), (4,))
    matrices = empty(MatrixField, U.lattice, (4,), U.precision)
    map_matrices(U.lattice, Map.COPY, storage_of(matrices), storage_of(U))
    return matrices


def field_strength_as(U: Links, precision: str, reals: int) -> MatrixField:
    """With `reals` 10 the result is packed, and only kernels can read it."""
    strength = empty(MatrixField, U.lattice, (6,), precision, reals=reals)
    kernels.field_strength(U.lattice, 6, out=strength, links=U)
    return clear_boundaries(strength) if U.open_time else strength
