#include "multigrid/cycle.h"

#include "core/profile.h"
#include "multigrid/gmres.h"
#include "site/field_args.h"
#include "solvers/krylov.h"

extern lqcd_kernel lqcd_kernel_combine, lqcd_kernel_minimal_residual;

static lqcd_status field_like(lqcd_coarse_field *field, const lqcd_level *level, lqcd_coarse model)
{
    return lqcd_coarse_field_init(field, level->lattice, model.sites, model.items, model.length);
}

/* The same numbers, in items of another length: flavours joined into columns, or parted. */
static lqcd_coarse with_length(lqcd_coarse field, int length)
{
    field.items = field.items * field.length / length;
    field.length = length;
    return field;
}

/* out = X^-1 (y + factor Y in) on one parity, where y may be NULL. */
static lqcd_status hop_and_invert(const lqcd_level *level, int parity, lqcd_coarse out, const lqcd_coarse *y,
                                  double factor, lqcd_coarse in)
{
    LQCD_SCOPED(lqcd_coarse_field) hopped = {0};
    LQCD_TRY(field_like(&hopped, level, out));
    LQCD_TRY(lqcd_coarse_multiply(level->lattice, hopped.view, y, factor * level->hop_factor,
                                  &level->hops[parity], in));
    return lqcd_coarse_multiply(level->lattice, out, NULL, 1, &level->inverses[parity], hopped.view);
}

lqcd_status lqcd_level_schur(const lqcd_level *level, lqcd_coarse out, lqcd_coarse in)
{
    LQCD_SCOPED(lqcd_coarse_field) odd = {0};
    LQCD_SCOPED(lqcd_coarse_field) hopped = {0};
    if (level->parities == 2) {
        LQCD_TRY(field_like(&odd, level, in));
        LQCD_TRY(hop_and_invert(level, LQCD_ODD, odd.view, NULL, -1, in));
    }
    LQCD_TRY(field_like(&hopped, level, in));
    LQCD_TRY(lqcd_coarse_multiply(level->lattice, hopped.view, NULL, level->hop_factor,
                                  &level->hops[LQCD_EVEN], odd.buffer ? odd.view : in));
    return lqcd_coarse_multiply(level->lattice, out, &in, 1, &level->inverses[LQCD_EVEN], hopped.view);
}

static lqcd_status apply_schur(const void *level, lqcd_coarse out, lqcd_coarse in)
{
    return lqcd_level_schur(level, out, in);
}

/* Replaces the finer field that `finer` names, a residual on even sites, with P (next level)^-1 P† of it. */
static lqcd_status correct(const lqcd_descent *descent, regroup_args finer, int items)
{
    lqcd_level *next = descent->level;
    const lqcd_lattice *lattice = next->lattice;
    const lqcd_matrices *down = &descent->restriction.matrices;
    LQCD_SCOPED(lqcd_coarse_field) blocks = {0};
    LQCD_SCOPED(lqcd_coarse_field) b = {0};
    LQCD_SCOPED(lqcd_coarse_field) x = {0};
    LQCD_TRY(lqcd_coarse_field_init(&blocks, lattice, down->sites, items, 2 * down->columns));
    LQCD_TRY(lqcd_coarse_field_init(&b, lattice, down->sites, items, down->rows));
    LQCD_TRY(field_like(&x, next, b.view));
    finer.blocks = blocks.view;
    finer.blocking = descent->blocking;
    LQCD_TRY(lqcd_regroup(lattice, finer));
    LQCD_TRY(lqcd_coarse_multiply(lattice, b.view, NULL, 1, &descent->restriction, blocks.view));
    LQCD_TRY(lqcd_level_solve(next, x.view, b.view));
    LQCD_TRY(lqcd_coarse_multiply(lattice, blocks.view, NULL, 1, &descent->prolongation, x.view));
    finer.chiralities = LQCD_BOTH_CHIRALITIES;
    return lqcd_regroup(lattice, finer);
}

/* The residual of the whole operator is X times that of S. */
static lqcd_status coarse_cycle(const void *context, lqcd_coarse x, lqcd_coarse b)
{
    const lqcd_level *level = context;
    const lqcd_coarse flavours = with_length(x, level->hops[LQCD_EVEN].matrices.rows);
    LQCD_TRY(lqcd_coarse_multiply(level->lattice, x, NULL, 1, &level->local, b));
    LQCD_TRY(correct(&level->descent, (regroup_args){.coarse = flavours}, flavours.items));

    LQCD_SCOPED(lqcd_coarse_field) excess = {0};
    LQCD_TRY(field_like(&excess, level, b));
    LQCD_TRY(lqcd_level_schur(level, excess.view, x));
    LQCD_TRY(lqcd_coarse_add(level->lattice, excess.view, -1, b));
    const lqcd_gmres smoother = {level->lattice, level, apply_schur, NULL, 0, level->descent.smoothing};
    lqcd_int iterations = 0;
    LQCD_TRY(lqcd_gmres_solve(&smoother, excess.view, excess.view, &iterations));
    return lqcd_coarse_add(level->lattice, x, -1, excess.view);
}

static lqcd_status solve_even_sites(lqcd_level *level, lqcd_coarse x, lqcd_coarse b)
{
    if (level->direct.matrices.words)
        return lqcd_coarse_multiply(level->lattice, x, NULL, 1, &level->direct, b);
    const lqcd_gmres gmres = {.lattice = level->lattice,
                              .context = level,
                              .apply = apply_schur,
                              .precondition = level->descent.level ? coarse_cycle : NULL,
                              .tolerance = level->tolerance,
                              .max_iterations = level->max_iterations};
    return lqcd_gmres_solve(&gmres, x, b, &level->iterations);
}

static lqcd_status solve_all_sites(lqcd_level *level, lqcd_coarse x, lqcd_coarse b)
{
    const int half = b.sites / level->parities;
    const lqcd_coarse x_even = lqcd_coarse_sites(x, 0, half), b_even = lqcd_coarse_sites(b, 0, half);
    LQCD_SCOPED(lqcd_coarse_field) source = {0};
    LQCD_TRY(field_like(&source, level, b_even));
    if (level->parities == 1) {
        LQCD_TRY(lqcd_coarse_multiply(level->lattice, source.view, NULL, 1, &level->inverses[LQCD_EVEN], b));
        return solve_even_sites(level, x, source.view);
    }
    const lqcd_coarse x_odd = lqcd_coarse_sites(x, half, half), b_odd = lqcd_coarse_sites(b, half, half);
    LQCD_TRY(lqcd_coarse_multiply(level->lattice, x_odd, NULL, 1, &level->inverses[LQCD_ODD], b_odd));
    LQCD_TRY(hop_and_invert(level, LQCD_EVEN, source.view, &b_even, -1, x_odd));
    LQCD_TRY(solve_even_sites(level, x_even, source.view));
    return hop_and_invert(level, LQCD_ODD, x_odd, &b_odd, -1, x_even);
}

lqcd_status lqcd_level_solve(lqcd_level *level, lqcd_coarse x, lqcd_coarse b)
{
    lqcd_device *device = level->lattice->device;
    const int length = level->local.matrices.rows;
    LQCD_TRY(device->synchronize(device));
    const double start = lqcd_seconds();
    LQCD_TRY(solve_all_sites(level, with_length(x, length), with_length(b, length)));
    LQCD_TRY(device->synchronize(device));
    level->seconds += lqcd_seconds() - start;
    level->solves++;
    return LQCD_OK;
}

/* r = in - S out. The correction is large and smooth, so this needs the precision of `in`. */
static lqcd_status remaining_residual(const lqcd_cycle *cycle, lqcd_application a, const lqcd_field *r)
{
    LQCD_SCOPED(lqcd_field) image = {0};
    LQCD_TRY(lqcd_field_like(&image, a.in, a.in->format.precision));
    LQCD_TRY(cycle->schur->apply(
        cycle->schur, (lqcd_application){.out = &image, .in = a.out, .group = a.group, .skip = a.skip}));
    combine_args args = {.out = lqcd_view_of(r),
                         .x = lqcd_view_of(a.in),
                         .y = lqcd_view_of(&image),
                         .a = {1, 0},
                         .b = {-1, 0}};
    return lqcd_launch(r->lattice, &lqcd_kernel_combine, &args,
                       (lqcd_work){.items = r->format.items, .parity = LQCD_EVEN});
}

/* Minimal-residual steps, whose coefficients never leave the device. */
static lqcd_status smooth(const lqcd_cycle *cycle, lqcd_application a)
{
    const lqcd_lattice *lattice = a.in->lattice;
    const int columns = a.in->format.items / a.group;
    LQCD_SCOPED(lqcd_field) r = {0};
    LQCD_SCOPED(lqcd_field) image = {0};
    LQCD_SCOPED(lqcd_sums) sums = {0};
    LQCD_TRY(lqcd_field_like(&r, a.in, cycle->smoother_precision));
    LQCD_TRY(remaining_residual(cycle, a, &r));
    LQCD_TRY(lqcd_field_like(&image, a.in, cycle->smoother_precision));
    LQCD_TRY(lqcd_sums_init(&sums, lattice, 3 * columns, false));
    const lqcd_application application = {
        .out = &image, .in = &r, .group = a.group, .skip = a.skip, .probe = &r, .sums = &sums};
    minimal_residual_args args = {.x = lqcd_view_of(a.out),
                                  .r = lqcd_view_of(&r),
                                  .p = lqcd_view_of(&r),
                                  .v = lqcd_view_of(&image),
                                  .r_v = lqcd_products_on_device(&sums),
                                  .group = a.group};
    for (int i = 0; i < cycle->descent.smoothing; i++) {
        LQCD_TRY(cycle->smoother->apply(cycle->smoother, application));
        LQCD_TRY(lqcd_sums_share(&sums, lattice, columns, a.skip));
        LQCD_TRY(lqcd_launch(lattice, &lqcd_kernel_minimal_residual, &args,
                             (lqcd_work){.items = columns, .parity = LQCD_EVEN, .skip = a.skip}));
    }
    return LQCD_OK;
}

/* The residual of M is A times that of S. */
static lqcd_status apply_cycle(const lqcd_operator *self, lqcd_application a)
{
    const lqcd_cycle *cycle = self->part;
    LQCD_TRY(cycle->local->apply(cycle->local, (lqcd_application){a.out, a.in, a.group, .skip = a.skip}));
    const regroup_args finer = {.spinors = lqcd_view_of(a.out), .absent = a.skip, .group = a.group};
    LQCD_TRY(correct(&cycle->descent, finer, a.in->format.items - a.group * __builtin_popcountll(a.skip)));
    LQCD_TRY(smooth(cycle, a));
    return lqcd_take_products(a);
}

lqcd_operator lqcd_operator_cycle(const lqcd_cycle *cycle)
{
    return (lqcd_operator){.apply = apply_cycle, .part = cycle};
}
