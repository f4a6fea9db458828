/* Conjugate gradients, for one shift or for many (Jegerlehner, hep-lat/9612014). */
#include "solvers/krylov.h"

#include <math.h>
#include <stdlib.h>

extern lqcd_kernel lqcd_kernel_cg_residual, lqcd_kernel_cg_direction, lqcd_kernel_shifted_directions,
    lqcd_kernel_add_columns;

static lqcd_status start(lqcd_krylov *k)
{
    LQCD_TRY(lqcd_krylov_copy_of_residual(k, &k->p));
    return lqcd_krylov_vector(k, &k->v);
}

static lqcd_status step(lqcd_krylov *k)
{
    const krylov_args args = lqcd_krylov_args(k);
    LQCD_TRY(lqcd_krylov_apply(k, k->problem->sloppy, &k->v, &k->p, &k->p, &k->first));
    LQCD_TRY(lqcd_krylov_launch(k, &lqcd_kernel_cg_residual, args, &k->now));
    return lqcd_krylov_launch(k, &lqcd_kernel_cg_direction, args, NULL);
}

const lqcd_method lqcd_cg = {.start = start, .step = step};

/* A shifted system's residual is zeta times the unshifted one. The largest shifts converge first. */
typedef struct {
    lqcd_field x, p;
    lqcd_buffer *factors;
    int active, uncollected;
    double zeta[LQCD_MAX_SHIFTS], earlier_zeta[LQCD_MAX_SHIFTS], alpha, beta;
} shifted_systems;

static lqcd_status launch_on_shifts(const lqcd_krylov *k, const lqcd_kernel *kernel, krylov_args args,
                                    const double *factors, int factors_a_shift, int shifts)
{
    const shifted_systems *s = k->own;
    lqcd_device *device = k->lattice->device;
    if (!shifts) return LQCD_OK;
    LQCD_TRY(device->upload(device, s->factors->memory, factors, sizeof(double) * factors_a_shift * shifts));
    args.factors = (const double *)s->factors->memory;
    return lqcd_launch(k->lattice, kernel, &args, (lqcd_work){.items = shifts, .parity = k->r.format.parity});
}

static lqcd_status start_shifted(lqcd_krylov *k)
{
    const lqcd_problem *problem = k->problem;
    shifted_systems *s = k->own = calloc(1, sizeof *s);
    if (!s) return LQCD_FAIL(LQCD_OUT_OF_MEMORY, "the host is out of memory");
    s->active = s->uncollected = problem->shift_count;
    s->alpha = 1;
    LQCD_TRY(lqcd_buffer_new(&s->factors, k->lattice->device, LQCD_ON_DEVICE,
                             sizeof(double) * 3 * LQCD_MAX_SHIFTS));
    LQCD_TRY(lqcd_field_like(&s->x, problem->shifted_solutions, k->x.format.precision));
    LQCD_TRY(lqcd_field_like(&s->p, problem->shifted_solutions, k->x.format.precision));
    LQCD_TRY(lqcd_field_set(&s->x, NULL));
    for (int i = 0; i < problem->shift_count; i++) {
        LQCD_SCOPED(lqcd_field) direction = {0};
        LQCD_TRY(lqcd_field_part(&direction, &s->p, i * problem->flavours, problem->flavours, 1,
                                 s->p.format.parity));
        LQCD_TRY(lqcd_copy_spinors(&direction, &k->r));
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

    double factors[LQCD_MAX_SHIFTS][3];
    for (int i = 0; i < s->active; i++) {
        const double zeta = s->zeta[i], earlier = s->earlier_zeta[i];
        const double ratio =
            earlier * s->alpha /
            (alpha * s->beta * (earlier - zeta) + earlier * s->alpha * (1 + problem->shifts[i] * alpha));
        s->earlier_zeta[i] = zeta;
        s->zeta[i] = factors[i][1] = zeta * ratio;
        factors[i][0] = alpha * ratio;
        factors[i][2] = beta * ratio * ratio;
    }
    s->alpha = alpha;
    s->beta = beta;
    krylov_args args = lqcd_krylov_args(k);
    args.x = lqcd_view_of(&s->x);
    args.p = lqcd_view_of(&s->p);
    LQCD_TRY(launch_on_shifts(k, &lqcd_kernel_shifted_directions, args, factors[0], 3, s->active));
    const double residual = problem->norms[0] * sqrt(now.norm2);
    while (s->active && fabs(s->zeta[s->active - 1]) * residual < 0.5 * problem->targets[0]) s->active--;
    return LQCD_OK;
}

static lqcd_status collect_shifted(lqcd_krylov *k)
{
    shifted_systems *s = k->own;
    double scales[LQCD_MAX_SHIFTS];
    for (int i = 0; i < LQCD_MAX_SHIFTS; i++) scales[i] = k->problem->norms[0];
    krylov_args args = lqcd_krylov_args(k);
    args.x = args.t = lqcd_view_of(k->problem->shifted_solutions);
    args.v = lqcd_view_of(&s->x);
    const int shifts = s->uncollected;
    s->uncollected = s->active;
    return launch_on_shifts(k, &lqcd_kernel_add_columns, args, scales, 1, shifts);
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
