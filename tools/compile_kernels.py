"""Compiles with NVRTC the variants of kernels that the tests launched. It needs no GPU.

A variant is a kernel with its settings: the format of each field, and the value of each constant. The tests
launch too many to compile them all in minutes. The code for one setting hardly depends on the others, so by
default this takes just enough variants to show each kernel with each of its settings.
"""

import argparse
import collections
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from lqcd._runtime import core, kernel_cache
from lqcd._runtime.forecast import for_any_lattice, for_block, name_of, settings_of

FINISH = '#include "cuda/finish.cuh"\n'


def covering(variants: set[str]) -> list[str]:
    """A few of one kernel's variants, which between them have all the settings of the rest."""
    settings = {source: set(settings_of(source).values()) for source in sorted(variants)}
    missing, chosen = set().union(*settings.values()), []
    while missing:
        chosen.append(max(settings, key=lambda source: len(settings[source] & missing)))
        missing -= settings[chosen[-1]]
    return chosen


def on_a_small_whole_lattice(source: str) -> str:
    """Variants are recorded as on a large lattice that is split in every direction."""
    return for_block(for_any_lattice(source), (0, (0, 0, 0, 0)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="what LQCD_TEST_LAUNCHES named while the tests ran")
    parser.add_argument(
        "architectures", type=int, nargs="+", help="such as 80 90; variants take them in turn"
    )
    parser.add_argument("--all", action="store_true", help="compile every variant")
    arguments = parser.parse_args()
    architectures = arguments.architectures

    launched = collections.defaultdict(set)
    for path in arguments.folder.glob("*.cu"):
        source = path.read_text()
        launched[name_of(source)].add(source)
    if not launched:
        sys.exit(f"{arguments.folder} holds no kernels; `make test` records them")
    print(f"The tests launched {sum(map(len, launched.values()))} variants of {len(launched)} kernels.")
    for name, sample in core.sample_sources(core.DOUBLE, core.ALL_DIRECTIONS):
        if name not in launched:
            print(f"They did not launch {name}, so a sample stands in.")
            launched[name].add(sample)

    jobs = [(FINISH, architecture) for architecture in architectures]
    for _, variants in sorted(launched.items()):
        for turn, source in enumerate(sorted(variants) if arguments.all else covering(variants)):
            small, architecture = divmod(turn, len(architectures))
            shaped = on_a_small_whole_lattice(source) if (small + architecture) % 2 else source
            jobs.append((shaped, architectures[architecture]))
    with ProcessPoolExecutor() as pool:
        results = [pool.submit(kernel_cache.module_image, *job) for job in jobs]
    failures = [
        f"{name_of(source)} for sm_{architecture}: {result.exception()}\n{source}"
        for (source, architecture), result in zip(jobs, results, strict=True)
        if result.exception()
    ]
    print(f"{len(jobs) - len(failures)} of {len(jobs)} variants compiled.")
    sys.exit("\n".join(failures) or None)


if __name__ == "__main__":
    main()
