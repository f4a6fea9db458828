/* The driver of the Krylov methods: convergence, reliable updates and stalls. */
#include "solvers/krylov.h"

#include <math.h>

extern lqcd_kernel lqcd_kernel_collect_correction, lqcd_kernel_replace_residual;

/* A column has stalled when this many updates in a row belie its convergence without getting closer. */
enum { FALSE_ENDS = 3 };
/* For this many iterations after an update, the quick factor holds. */
enum { QUICK_ITERATIONS = 50 };

typedef struct {
    double scale, residual, ceiling;
    double peak; /* since the last reliable update */
    double best;
    int best_iteration, update_iteration, false_ends;
} progress;

typedef struct {
    lqcd_krylov krylov;
    const lqcd_method *method;
    const lqcd_field *x, *b;
    lqcd_report *report;
    progress columns[LQCD_MAX_COLUMNS];
} driver;

static void driver_clear(driver *d)
{
    lqcd_krylov *k = &d->krylov;
    if (d->method->clear) d->method->clear(k);
    lqcd_krylov_clear(k);
}

static bool has(lqcd_bits columns, int c) { return (columns >> c) & 1; }

static lqcd_bits running(const driver *d)
{
    lqcd_bits columns = 0;
    for (int c = 0; c < d->krylov.columns; c++)
        columns |= (lqcd_bits)(d->report->outcomes[c] == LQCD_RUNNING) << c;
    return columns;
}

static lqcd_status read_residuals(driver *d)
{
    const lqcd_krylov *k = &d->krylov;
    LQCD_TRY(lqcd_sums_wait(&k->now));
    for (int c = 0; c < k->columns; c++)
        if (!has(k->skip, c))
            d->columns[c].residual = d->columns[c].scale * sqrt(lqcd_products_on_host(&k->now)[c].norm2);
    return LQCD_OK;
}

/* r = (b - image) / scale, where the image of x may be absent. */
static lqcd_status replace_residual(driver *d, const lqcd_field *image)
{
    const lqcd_krylov *k = &d->krylov;
    replace_residual_args args = {.r = lqcd_view_of(&k->r),
                                  .p = lqcd_view_of(d->method->resume ? NULL : &k->p),
                                  .b = lqcd_view_of(d->b),
                                  .image = lqcd_view_of(image),
                                  .shadow = lqcd_view_of(&k->shadow),
                                  .scales = (const double *)k->scales->memory,
                                  .group = k->group};
    LQCD_TRY(lqcd_krylov_launch(k, &lqcd_kernel_replace_residual, &args, &k->now));
    return read_residuals(d);
}

static lqcd_status true_residual(driver *d, bool x_is_zero)
{
    if (x_is_zero) return replace_residual(d, NULL);
    LQCD_SCOPED(lqcd_field) image = {0};
    LQCD_TRY(lqcd_field_like(&image, d->b, d->b->format.precision));
    LQCD_TRY(lqcd_krylov_apply(&d->krylov, d->krylov.problem->precise, (lqcd_application){&image, d->x}));
    return replace_residual(d, &image);
}

/* Moves the sloppy solution into x. */
static lqcd_status collect_solution(driver *d)
{
    const lqcd_krylov *k = &d->krylov;
    collect_correction_args args = {.out = lqcd_view_of(d->x),
                                    .earlier = lqcd_view_of(d->x),
                                    .correction = lqcd_view_of(&k->x),
                                    .factors = (const double *)k->scales->memory,
                                    .group = k->group};
    return lqcd_krylov_launch(k, &lqcd_kernel_collect_correction, &args, NULL);
}

/* Judges a column by its true residual. */
static void judge(driver *d, int c, bool seemed_converged)
{
    progress *column = &d->columns[c];
    const double residual = column->residual;
    if (seemed_converged)
        column->false_ends = residual < 0.7 * d->report->residuals[c] ? 0 : column->false_ends + 1;
    d->report->residuals[c] = column->peak = residual;
    column->update_iteration = d->report->iterations;
    if (!isfinite(residual))
        d->report->outcomes[c] = LQCD_NOT_FINITE;
    else if (residual <= d->krylov.problem->targets[c])
        d->report->outcomes[c] = LQCD_CONVERGED;
    else if (residual > column->ceiling)
        d->report->outcomes[c] = LQCD_DIVERGED;
    else if (column->false_ends >= FALSE_ENDS)
        d->report->outcomes[c] = LQCD_STALLED;
}

static lqcd_status reliable_update(driver *d, lqcd_bits columns)
{
    lqcd_krylov *k = &d->krylov;
    bool seemed_converged[LQCD_MAX_COLUMNS] = {0};
    for (int c = 0; c < k->columns; c++)
        seemed_converged[c] = d->columns[c].residual <= k->problem->targets[c];
    k->skip = lqcd_all_but(k, columns);
    if (d->method->update) LQCD_TRY(d->method->update(k));
    LQCD_TRY(collect_solution(d));
    LQCD_TRY(true_residual(d, false));
    for (int c = 0; c < k->columns; c++)
        if (has(columns, c)) judge(d, c, seemed_converged[c]);
    k->skip |= lqcd_all_but(k, running(d));
    return d->method->resume && (columns & running(d)) ? d->method->resume(k) : LQCD_OK;
}

static lqcd_status prepare(driver *d)
{
    lqcd_krylov *k = &d->krylov;
    const lqcd_problem *problem = k->problem;
    const int sloppy = problem->sloppy_precision, count = 3 * k->columns;
    LQCD_TRY(lqcd_field_like(&k->r, d->b, sloppy));
    LQCD_TRY(lqcd_field_like(&k->x, d->b, sloppy == LQCD_HALF ? LQCD_SINGLE : sloppy));
    LQCD_TRY(lqcd_field_set(&k->x, NULL));
    LQCD_TRY(lqcd_sums_init(&k->before, k->lattice, count, true));
    LQCD_TRY(lqcd_sums_init(&k->now, k->lattice, count, true));
    LQCD_TRY(lqcd_sums_init(&k->first, k->lattice, count, false));
    LQCD_TRY(lqcd_sums_init(&k->second, k->lattice, count, false));

    double scales[LQCD_MAX_COLUMNS];
    for (int c = 0; c < LQCD_MAX_COLUMNS; c++)
        scales[c] = d->columns[c].scale = problem->norms[c] > 0 ? problem->norms[c] : 1;
    LQCD_TRY(lqcd_buffer_new(&k->scales, k->lattice->device, LQCD_ON_DEVICE, sizeof scales));
    LQCD_TRY(k->lattice->device->upload(k->lattice->device, k->scales->memory, scales, sizeof scales));
    LQCD_TRY(true_residual(d, !problem->guessed));
    for (int c = 0; c < k->columns; c++) {
        d->columns[c].ceiling = LQCD_DIVERGENCE * fmax(d->columns[c].scale, d->columns[c].residual);
        judge(d, c, false);
        d->columns[c].best = d->columns[c].residual;
    }
    return running(d) ? d->method->start(k) : LQCD_OK;
}

/* Notes a column's new residual, and says whether a reliable update is due. */
static bool needs_update(driver *d, int c)
{
    const lqcd_problem *problem = d->krylov.problem;
    progress *column = &d->columns[c];
    column->peak = fmax(column->peak, column->residual);
    if (column->residual < 0.5 * column->best) {
        column->best = column->residual;
        column->best_iteration = d->report->iterations;
    }
    if (problem->patience &&
        d->report->iterations - column->best_iteration > problem->patience + column->best_iteration / 2)
        column->false_ends = FALSE_ENDS;
    const bool quick = d->report->iterations - column->update_iteration < QUICK_ITERATIONS;
    return column->false_ends >= FALSE_ENDS || !(column->residual <= column->ceiling) ||
           column->residual <= problem->targets[c] ||
           column->residual < (quick ? problem->quick_update_factor : problem->update_factor) * column->peak;
}

static lqcd_status iterate(driver *d)
{
    lqcd_krylov *k = &d->krylov;
    const lqcd_bits active = running(d);
    lqcd_swap_sums(&k->before, &k->now);
    k->skip = lqcd_all_but(k, active);
    LQCD_TRY(d->method->step(k));
    LQCD_TRY(read_residuals(d));
    d->report->iterations++;

    lqcd_bits due = d->report->iterations == k->problem->max_iterations ? active : 0;
    for (int c = 0; c < k->columns; c++) {
        if (!has(active, c)) continue;
        if (d->method->best_residual)
            d->columns[c].residual = d->method->best_residual(k, c, d->columns[c].residual);
        if (needs_update(d, c)) due |= 1ULL << c;
    }
    if (d->method->must_restart && (due || d->method->must_restart(k))) due = active;
    if (due) LQCD_TRY(reliable_update(d, due));

    double worst = 0;
    for (int c = 0; c < k->columns; c++) worst = fmax(worst, d->columns[c].residual / d->columns[c].scale);
    return k->problem->observer.observe(k->problem->observer.context, worst);
}

lqcd_status lqcd_solve(const lqcd_problem *problem, const lqcd_field *x, const lqcd_field *b,
                       lqcd_report *report)
{
    static const lqcd_method *const methods[] = {&lqcd_cg, &lqcd_bicgstab, &lqcd_gcr, &lqcd_craig};
    const int columns = b->format.items / problem->group;
    if (columns > LQCD_MAX_COLUMNS)
        return LQCD_FAIL(LQCD_BAD_ARGUMENT, "at most %d columns are solved together", LQCD_MAX_COLUMNS);
    *report = (lqcd_report){0};
    const bool is_preconditioned_cg = problem->method == LQCD_CG && problem->preconditioner;
    LQCD_SCOPED(driver)
    d = {.krylov = {.problem = problem, .lattice = b->lattice, .columns = columns, .group = problem->group},
         .method = is_preconditioned_cg ? &lqcd_preconditioned_cg : methods[problem->method],
         .x = x,
         .b = b,
         .report = report};
    LQCD_TRY(prepare(&d));
    while (running(&d) && report->iterations < problem->max_iterations) LQCD_TRY(iterate(&d));
    return LQCD_OK;
}
