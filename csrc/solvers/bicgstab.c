/* BiCGStab (van der Vorst, 1992). */
#include "solvers/krylov.h"

extern lqcd_kernel lqcd_kernel_bicgstab_half_step, lqcd_kernel_bicgstab_residual,
    lqcd_kernel_bicgstab_direction;

static lqcd_status start(lqcd_krylov *k)
{
    LQCD_TRY(lqcd_krylov_copy_of_residual(k, &k->p));
    LQCD_TRY(lqcd_krylov_copy_of_residual(k, &k->shadow));
    LQCD_TRY(lqcd_krylov_vector(k, &k->v));
    return lqcd_krylov_vector(k, &k->t);
}

static lqcd_status step(lqcd_krylov *k)
{
    const krylov_args args = lqcd_krylov_args(k);
    LQCD_TRY(lqcd_krylov_apply(k, k->problem->sloppy, &k->v, &k->p, &k->shadow, &k->first));
    LQCD_TRY(lqcd_krylov_launch(k, &lqcd_kernel_bicgstab_half_step, args, NULL));
    LQCD_TRY(lqcd_krylov_apply(k, k->problem->sloppy, &k->t, &k->r, &k->r, &k->second));
    LQCD_TRY(lqcd_krylov_launch(k, &lqcd_kernel_bicgstab_residual, args, &k->now));
    return lqcd_krylov_launch(k, &lqcd_kernel_bicgstab_direction, args, NULL);
}

const lqcd_method lqcd_bicgstab = {.start = start, .step = step};
