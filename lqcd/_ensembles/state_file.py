"""The states of terms as a NumPy .npz archive, without pickles.

tree.json holds the plain values, and names the arrays. A field is stored as one array for each rank's block,
so that no rank holds more than a block or two, and any other split can read it.
"""

import hashlib
import json
import math
import zipfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from lqcd._ensembles.term import State
from lqcd._fields.base import Field
from lqcd._fields.color import ColorField
from lqcd._fields.matrix import MatrixField
from lqcd._fields.scalar import ScalarField
from lqcd._fields.spinor import SpinorField
from lqcd._gauge.field import GaugeField
from lqcd._quarks.wilson.clover import CloverField
from lqcd._runtime.lattice import Lattice, slices_of_rank
from lqcd._runtime.random import Random
from lqcd._runtime.ranks import own_communicator, require_same, together

TREE = "tree.json"
FIELDS: dict[str, Any] = {
    kind.__name__: kind
    for kind in (CloverField, ColorField, GaugeField, MatrixField, ScalarField, SpinorField)
}
BLOCK_TAG = 100  # beyond the tags of halo messages


class PackedStates:
    """Collective. `digest` is the same on every rank, and changes with any number of any state."""

    def __init__(self, states: Sequence[State | None], lattice: Lattice) -> None:
        self._lattice = lattice
        self._comm: Any = own_communicator(lattice)
        self._arrays: list[np.ndarray] = []
        self._fields: list[Field] = []
        with together(lattice):
            self._tree = [self._packed(state, "state()") for state in states]
            hashed = hashlib.sha256(json.dumps(self._tree).encode())
            for array in self._arrays:
                hashed.update(f"{array.dtype}{array.shape}".encode() + array.tobytes())
        require_same(lattice, **{"a term's state(), apart from its fields,": hashed.hexdigest()})
        with together(lattice):
            for field in self._fields:
                if not np.isfinite(block := field.to_array()).all():
                    raise ValueError(f"a term's state() holds {field}, which has NaN or infinity")
                hashed.update(block)
        shares = self._comm.allgather(hashed.digest()) if self._comm else [hashed.digest()]
        self.digest = hashlib.sha256(b"".join(shares)).hexdigest()[:16]

    def _packed(self, value: Any, place: str) -> Any:
        """What JSON has no type for becomes {type: content}."""
        if (
            isinstance(value, np.generic)
            and isinstance(value.item(), int | float)
            and value.dtype.kind in "biuf"
        ):
            return {"number": value.item(), "dtype": value.dtype.name}  # A list may have thousands.
        if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
            self._arrays.append(np.asarray(value))
            return {"array" if isinstance(value, np.ndarray) else "scalar": len(self._arrays) - 1}
        if value is None or isinstance(value, int | float | str):
            return value
        if isinstance(value, complex):
            return {"complex": [value.real, value.imag]}
        if isinstance(value, Random):
            return {"random": value.state}
        if isinstance(value, list | tuple):
            items = [self._packed(item, f"{place}[{i}]") for i, item in enumerate(value)]
            return items if isinstance(value, list) else {"tuple": items}
        if isinstance(value, Mapping):
            return {
                "dict": [
                    [self._packed(k, place), self._packed(v, f"{place}[{k!r}]")] for k, v in value.items()
                ]
            }
        if isinstance(value, Field):
            return {"field": self._packed_field(value, place)}
        raise TypeError(
            f"a term's {place} is a {type(value).__name__}, but a checkpoint keeps only numbers, strings, "
            "NumPy arrays of them and fields, and lists, tuples and dicts of these"
        )

    def _packed_field(self, field: Field, place: str) -> dict[str, Any]:
        if field.lattice != self._lattice:
            raise ValueError(f"a term's {place} lies on {field.lattice}, not on the chain's {self._lattice}")
        self._fields.append(field)
        names = [name for name in ("precision", "parity", "reconstruct") if hasattr(field, name)]
        names += ["open_time"] * getattr(field, "open_time", False)
        batch = getattr(field, "batch", (4,))  # links have four directions
        return {
            "number": len(self._fields) - 1,
            "kind": next(name for name, kind in FIELDS.items() if isinstance(field, kind)),
            "options": {name: getattr(field, name) for name in names},
            "time_axis": 0 if isinstance(field, CloverField) else len(batch),
        }

    def write(self, path: Path) -> None:
        """The first rank writes, and the others hand it their blocks in turn."""
        lattice, is_first = self._lattice, self._lattice.rank == 0
        ranks = range(math.prod(lattice.grid))
        blocks = [[[part.start, part.stop] for part in slices_of_rank(lattice, rank)] for rank in ranks]
        with ExitStack() as stack:
            with together(lattice):
                if is_first:
                    archive = stack.enter_context(zipfile.ZipFile(path, "w"))
                    tree = {"digest": self.digest, "blocks": blocks, "states": self._tree}
                    archive.writestr(TREE, json.dumps(tree))
                    for number, array in enumerate(self._arrays):
                        _add(archive, f"array-{number}", array)
            for number, field in enumerate(self._fields):
                block = field.to_array()
                for rank in ranks:
                    if rank and rank == lattice.rank:
                        self._comm.Send(block, 0, BLOCK_TAG)
                    elif rank and is_first:
                        self._comm.Recv(block, rank, BLOCK_TAG)
                    with together(lattice):
                        if is_first:
                            _add(archive, f"field-{number}-{rank}", block)
            with together(lattice):
                stack.close()


def _add(archive: zipfile.ZipFile, name: str, array: np.ndarray) -> None:
    with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
        np.save(member, array, allow_pickle=False)


class _Reader:
    def __init__(self, archive: zipfile.ZipFile, lattice: Lattice) -> None:
        self._archive, self._lattice = archive, lattice
        self.tree = json.loads(archive.read(TREE))

    def _array(self, name: str) -> np.ndarray:
        with self._archive.open(f"{name}.npy") as member:
            return np.load(member, allow_pickle=False)

    def _own_block(self, number: int, time_axis: int) -> np.ndarray:
        """This rank's sites of a field, from the stored blocks that have any of them."""
        own = np.array([[part.start, part.stop] for part in self._lattice.local_slices])
        batch, out = (slice(None),) * time_axis, np.empty(0)
        for rank, stored in enumerate(np.array(self.tree["blocks"])):
            low, high = np.maximum(own[:, 0], stored[:, 0]), np.minimum(own[:, 1], stored[:, 1])
            if (low < high).all():
                block = self._array(f"field-{number}-{rank}")
                if not out.size:
                    shape = (
                        *block.shape[:time_axis],
                        *self._lattice.local_shape,
                        *block.shape[time_axis + 4 :],
                    )
                    out = np.empty(shape, block.dtype)
                here, there = (tuple(map(slice, low - at[:, 0], high - at[:, 0])) for at in (own, stored))
                out[batch + here] = block[batch + there]
        return out

    def unpacked(self, value: Any) -> Any:
        """Collective."""
        match value:
            case list():
                return [self.unpacked(item) for item in value]
            case {"tuple": items}:
                return tuple(self.unpacked(items))
            case {"dict": pairs}:
                return dict(self.unpacked(pairs))
            case {"complex": parts}:
                return complex(*parts)
            case {"random": state}:
                return Random.from_state(state)
            case {"number": number, "dtype": dtype}:
                return np.dtype(dtype).type(number)
            case {"array": number}:
                return self._array(f"array-{number}")
            case {"scalar": number}:
                return self._array(f"array-{number}")[()]
            case {"field": field}:
                with together(self._lattice):
                    block = self._own_block(field["number"], field["time_axis"])
                return FIELDS[field["kind"]].from_array(self._lattice, block, **field["options"])
        return value


def read_states(path: Path, lattice: Lattice, digest: str) -> list[State | None]:
    """Collective. Raises BadZipFile if the file is damaged, or is not the one of that digest."""
    with ExitStack() as stack:
        with together(lattice):
            try:
                archive = stack.enter_context(zipfile.ZipFile(path))
                if lattice.rank == 0 and (damaged := archive.testzip()):
                    raise zipfile.BadZipFile(f"the checksum of {damaged} is wrong")
                reader = _Reader(archive, lattice)
            except (KeyError, ValueError, EOFError, RuntimeError) as error:
                raise zipfile.BadZipFile(str(error)) from None
            if reader.tree["digest"] != digest:
                raise zipfile.BadZipFile("it holds other states than those of the chain")
        return reader.unpacked(reader.tree["states"])
