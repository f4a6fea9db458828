"""A chain's state in a folder.

state.json names the other files, and says how much of history.jsonl counts. It is replaced last, in one step,
once they are on the disk. So a run that is killed at any moment leaves a whole checkpoint.
"""

import json
import os
import re
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile

from lqcd._ensembles.checkpoint_terms import CheckpointTerms, OtherTerms
from lqcd._ensembles.folder_lock import locked
from lqcd._ensembles.history import Record
from lqcd._ensembles.staging import Staging
from lqcd._ensembles.state_file import PackedStates, read_states
from lqcd._ensembles.term import State, Term
from lqcd._gauge.field import GaugeField
from lqcd._io.atomic import replacing
from lqcd._io.gauge import read_gauge
from lqcd._runtime.errors import ChecksumError, FileFormatError
from lqcd._runtime.lattice import Lattice, block_of
from lqcd._runtime.ranks import together

FORMAT, VERSION = "lqcd HMC checkpoint", 3
STATE, HISTORY = "state.json", "history.jsonl"
LATEST, KEPT = "latest-", "conf-"  # how the names of files of links begin
NO_HISTORY = {"lines": 0, "bytes": 0, "crc32": 0}


class Chain(NamedTuple):
    """All that the trajectories after the first `count` depend on, but for the terms' own states."""

    count: int  # type: ignore[assignment]
    U: GaugeField
    random: Sequence[int]
    ranges: list[Any]  # of each term's rational approximation


def _checksum(state: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(state, sort_keys=True).encode())


def _states_name(digest: str) -> str:
    return f"terms-{digest}.npz"


def _files(state: dict[str, Any]) -> list[str]:
    """Those that a state names."""
    names = state.get("links"), state.get("kept"), state.get("states") and _states_name(state["states"])
    return [name for name in names if name]


def _digest(states: PackedStates | None) -> str | None:
    return None if states is None else states.digest


class Checkpoint:
    """Collective. The first rank holds the lock, and moves and removes files."""

    def __init__(self, folder: Path, lattice: Lattice, terms: Sequence[Term], open_time: bool) -> None:
        self._folder, self._lattice, self._staging = folder, lattice, Staging(folder)
        self._terms, self._is_first = CheckpointTerms(terms, lattice, open_time), lattice.rank == 0
        self._open_time = open_time
        self._ours: list[bytes | None] = [None]  # what state.json holds, unless another run has written it
        self._saved: tuple[int, str | None] = (0, None)  # the trajectories, and the digest of the states

    def _refusal(self, name: str, fault: str, kind: type[Exception] = FileFormatError) -> Exception:
        return kind(
            f"{self._folder / name} {fault}; it is left as it is, and a new chain needs another folder"
        )

    def _read_text(self) -> bytes | None:
        path = self._folder / STATE
        return path.read_bytes() if path.exists() else None

    def _state_text(self) -> bytes | None:
        """What the first rank finds in state.json."""
        with together(self._lattice):
            text = self._read_text() if self._is_first else None
        return text if self._lattice.comm is None else self._lattice.comm.bcast(text)

    def _parsed(self, text: bytes | None) -> dict[str, Any] | None:
        if text is None:
            pattern = rf"({LATEST}|{KEPT})\d{{6,}}\.ildg|{HISTORY}"
            if any(re.fullmatch(pattern, path.name) for path in self._folder.glob("*")):
                raise self._refusal("", f"holds the files of a chain, but no {STATE}")
            return None
        try:
            state = json.loads(text)
        except ValueError:
            raise self._refusal(STATE, "is damaged: it is not JSON") from None
        if not isinstance(state, dict) or state.get("format") != FORMAT:
            raise self._refusal(STATE, "is not the state of an lqcd chain")
        if state.get("version") not in range(1, VERSION + 1):
            raise self._refusal(
                STATE, f"has version {state.get('version')}, but this lqcd reads 1 to {VERSION}"
            )
        if state.pop("crc32", None) != _checksum(state):
            raise self._refusal(STATE, "is damaged: its checksum is wrong", ChecksumError)
        if not state["trajectories"]:
            return None
        if tuple(state["extents"]) != self._lattice.extents:
            found, ours = (
                ", ".join(map(str, values)) for values in (state["extents"], self._lattice.extents)
            )
            raise self._refusal(STATE, f"was made with the extents {found}, not {ours}", ValueError)
        if (was_open := state.get("open_time", False)) != self._open_time:  # Before version 3, none was.
            fault = (
                f"was made with {'open' if was_open else 'periodic'} time, "
                f"so give HMC links with open_time={was_open} to carry it on"
            )
            raise self._refusal(STATE, fault, ValueError)
        return {"states": None, "fingerprints": [None] * len(state["terms"])} | state  # not in version 1

    def _read_history(self, stated: dict[str, int]) -> list[Record]:
        text = (self._folder / HISTORY).read_bytes()[: stated["bytes"]]
        if zlib.crc32(text) != stated["crc32"]:
            raise self._refusal(HISTORY, "is damaged: its checksum is wrong", ChecksumError)
        return [Record(**json.loads(line)) for line in text.splitlines()]

    def _read_links(self, name: str, plaquette: float) -> GaugeField:
        lattice = self._lattice
        options: dict[str, Any] = {
            "device": lattice.device,
            "comm": lattice.comm,
            "force_halo": block_of(lattice).forced,
        }
        options |= {"grid": lattice.grid, "coords": block_of(lattice).place}
        U = read_gauge(self._folder / name, extents=lattice.extents, open_time=self._open_time, **options)
        if not abs(U.plaquette(weighted=True).total - plaquette) < 1e-12:
            raise self._refusal(name, "holds other links than those of the chain", ChecksumError)
        return U

    def _read_states(self, state: dict[str, Any]) -> list[State | None]:
        if (digest := state["states"]) is None:
            return [None] * len(state["terms"])
        try:
            return read_states(self._folder / _states_name(digest), self._lattice, digest)
        except BadZipFile as error:
            raise self._refusal(_states_name(digest), f"is damaged: {error}", ChecksumError) from None

    def _load(self, text: bytes | None) -> tuple[Chain, list[Record]] | None:
        with together(self._lattice):
            if (state := self._parsed(text)) is None:
                return None
            for name in (HISTORY, *_files(state | {"kept": None})):
                if not (self._folder / name).exists():
                    raise FileFormatError(
                        f"{self._folder / name} is missing, and the chain goes on from it; "
                        "if it has been moved or archived, copy it back"
                    )
            records = self._read_history(state["history"])
        U = self._read_links(state["links"], records[-1].plaquette)
        try:
            self._terms.carry_on(state, self._read_states(state), U)
        except OtherTerms as error:
            raise self._refusal(STATE, str(error), ValueError) from None
        self._saved = state["trajectories"], _digest(self._terms.states())
        back = sorted(range(len(self._terms.order)), key=self._terms.order.__getitem__)
        chain = Chain(state["trajectories"], U, state["random"], [state["ranges"][i] for i in back])
        return chain, [record.reordered(back) for record in records]

    def load(self) -> tuple[Chain, list[Record]] | None:
        """The chain so far, or None if it has no trajectory. The terms get their states back.

        This takes no lock and changes no file, so that anyone may look at a chain, also while it runs.
        """
        while True:
            self._ours = [text := self._state_text()]
            try:
                loaded = self._load(text)
                break
            except (FileFormatError, FileNotFoundError):
                if self._state_text() == text:  # Otherwise a running job has just replaced the files.
                    raise
        self._terms.measure_those_without_state()
        return loaded

    def _own_state(self) -> dict[str, Any]:
        """What state.json holds, once it is clear that no other run has written it."""
        if (text := self._state_text()) not in self._ours:
            raise self._refusal(STATE, "has been changed by another run", ValueError)
        return json.loads(text or "{}")

    def _tidy(self) -> None:
        self._staging.clear(needed=_files(json.loads(self._read_text() or "{}")))

    @contextmanager
    def _writing(self) -> Iterator[dict[str, Any]]:
        """Keeps other jobs and threads out, and gives the state on disk. Clears up before and after."""
        with ExitStack() as stack:
            with together(self._lattice):
                if self._is_first:
                    self._folder.mkdir(parents=True, exist_ok=True)
                    stack.enter_context(stack.enter_context(locked(self._folder)))
            state = self._own_state()
            with together(self._lattice):
                if self._is_first:
                    self._tidy()
                    stack.callback(self._tidy)
            yield state
            with together(self._lattice):
                stack.close()

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keeps other jobs out for a whole run. Leaving is not collective, as a run may be dropped."""
        with ExitStack() as stack:
            with together(self._lattice):
                if self._is_first:
                    self._folder.mkdir(parents=True, exist_ok=True)
                    stack.enter_context(locked(self._folder))
            with self._writing(), together(self._lattice):
                if self._is_first:
                    self._staging.remove_abandoned()
            yield

    def lags_behind(self, chain: Chain) -> bool:
        """Whether the chain or its terms' states have moved on since they were saved."""
        if chain.count != self._saved[0]:
            return True
        return chain.count > 0 and _digest(self._terms.states()) != self._saved[1]

    def _extended_history(self, known: dict[str, int], records: Sequence[Record]) -> dict[str, int]:
        lines = (json.dumps(r.reordered(self._terms.order)._asdict()) for r in records[known["lines"] :])
        text = "".join(f"{line}\n" for line in lines).encode()
        if text:
            with open(self._folder / HISTORY, "r+b" if known["bytes"] else "wb") as file:
                file.seek(known["bytes"])
                file.write(text)
                file.truncate()
                file.flush()
                os.fsync(file.fileno())
        size, crc32 = known["bytes"] + len(text), zlib.crc32(text, known["crc32"])
        return {"lines": len(records), "bytes": size, "crc32": crc32}

    def _state_of(self, chain: Chain, states: PackedStates | None, keep: bool) -> dict[str, Any]:
        """All but the history."""
        return {
            "format": FORMAT,
            "version": VERSION,
            "extents": self._lattice.extents,
            "open_time": self._open_time,
            "terms": self._terms.names,
            "fingerprints": self._terms.fingerprints(chain.U) if chain.count else None,
            "trajectories": chain.count,
            "links": f"{LATEST}{chain.count:06d}.ildg" if chain.count else None,
            "kept": f"{KEPT}{chain.count:06d}.ildg" if keep else None,
            "states": _digest(states),
            "random": chain.random,
            "ranges": [chain.ranges[i] for i in self._terms.order],
        }

    def save(self, chain: Chain, records: Sequence[Record], keep: bool = False) -> None:
        """With `keep`, these links get a second file, which later checkpoints neither need nor remove."""
        states = self._terms.states() if chain.count else None
        state, staging = self._state_of(chain, states, keep), self._staging
        with self._writing() as old:
            new = [name for name in _files(state) if name not in _files(old)]
            with together(self._lattice):
                if self._is_first:
                    staging.begin([*new, *(name for name in _files(old) if not name.startswith(KEPT))])
            for name in new:
                (states if states and name.endswith(".npz") else chain.U).write(staging.path / name)
            with together(self._lattice):
                if self._is_first:
                    known = old.get("history", NO_HISTORY)
                    state["history"] = self._extended_history(known, records[: chain.count])
                    staging.publish(new)
            state = state if self._lattice.comm is None else self._lattice.comm.bcast(state)
            self._ours.append(text := json.dumps(state | {"crc32": _checksum(state)}, indent=1).encode())
            with together(self._lattice):
                if self._is_first:
                    with replacing(staging.path / STATE, None) as file:
                        file.write(text)
                    staging.publish([STATE])
            self._ours, self._saved = [text], (chain.count, _digest(states))
