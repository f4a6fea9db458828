"""Which GPU kernels a job will need next, judging by the jobs that it resembles.

A job is the list of its kernels' sources, in the order of their first use and with the lattice left open.
Between them stand landmarks, such as "// HMC", which tell jobs apart before their kernels do. lqcd comes with
the jobs of common work, and the cache adds the user's own. A wrong forecast costs only idle cores.
"""

import functools
import json
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

Block = tuple[int, tuple[int, ...]]  # the split directions, and the extents or zeros

COMMON_JOBS = Path(__file__).with_name("common_jobs.json")
MEMORY = 12  # the latest kernels and landmarks that a job is recognised by
HORIZON = 96  # how many kernels ahead a forecast reaches
MISFIT = 0.1  # what a job's likelihood is multiplied by, for each of those that only one side has
MOST_CHANGES = 3  # in the settings of two variants that still count as doing the same work
WORTH_COMPILING = 0.35  # the least probability; wrong guesses slow the right ones on cores that they share

LANDMARK = "// "
SETTING = re.compile(r"(?P<name>\b[FC]\([\w.]+,|#define \w+ )[-\d, ]+[)\n]")
KERNEL_NAME = re.compile(r"#define NAME (\w+)")


def name_of(source: str) -> str:
    match = KERNEL_NAME.search(source)
    return match[1] if match else "finish"


@functools.lru_cache(4096)
def settings_of(source: str) -> dict[str, str]:
    """The text that gives each field's format, each constant and each trait."""
    return {match["name"]: match[0] for match in SETTING.finditer(source)}


def for_any_lattice(source: str) -> str:
    return re.sub(r"#define (SPLIT|EXTENTS) .*", r"#define \1 ?", source)


def for_block(source: str, block: Block) -> str:
    split, extents = block
    return source.replace("SPLIT ?", f"SPLIT {split}").replace(
        "EXTENTS ?", f"EXTENTS {', '.join(map(str, extents))}"
    )


def common_jobs() -> list[list[str]]:
    """tools/record_jobs.py writes them."""
    recorded = json.loads(COMMON_JOBS.read_text())
    return [[recorded["sources"][int(number)] for number in job.split()] for job in recorded["jobs"].values()]


def _is_slow(source: str) -> bool:
    """The kernels that have a lattice's extents compiled in take several times as long as the others."""
    return "EXTENTS" in source


def _changes(known: str, new: str) -> dict[str, str] | None:
    """How the settings of a known variant turn into those of a new one, if they are near enough."""
    old, wanted = settings_of(known), settings_of(new)
    if name_of(known) != name_of(new) or old.keys() != wanted.keys():
        return None
    changes = {old[name]: text for name, text in wanted.items() if old[name] != text}
    return changes if len(changes) <= MOST_CHANGES else None


def _changed(source: str, changes: dict[str, str]) -> str:
    return SETTING.sub(lambda setting: changes.get(setting[0], setting[0]), source) if changes else source


class Forecast:
    def __init__(self) -> None:
        self.so_far: list[str] = []
        self._landmarks: set[str] = set()
        self._used: set[str] = set()  # with their lattices, as another lattice needs some kernels again
        self._block: Block | None = None
        self._jobs: list[dict[str, int]] = []  # each kernel's place

    def learn(self, jobs: Iterable[list[str]]) -> None:
        self._jobs += ({source: place for place, source in enumerate(dict.fromkeys(job))} for job in jobs)

    def note(self, source: str, block: Block | None) -> None:
        """For each kernel as it is first used. One without a block does not depend on the lattice."""
        if block and block[0]:
            self.note_landmark("a split lattice")
        self.so_far.append(for_any_lattice(source) if block else source)
        self._used.add(source)
        self._block = block or self._block

    def note_landmark(self, work: str) -> bool:
        """Whether it is new."""
        if is_new := work not in self._landmarks:
            self._landmarks.add(work)
            self.so_far.append(LANDMARK + work)
        return is_new

    def _analogues(self) -> list[tuple[dict[str, int], int, dict[str, str]]]:
        """The jobs with the latest kernel, its place in each, and no changes.

        If none has it, those with a variant near it, such as for another boundary, and the changes from that.
        """
        latest = self.so_far[-1]
        if exact := [(job, job[latest], dict[str, str]()) for job in self._jobs if latest in job]:
            return exact
        near = {known: changes for known in set().union(*self._jobs) if (changes := _changes(known, latest))}
        fewest = min(map(len, near.values()), default=0)
        return [
            (job, job[known], changes)
            for known, changes in sorted(near.items())
            if len(changes) == fewest
            for job in self._jobs
            if known in job
        ]

    def _likelihood(self, job: dict[str, int], place: int) -> float:
        """That this process is at that place of such a job."""
        only_here = sum(source not in job for source in self.so_far[-MEMORY:])
        only_there = set(list(job)[:place][-MEMORY:]).difference(self.so_far)
        return MISFIT ** (only_here + len(only_there))

    def next_sources(self) -> list[str]:
        """The most likely first. Of those equally likely, the slow ones, and then the earliest."""
        if self._block is None:
            return []
        analogues = self._analogues()
        weights = [self._likelihood(job, place) for job, place, _ in analogues]
        odds: defaultdict[str, float] = defaultdict(float)
        for (job, place, changes), weight in zip(analogues, weights, strict=True):
            for source in list(job)[place + 1 : place + 1 + HORIZON]:
                odds[_changed(source, changes)] += weight / sum(weights)
        likely = [each for each in odds if odds[each] >= WORTH_COMPILING and not each.startswith(LANDMARK)]
        likely.sort(key=lambda source: (-round(odds[source], 1), not _is_slow(source)))
        sources = (for_block(source, self._block) for source in likely)
        return [source for source in sources if source not in self._used]
