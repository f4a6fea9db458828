#include "quarks/wilson_cost.h"

#include "core/field.h"

/* Flops for one spinor. */
enum {
    HOPPING = 1320,
    PROJECTION = 12,
    LINK_TIMES_HALF_SPINOR = 132,
    CLOVER = 504,
    SCALING = 24,
    ADDING_A_MULTIPLE = 48,
    NORM = 48,
    OVERLAP = 96,
};

static bool is_present(lqcd_view view) { return view.precision != LQCD_ABSENT; }

static int factor_flops(const lqcd_local_term *term, int factor)
{
    if (factor <= LQCD_FACTOR_ONE) return 0;
    const bool inverse = factor == LQCD_FACTOR_INVERSE;
    int flops = term->twisted ? ADDING_A_MULTIPLE * term->flavours : 0; /* the twist, and a doublet's flip */
    if (is_present(term->clover) && (term->twisted || !inverse)) flops += CLOVER;
    if (inverse) flops += is_present(term->inverse) ? CLOVER : SCALING;
    return flops;
}

static int spinor_flops(const hop_args *a)
{
    const bool hops = is_present(a->in);
    int flops = factor_flops(&a->local, a->p) + factor_flops(&a->local, a->q);
    if (hops) flops += HOPPING + (is_present(a->y) ? ADDING_A_MULTIPLE : 0);
    if ((hops ? a->a : a->b) != 1) flops += SCALING;
    if (a->summed) flops += NORM + (is_present(a->probe) ? OVERLAP : 0);
    return flops;
}

/* A field that plays two parts is read once. On one parity, `in` is the other half of its field. */
static double spinor_bytes(const hop_args *a, int parity)
{
    const char *in = parity == LQCD_BOTH ? a->in.data : NULL;
    double bytes = lqcd_view_bytes(a->out) + lqcd_view_bytes(a->in);
    if (a->y.data != in) bytes += lqcd_view_bytes(a->y);
    if (a->summed && a->probe.data != in && a->probe.data != a->y.data) bytes += lqcd_view_bytes(a->probe);
    return bytes;
}

/* The sites of one parity on the faces behind. As many lie on those ahead. */
static double face_sites(const lqcd_lattice *lattice)
{
    double sites = 0;
    for (int mu = 0; mu < 4; mu++)
        if ((lattice->geometry.split >> mu) & 1)
            sites += (double)lqcd_sites_of_parity(lattice) / lattice->geometry.extent[mu];
    return sites;
}

lqcd_cost lqcd_hop_cost(const lqcd_lattice *lattice, const hop_args *a, lqcd_work work)
{
    const int parities = lqcd_parities(work.parity);
    const int spinors = lqcd_active_items(work.items, work.skip) * a->local.flavours;
    const double sites = parities * lqcd_sites_in_region(lattice, a->region, 1);
    const double links = is_present(a->in) ? 8.0 / parities * lqcd_view_bytes(a->links) : 0;
    const double blocks = 2 * (lqcd_view_bytes(a->local.clover) + lqcd_view_bytes(a->local.inverse));
    lqcd_cost cost = {.flops = sites * spinors * spinor_flops(a),
                      .bytes = sites * (spinors * spinor_bytes(a, work.parity) + links + blocks)};
    if (!is_present(a->halo) || a->region == LQCD_INTERIOR) return cost;
    const double faces = face_sites(lattice) * parities * spinors;
    cost.flops -= faces * (2 * PROJECTION + LINK_TIMES_HALF_SPINOR);
    cost.bytes += faces * 2 * lqcd_view_bytes(a->halo);
    return cost;
}

lqcd_cost lqcd_packing_cost(const lqcd_lattice *lattice, const hop_args *a)
{
    const double faces = face_sites(lattice) * (a->out.parity_stride ? 2 : 1), spinors = a->out.items;
    return (lqcd_cost){.flops = faces * spinors * (2 * PROJECTION + LINK_TIMES_HALF_SPINOR),
                       .bytes = faces * (2 * spinors * (lqcd_view_bytes(a->in) + lqcd_view_bytes(a->halo)) +
                                         lqcd_view_bytes(a->links))};
}
