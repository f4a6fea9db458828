#include "multigrid/cycle.h"

#include "multigrid/gmres.h"
#include "site/field_args.h"

extern lqcd_kernel lqcd_kernel_combine;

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

static const lqcd_multiple NONE = {0};

/* out = z + X^-1 (y + Y in) on one parity. */
static lqcd_status hop_and_invert(const lqcd_level *level, int parity, lqcd_coarse out, lqcd_multiple z,
                                  lqcd_multiple y, lqcd_multiple in)
{
    LQCD_SCOPED(lqcd_coarse_field) hopped = {0};
    LQCD_TRY(field_like(&hopped, level, out));
    in.factor *= level->hop_factor;
    LQCD_TRY(lqcd_coarse_multiply(level->lattice, hopped.view, y, &level->hops[parity], in));
    return lqcd_coarse_multiply(level->lattice, out, z, &level->inverses[parity],
                                (lqcd_multiple){1, hopped.view});
}

/* out = y + (1 - S) in. Either may lie in `out`. */
static lqcd_status add_hops(const lqcd_level *level, lqcd_coarse out, lqcd_multiple y, lqcd_multiple in)
{
    if (level->parities == 1)
        return hop_and_invert(level, LQCD_EVEN, out, y, NONE, (lqcd_multiple){-in.factor, in.field});
    LQCD_SCOPED(lqcd_coarse_field) odd = {0};
    LQCD_TRY(field_like(&odd, level, out));
    LQCD_TRY(hop_and_invert(level, LQCD_ODD, odd.view, NONE, NONE, in));
    return hop_and_invert(level, LQCD_EVEN, out, y, NONE, (lqcd_multiple){1, odd.view});
}

lqcd_status lqcd_level_schur(const lqcd_level *level, lqcd_coarse out, lqcd_coarse in)
{
    return add_hops(level, out, (lqcd_multiple){1, in}, (lqcd_multiple){-1, in});
}

/* out = smoother in, by Horner's rule. */
static lqcd_status smooth_coarse(const lqcd_level *level, lqcd_coarse out, lqcd_coarse in)
{
    const double *c = level->smoother.coefficients;
    lqcd_multiple so_far = {c[level->smoother.terms - 1], in};
    for (int j = level->smoother.terms - 2; j >= 0; j--) {
        LQCD_TRY(add_hops(level, out, (lqcd_multiple){c[j], in}, so_far));
        so_far = (lqcd_multiple){1, out};
    }
    return LQCD_OK;
}

static lqcd_status apply_schur(const void *level, lqcd_coarse out, lqcd_coarse in)
{
    return lqcd_level_schur(level, out, in);
}

/* x = (next level)^-1 b, on this rank's sites. */
static lqcd_status solve_next_level(const lqcd_descent *descent, lqcd_coarse x, lqcd_coarse b)
{
    lqcd_level *next = descent->level;
    if (!descent->gathering.order.members) return lqcd_level_solve(next, x, b);
    LQCD_SCOPED(lqcd_coarse_field) whole_b = {0};
    LQCD_SCOPED(lqcd_coarse_field) whole_x = {0};
    const int sites = next->parities * next->local.matrices.sites;
    LQCD_TRY(lqcd_coarse_field_init(&whole_b, next->lattice, sites, b.items, b.length));
    LQCD_TRY(field_like(&whole_x, next, whole_b.view));
    LQCD_TRY(lqcd_coarse_gather(descent->lattice, whole_b.view, &descent->gathering, b));
    LQCD_TRY(lqcd_level_solve(next, whole_x.view, whole_b.view));
    return lqcd_regroup(
        next->lattice,
        (regroup_args){.blocks = x, .coarse = whole_x.view, .blocking = descent->gathering.own});
}

/* Replaces the finer field that `finer` names, a residual on even sites, with P (next level)^-1 P† of it. */
static lqcd_status correct(const lqcd_descent *descent, regroup_args finer, int items)
{
    const lqcd_lattice *lattice = descent->lattice;
    const lqcd_matrices *down = &descent->restriction.matrices;
    LQCD_SCOPED(lqcd_coarse_field) blocks = {0};
    LQCD_SCOPED(lqcd_coarse_field) b = {0};
    LQCD_SCOPED(lqcd_coarse_field) x = {0};
    LQCD_TRY(lqcd_coarse_field_init(&blocks, lattice, down->sites, items, 2 * down->columns));
    LQCD_TRY(lqcd_coarse_field_init(&b, lattice, down->sites, items, down->rows));
    LQCD_TRY(field_like(&x, descent->level, b.view));
    finer.blocks = blocks.view;
    finer.blocking = descent->blocking;
    LQCD_TRY(lqcd_regroup(lattice, finer));
    LQCD_TRY(lqcd_coarse_apply(lattice, b.view, &descent->restriction, blocks.view));
    LQCD_TRY(solve_next_level(descent, x.view, b.view));
    LQCD_TRY(lqcd_coarse_apply(lattice, blocks.view, &descent->prolongation, x.view));
    finer.chiralities = LQCD_BOTH_CHIRALITIES;
    return lqcd_regroup(lattice, finer);
}

/* The residual of the whole operator is X times that of S. */
static lqcd_status coarse_cycle(const void *context, lqcd_coarse x, lqcd_coarse b)
{
    const lqcd_level *level = context;
    const lqcd_coarse flavours = with_length(x, level->hops[LQCD_EVEN].matrices.rows);
    LQCD_TRY(lqcd_coarse_apply(level->lattice, x, &level->local, b));
    LQCD_TRY(correct(&level->descent, (regroup_args){.coarse = flavours}, flavours.items));

    LQCD_SCOPED(lqcd_coarse_field) excess = {0};
    LQCD_TRY(field_like(&excess, level, b));
    LQCD_TRY(lqcd_level_schur(level, excess.view, x));
    LQCD_TRY(lqcd_coarse_add(level->lattice, excess.view, -1, b));
    LQCD_SCOPED(lqcd_coarse_field) error = {0};
    LQCD_TRY(field_like(&error, level, b));
    LQCD_TRY(smooth_coarse(level, error.view, excess.view));
    return lqcd_coarse_add(level->lattice, x, -1, error.view);
}

static lqcd_status solve_even_sites(lqcd_level *level, lqcd_coarse x, lqcd_coarse b)
{
    if (level->direct.matrices.words) return lqcd_coarse_apply(level->lattice, x, &level->direct, b);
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
        LQCD_TRY(lqcd_coarse_apply(level->lattice, source.view, &level->inverses[LQCD_EVEN], b));
        return solve_even_sites(level, x, source.view);
    }
    const lqcd_coarse x_odd = lqcd_coarse_sites(x, half, half), b_odd = lqcd_coarse_sites(b, half, half);
    LQCD_TRY(lqcd_coarse_apply(level->lattice, x_odd, &level->inverses[LQCD_ODD], b_odd));
    LQCD_TRY(hop_and_invert(level, LQCD_EVEN, source.view, NONE, (lqcd_multiple){1, b_even},
                            (lqcd_multiple){-1, x_odd}));
    LQCD_TRY(solve_even_sites(level, x_even, source.view));
    return hop_and_invert(level, LQCD_ODD, x_odd, NONE, (lqcd_multiple){1, b_odd},
                          (lqcd_multiple){-1, x_even});
}

lqcd_status lqcd_level_solve(lqcd_level *level, lqcd_coarse x, lqcd_coarse b)
{
    const int length = level->local.matrices.rows;
    level->solves++;
    return solve_all_sites(level, with_length(x, length), with_length(b, length));
}

/* out = x + factor y, but for skipped columns. */
static lqcd_status add_fields(lqcd_application a, const lqcd_field *out, const lqcd_field *x, double factor,
                              const lqcd_field *y)
{
    combine_args args = {
        .out = lqcd_view_of(out), .x = lqcd_view_of(x), .y = lqcd_view_of(y), .a = {1, 0}, .b = {factor, 0}};
    lqcd_work work = {.items = out->format.items, .parity = LQCD_EVEN};
    for (int item = 0; item < work.items && item < 64; item++)
        work.skip |= (lqcd_bits)lqcd_skips(a.skip, item / a.group) << item;
    return lqcd_launch(out->lattice, &lqcd_kernel_combine, &args, work);
}

/* r = in - S out. The correction is large and smooth, so this needs the precision of `in`. */
static lqcd_status remaining_residual(const lqcd_cycle *cycle, lqcd_application a, const lqcd_field *r)
{
    LQCD_SCOPED(lqcd_field) image = {0};
    LQCD_TRY(lqcd_field_like(&image, a.in, a.in->format.precision));
    LQCD_TRY(cycle->schur->apply(
        cycle->schur, (lqcd_application){.out = &image, .in = a.out, .group = a.group, .skip = a.skip}));
    return add_fields(a, r, a.in, -1, &image);
}

static lqcd_status smooth(const lqcd_cycle *cycle, lqcd_application a)
{
    LQCD_SCOPED(lqcd_field) r = {0};
    LQCD_SCOPED(lqcd_field) step = {0};
    LQCD_TRY(lqcd_field_like(&r, a.in, cycle->smoother_precision));
    LQCD_TRY(remaining_residual(cycle, a, &r));
    LQCD_TRY(lqcd_field_like(&step, a.in, cycle->smoother_precision));
    LQCD_TRY(cycle->smoother->apply(cycle->smoother, (lqcd_application){&step, &r, a.group, .skip = a.skip}));
    return add_fields(a, a.out, a.out, 1, &step);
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
