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
    multigrid_costs,
    multigrid_forces,
    multigrid_survey,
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
    multigrid_costs.rows,
    multigrid.rows,
    multigrid_forces.rows,
    multigrid_survey.rows,
    compiling.rows,
    files.rows,
    measurements.rows,
]
