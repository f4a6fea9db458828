#include "quarks/wilson.h"

#include "core/boundary.h"
#include "core/launch.h"
#include "quarks/wilson_cost.h"

extern lqcd_kernel lqcd_kernel_hop, lqcd_kernel_local_term, lqcd_kernel_pack_halo;

bool lqcd_wilson_is_plain(const lqcd_wilson *dirac)
{
    return !dirac->local.twisted && dirac->local.clover.precision == LQCD_ABSENT;
}

void lqcd_wilson_set_phases(hop_args *args, const lqcd_wilson *dirac, int dropped)
{
    lqcd_complex phases[4];
    for (int mu = 0; mu < 4; mu++)
        phases[mu] = args->dagger ? lqcd_mirrored_phase(dirac->boundary[mu]) : dirac->boundary[mu];
    args->boundary = lqcd_edges_of(dirac->lattice, phases, dropped);
    args->phased = dropped & dirac->lattice->geometry.split;
    for (int mu = 0; mu < 4; mu++) {
        args->phased |= (dirac->boundary[mu].re != 1 || dirac->boundary[mu].im != 0) << mu;
        args->complex_phases |= (dirac->boundary[mu].im != 0) << mu;
    }
}

/* What a launch does not read is left absent, so that equal work shares one GPU kernel. */
static void set_factors(hop_args *args, const lqcd_wilson *dirac, const lqcd_hop *hop)
{
    const bool wilson = lqcd_wilson_is_plain(dirac);
    args->p = !hop->in ? LQCD_FACTOR_NONE : wilson ? LQCD_FACTOR_ONE : hop->p;
    args->q = !hop->y ? LQCD_FACTOR_NONE : wilson ? LQCD_FACTOR_ONE : hop->q;
    const bool local = args->p == LQCD_FACTOR_LOCAL || args->q == LQCD_FACTOR_LOCAL;
    const bool inverse = args->p == LQCD_FACTOR_INVERSE || args->q == LQCD_FACTOR_INVERSE;
    args->local = dirac->local;
    if (!local && !inverse) args->local.twisted = LQCD_UNTWISTED;
    if (hop->dagger) args->local.twist = -args->local.twist;
    if (!inverse) args->local.inverse = (lqcd_view){0};
    if (!local && !args->local.twisted) args->local.clover = (lqcd_view){0};
}

/* Fewer registers let a GPU run more threads, until they spill. These were the best on an H100. */
static int register_limit(const hop_args *args, int columns)
{
    if (args->out.precision == LQCD_DOUBLE) return 0;
    const bool half = args->out.precision == LQCD_HALF;
    const bool clover = args->local.clover.precision != LQCD_ABSENT;
    if (args->local.flavours == 2) return half && !clover && args->q != LQCD_FACTOR_NONE ? 128 : 168;
    return columns == 1 ? 128 : half ? 96 : 168;
}

/* A member for each hop of each flavour, or for each component if those are more: see site/hops_in_crews.h.
 */
static lqcd_crew crew_for(int flavours)
{
    const int hops = 8 * flavours;
    return (lqcd_crew){hops > 12 ? hops : 12, hops * 6 * (int)sizeof(lqcd_complex)};
}

static lqcd_status launch(const lqcd_lattice *lattice, hop_args *args, lqcd_work work)
{
    work.cost = lqcd_hop_cost(lattice, args, work);
    const bool hops = args->in.precision != LQCD_ABSENT;
    return lqcd_launch(lattice, hops ? &lqcd_kernel_hop : &lqcd_kernel_local_term, args, work);
}

typedef struct {
    const lqcd_lattice *lattice;
    hop_args *args;
    lqcd_work work;
} hop_launch;

static lqcd_status launch_region(void *context, lqcd_region region)
{
    const hop_launch *hop = context;
    hop->args->region = region;
    return launch(hop->lattice, hop->args, lqcd_work_on(region, hop->lattice, hop->work));
}

lqcd_status lqcd_wilson_with_halo(const lqcd_lattice *lattice, hop_args *args, lqcd_format format,
                                  int dropped, lqcd_region_launch *launch_hops, void *context)
{
    format.reals = 12;
    const lqcd_zones zones = lqcd_zones_of(lattice, &format, lattice->geometry.face_size);
    LQCD_SCOPED(lqcd_exchange) exchange = {0};
    LQCD_TRY(lqcd_exchange_init(&exchange, lattice, zones, ~dropped));

    args->halo = (lqcd_view){.items = format.items, .precision = format.precision, .reals = format.reals};
    lqcd_view_attach(&args->halo, lattice, &format, exchange.outgoing);
    const lqcd_work faces = {.items = format.items,
                             .parity = format.parity,
                             .range = lattice->halo_indices,
                             .cost = lqcd_packing_cost(lattice, args)};
    LQCD_TRY(lqcd_launch(lattice, &lqcd_kernel_pack_halo, args, faces));
    lqcd_view_attach(&args->halo, lattice, &format, exchange.incoming);
    return lqcd_exchange_overlap(&exchange, launch_hops, context);
}

bool lqcd_spinors_fit(const lqcd_field *field, const lqcd_field *out, int parity)
{
    return (!field || field->format.reals == 24) && lqcd_field_covers(field, out, parity);
}

lqcd_status lqcd_wilson_hop(const lqcd_wilson *dirac, const lqcd_hop *hop)
{
    const lqcd_lattice *lattice = dirac->lattice;
    const lqcd_format *format = &hop->out->format;
    const int parity = format->parity, source_parity = lqcd_opposite(parity);
    if (!lqcd_spinors_fit(hop->in, hop->out, source_parity) || !lqcd_spinors_fit(hop->y, hop->out, parity) ||
        format->items % dirac->local.flavours)
        return LQCD_FAIL(LQCD_BAD_ARGUMENT, "the spinors do not fit the operator, or each other");

    lqcd_work work = {.items = format->items / dirac->local.flavours,
                      .parity = parity,
                      .skip = hop->skip,
                      .sums = hop->sums};
    hop_args args = {.out = lqcd_view_of(hop->out),
                     .in = lqcd_view_of(hop->in),
                     .y = lqcd_view_of(hop->y),
                     .probe = lqcd_view_of(hop->probe),
                     .links = dirac->links,
                     .a = hop->a * dirac->spatial_weight,
                     .time_weight = 1 / dirac->spatial_weight,
                     .b = hop->b,
                     .dagger = hop->dagger,
                     .links_once = work.items == 1 && parity != LQCD_BOTH,
                     .summed = hop->sums != NULL};
    set_factors(&args, dirac, hop);
    args.local.once = args.links_once;
    if (args.local.inverse.precision == LQCD_ABSENT && dirac->local.clover.precision != LQCD_ABSENT &&
        (args.p == LQCD_FACTOR_INVERSE || args.q == LQCD_FACTOR_INVERSE))
        return LQCD_FAIL(LQCD_BAD_ARGUMENT, "the operator was not given the inverse of its clover term");
    if (!hop->in) return launch(lattice, &args, work);
    lqcd_wilson_set_phases(&args, dirac, hop->dropped);
    if (dirac->spatial_weight != 1) args.phased |= LQCD_TIME_WEIGHTED;
    work.registers = register_limit(&args, work.items);
    work.crew_if_small = crew_for(dirac->local.flavours);
    if (!lattice->geometry.split) return launch(lattice, &args, work);
    return lqcd_wilson_with_halo(lattice, &args, *format, hop->dropped, launch_region,
                                 &(hop_launch){lattice, &args, work});
}
