"""A chain's state in a folder.

state.json names the file of links, and says how much of history.jsonl counts. It is replaced last, in one
step, so a run that is killed at any moment leaves a whole checkpoint.
"""

import json
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from lqcd._ensembles.history import Record
from lqcd._errors import ChecksumError, FileFormatError
from lqcd._fields.gauge import GaugeField
from lqcd._io.atomic import replacing
from lqcd._io.gauge import read_gauge
from lqcd._lattice import Lattice

FORMAT, VERSION = "lqcd HMC checkpoint", 1
STATE, HISTORY = "state.json", "history.jsonl"
LATEST, KEPT = "latest-", "conf-"  # how the names of files of links begin


class Chain(NamedTuple):
    """All that the trajectories after the first `count` depend on."""

    count: int  # type: ignore[assignment]
    U: GaugeField
    random: Sequence[int]
    terms: list[Any]  # the state of each


def _checksum(state: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(state, sort_keys=True).encode())


class Checkpoint:
    """Collective. Files list the terms by their sorted descriptions, so that a term may change its level."""

    def __init__(self, folder: Path, lattice: Lattice, terms: Sequence[str]) -> None:
        self._folder, self._lattice = folder, lattice
        self._order = sorted(range(len(terms)), key=terms.__getitem__)
        self._physics: dict[str, list[Any]] = {"extents": list(lattice.extents), "terms": sorted(terms)}
        self._history = {"lines": 0, "bytes": 0, "crc32": 0}  # of the part that is on disk
        self._ours: list[bytes | None] = [None]  # what state.json holds, unless another run has written it

    def _refusal(self, name: str, fault: str, kind: type[Exception] = FileFormatError) -> Exception:
        return kind(
            f"{self._folder / name} {fault}; it is left as it is, and a new chain needs another folder"
        )

    def _state_text(self) -> bytes | None:
        path = self._folder / STATE
        return path.read_bytes() if path.exists() else None

    def _files_of_links(self, *prefixes: str) -> list[Path]:
        return [path for prefix in prefixes for path in self._folder.glob(f"{prefix}{'[0-9]' * 6}*.ildg")]

    def _read_state(self) -> dict[str, Any] | None:
        self._ours = [text := self._state_text()]
        if text is None:
            if (self._folder / HISTORY).exists() or self._files_of_links(LATEST, KEPT):
                raise self._refusal("", f"holds the files of a chain, but no {STATE}")
            return None
        try:
            state = json.loads(text)
        except ValueError:
            raise self._refusal(STATE, "is damaged: it is not JSON") from None
        if not isinstance(state, dict) or state.get("format") != FORMAT:
            raise self._refusal(STATE, "is not the state of an lqcd chain")
        if state.get("version") != VERSION:
            raise self._refusal(STATE, f"has version {state.get('version')}, but this lqcd reads {VERSION}")
        if state.pop("crc32", None) != _checksum(state):
            raise self._refusal(STATE, "is damaged: its checksum is wrong", ChecksumError)
        for name, wanted in self._physics.items():
            if state["trajectories"] and state[name] != wanted:
                found, ours = (", ".join(map(str, values)) for values in (state[name], wanted))
                raise self._refusal(STATE, f"was made with the {name} {found}, not {ours}", ValueError)
        return state if state["trajectories"] else None

    def _read_history(self, stated: dict[str, int]) -> list[Record]:
        text = (self._folder / HISTORY).read_bytes()[: stated["bytes"]]
        if zlib.crc32(text) != stated["crc32"]:
            raise self._refusal(HISTORY, "is damaged: its checksum is wrong", ChecksumError)
        self._history = stated
        return [Record(**json.loads(line)) for line in text.splitlines()]

    def _read_links(self, name: str, plaquette: float) -> GaugeField:
        lattice = self._lattice
        options: dict[str, Any] = {
            "device": lattice.device,
            "comm": lattice.comm,
            "force_halo": lattice._force_halo,
        }
        options |= {"grid": lattice.grid, "coords": lattice._places[lattice.rank]}
        U = read_gauge(self._folder / name, extents=lattice.extents, **options)
        if not abs(U.plaquette().total - plaquette) < 1e-12:
            raise self._refusal(name, "holds other links than those of the chain", ChecksumError)
        return U

    def load(self) -> tuple[Chain, list[Record]] | None:
        """The chain so far, or None if it has no trajectory."""
        with self._lattice._together():
            if (state := self._read_state()) is None:
                return None
            for name in (HISTORY, state["links"]):
                if not (self._folder / name).exists():
                    raise self._refusal("", f"is damaged: {name} is missing")
            records = self._read_history(state["history"])
        back = sorted(range(len(self._order)), key=self._order.__getitem__)
        U = self._read_links(state["links"], records[-1].plaquette)
        chain = Chain(state["trajectories"], U, state["random"], [state["ranges"][i] for i in back])
        return chain, [record.reordered(back) for record in records]

    def _extended_history(self, records: Sequence[Record]) -> dict[str, int]:
        known = self._history
        lines = (json.dumps(record.reordered(self._order)._asdict()) for record in records[known["lines"] :])
        text = "".join(f"{line}\n" for line in lines).encode()
        with open(self._folder / HISTORY, "r+b" if known["bytes"] else "wb") as file:
            file.seek(known["bytes"])
            file.write(text)
            file.truncate()
        size, crc32 = known["bytes"] + len(text), zlib.crc32(text, known["crc32"])
        return {"lines": len(records), "bytes": size, "crc32": crc32}

    def _replace_state(self, chain: Chain, links: str | None, history: dict[str, int]) -> None:
        state = {"format": FORMAT, "version": VERSION, **self._physics, "trajectories": chain.count}
        ranges = [chain.terms[i] for i in self._order]
        state |= {"links": links, "random": chain.random, "ranges": ranges, "history": history}
        text = json.dumps(state | {"crc32": _checksum(state)}, indent=1).encode()
        self._ours.append(text)
        with replacing(self._folder / STATE, None) as file:
            file.write(text)
        self._ours, self._history = [text], history

    def save(self, chain: Chain, records: Sequence[Record], keep: bool = False) -> None:
        """With `keep`, later checkpoints leave these links in the folder."""
        is_first = self._lattice.rank == 0
        with self._lattice._together():
            if is_first:
                self._folder.mkdir(parents=True, exist_ok=True)
                if self._state_text() not in self._ours:
                    raise self._refusal(STATE, "has been changed by another run", ValueError)
                if not chain.count:
                    self._replace_state(chain, None, self._history)
        if not chain.count:
            return
        name = f"{KEPT if keep else LATEST}{chain.count:06d}.ildg"
        chain.U.write(self._folder / name)
        with self._lattice._together():
            if is_first:
                self._replace_state(chain, name, self._extended_history(records[: chain.count]))
                for path in self._files_of_links(LATEST):
                    if path.name != name:
                        path.unlink()
