/* Conjugate gradients for a Hermitian positive operator, with or without a preconditioner. */
#include "solvers/cg.h"

#include <stdlib.h>

extern lqcd_kernel lqcd_kernel_cg_residual, lqcd_kernel_cg_direction, lqcd_kernel_replace_residual;

lqcd_status lqcd_cg_residual(const lqcd_krylov *k, cg_alpha_terms alpha)
{
    cg_residual_args args = {
        .r = lqcd_view_of(&k->r), .v = lqcd_view_of(&k->v), .alpha = alpha, .group = k->group};
    return lqcd_krylov_launch(k, &lqcd_kernel_cg_residual, &args, &k->now);
}

cg_direction_args lqcd_cg_direction(const lqcd_krylov *k, const lqcd_field *z, cg_alpha_terms alpha,
                                    const lqcd_sums *new_r)
{
    return (cg_direction_args){.p = lqcd_view_of(&k->p),
                               .x = lqcd_view_of(&k->x),
                               .r = lqcd_view_of(z),
                               .alpha = alpha,
                               .new_r = lqcd_products_on_device(new_r),
                               .group = k->group};
}

lqcd_status lqcd_cg_replace(const lqcd_krylov *k, const lqcd_field *target, const lqcd_field *z,
                            const lqcd_field *p)
{
    replace_residual_args args = {
        .r = lqcd_view_of(target), .p = lqcd_view_of(p), .b = lqcd_view_of(z), .group = k->group};
    return lqcd_krylov_launch(k, &lqcd_kernel_replace_residual, &args, NULL);
}

/* v = A p, and the step of r. `old_r` has what alpha needs of the residual. */
static lqcd_status descend(lqcd_krylov *k, const lqcd_sums *old_r, cg_alpha_terms *alpha)
{
    *alpha = (cg_alpha_terms){.old_r = lqcd_products_on_device(old_r),
                              .p_v = lqcd_products_on_device(&k->first),
                              .preconditioned = k->problem->preconditioner != NULL};
    const lqcd_application application = {
        .out = &k->v, .in = &k->p, .probe = &k->p, .sums = &k->first, .only_expectation = true};
    LQCD_TRY(lqcd_krylov_apply(k, k->problem->sloppy, application));
    return lqcd_cg_residual(k, *alpha);
}

static lqcd_status start(lqcd_krylov *k)
{
    LQCD_TRY(lqcd_krylov_copy_of_residual(k, &k->p));
    return lqcd_krylov_vector(k, &k->v);
}

static lqcd_status step(lqcd_krylov *k)
{
    cg_alpha_terms alpha;
    LQCD_TRY(descend(k, &k->before, &alpha));
    cg_direction_args direction = lqcd_cg_direction(k, &k->r, alpha, &k->now);
    return lqcd_krylov_launch(k, &lqcd_kernel_cg_direction, &direction, NULL);
}

const lqcd_method lqcd_cg = {.start = start, .step = step};

/* With a preconditioner K, between steps v holds K r and `second` has <r, K r>. `own` has it a step ago. */
static lqcd_status precondition(const lqcd_krylov *k, const lqcd_field *z)
{
    const lqcd_application application = {
        .out = z, .in = &k->r, .probe = &k->r, .sums = &k->second, .only_expectation = true};
    return lqcd_krylov_apply(k, k->problem->preconditioner, application);
}

static lqcd_status start_preconditioned(lqcd_krylov *k)
{
    k->own = calloc(1, sizeof(lqcd_sums));
    if (!k->own) return LQCD_HOST_IS_FULL;
    LQCD_TRY(lqcd_sums_init(k->own, k->lattice, 3 * k->columns, false));
    LQCD_TRY(lqcd_krylov_vector(k, &k->p));
    LQCD_TRY(lqcd_krylov_vector(k, &k->v));
    LQCD_TRY(precondition(k, &k->v));
    return lqcd_field_set(&k->p, &k->v);
}

static lqcd_status step_preconditioned(lqcd_krylov *k)
{
    cg_alpha_terms alpha;
    lqcd_swap_sums(k->own, &k->second);
    LQCD_TRY(descend(k, k->own, &alpha));
    LQCD_TRY(precondition(k, &k->v));
    cg_direction_args direction = lqcd_cg_direction(k, &k->v, alpha, &k->second);
    return lqcd_krylov_launch(k, &lqcd_kernel_cg_direction, &direction, NULL);
}

static lqcd_status resume_preconditioned(lqcd_krylov *k)
{
    LQCD_SCOPED(lqcd_field) z = {0};
    LQCD_TRY(lqcd_krylov_vector(k, &z));
    LQCD_TRY(precondition(k, &z));
    return lqcd_cg_replace(k, &k->v, &z, &k->p);
}

static void clear_preconditioned(lqcd_krylov *k)
{
    if (k->own) lqcd_sums_clear(k->own);
    free(k->own);
}

const lqcd_method lqcd_preconditioned_cg = {.start = start_preconditioned,
                                            .step = step_preconditioned,
                                            .resume = resume_preconditioned,
                                            .clear = clear_preconditioned};
