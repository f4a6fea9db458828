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
    const lqcd_operator *op = k->problem->sloppy;
    const lqcd_view r = lqcd_view_of(&k->r), p = lqcd_view_of(&k->p), v = lqcd_view_of(&k->v);
    const bicgstab_products products = {.shadow_old_r = lqcd_products_on_device(&k->before),
                                        .shadow_v = lqcd_products_on_device(&k->first),
                                        .s_t = lqcd_products_on_device(&k->second),
                                        .shadow_new_r = lqcd_products_on_device(&k->now)};
    bicgstab_half_step_args half_step = {.r = r, .v = v, .products = products, .group = k->group};
    bicgstab_residual_args residual = {.r = r,
                                       .x = lqcd_view_of(&k->x),
                                       .p = p,
                                       .t = lqcd_view_of(&k->t),
                                       .shadow = lqcd_view_of(&k->shadow),
                                       .products = products,
                                       .group = k->group};
    bicgstab_direction_args direction = {.p = p, .r = r, .v = v, .products = products, .group = k->group};

    LQCD_TRY(
        lqcd_krylov_apply(k, op, (lqcd_application){&k->v, &k->p, .probe = &k->shadow, .sums = &k->first}));
    LQCD_TRY(lqcd_krylov_launch(k, &lqcd_kernel_bicgstab_half_step, &half_step, NULL));
    LQCD_TRY(lqcd_krylov_apply(k, op, (lqcd_application){&k->t, &k->r, .probe = &k->r, .sums = &k->second}));
    LQCD_TRY(lqcd_krylov_launch(k, &lqcd_kernel_bicgstab_residual, &residual, &k->now));
    return lqcd_krylov_launch(k, &lqcd_kernel_bicgstab_direction, &direction, NULL);
}

const lqcd_method lqcd_bicgstab = {.start = start, .step = step};
