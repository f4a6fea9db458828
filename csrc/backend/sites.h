/* Sites and their neighbours, for both back ends. Directions need not be constants. */
#pragma once

#include "backend/types.h"

typedef struct {
    const lqcd_geometry *geometry;
    int coordinate[4]; /* in the sub-lattice; outside it for a ghost */
    int index, parity;
    int lane;       /* lane l of a `real` is sub-lattice l ^ lane */
    int item;       /* the batch member or direction that the kernel is working on */
    int next_item;  /* on the CPU, the one that follows: here if it is larger, or else at the next site */
    bool ghost;     /* `index` counts through the ghost zones */
    bool revisited; /* the item before this one has just been here */
#ifdef KEPT_REALS
    void *kept; /* on the CPU, what that item has left for this one */
#endif
} site;

/* values[mu], in a form that lets a GPU keep `values` in registers. One variable index into a kernel's
 * arguments would hide all their constants from its compiler until late, and double its time. */
#define ALONG(values, mu)                                                                                    \
    ((mu) == 0 ? (values)[0] : (mu) == 1 ? (values)[1] : (mu) == 2 ? (values)[2] : (values)[3])

SITE_FN int along(const int values[4], int mu) { return ALONG(values, mu); }

SITE_FN bool is_split(site x, int mu) { return (x.geometry->split >> mu) & 1; }

SITE_FN int box_index(const int coordinate[4], const int extent[4])
{
    return (coordinate[0] +
            extent[0] * (coordinate[1] + extent[1] * (coordinate[2] + extent[2] * coordinate[3]))) >>
           1;
}

/* The inverse of box_index among the points of one parity. */
SITE_FN void box_point(int coordinate[4], const int extent[4], unsigned index, int parity)
{
    const unsigned row = index / (unsigned)(extent[0] >> 1), plane = row / (unsigned)extent[1];
    coordinate[3] = (int)(plane / (unsigned)extent[2]);
    coordinate[2] = (int)plane - coordinate[3] * extent[2];
    coordinate[1] = (int)(row - plane * extent[1]);
    coordinate[0] =
        (int)(2 * index - row * extent[0]) + ((parity + coordinate[1] + coordinate[2] + coordinate[3]) & 1);
}

/* The ghost zone of direction mu takes in the ghosts of lower directions, and so holds the corners. */
SITE_FN int zone_margin(site x, int mu, int nu)
{
    return nu < mu && is_split(x, nu) ? x.geometry->ghost_depth : 0;
}

SITE_FN void zone_extents(int extent[4], site x, int mu)
{
    UNROLLED (nu, 4)
        extent[nu] =
            nu == mu ? x.geometry->ghost_depth : along(x.geometry->extent, nu) + 2 * zone_margin(x, mu, nu);
}

SITE_CALL int ghost_index(site x, int mu)
{
    const lqcd_geometry *g = x.geometry;
    int extent[4], within[4];
    zone_extents(extent, x, mu);
    const int side = along(x.coordinate, mu) > 0, start = side ? along(g->extent, mu) : -g->ghost_depth;
    UNROLLED (nu, 4) within[nu] = x.coordinate[nu] + (nu == mu ? -start : zone_margin(x, mu, nu));
    return along(g->zone_start, mu) + side * along(g->zone_size, mu) + box_index(within, extent);
}

/* Sets the index from the coordinates. */
SITE_FN site located(site x)
{
    int outside = -1;
    if (x.geometry->split) {
        UNROLLED (mu, 4)
            if (is_split(x, mu) && (unsigned)x.coordinate[mu] >= (unsigned)along(x.geometry->extent, mu))
                outside = mu;
    }
    x.ghost = outside >= 0;
    x.index = x.ghost ? ghost_index(x, outside) : box_index(x.coordinate, x.geometry->extent);
    return x;
}

/* Whether one step, +1 or -1, leaves the sub-lattice. */
SITE_FN bool at_edge(site x, int mu, int step)
{
    return along(x.coordinate, mu) == (step > 0 ? along(x.geometry->extent, mu) - 1 : 0);
}

SITE_FN site stepped(site x, int mu, int step, bool wrap)
{
    UNROLLED (nu, 4) {
        const bool wraps = nu == mu && wrap && at_edge(x, nu, step);
        const int image = step > 0 ? 0 : along(x.geometry->extent, nu) - 1;
        x.coordinate[nu] = wraps ? image : x.coordinate[nu] + (nu == mu ? step : 0);
        x.lane ^= wraps ? along(x.geometry->lane_bit, nu) : 0;
    }
    x.parity ^= 1;
    return x;
}

/* x + step mu, with step +1 or -1. A STENCIL field reaches the kernel's `depth` beyond the block. */
SITE_FN site neighbor(site x, int mu, int step) { return located(stepped(x, mu, step, !is_split(x, mu))); }

/* The index of the site in line with x whose coordinate along mu is `to`. */
SITE_FN int index_in_line(site x, int mu, int to)
{
    int stride = 1;
    UNROLLED (nu, 3) stride *= nu < mu ? x.geometry->extent[nu] : 1;
    const int from = along(x.coordinate, mu);
    return x.index + (mu ? (to - from) * (stride >> 1) : (to >> 1) - (from >> 1));
}

/* A neighbour as if the block were periodic, for kernels that bring their own halo. */
SITE_FN site periodic_neighbor(site x, int mu, int step)
{
    site y = stepped(x, mu, step, true);
    y.index = index_in_line(x, mu, along(y.coordinate, mu));
    return y;
}

SITE_FN int local_extent(site x, int mu)
{
    return along(x.geometry->extent, mu) << (along(x.geometry->lane_bit, mu) != 0);
}

/* For lanewise kernels: where a site lies in the rank's block and in the lattice, and the reverse. */
SITE_FN int local_coordinate(site x, int mu)
{
    return along(x.coordinate, mu) +
           (x.lane & along(x.geometry->lane_bit, mu) ? along(x.geometry->extent, mu) : 0);
}

SITE_FN int global_coordinate(site x, int mu)
{
    return along(x.geometry->origin, mu) + local_coordinate(x, mu);
}

SITE_FN lqcd_bits global_index(site x)
{
    lqcd_bits index = 0;
    UNROLLED (i, 4) index = index * along(x.geometry->global, 3 - i) + global_coordinate(x, 3 - i);
    return index;
}

SITE_FN site site_at(site x, const int local[4])
{
    x.lane = 0;
    UNROLLED (mu, 4) {
        const bool upper = along(x.geometry->lane_bit, mu) && local[mu] >= along(x.geometry->extent, mu);
        x.coordinate[mu] = local[mu] - (upper ? along(x.geometry->extent, mu) : 0);
        x.lane |= upper ? along(x.geometry->lane_bit, mu) : 0;
    }
    x.parity = (local[0] + local[1] + local[2] + local[3]) & 1;
    x.index = box_index(x.coordinate, x.geometry->extent);
    return x;
}

/* Where the halo keeps what x, on the edge, gets from x + step mu. */
SITE_FN site halo_site(site x, int mu, int step)
{
    int index = 0;
    UNROLLED (i, 4)
        if (3 - i != mu) index = index * along(x.geometry->extent, 3 - i) + x.coordinate[3 - i];
    x.index =
        along(x.geometry->face_start, mu) + (step > 0) * along(x.geometry->face_size, mu) + (index >> 1);
    x.ghost = true;
    return x;
}

/* The inverse: the site of x's parity that has place `index` on that face. False in a face's padding. */
SITE_FN bool face_site(site *x, int mu, int step, int index)
{
    const int *all = x->geometry->extent, edge = step > 0 ? along(all, mu) - 1 : 0;
    const int extent[4] = {along(all, mu < 1), along(all, 1 + (mu < 2)), along(all, 2 + (mu < 3)), 1};
    int point[4];
    box_point(point, extent, index, x->parity + edge);
    UNROLLED (nu, 4) x->coordinate[nu] = nu == mu ? edge : point[nu - (nu > mu)];
    x->index = box_index(x->coordinate, all);
    return point[3] == 0;
}

/* Place `index` of x's parity in a ghost zone of direction mu, and the site that it is an image of if
 * the block is periodic. False in a zone's padding. */
SITE_FN bool zone_site(site *x, site *original, int mu, int side, int index)
{
    int extent[4];
    zone_extents(extent, *x, mu);
    if (2 * index >= extent[0] * extent[1] * extent[2] * extent[3]) return false;
    box_point(x->coordinate, extent, index, x->parity);
    *original = *x;
    UNROLLED (nu, 4) {
        const int length = along(x->geometry->extent, nu);
        x->coordinate[nu] += nu != mu ? -zone_margin(*x, mu, nu) : side ? length : -x->geometry->ghost_depth;
        original->coordinate[nu] = x->coordinate[nu] + (nu != mu ? 0 : side ? -length : length);
    }
    original->lane ^= along(x->geometry->lane_bit, mu);
    *x = located(*x);
    *original = located(*original);
    return true;
}
