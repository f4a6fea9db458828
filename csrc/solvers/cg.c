/* Conjugate gradients, for one shift or for many (Jegerlehner, hep-lat/9612014). */
#include "solvers/krylov.h"

#include <math.h>
#include <stdlib.h>

extern lqcd_kernel lqcd_kernel_cg_residual, lqcd_kernel_cg_direction, lqcd_kernel_shifted_directions,
    lqcd_kernel_collect_correction;

static lqcd_status start(lqcd_krylov *k)
{
    LQCD_TRY(lqcd_krylov_copy_of_residual(k, &k->p));
    return lqcd_krylov_vector(k, &k->v);
}

static lqcd_status step(lqcd_krylov *k)
{
    const cg_alpha_terms alpha = {.old_r = lqcd_products_on_device(&k->before),
                                  .p_v = lqcd_products_on_device(&k->first)};
    const lqcd_application application = {
        .out = &k->v, .in = &k->p, .probe = &k->p, .sums = &k->first, .only_expectation = true};
    cg_residual_args residual = {
        .r = lqcd_view_of(&k->r), .v = lqcd_view_of(&k->v), .alpha = alpha, .group = k->group};
    cg_direction_args direction = {.p = lqcd_view_of(&k->p),
                                   .x = lqcd_view_of(&k->x),
                                   .r = residual.r,
                                   .alpha = alpha,
                                   .new_r = lqcd_products_on_device(&k->now),
                                   .group = k->group};
    LQCD_TRY(lqcd_krylov_apply(k, k->problem->sloppy, application));
    LQCD_TRY(lqcd_krylov_launch(k, &lqcd_kernel_cg_residual, &residual, &k->now));
    return lqcd_krylov_launch(k, &lqcd_kernel_cg_direction, &direction, NULL);
}

const lqcd_method lqcd_cg = {.start = start, .step = step};

/* A shifted system's residual is zeta times the unshifted one. The largest shifts converge first. */
typedef struct {
    lqcd_field x, p;
    lqcd_buffer *factors;
    int active, uncollected;
    double zeta[LQCD_MAX_SHIFTS], earlier_zeta[LQCD_MAX_SHIFTS], alpha, beta;
} shifted_systems;

/* Uploads `bytes` for each of the first `shifts` to s->factors, where `args` must point, and launches. */
static lqcd_status launch_on_shifts(const lqcd_krylov *k, const lqcd_kernel *kernel, void *args,
                                    const void *factors, size_t bytes, int shifts)
{
    const shifted_systems *s = k->own;
    lqcd_device *device = k->lattice->device;
    if (!shifts) return LQCD_OK;
    LQCD_TRY(device->upload(device, s->factors->memory, factors, bytes * shifts));
    return lqcd_launch(k->lattice, kernel, args, (lqcd_work){.items = shifts, .parity = k->r.format.parity});
}

static lqcd_status start_shifted(lqcd_krylov *k)
{
    const lqcd_problem *problem = k->problem;
    shifted_systems *s = k->own = calloc(1, sizeof *s);
    if (!s) return LQCD_FAIL(LQCD_OUT_OF_MEMORY, "the host is out of memory");
    s->active = s->uncollected = problem->shift_count;
    s->alpha = 1;
    LQCD_TRY(lqcd_buffer_new(&s->factors, k->lattice->device, LQCD_ON_DEVICE,
                             sizeof(lqcd_shifted_step) * LQCD_MAX_SHIFTS));
    LQCD_TRY(lqcd_field_like(&s->x, problem->shifted_solutions, k->x.format.precision));
    LQCD_TRY(lqcd_field_like(&s->p, problem->shifted_solutions, k->x.format.precision));
    LQCD_TRY(lqcd_field_set(&s->x, NULL));
    for (int i = 0; i < problem->shift_count; i++) {
        LQCD_SCOPED(lqcd_field) direction = {0};
        LQCD_TRY(lqcd_field_part(&direction, &s->p, i * k->group, k->group, 1, s->p.format.parity));
        LQCD_TRY(lqcd_copy_field(&direction, &k->r));
        s->zeta[i] = s->earlier_zeta[i] = 1;
    }
    return start(k);
}

static lqcd_status step_shifted(lqcd_krylov *k)
{
    const lqcd_problem *problem = k->problem;
    shifted_systems *s = k->own;
    LQCD_TRY(step(k));
    LQCD_TRY(lqcd_sums_wait(&k->first));
    LQCD_TRY(lqcd_sums_wait(&k->now));
    const lqcd_products before = *lqcd_products_on_host(&k->before), now = *lqcd_products_on_host(&k->now);
    const double alpha = before.norm2 / lqcd_products_on_host(&k->first)->re,
                 beta = CG_BETA_NUMERATOR(now) / before.norm2;

    lqcd_shifted_step steps[LQCD_MAX_SHIFTS];
    for (int i = 0; i < s->active; i++) {
        const double zeta = s->zeta[i], earlier = s->earlier_zeta[i];
        const double ratio =
            earlier * s->alpha /
            (alpha * s->beta * (earlier - zeta) + earlier * s->alpha * (1 + problem->shifts[i] * alpha));
        s->earlier_zeta[i] = zeta;
        s->zeta[i] = zeta * ratio;
        steps[i] =
            (lqcd_shifted_step){.alpha = alpha * ratio, .zeta = s->zeta[i], .beta = beta * ratio * ratio};
    }
    s->alpha = alpha;
    s->beta = beta;
    shifted_directions_args args = {.p = lqcd_view_of(&s->p),
                                    .x = lqcd_view_of(&s->x),
                                    .r = lqcd_view_of(&k->r),
                                    .steps = (const lqcd_shifted_step *)s->factors->memory,
                                    .group = k->group};
    LQCD_TRY(launch_on_shifts(k, &lqcd_kernel_shifted_directions, &args, steps, sizeof *steps, s->active));
    const double residual = problem->norms[0] * sqrt(now.norm2);
    while (s->active && fabs(s->zeta[s->active - 1]) * residual < 0.5 * problem->targets[0]) s->active--;
    return LQCD_OK;
}

static lqcd_status collect_shifted(lqcd_krylov *k)
{
    shifted_systems *s = k->own;
    double scales[LQCD_MAX_SHIFTS];
    for (int i = 0; i < LQCD_MAX_SHIFTS; i++) scales[i] = k->problem->norms[0];
    const lqcd_view solutions = lqcd_view_of(k->problem->shifted_solutions);
    collect_correction_args args = {.out = solutions,
                                    .earlier = solutions,
                                    .correction = lqcd_view_of(&s->x),
                                    .factors = (const double *)s->factors->memory,
                                    .group = k->group};
    const int shifts = s->uncollected;
    s->uncollected = s->active;
    return launch_on_shifts(k, &lqcd_kernel_collect_correction, &args, scales, sizeof *scales, shifts);
}

static void clear_shifted(lqcd_krylov *k)
{
    shifted_systems *s = k->own;
    if (!s) return;
    lqcd_field_clear(&s->x);
    lqcd_field_clear(&s->p);
    lqcd_buffer_clear(&s->factors);
    free(s);
}

const lqcd_method lqcd_multishift_cg = {
    .start = start_shifted, .step = step_shifted, .update = collect_shifted, .clear = clear_shifted};
