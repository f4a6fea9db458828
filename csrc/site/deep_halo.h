/* Hops of several sites along one axis, and a halo that is as deep as they are long.
 *
 * The halo has `depth` planes for each face, the nearest first. It has no corners. */
#pragma once

#include "backend/sites.h"
#include "site/rank_args.h"

/* A plane of the halo: beyond the face on side `step` of direction mu, with `level` planes in between. */
typedef struct {
    int mu, step, level;
} halo_plane;

/* The place in that plane that is in line with x. */
SITE_FN int deep_halo_index(site x, halo_plane plane, int depth)
{
    const int start = along(x.geometry->face_start, plane.mu);
    const int planes_before = (plane.step > 0) * depth + plane.level;
    return (depth - 1) * start + planes_before * along(x.geometry->face_size, plane.mu) +
           halo_site(x, plane.mu, -1).index;
}

/* x + steps mu, for an odd number of steps up to `depth`. Along a split direction it may lie in the halo. */
SITE_FN site distant_site(site x, int mu, int steps, int depth)
{
    const int length = along(x.geometry->extent, mu), from = along(x.coordinate, mu);
    const int step = steps > 0 ? +1 : -1, beyond = steps > 0 ? from + steps - length : -1 - from - steps;
    const int wraps = (beyond >= 0) + (step * steps > 2 && beyond >= length);
    const int to = from + steps - step * wraps * length;
    const halo_plane plane = {mu, step, beyond};
    site y = x;
    y.parity ^= 1;
    y.ghost = is_split(x, mu) && wraps;
    y.lane ^= !y.ghost && wraps == 1 ? along(x.geometry->lane_bit, mu) : 0;
    y.index = y.ghost ? deep_halo_index(x, plane, depth) : index_in_line(x, mu, to);
    return y;
}

/* For a launch over the halo: the plane that x.index lies in, which then counts from that plane's start. */
SITE_FN halo_plane enter_plane(site *x, int depth)
{
    halo_plane plane = {0, 0, 0};
    UNROLLED (mu, 4)
        if (is_split(*x, mu) && x->index >= depth * along(x->geometry->face_start, mu)) plane.mu = mu;
    const int size = along(x->geometry->face_size, plane.mu);
    const int index = x->index - depth * along(x->geometry->face_start, plane.mu), number = index / size;
    plane.step = number < depth ? -1 : +1;
    plane.level = number % depth;
    x->index = index - number * size;
    return plane;
}

/* Moves x from a place in a plane to the site `level` inside the face on side `step`. False in padding. */
SITE_FN bool site_within_face(site *x, int mu, int step, int level)
{
    x->parity ^= level & 1;
    const bool exists = face_site(x, mu, step, x->index);
    x->parity ^= level & 1;
    UNROLLED (nu, 4) x->coordinate[nu] -= nu == mu ? step * level : 0;
    x->index = box_index(x->coordinate, x->geometry->extent);
    return exists;
}

/* Whether hops from x reach the halo along a direction from `lowest` on. */
SITE_FN bool near_a_face(site x, int lowest, int depth)
{
    bool found = false;
    UNROLLED (mu, 4)
        found |= mu >= lowest && is_split(x, mu) &&
                 (x.coordinate[mu] < depth || x.coordinate[mu] >= along(x.geometry->extent, mu) - depth);
    return found;
}

/* As enter_region in regions.h. A site that is near two opposite faces counts on the one behind. */
SITE_FN bool enter_deep_region(site *x, lqcd_int region, int depth)
{
    if (!x->geometry->split || region == LQCD_EVERYWHERE) return true;
    if (region == LQCD_INTERIOR) return !near_a_face(*x, LQCD_FIRST_OVERLAPPED, depth);
    const halo_plane plane = enter_plane(x, depth);
    const int unclaimed = along(x->geometry->extent, plane.mu) - (plane.step > 0) * depth;
    return plane.mu >= LQCD_FIRST_OVERLAPPED && plane.level < unclaimed &&
           site_within_face(x, plane.mu, plane.step, plane.level) && !near_a_face(*x, plane.mu + 1, depth);
}
