"""The force of HISQ quarks, and trajectories with 2+1 flavours of them, checked by delta H."""

from collections.abc import Iterator

import lqcd
from lqcd._bench.dynamical import checked_delta_h, tiled, untested_chain
from lqcd._bench.timing import Bench, Row, check, seconds

FORCE, TRAJECTORY = "staggered/force", "staggered/2+1"
GPU_EXTENTS, CPU_EXTENTS = (8, 8, 8, 16), (4, 4, 4, 8)  # a GPU's are then tiled three times
BETA, LIGHT, STRANGE, STEPS = 4.0, 0.02, 0.1, 12
SOLVES = (
    "staggered_hop",
    "cg_",
    "lanczos_step",
    "shifted_directions",
    "column_products",
    "replace_residual",
    "add_shift",
)


def integrator(steps: int = STEPS) -> lqcd.Integrator:
    light = lqcd.Determinant(
        lambda U: lqcd.HISQ(U, mass=LIGHT), 2 / 4, over=lambda U: lqcd.HISQ(U, mass=STRANGE)
    )
    strange = lqcd.Determinant(lambda U: lqcd.HISQ(U, mass=STRANGE), 3 / 4)
    return lqcd.OMF2([light, strange], steps, inner=lqcd.OMF4([lqcd.GaugeAction.symanzik(BETA)], steps=1))


def _force_row(U: lqcd.GaugeField) -> Row:
    D, step = lqcd.HISQ(U, mass=STRANGE), 1e-5
    chi, psi, X = *lqcd.ColorField.gaussian(U.lattice, 1, 2), lqcd.MatrixField.momenta(U.lattice, 2)
    ahead, behind = (chi.vdot(D.replace(U=U.evolved(X, dt)) @ psi).real for dt in (step, -step))
    slope = 2 * (X @ D.force(chi, psi)).trace().sum().real
    check(FORCE, abs((ahead - behind) / (2 * step) / slope - 1), 1e-5)
    return Row(
        FORCE, seconds(U.lattice, lambda: D.force(chi, psi), 3), note="from two vectors, without a solve"
    )


def _trajectory_row(U: lqcd.GaugeField) -> Row:
    """A profile of one step tunes the kernels, and shows how the time of each step is spent."""
    step = integrator(steps=1)
    for term in step.terms:
        term.refresh(U, lqcd.Random(1))
    with lqcd.profile() as profile:
        step.integrate(U, lqcd.MatrixField.momenta(U.lattice, 1), 1 / STEPS)
    hmc = untested_chain(U, integrator(), 1)
    delta_h = checked_delta_h(TRAJECTORY, hmc, 1)
    solves = sum(row.seconds for row in profile.kernels if row.kernel.startswith(SOLVES))
    share = solves / sum(row.seconds for row in profile.kernels)
    note = f"{share:.0%} of the kernels' time in solves; |delta H| up to {delta_h:.2g}"
    return Row(TRAJECTORY, float(hmc.history.seconds[-1]), note=note)


def rows(bench: Bench) -> Iterator[Row]:
    if not bench.wants(FORCE, TRAJECTORY):
        return
    start = lqcd.GaugeField.random(bench.lattice(GPU_EXTENTS, CPU_EXTENTS), 1, width=0.5)
    U = untested_chain(start, integrator(), 5).U
    if bench.on_gpu and bench.comm is None and bench.extents is None:
        U = tiled(U, (3, 3, 3, 3), bench)
    if bench.wants(FORCE):
        yield _force_row(U)
    if bench.wants(TRAJECTORY):
        yield _trajectory_row(U)
