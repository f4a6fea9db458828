#include "quarks/moebius.h"

#include "quarks/wilson_cost.h"

extern lqcd_kernel lqcd_kernel_moebius_hop, lqcd_kernel_moebius_sweep;

typedef struct {
    const lqcd_lattice *lattice;
    moebius_hop_args args;
    lqcd_work work;
} column_launch;

/* That of Wilson's kernel on as many spinors, and the sweep's flops. */
static lqcd_cost cost_of(const column_launch *launch, bool hops)
{
    static const int sweep_flops[] = {[LQCD_REAL_SWEEP] = 216, [LQCD_COMPLEX_SWEEP] = 504};
    const lqcd_work *work = &launch->work;
    const lqcd_work spinors = {.items =
                                   lqcd_active_items(work->items, work->skip) * launch->args.sweep.slices,
                               .parity = work->parity};
    const double records =
        (double)lqcd_sites_of_parity(launch->lattice) * lqcd_parities(work->parity) * spinors.items;
    hop_args hop = launch->args.hop;
    hop.local.flavours = 1;
    if (!hops) hop.y = hop.in, hop.in = (lqcd_view){0}, hop.b = hop.a;
    lqcd_cost cost = lqcd_hop_cost(launch->lattice, &hop, spinors);
    if (hop.region != LQCD_BOUNDARY) cost.flops += records * sweep_flops[launch->args.sweep.kind];
    return cost;
}

/* A GPU's thread takes `own` slices. Rooms lie an odd number of complex numbers apart, which spreads them
 * over the banks of its shared memory. */
static void share_out(column_launch *launch, int own, int registers)
{
    const int slices = launch->args.sweep.slices,
              number = launch->args.hop.out.precision == LQCD_DOUBLE ? 16 : 8;
    launch->work.crew = (lqcd_crew){.size = slices / own, .bytes = (12 * slices + 1) * number};
    launch->work.registers = registers;
}

static lqcd_status launch_sweep(column_launch *launch)
{
    share_out(launch, 2, 128);
    launch->work.cost = cost_of(launch, false);
    return lqcd_launch(launch->lattice, &lqcd_kernel_moebius_sweep, &launch->args, launch->work);
}

static lqcd_status launch_region(void *context, lqcd_region region)
{
    column_launch *launch = context;
    launch->args.hop.region = region;
    lqcd_work work = lqcd_work_on(region, launch->lattice, launch->work);
    work.add_to_sums = false;
    work.cost = cost_of(launch, true);
    return lqcd_launch(launch->lattice, &lqcd_kernel_moebius_hop, &launch->args, work);
}

/* What was best on an H100. Double and single precision are bound by memory, and half by instructions. */
static void suit_precision(column_launch *launch, int precision)
{
    moebius_hop_args *args = &launch->args;
    args->hop.local.flavours = precision == LQCD_DOUBLE ? 1 : 2;
    args->hop.links_once = precision == LQCD_DOUBLE;
    args->asks_early = precision == LQCD_SINGLE;
    args->spares_cache = precision != LQCD_HALF;
    share_out(launch, args->hop.local.flavours, precision == LQCD_HALF ? 128 : 168);
}

static lqcd_status launch_hop(column_launch *launch, const lqcd_wilson *wilson, lqcd_moebius_step step)
{
    hop_args *hop = &launch->args.hop;
    hop->links = wilson->links;
    hop->dagger = step.dagger;
    lqcd_wilson_set_phases(hop, wilson, 0);
    suit_precision(launch, hop->out.precision);
    if (!launch->lattice->geometry.split) return launch_region(launch, LQCD_EVERYWHERE);
    return lqcd_wilson_with_halo(launch->lattice, hop, step.out->format, 0, launch_region, launch);
}

/* The steps of a sweep are in the precision of the links' arithmetic. */
static bool fits(const lqcd_field *field, const lqcd_field *out, int parity, const lqcd_wilson *wilson)
{
    return lqcd_spinors_fit(field, out, parity) &&
           (!field || (field->format.precision == LQCD_DOUBLE) == (wilson->links.precision == LQCD_DOUBLE));
}

lqcd_status lqcd_moebius_apply(const lqcd_moebius *moebius, lqcd_moebius_step step)
{
    const lqcd_wilson *wilson = moebius->wilson;
    const lqcd_field *out = step.out;
    const lqcd_sweep sweep = moebius->sweeps[step.sweep][step.dagger];
    const int parity = out->format.parity, source_parity = step.hops ? lqcd_opposite(parity) : parity;
    if (!fits(out, out, parity, wilson) || !fits(step.in, out, source_parity, wilson) ||
        !fits(step.y, out, parity, wilson) || out->format.items % sweep.slices)
        return LQCD_FAIL(LQCD_BAD_ARGUMENT, "the spinors do not fit the operator, or each other");

    const hop_args hop = {.out = lqcd_view_of(out),
                          .in = lqcd_view_of(step.in),
                          .y = lqcd_view_of(step.y),
                          .a = step.a,
                          .b = step.b};
    column_launch launch = {
        .lattice = wilson->lattice,
        .args = {hop, sweep},
        .work = {.items = out->format.items / sweep.slices, .parity = parity, .skip = step.skip}};
    return step.hops ? launch_hop(&launch, wilson, step) : launch_sweep(&launch);
}

static bool is_one(const lqcd_moebius *moebius, lqcd_sweep_name name)
{
    return moebius->sweeps[name][0].kind == LQCD_NO_SWEEP;
}

/* out = y - kappa^2 last H B A^-1 H first in, or the adjoint of that product. A sweep that follows a hop is
 * part of its kernel, and one that comes before both is a pass of its own. */
static lqcd_status two_hops(const lqcd_moebius *moebius, lqcd_application a, lqcd_sweep_name left,
                            const lqcd_field *y)
{
    const lqcd_sweep_name first = a.dagger ? left : LQCD_SWEEP_B, last = a.dagger ? LQCD_SWEEP_B : left;
    lqcd_moebius_step step = {.in = a.in, .a = 1, .dagger = a.dagger, .skip = a.skip};
    if (!is_one(moebius, first)) {
        step.out = a.out, step.sweep = first;
        LQCD_TRY(lqcd_moebius_apply(moebius, step));
        step.in = a.out;
    }
    LQCD_SCOPED(lqcd_field) middle = {0};
    LQCD_TRY(lqcd_field_opposite(&middle, a.in));
    step.out = &middle, step.sweep = LQCD_SWEEP_B_OVER_A, step.hops = true;
    LQCD_TRY(lqcd_moebius_apply(moebius, step));
    step.out = a.out, step.in = &middle, step.y = y, step.sweep = last;
    step.a = -moebius->wilson->kappa * moebius->wilson->kappa, step.b = 1;
    LQCD_TRY(lqcd_moebius_apply(moebius, step));
    return lqcd_take_products(a);
}

static lqcd_status apply_symmetric(const lqcd_operator *self, lqcd_application a)
{
    return two_hops(self->part, a, LQCD_SWEEP_INVERSE, a.in);
}

static lqcd_status apply_asymmetric(const lqcd_operator *self, lqcd_application a)
{
    LQCD_SCOPED(lqcd_field) local = {0};
    LQCD_TRY(lqcd_field_like(&local, a.in, a.in->format.precision));
    const lqcd_moebius_step step = {
        .out = &local, .in = a.in, .a = 1, .sweep = LQCD_SWEEP_A, .dagger = a.dagger, .skip = a.skip};
    LQCD_TRY(lqcd_moebius_apply(self->part, step));
    return two_hops(self->part, a, LQCD_SWEEP_ONE, &local);
}

lqcd_operator lqcd_moebius_schur(const lqcd_moebius *moebius, bool symmetric)
{
    return (lqcd_operator){.apply = symmetric ? apply_symmetric : apply_asymmetric, .part = moebius};
}
