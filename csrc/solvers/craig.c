/* Craig's method: CG on A A†, for any A, with A† times CG's direction as its own p. Both r and p are then
 * orthogonal to their forerunners. Neither is dominated by low modes, so that 16 bits do them little harm.
 *
 * Since the residuals r_j are orthogonal, the mean of the iterates x_j with the weights w_j = 1 / |r_j|^2 has
 * the least residual in the whole Krylov space: 1 / sqrt(W), where W is the sum of the weights. A column ends
 * on that mean. Only its last iterates count, and the mean is x + lag / W, with lag = sum w_j (x_j - x). */
#include "solvers/cg.h"

#include <math.h>
#include <stdlib.h>

extern lqcd_kernel lqcd_kernel_cg_direction, lqcd_kernel_collect_correction;

/* Weights are in units of 1 / target^2. Smaller ones than this are left out. */
static const double LEAST_WEIGHT = 1e-3;
/* The mean is taken with this to spare, as it is off by rounding and the method cannot go on from it. */
static const double ENOUGH_WEIGHT = 1.05;

typedef struct {
    lqcd_field lag;
    lqcd_buffer *table;               /* on the device: a number for each column */
    double weights[LQCD_MAX_COLUMNS]; /* W of the iterates before x */
    lqcd_bits ending;                 /* the columns whose mean meets their target */
} iterates;

static double weight_of(const lqcd_krylov *k, const lqcd_sums *sums, int c)
{
    const double norm = k->problem->norms[c], target = k->problem->targets[c] / (norm > 0 ? norm : 1);
    return target * target / lqcd_products_on_host(sums)[c].norm2;
}

static lqcd_status upload_table(const lqcd_krylov *k, const double *numbers)
{
    const iterates *mean = k->own;
    return k->lattice->device->upload(k->lattice->device, mean->table->memory, numbers,
                                      k->columns * sizeof *numbers);
}

static lqcd_status adjoint_of_residual(const lqcd_krylov *k, const lqcd_field *out)
{
    return lqcd_krylov_apply(k, k->problem->sloppy, (lqcd_application){out, &k->r, .dagger = true});
}

/* Between steps, v holds A† r and `first` has |p|^2. */
static lqcd_status measure_direction(const lqcd_krylov *k)
{
    LQCD_TRY(lqcd_take_products(
        (lqcd_application){.out = &k->p, .group = k->group, .skip = k->skip, .sums = &k->first}));
    return lqcd_sums_share(&k->first, k->lattice, k->columns, k->skip);
}

static lqcd_status start(lqcd_krylov *k)
{
    iterates *mean = k->own = calloc(1, sizeof *mean);
    if (!mean) return LQCD_HOST_IS_FULL;
    LQCD_TRY(lqcd_buffer_new(&mean->table, k->lattice->device, LQCD_ON_DEVICE, sizeof mean->weights));
    LQCD_TRY(lqcd_field_like(&mean->lag, &k->x, k->x.format.precision));
    LQCD_TRY(lqcd_field_set(&mean->lag, NULL));
    LQCD_TRY(lqcd_krylov_vector(k, &k->p));
    LQCD_TRY(lqcd_krylov_vector(k, &k->v));
    LQCD_TRY(adjoint_of_residual(k, &k->v));
    LQCD_TRY(lqcd_field_set(&k->p, &k->v));
    return measure_direction(k);
}

/* Counts x among the earlier iterates, and says whether any column has some. */
static bool add_weights(const lqcd_krylov *k)
{
    iterates *mean = k->own;
    bool any = false;
    for (int c = 0; c < k->columns; c++) {
        if (lqcd_skips(k->skip, c)) continue;
        const double weight = weight_of(k, &k->before, c);
        if (weight > LEAST_WEIGHT) mean->weights[c] += weight;
        any |= mean->weights[c] > 0;
    }
    return any;
}

static lqcd_status step(lqcd_krylov *k)
{
    iterates *mean = k->own;
    mean->ending = 0;
    lqcd_swap_sums(&k->first, &k->second);
    const cg_alpha_terms alpha = {.old_r = lqcd_products_on_device(&k->before),
                                  .p_v = lqcd_products_on_device(&k->second)};
    cg_direction_args direction = lqcd_cg_direction(k, &k->v, alpha, &k->now);
    if (add_weights(k)) {
        LQCD_TRY(upload_table(k, mean->weights));
        direction.lag = lqcd_view_of(&mean->lag);
        direction.lag_weights = (const double *)mean->table->memory;
    }
    LQCD_TRY(lqcd_krylov_apply(k, k->problem->sloppy, (lqcd_application){&k->v, &k->p}));
    LQCD_TRY(lqcd_cg_residual(k, alpha));
    LQCD_TRY(adjoint_of_residual(k, &k->v));
    return lqcd_krylov_launch(k, &lqcd_kernel_cg_direction, &direction, &k->first);
}

static double best_residual(lqcd_krylov *k, int c, double residual)
{
    iterates *mean = k->own;
    const double total = mean->weights[c] + weight_of(k, &k->now, c);
    if (!(total >= ENOUGH_WEIGHT) || residual <= k->problem->targets[c]) return residual;
    mean->weights[c] = total;
    mean->ending |= 1ULL << c;
    return k->problem->targets[c] / sqrt(total);
}

/* The columns that end take their mean for x. */
static lqcd_status take_mean(lqcd_krylov *k)
{
    iterates *mean = k->own;
    if (!mean->ending) return LQCD_OK;
    double factors[LQCD_MAX_COLUMNS] = {0};
    for (int c = 0; c < k->columns; c++) {
        if (!((mean->ending >> c) & 1)) continue;
        factors[c] = 1 / mean->weights[c];
        mean->weights[c] = 0;
    }
    LQCD_TRY(upload_table(k, factors));
    lqcd_krylov ending = *k;
    ending.skip = lqcd_all_but(k, mean->ending);
    collect_correction_args args = {.out = lqcd_view_of(&k->x),
                                    .earlier = lqcd_view_of(&k->x),
                                    .correction = lqcd_view_of(&mean->lag),
                                    .factors = (const double *)mean->table->memory,
                                    .group = k->group};
    return lqcd_krylov_launch(&ending, &lqcd_kernel_collect_correction, &args, NULL);
}

/* A column whose mean has missed its target after all starts afresh from there. */
static lqcd_status resume(lqcd_krylov *k)
{
    iterates *mean = k->own;
    LQCD_SCOPED(lqcd_field) z = {0};
    LQCD_TRY(lqcd_krylov_vector(k, &z));
    LQCD_TRY(adjoint_of_residual(k, &z));
    LQCD_TRY(lqcd_cg_replace(k, &k->v, &z, &k->p));
    lqcd_krylov missed = *k;
    missed.skip |= lqcd_all_but(k, mean->ending);
    if (mean->ending & ~k->skip) LQCD_TRY(lqcd_cg_replace(&missed, &k->p, &z, NULL));
    return measure_direction(k);
}

static void clear(lqcd_krylov *k)
{
    iterates *mean = k->own;
    if (!mean) return;
    lqcd_field_clear(&mean->lag);
    lqcd_buffer_clear(&mean->table);
    free(mean);
}

const lqcd_method lqcd_craig = {.start = start,
                                .step = step,
                                .update = take_mean,
                                .resume = resume,
                                .best_residual = best_residual,
                                .clear = clear};
