/* Domain-wall quarks: Wilson's hopping term on each slice of a column, and then a matrix along s. */
#include "site/access.h"

#include "site/hops.h"
#include "site/regions.h"
#include "site/sweep.h"

/* Each member of the crew has a run of the column's slices. */
SITE_FN int own_slices(const moebius_hop_args *a) { return a->sweep.slices / CREW_SIZE; }
SITE_FN int first_own_slice(const moebius_hop_args *a) { return crew_member() * own_slices(a); }

SITE_FN void set_spinor(spinor *to, const spinor *from)
{
    UNROLLED (s, 4) set_color(&to->s[s], &from->s[s]);
}

/* Stores a F column + b y. A GPU's loads of y are under way while it sweeps. */
SITE_CALL void finish_column(const moebius_hop_args *a, const site *x, spinor *column)
{
    const hop_args *hop = &a->hop;
    const lqcd_view added = a->spares_cache ? passing_through(hop->y) : hop->y;
    const lqcd_view result = a->spares_cache ? passing_through(hop->out) : hop->out;
    const int first = first_own_slice(a), item = x->item * a->sweep.slices + first;
    spinor rooms[LQCD_MAX_SLICES / CREW_SIZE];
    const spinor *y[LQCD_MAX_SLICES / CREW_SIZE];
    UNROLLED_ON_GPU (s, own_slices(a))
        y[s] = is_present(hop->y) ? view_spinor(&rooms[s], &added, *x, item + s) : 0;
    sweep_column(column, &a->sweep);
    UNROLLED_ON_GPU (s, own_slices(a)) {
        spinor out;
        spinor_scale(&out, splat(hop->a), &column[first + s]);
        if (is_present(hop->y)) spinor_add_real(&out, splat(hop->b), y[s]);
        store_spinor(result, *x, item + s, &out);
    }
}

/* All but the first way's, which is loaded at once. */
SITE_FN void ask_for_links(const hop_args *a, site x)
{
    UNROLLED (turn, (8 + CREW_SIZE - 1) / CREW_SIZE) {
        const int way = 7 - crew_member() - turn * CREW_SIZE;
        if (way > 0) ask_for_link(&a->links, way % 2 ? periodic_neighbor(x, way / 2, -1) : x, way / 2);
    }
}

SITE_FN void moebius_hop(const moebius_hop_args *a, site x, real *sums)
{
    if (!enter_region(&x, a->hop.region)) return;
    CREW_ROOM(spinor, column, LQCD_MAX_SLICES);
    const int together = a->hop.local.flavours;
    if (a->asks_early) ask_for_links(&a->hop, x);
    site slice = x;
    UNROLLED_ON_GPU (turn, own_slices(a) / together) {
        const int s = first_own_slice(a) + turn * together;
        slice.item = (unsigned)(x.item * a->sweep.slices + s) / together;
        slice.next_item = (unsigned)(x.item * a->sweep.slices + (s + together) % a->sweep.slices) / together;
        spinor own[2]; /* a shared room is too slow to add up in */
        sum_hops(CREW_SIZE > 1 ? own : &column[s], &a->hop, &slice);
        UNROLLED (f, CREW_SIZE > 1 ? together : 0) set_spinor(&column[s + f], &own[f]);
        slice.revisited = true;
    }
    const site here = x;
    finish_column(a, &here, column);
}

#define SWEEP_MEMBERS                                                                                        \
    OUT(hop.out, SPINORS), IN(hop.in, SPINORS), IN(hop.y, SPINORS, OPTIONAL), CONSTANT(sweep.slices),        \
        CONSTANT(sweep.kind), CONSTANT(sweep.dagger), CONSTANT(spares_cache)

KERNEL(moebius_hop,
       TRAITS(.flops = 18000, .items_apart = true, .tuned = true, .fixed_extent = true, .only_from_c = true),
       SWEEP_MEMBERS, LINKS(hop.links), IN(hop.halo, REALS(12), OPTIONAL), CONSTANT(hop.local.flavours),
       CONSTANT(hop.dagger), CONSTANT(hop.phased), CONSTANT(hop.complex_phases), CONSTANT(hop.links_once),
       CONSTANT(asks_early))

SITE_FN void moebius_sweep(const moebius_sweep_args *a, site x, real *sums)
{
    CREW_ROOM(spinor, column, LQCD_MAX_SLICES);
    UNROLLED_ON_GPU (turn, own_slices(a)) {
        const int s = first_own_slice(a) + turn;
        const spinor psi = load_spinor(a->hop.in, x, x.item * a->sweep.slices + s);
        set_spinor(&column[s], &psi);
    }
    const site here = x;
    finish_column(a, &here, column);
}

KERNEL(moebius_sweep, TRAITS(.flops = 3000, .items_apart = true, .tuned = true, .only_from_c = true),
       SWEEP_MEMBERS)
