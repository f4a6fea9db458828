#include "solvers/multishift.h"

#include <math.h>
#include <stdlib.h>

#include "site/field_args.h"
#include "solvers/krylov.h"

extern lqcd_kernel lqcd_kernel_combine, lqcd_kernel_lanczos_step, lqcd_kernel_shifted_directions;

static const int PRECISIONS[LQCD_RUNGS] = {LQCD_DOUBLE, LQCD_SINGLE, LQCD_HALF};

/* To go on in a precision from a residual r and a direction p opens a gap between the true residual and the
 * running one. It is about this times |r| times the stretch |p|^2 / |r|^2, which grows as the convergence
 * slows. The greatest stretch so far counts, as rounding brings back the low modes that were slow to go. */
static const double GAP[LQCD_RUNGS] = {0, 1e-7, 2e-5};

/* Each shift solves the tridiagonal system by Gauss's elimination, a row at a time. */
typedef struct {
    double residual;                  /* its component along r, over the norm of b */
    double eliminated;                /* what the rows so far take from the next diagonal entry */
    double stretch, greatest_stretch; /* |p|^2 / |r|^2, now and so far */
} shifted_system;

typedef struct {
    lqcd_krylov k; /* r is the latest residual up to a factor, v = A r, and `first` has their product */
    const lqcd_multishift_problem *problem;
    const lqcd_field *x;
    lqcd_field earlier;               /* the r of a step ago */
    double norm, earlier_norm;        /* of those two */
    lqcd_field directions, residuals; /* a column for each active shift, and those that are kept */
    lqcd_buffer *table;               /* `steps` on the device */
    int rung, kept;
    int active; /* the larger shifts have converged, and been dropped */
    bool has_v; /* v has been launched */
    lqcd_lanczos_row last;
    shifted_system systems[LQCD_MAX_SHIFTS];
    lqcd_shifted_steps steps[LQCD_MAX_SHIFTS]; /* what x and `directions` have yet to be given */
} solver;

static void solver_clear(solver *s)
{
    lqcd_krylov_clear(&s->k);
    lqcd_field_clear(&s->earlier);
    lqcd_field_clear(&s->directions);
    lqcd_field_clear(&s->residuals);
    lqcd_buffer_clear(&s->table);
}

void lqcd_multishift_report_clear(lqcd_multishift_report *report)
{
    free(report->rows);
    report->rows = NULL;
}

/* Makes `part` a view of some columns, in place of what it was. */
static lqcd_status view_columns(const solver *s, lqcd_field *part, const lqcd_field *whole, int first,
                                int count)
{
    lqcd_field_clear(part);
    return lqcd_field_part(part, whole, first * s->k.group, count * s->k.group, 1, whole->format.parity);
}

/* Makes `field` new memory for columns in the present precision. */
static lqcd_status new_columns(const solver *s, lqcd_field *field, int count)
{
    lqcd_format format = s->x->format;
    format.items = count * s->k.group;
    format.precision = PRECISIONS[s->rung];
    lqcd_field_clear(field);
    return lqcd_field_init(field, s->k.lattice, format);
}

/* Moves the first columns of `field` to the present precision. */
static lqcd_status convert(const solver *s, lqcd_field *field, int count)
{
    LQCD_SCOPED(lqcd_field) old = {0};
    LQCD_TRY(view_columns(s, &old, field, 0, count));
    LQCD_TRY(new_columns(s, field, count));
    return lqcd_copy_field(field, &old);
}

static double residual_of(const solver *s, int i) { return fabs(s->systems[i].residual); }
static bool has_converged(const solver *s, int i) { return residual_of(s, i) <= s->problem->rtols[i]; }

static lqcd_status start(solver *s, const lqcd_field *b)
{
    lqcd_krylov *k = &s->k;
    lqcd_sums *sums[] = {&k->now, &k->first, &k->second};
    for (int i = 0; i < 3; i++) LQCD_TRY(lqcd_sums_init(sums[i], k->lattice, 3, true));
    LQCD_TRY(lqcd_buffer_new(&s->table, k->lattice->device, LQCD_ON_DEVICE, sizeof s->steps));
    LQCD_TRY(new_columns(s, &s->directions, s->active));
    LQCD_TRY(lqcd_field_set(&s->directions, NULL));
    LQCD_TRY(new_columns(s, &s->residuals, LQCD_KEPT_RESIDUALS));
    LQCD_TRY(view_columns(s, &k->r, &s->residuals, s->kept++, 1));
    for (int i = 0; i < s->active; i++) {
        s->systems[i] = (shifted_system){.residual = 1, .stretch = 1, .greatest_stretch = 1};
        s->steps[i].p.of_r[0] = 1;
    }
    combine_args scaled = {.out = lqcd_view_of(&k->r), .x = lqcd_view_of(b), .a = {1 / s->problem->norm, 0}};
    LQCD_TRY(lqcd_launch(k->lattice, &lqcd_kernel_combine, &scaled,
                         (lqcd_work){.items = k->group, .parity = b->format.parity}));
    LQCD_TRY(view_columns(s, &s->earlier, &k->r, 0, 1)); /* the first step takes 0 times it */
    return lqcd_krylov_vector(k, &k->v);
}

/* Brings the shifted systems up to date, and drops those that have converged. */
static lqcd_status catch_up(solver *s)
{
    const lqcd_krylov *k = &s->k;
    if (!s->kept) return LQCD_OK;
    LQCD_SCOPED(lqcd_field) kept = {0};
    LQCD_TRY(view_columns(s, &kept, &s->residuals, 0, s->kept));
    lqcd_device *device = k->lattice->device;
    LQCD_TRY(device->upload(device, s->table->memory, s->steps, s->active * sizeof *s->steps));
    shifted_directions_args args = {.p = lqcd_view_of(&s->directions),
                                    .x = lqcd_view_of(s->x),
                                    .r = lqcd_view_of(&kept),
                                    .steps = (const lqcd_shifted_steps *)s->table->memory,
                                    .kept = s->kept,
                                    .group = k->group};
    LQCD_TRY(lqcd_launch(k->lattice, &lqcd_kernel_shifted_directions, &args,
                         (lqcd_work){.items = s->active * k->group, .parity = s->x->format.parity}));
    s->kept = 0;
    for (int i = 0; i < s->active; i++) s->steps[i] = (lqcd_shifted_steps){.p.of_p = 1};
    while (s->active > 1 && has_converged(s, s->active - 1)) s->active--;
    return LQCD_OK;
}

static bool lower_rung_will_do(const solver *s)
{
    if (s->rung + 1 == LQCD_RUNGS || !s->problem->operators[s->rung + 1]) return false;
    for (int i = 0; i < s->active; i++)
        if (GAP[s->rung + 1] * s->systems[i].greatest_stretch * residual_of(s, i) > s->problem->rtols[i])
            return false;
    return true;
}

static lqcd_status lower_precision(solver *s)
{
    LQCD_TRY(catch_up(s));
    s->rung++;
    LQCD_TRY(convert(s, &s->k.r, 1));
    LQCD_TRY(convert(s, &s->earlier, 1));
    LQCD_TRY(new_columns(s, &s->residuals, LQCD_KEPT_RESIDUALS));
    LQCD_TRY(new_columns(s, &s->k.v, 1));
    return convert(s, &s->directions, s->active);
}

/* v = A r, with <r, v> in `second`. */
static lqcd_status launch_operator(const solver *s)
{
    const lqcd_krylov *k = &s->k;
    const lqcd_application application = {
        .out = &k->v, .in = &k->r, .probe = &k->r, .sums = &k->second, .only_expectation = true};
    return lqcd_krylov_apply(k, s->problem->operators[s->rung], application);
}

/* Makes and keeps the next residual. Its norm is beside / diagonal, whatever the size of A. */
static lqcd_status launch_step(solver *s)
{
    lqcd_krylov *k = &s->k;
    LQCD_SCOPED(lqcd_field) oldest = s->earlier;
    s->earlier = k->r;
    k->r = (lqcd_field){0};
    LQCD_TRY(view_columns(s, &k->r, &s->residuals, s->kept++, 1));
    lanczos_step_args args = {.next = lqcd_view_of(&k->r),
                              .current = lqcd_view_of(&s->earlier),
                              .earlier = lqcd_view_of(&oldest),
                              .image = lqcd_view_of(&k->v),
                              .current_image = lqcd_products_on_device(&k->first),
                              .of_image = s->norm,
                              .of_earlier = s->last.beside * s->norm * s->norm / s->earlier_norm,
                              .of_current = 1 / s->norm,
                              .group = k->group};
    return lqcd_krylov_launch(k, &lqcd_kernel_lanczos_step, &args, &k->now);
}

static lqcd_status find_next_row(solver *s)
{
    lqcd_krylov *k = &s->k;
    if (!s->has_v) LQCD_TRY(launch_operator(s));
    lqcd_swap_sums(&k->first, &k->second);
    LQCD_TRY(launch_step(s));

    /* Unless the precision is about to change, a GPU goes on while the host looks at this step. */
    s->has_v = !lower_rung_will_do(s);
    if (s->has_v) LQCD_TRY(launch_operator(s));
    LQCD_TRY(lqcd_sums_wait(&k->first));
    LQCD_TRY(lqcd_sums_wait(&k->now));
    s->last.diagonal = lqcd_products_on_host(&k->first)->re / (s->norm * s->norm);
    s->earlier_norm = s->norm;
    s->norm = sqrt(lqcd_products_on_host(&k->now)->norm2);
    s->last.beside = s->norm * s->last.diagonal;
    return LQCD_OK;
}

/* Notes the step of shift i: x += alpha p, then p = r / |r| + beta p. */
static void step_shifted(solver *s, int i)
{
    shifted_system *system = &s->systems[i];
    lqcd_combination *x = &s->steps[i].x, *p = &s->steps[i].p;
    const double pivot = s->last.diagonal + s->problem->shifts[i] - system->eliminated;
    const double alpha = s->problem->norm * system->residual / pivot, beta = -s->last.beside / pivot;
    system->residual *= beta;
    system->eliminated = -beta * s->last.beside;
    system->stretch = 1 + beta * beta * system->stretch;
    system->greatest_stretch = fmax(system->greatest_stretch, system->stretch);
    x->of_p += alpha * p->of_p;
    p->of_p *= beta;
    for (int j = 0; j < s->kept - 1; j++) {
        x->of_r[j] += alpha * p->of_r[j];
        p->of_r[j] *= beta;
    }
    p->of_r[s->kept - 1] = 1 / s->norm;
}

static lqcd_status record(lqcd_multishift_report *report, lqcd_lanczos_row row)
{
    const size_t count = report->iterations;
    if (!(count & (count - 1))) { /* the room doubles at each power of two */
        lqcd_lanczos_row *rows = realloc(report->rows, (2 * count + 1) * sizeof row);
        if (!rows) return LQCD_HOST_IS_FULL;
        report->rows = rows;
    }
    report->rows[report->iterations++] = row;
    return LQCD_OK;
}

static lqcd_status iterate(solver *s, lqcd_multishift_report *report)
{
    while (!s->has_v && lower_rung_will_do(s)) LQCD_TRY(lower_precision(s));
    if (s->kept == LQCD_KEPT_RESIDUALS) LQCD_TRY(catch_up(s));
    LQCD_TRY(find_next_row(s));
    const bool finite = isfinite(s->last.beside);
    if (!finite || s->last.diagonal == 0) {
        report->outcome = finite ? LQCD_STALLED : LQCD_NOT_FINITE;
        s->kept--;
        return LQCD_OK;
    }
    LQCD_TRY(record(report, s->last));
    double worst = 0;
    bool converged = true;
    for (int i = 0; i < s->active; i++) {
        step_shifted(s, i);
        worst = fmax(worst, residual_of(s, i));
        converged &= has_converged(s, i);
    }
    report->outcome = converged ? LQCD_CONVERGED : worst > LQCD_DIVERGENCE ? LQCD_DIVERGED : LQCD_RUNNING;
    return s->problem->observer.observe(s->problem->observer.context, worst);
}

lqcd_status lqcd_multishift(const lqcd_multishift_problem *problem, const lqcd_field *x, const lqcd_field *b,
                            lqcd_multishift_report *report)
{
    LQCD_SCOPED(solver)
    s = {.k = {.lattice = b->lattice, .columns = 1, .group = b->format.items},
         .problem = problem,
         .x = x,
         .rung = b->format.precision == LQCD_DOUBLE ? 0 : 1,
         .active = problem->count,
         .norm = 1,
         .earlier_norm = 1};
    if (!problem->count || x->format.items != problem->count * b->format.items || !problem->operators[s.rung])
        return LQCD_FAIL(LQCD_BAD_ARGUMENT, "multi-shift CG needs an operator, and a column for each shift");
    LQCD_TRY(start(&s, b));
    while (report->outcome == LQCD_RUNNING && report->iterations < problem->max_iterations)
        LQCD_TRY(iterate(&s, report));
    return catch_up(&s);
}
