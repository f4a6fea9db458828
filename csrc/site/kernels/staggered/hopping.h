/* The staggered hopping term D, with or without long links, and the packing of its halo. */
#include "site/access.h"

#include "site/deep_halo.h"
#include "site/link_pairs.h"
#include "site/staggered_args.h"

/* Its bound is a literal, without which a GPU's compiler leaves the sums in memory. */
#define EACH_COLUMN(c, args)                                                                                 \
    UNROLLED_ON_GPU (c, LQCD_MOST_COLUMNS_TOGETHER)                                                          \
        if (c < (args)->together)

SITE_FN const color *load_color(color *room, const lqcd_view *field, site x, int item)
{
    color decoded;
    set_color(room, (const color *)view_one_of_many((real *)&decoded, 6, field, unaligned(x), item, false));
    align_reals((real *)room, 6, x);
    return room;
}

SITE_FN int hop_depth(const staggered_hop_args *a) { return is_present(a->long_links) ? LQCD_LONG_HOP : 1; }

/* sum += leaving ahead - arriving† behind */
SITE_FN void add_difference(color *sum, const su3 pair[2], const color *ahead, const color *behind)
{
    color total;
    set_color(&total, sum);
    UNROLLED (j, 3)
        UNROLLED (i, 3) total.c[i] = cfma(ENTRY(pair[0], i, j), ahead->c[j], total.c[i]);
    UNROLLED (j, 3)
        UNROLLED (i, 3) total.c[i] = cfma(cneg(cconj(ENTRY(pair[1], j, i))), behind->c[j], total.c[i]);
    set_color(sum, &total);
}

/* Adds the eight hops of that length to the sum of each of the item's columns. */
SITE_FN void add_hops(color *hopped, const staggered_hop_args *a, const lqcd_view *links, site x, int steps)
{
    UNROLLED_ON_GPU (mu, 4) {
        const site ahead = distant_site(x, mu, steps, hop_depth(a));
        const site behind = distant_site(x, mu, -steps, hop_depth(a));
        su3 room[2];
        const su3 *pair = view_link_pair(room, links, x, mu, a->links_once);
        EACH_COLUMN (c, a) {
            const int column = x.item * a->together + c;
            color rooms[2];
            add_difference(&hopped[c], pair, load_color(&rooms[0], &a->in, ahead, column),
                           load_color(&rooms[1], &a->in, behind, column));
        }
    }
}

SITE_FN void staggered_hop(const staggered_hop_args *a, site x, real *sums)
{
    if (!enter_deep_region(&x, a->region, hop_depth(a))) return;
    color hopped[LQCD_MOST_COLUMNS_TOGETHER];
    EACH_COLUMN (c, a) zero_numbers(3, hopped[c].c);
    UNROLLED_ON_GPU (pass, 2) {
        const bool is_long = pass == 0;
        if (is_long && !is_present(a->long_links)) continue;
        add_hops(hopped, a, is_long ? &a->long_links : &a->short_links, x, is_long ? LQCD_LONG_HOP : 1);
        EACH_COLUMN (c, a) scale_numbers(3, hopped[c].c, splat(is_long ? a->long_weight : a->a));
    }
    EACH_COLUMN (c, a) {
        const int column = x.item * a->together + c;
        color room;
        if (is_present(a->y))
            add_real_multiple(3, hopped[c].c, splat(a->b), load_color(&room, &a->y, x, column)->c);
        if (a->summed && is_present(a->probe))
            sum_products(3, sums, load_color(&room, &a->probe, x, column)->c, hopped[c].c);
        else if (a->summed)
            sum_norm(3, sums, hopped[c].c);
        store_numbers(a->out, x, column, hopped[c].c, 3);
    }
}

KERNEL(staggered_hop,
       TRAITS(.flops = 1146, .sums = 3, .tuned = true, .fixed_extent = true, .only_from_c = true),
       OUT(out, REALS(6)), IN(in, REALS(6)), IN(y, REALS(6), OPTIONAL), IN(probe, REALS(6), OPTIONAL),
       IN(short_links, LINK_PAIRS), IN(long_links, LINK_PAIRS, OPTIONAL), CONSTANT(together),
       CONSTANT(links_once), CONSTANT(summed))

/* Fills the halo as if the block were periodic. Other ranks' share is exchanged afterwards. */
SITE_FN void staggered_halo(const staggered_halo_args *a, site x, real *sums)
{
    site y = x;
    const halo_plane plane = enter_plane(&y, a->depth);
    const int length = along(x.geometry->extent, plane.mu);
    y.lane ^= along(x.geometry->lane_bit, plane.mu);
    color room;
    const color *v;
    if (plane.level < length) {
        if (!site_within_face(&y, plane.mu, -plane.step, plane.level)) return;
        v = load_color(&room, &a->in, y, x.item);
    } else {
        if (!is_present(a->nearer)) return;
        y.index = x.index - length * along(x.geometry->face_size, plane.mu);
        y.ghost = true;
        v = load_color(&room, &a->nearer, y, x.item);
    }
    x.ghost = true;
    store_numbers(a->halo, x, x.item, v->c, 3);
}

KERNEL(staggered_halo, TRAITS(.ranged = true, .only_from_c = true), OUT(halo, REALS(6)), IN(in, REALS(6)),
       IN(nearer, REALS(6), OPTIONAL), CONSTANT(depth))
