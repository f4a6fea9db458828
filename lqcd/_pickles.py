"""Pickles of lattices and fields.

Stored pickles name this module, `load_lattice` and `load_field`, so those names never change, and the
loaders go on accepting every version. A pickle holds plain values and an array in the lexicographic order,
nothing that depends on a device or on how lqcd stores a field.
"""

from typing import Any

import lqcd
from lqcd._errors import DeviceError, FileFormatError
from lqcd._fields.base import Field
from lqcd._fields.gauge import GaugeField
from lqcd._fields.orders import accepting_non_finite
from lqcd._lattice import Lattice

VERSION = 1


def reduce_lattice(lattice: Lattice) -> tuple[Any, ...]:
    lattice._require_whole("pickling", "save a field with write(), or pickle its gather()")
    state = {"extents": lattice.extents, "device": lattice.device, "force_halo": lattice._force_halo}
    return load_lattice, (VERSION, state)


def load_lattice(version: int, state: dict[str, Any]) -> Lattice:
    """The lattice on its own device, or on the CPU if that cannot be used."""
    _check_version(version)
    try:
        return Lattice(**state)
    except DeviceError:
        return Lattice(state["extents"], device="cpu", force_halo=state["force_halo"])


def reduce_field(field: Field) -> tuple[Any, ...]:
    kind = next(kind.__name__ for kind in type(field).__mro__ if kind.__module__.startswith("lqcd."))
    state = {"kind": kind, "lattice": field.lattice, "precision": field.precision, "array": field.to_array()}
    if parity := getattr(field, "parity", None):
        state["parity"] = parity
    if isinstance(field, GaugeField):
        state |= {"reconstruct": field.reconstruct, "metadata": dict(field.metadata)}
    return load_field, (VERSION, state)


def load_field(version: int, state: dict[str, Any]) -> Field:
    _check_version(version)
    options = dict(state)
    kind = getattr(lqcd, options.pop("kind"))
    with accepting_non_finite():  # what could be pickled must load, a diverged solution too
        return _load_links(**options) if kind is GaugeField else kind.from_array(**options)


def _load_links(
    lattice: Lattice, array: Any, precision: str, reconstruct: int, metadata: dict[str, str]
) -> GaugeField:
    links = GaugeField.from_array(lattice, array, precision="double" if precision == "double" else "single")
    if reconstruct < 18:
        links._cache["defect"] = 0.0  # They were accepted once, perhaps in a lower precision.
    links = links._stored_as(precision, reconstruct)
    links._metadata = metadata
    return links


def _check_version(version: int) -> None:
    if version > VERSION:
        raise FileFormatError(
            f"the pickle has version {version} of lqcd's format; loading it needs a newer lqcd"
        )
