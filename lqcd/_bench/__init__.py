"""The benchmarks of `lqcd bench`. Each topic is a module whose `rows(bench)` yields its figures."""

from lqcd._bench import (
    compiling,
    dirac,
    dynamical,
    eigenvalues,
    files,
    heatbath,
    hmc,
    kernels,
    measurements,
    multigrid,
    ranks,
    solves,
)

TOPICS = [
    dirac.rows,
    kernels.rows,
    ranks.rows,
    solves.rows,
    eigenvalues.rows,
    heatbath.rows,
    hmc.rows,
    dynamical.rows,
    multigrid.rows,
    compiling.rows,
    files.rows,
    measurements.rows,
]
