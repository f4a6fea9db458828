#include "quarks/staggered.h"

#include "core/exchange.h"
#include "core/launch.h"
#include "site/staggered_args.h"

extern lqcd_kernel lqcd_kernel_staggered_hop, lqcd_kernel_staggered_halo;

typedef struct {
    const lqcd_lattice *lattice;
    staggered_hop_args args;
    lqcd_work work;
    int depth;
} hop_launch;

static lqcd_cost hop_cost(const hop_launch *hop)
{
    enum { LINK_TIMES_VECTOR = 72, SCALING = 6 };
    const staggered_hop_args *a = &hop->args;
    const double sites =
        lqcd_parities(hop->work.parity) * lqcd_sites_in_region(hop->lattice, a->region, hop->depth);
    const int columns = lqcd_active_items(hop->work.items, hop->work.skip) * a->together;
    const double vectors = lqcd_view_bytes(a->out) + lqcd_view_bytes(a->in) + lqcd_view_bytes(a->y) +
                           (a->probe.data != a->y.data ? lqcd_view_bytes(a->probe) : 0);
    const double links = 4 * (lqcd_view_bytes(a->short_links) + lqcd_view_bytes(a->long_links));
    return (lqcd_cost){.flops = sites * columns * ((hop->depth > 1 ? 16 : 8) * LINK_TIMES_VECTOR - SCALING),
                       .bytes = sites * (columns * vectors + links)};
}

static lqcd_status launch_region(void *context, lqcd_region region)
{
    hop_launch *hop = context;
    hop->args.region = region;
    lqcd_work work = lqcd_work_on(region, hop->lattice, hop->work);
    work.range *= hop->depth;
    work.cost = hop_cost(hop);
    return lqcd_launch(hop->lattice, &lqcd_kernel_staggered_hop, &hop->args, work);
}

/* A block that is thinner than the halo passes on its neighbour's planes in a second exchange. */
static lqcd_status hop_with_halo(hop_launch *hop, lqcd_format format)
{
    const lqcd_lattice *lattice = hop->lattice;
    const lqcd_geometry *g = &lattice->geometry;
    int indices[4];
    bool thin = false;
    for (int mu = 0; mu < 4; mu++) {
        indices[mu] = hop->depth * g->face_size[mu];
        thin |= indices[mu] && g->extent[mu] < hop->depth;
    }
    const lqcd_zones zones = lqcd_zones_of(lattice, &format, indices);
    const lqcd_work faces = {
        .items = format.items, .parity = format.parity, .range = hop->depth * lattice->halo_indices};
    const lqcd_view blank = {.items = format.items, .precision = format.precision, .reals = format.reals};
    staggered_halo_args packing = {.halo = blank, .in = hop->args.in, .depth = hop->depth};

    LQCD_SCOPED(lqcd_exchange) nearer = {0};
    LQCD_SCOPED(lqcd_exchange) exchange = {0};
    if (thin) {
        LQCD_TRY(lqcd_exchange_init(&nearer, lattice, zones, LQCD_ALL_DIRECTIONS));
        lqcd_view_attach(&packing.halo, lattice, &format, nearer.outgoing);
        LQCD_TRY(lqcd_launch(lattice, &lqcd_kernel_staggered_halo, &packing, faces));
        LQCD_TRY(lqcd_exchange_run(&nearer));
        packing.nearer = blank;
        lqcd_view_attach(&packing.nearer, lattice, &format, nearer.incoming);
    }
    LQCD_TRY(lqcd_exchange_init(&exchange, lattice, zones, LQCD_ALL_DIRECTIONS));
    lqcd_view_attach(&packing.halo, lattice, &format, exchange.outgoing);
    LQCD_TRY(lqcd_launch(lattice, &lqcd_kernel_staggered_halo, &packing, faces));
    lqcd_view_attach(&hop->args.in, lattice, &format, exchange.incoming);
    return lqcd_exchange_overlap(&exchange, launch_region, hop);
}

static int columns_together(int columns)
{
    int together = LQCD_MOST_COLUMNS_TOGETHER;
    while (columns % together) together--;
    return together;
}

/* Fewer registers let a GPU run more threads, until they spill. These were the best on an H100. */
static int register_limit(int precision, int together)
{
    if (precision == LQCD_DOUBLE) return 0;
    return precision == LQCD_SINGLE && together > 1 ? 168 : 128;
}

/* An item is left out if all its columns are. */
static lqcd_bits skipped_items(lqcd_bits columns, int together)
{
    const lqcd_bits all = (1ULL << together) - 1;
    lqcd_bits items = 0;
    for (int item = 0; columns; item++, columns >>= together)
        items |= (lqcd_bits)((columns & all) == all) << item;
    return items;
}

lqcd_status lqcd_staggered_hop(const lqcd_staggered *hopping, lqcd_application application, double a,
                               double b, const lqcd_field *y)
{
    const lqcd_format *format = &application.out->format;
    lqcd_format source = application.in->format;
    source.parity = lqcd_opposite(format->parity);
    if (!lqcd_field_covers(application.in, application.out, source.parity) ||
        !lqcd_field_covers(y, application.out, format->parity))
        return LQCD_FAIL(LQCD_BAD_ARGUMENT, "the colour vectors do not fit each other");

    /* The kernel has sums for each item, so it can take only those of single columns. */
    const int together = columns_together(format->items);
    const bool summed = application.sums && together == 1;
    hop_launch hop = {.lattice = hopping->lattice,
                      .args = {.out = lqcd_view_of(application.out),
                               .in = lqcd_view_of(application.in),
                               .y = lqcd_view_of(y),
                               .probe = lqcd_view_of(summed ? application.probe : NULL),
                               .short_links = hopping->short_links,
                               .long_links = hopping->long_links,
                               .a = a,
                               .b = b,
                               .long_weight = hopping->long_weight,
                               .together = together,
                               .links_once = format->items == together,
                               .summed = summed},
                      .work = {.items = format->items / together,
                               .parity = format->parity,
                               .skip = skipped_items(application.skip, together),
                               .registers = register_limit(format->precision, together),
                               .sums = summed ? application.sums : NULL},
                      .depth = hopping->long_links.precision == LQCD_ABSENT ? 1 : LQCD_LONG_HOP};
    LQCD_TRY(hop.lattice->geometry.split ? hop_with_halo(&hop, source)
                                         : launch_region(&hop, LQCD_EVERYWHERE));
    return summed ? LQCD_OK : lqcd_take_products(application);
}

static lqcd_status apply_form(const lqcd_operator *self, lqcd_application application)
{
    const lqcd_staggered_form *form = self->part;
    const lqcd_field *in = application.in;
    if (!form->squared)
        return lqcd_staggered_hop(form->hopping, application, application.dagger ? -form->a : form->a,
                                  form->b, in);
    LQCD_SCOPED(lqcd_field) middle = {0};
    LQCD_TRY(lqcd_field_opposite(&middle, in));
    const lqcd_application first = {.out = &middle, .in = in, .skip = application.skip};
    LQCD_TRY(lqcd_staggered_hop(form->hopping, first, 1, 0, NULL));
    application.in = &middle;
    return lqcd_staggered_hop(form->hopping, application, form->a, form->b, in);
}

lqcd_operator lqcd_staggered_operator(const lqcd_staggered_form *form)
{
    return (lqcd_operator){.apply = apply_form, .part = form};
}
