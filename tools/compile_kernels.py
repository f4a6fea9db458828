"""Compiles every kernel with NVRTC for the given architectures, such as 80 and 90. It needs no GPU."""

import itertools
import sys
from concurrent.futures import ProcessPoolExecutor

from lqcd import _core, _nvrtc
from lqcd._fields.storage import DOUBLE, HALF

# The precision and the split directions. Architectures take these in turn, so that all formats are seen.
FORMATS = [(HALF, 0b1111), (DOUBLE, 0)]


def main() -> None:
    jobs = [("finish", '#include "cuda/finish.cuh"\n', int(architecture)) for architecture in sys.argv[1:]]
    for architecture, formats in zip(sys.argv[1:], itertools.cycle(FORMATS)):
        jobs += [(name, source, int(architecture)) for name, source in _core.sample_sources(*formats)]
    with ProcessPoolExecutor() as pool:
        results = [pool.submit(_nvrtc.compile_source, *job[1:]) for job in jobs]
    failures = [
        f"{name} for sm_{architecture}: {result.exception()}"
        for (name, _, architecture), result in zip(jobs, results, strict=True)
        if result.exception()
    ]
    print(f"{len(jobs) - len(failures)} of {len(jobs)} kernels compiled")
    sys.exit("\n".join(failures) or None)


if __name__ == "__main__":
    main()
