/* The sum of a site's hops where registers are few. Spinors and links are read where they lie, the eight half
 * spinors are set aside, and they are added last. Whatever is rare happens before or after the arithmetic.
 *
 * The loops over directions and colours stay loops. Unrolled, they overflow a core's cache of decoded
 * instructions, and take a fifth longer. */
#pragma once

#include "site/hop.h"

#include NEIGHBORS_BACK_END

/* What the flavours and items at a site share. A link is its `upper` rows and the third row of its `room`. */
typedef struct {
    neighbors around;
    const color *upper[8];
    su3 room[8];
} ways;

_Static_assert(sizeof(ways) <= KEPT_REALS * sizeof(real), "the ways must last from one item to the next");

typedef enum { FROM_CROSS_PRODUCT, FROM_RECORD, FROM_ROOM } third_row_source;

/* How far ahead links and spinors are prefetched, in reals. */
enum { LINKS_AHEAD = 12, SPINORS_AHEAD = 24 };

SITE_FN int place_on(const ways *w, int way) { return w->around.place[way % 2][way / 2]; }

/* A link from behind belongs to the neighbour. */
SITE_FN int place_of_link(const ways *w, site x, int way) { return way % 2 ? place_on(w, way) : place_of(x); }

SITE_CALL void decode_links(ways *w, const lqcd_view *links, const site *x)
{
    UNROLLED_ON_GPU (way, 8) {
        real eight[8];
        su3 *link = &w->room[way];
        decode_record(HAS_REALS(*links, 8) ? eight : (real *)link, links, x->geometry,
                      place_of_link(w, *x, way), x->parity ^ way % 2, way / 2);
        if (HAS_REALS(*links, 8)) *link = su3_from_eight(eight);
        w->upper[way] = link->row;
    }
}

SITE_FN third_row_source find_links(ways *w, const hop_args *a, const site *x)
{
    const lqcd_view links = a->links;
    const site here = *x;
    if (RARELY(!is_native(&links, x) || HAS_REALS(links, 8))) {
        decode_links(w, &a->links, x);
        return HAS_REALS(links, 12) ? FROM_CROSS_PRODUCT : FROM_ROOM;
    }
    UNROLLED (way, 8)
        w->upper[way] = record_at(&links, place_of_link(w, here, way), here.parity ^ way % 2, way / 2);
    return HAS_REALS(links, 12) ? FROM_CROSS_PRODUCT : FROM_RECORD;
}

SITE_FN void find_spinors(const spinor **from, spinor *rooms, const ways *w, const hop_args *a, const site *x,
                          int item)
{
    const lqcd_view in = a->in;
    const int parity = x->parity ^ 1;
    if (RARELY(!is_native(&in, x))) {
        UNROLLED_ON_GPU (way, 8) {
            decode_record((real *)&rooms[way], &a->in, x->geometry, place_on(w, way), parity, item);
            from[way] = &rooms[way];
        }
    } else {
        UNROLLED (way, 8) from[way] = record_at(&in, place_on(w, way), parity, item);
    }
}

/* Also leaves the row in the link's room, for the next flavour or item. */
SITE_FN void take_third_row(color *third, ways *w, int way, third_row_source source)
{
    const color *upper = w->upper[way];
    color *kept = &w->room[way].row[2];
    if (source == FROM_ROOM) {
        set_color(third, kept);
        return;
    }
    if (RARELY(source == FROM_RECORD)) {
        prefetch_ahead(&upper[2], 6, LINKS_AHEAD);
        set_color(third, &upper[2]);
    } else {
        third_row(third, upper);
    }
    set_color(kept, third);
}

SITE_FN void project_along(int mu, bool dagger, color *v, const spinor *psi, int s, int step)
{
    const color projected = projected_spin(psi, s, mu, projector_sign(dagger, step));
    set_color(v, &projected);
    FREE_REGISTERS();
}

/* With a copy for each direction and sign, a projection is six additions. */
SITE_FN void project(int mu, bool dagger, color *v, const spinor *psi, int s, int step)
{
    switch (2 * mu + dagger) {
    case 0: project_along(0, false, v, psi, s, step); break;
    case 1: project_along(0, true, v, psi, s, step); break;
    case 2: project_along(1, false, v, psi, s, step); break;
    case 3: project_along(1, true, v, psi, s, step); break;
    case 4: project_along(2, false, v, psi, s, step); break;
    case 5: project_along(2, true, v, psi, s, step); break;
    case 6: project_along(3, false, v, psi, s, step); break;
    case 7: project_along(3, true, v, psi, s, step); break;
    default: __builtin_unreachable();
    }
}

/* The bytes from a spinor that flavour f reads to the one that is read next in its place, or 0 if there are
 * at most two items. Items often lie a power of two apart, and a cache holds few such lines at a time. So
 * each of many is prefetched just before its turn, and not a whole site ahead. */
SITE_FN lqcd_int distance_to_next(const hop_args *a, const site *x, int f)
{
    if (a->in.items <= 2) return 0;
    const int flavours = a->local.flavours;
    const int items = f + 1 < flavours ? 1 : (x->next_item - x->item) * flavours - f;
    return items * a->in.item_stride + (items < 0 ? (lqcd_int)sizeof(spinor) : 0);
}

/* Projects psi, the spinor at x + step mu, and carries it along its link, unless the halo has it. */
SITE_FN void carry(half_spinor *h, const spinor *psi, lqcd_int to_next, ways *w, third_row_source source,
                   const site *x, int mu, int step, bool dagger)
{
    const int way = 2 * mu + (step < 0);
    const color *upper = w->upper[way];
    su3 link;
    take_third_row(&link.row[2], w, way, source);
    if (ROOM_FOR_LINKS)
        UNROLLED (i, 2) set_color(&link.row[i], &upper[i]);
    const bool leaves = w->around.leaves[step < 0][mu];
    if (RARELY(leaves) && is_split(*x, mu)) return;
    UNROLLED (s, 2) {
        FREE_REGISTERS();
        if (!to_next || source != FROM_ROOM) prefetch_ahead(&upper[s], 6, LINKS_AHEAD);
        if (to_next) prefetch_ahead((const char *)psi + to_next, 12, 12 * s);
        color v;
        project(mu, dagger, &v, psi, s, step);
        if (step > 0 && RARELY(leaves)) align_reals((real *)&v, 6, across_edge(*x, mu));
        apply_rows(&h->s[s], ROOM_FOR_LINKS ? link.row : upper, &link.row[2], step < 0, &v);
    }
    FREE_REGISTERS();
    if (step < 0 && RARELY(leaves)) align_reals((real *)h, 12, across_edge(*x, mu));
}

/* Takes what comes across an edge from the halo, and applies the boundary's phases. */
SITE_CALL void cross_edges(half_spinor *halves, const ways *w, const hop_args *a, const site *x, int item)
{
    UNROLLED_ON_GPU (way, 8) {
        const int mu = way / 2, step = step_of(way);
        half_spinor *h = &halves[way];
        if (is_split(*x, mu) && w->around.leaves[way % 2][mu]) {
            load_half_spinor(h, a->halo, halo_site(*x, mu, step), item);
            for (int s = 0; s < 2 && step > 0; s++) {
                color v;
                set_color(&v, &h->s[s]);
                apply_rows(&h->s[s], w->upper[way], &w->room[way].row[2], false, &v);
            }
        }
        if (w->around.leaves[way % 2][mu]) apply_boundary_phase(h, a, *x, mu, step);
    }
}

/* A colour at a time, whose four sums fit in the registers. Memory has little else to do meanwhile, so this
 * asks for the next site's neighbours in time, for one or two `items_ahead`. Those in space have been read
 * not long ago, but a second item has pushed those along z, and the one ahead along y, out of the nearer
 * caches. */
SITE_FN void add_halves(bool dagger, spinor *hopped, const half_spinor *halves, const spinor **from,
                        int items_ahead)
{
    UNROLLED_ON_GPU (c, 3) {
        if (items_ahead == 2)
            UNROLLED (way, 6)
                if (way == 2 || way >= 4)
                    prefetch_ahead((const real *)from[way] + (size_t)8 * c, 8, SPINORS_AHEAD);
        if (items_ahead)
            UNROLLED (behind, 2)
                prefetch_ahead((const real *)from[6 + behind] + (size_t)8 * c, 8, SPINORS_AHEAD);
        cplx sum[4];
        UNROLLED (s, 4) sum[s] = empty_sum();
        UNROLLED (way, 8)
            UNROLLED (s, 2)
                add_reconstructed_entry(&sum[s], &sum[gamma_column(way / 2, s)], halves[way].s[s].c[c], s,
                                        way / 2, projector_sign(dagger, step_of(way)));
        UNROLLED (s, 4) hopped->s[s].c[c] = cmake(sum[s].re, sum[s].im);
    }
}

SITE_CALL void sum_hops(spinor *hopped, const hop_args *a, const site *x)
{
    ways *w = x->kept;
    third_row_source source = FROM_ROOM;
    if (!x->revisited) {
        find_neighbors(&w->around, *x);
        source = find_links(w, a, x);
    }
    const bool dagger = a->dagger;
    UNROLLED_ON_GPU (f, a->local.flavours) {
        const int item = x->item * a->local.flavours + f;
        const spinor *from[8];
        spinor rooms[8];
        half_spinor halves[8];
        find_spinors(from, rooms, w, a, x, item);
        const lqcd_int to_next = distance_to_next(a, x, f);
        UNROLLED_ON_GPU (mu, 4)
            UNROLLED (behind, 2)
                carry(&halves[2 * mu + behind], from[2 * mu + behind], to_next, w, source, x, mu,
                      step_of(behind), dagger);
        source = FROM_ROOM;
        if (RARELY(edges_at(&w->around) & (a->phased | x->geometry->split)))
            cross_edges(halves, w, a, x, item);
        if (RARELY(a->phased & LQCD_TIME_WEIGHTED))
            UNROLLED (behind, 2) weigh_time_hop(&halves[6 + behind], a);
        WITH_CONSTANT(dagger, add_halves, &hopped[f], halves, from, to_next ? 0 : a->in.items);
    }
}
