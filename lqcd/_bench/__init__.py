"""The benchmarks of `lqcd bench`. Each topic is a module whose `rows(bench)` yields its figures."""

from lqcd._bench import dirac, files, kernels, measurements

TOPICS = [
    dirac.rows,
    kernels.rows,
    files.rows,
    measurements.rows,
]
