/* Running a hopping term in two launches: the interior over the sites, and the boundary over the indices of
 * the halo, so that no thread or vector is spent on finding out that it has nothing to do. */
#pragma once

#include "backend/sites.h"
#include "site/rank_args.h"

/* Whether x is on a face of a split direction, from `lowest` on. */
SITE_FN bool on_a_face(site x, int lowest)
{
    bool found = false;
    UNROLLED (mu, 4) found |= mu >= lowest && is_split(x, mu) && (at_edge(x, mu, +1) || at_edge(x, mu, -1));
    return found;
}

/* Moves x to the site that reads index x.index of the halo. A site on several faces counts only on the
 * highest, where its neighbours in memory are with it. */
SITE_FN bool enter_boundary(site *x)
{
    const int halo_index = x->index;
    bool counts = false;
    UNROLLED (mu, 4) {
        const int index = halo_index - along(x->geometry->face_start, mu),
                  size = along(x->geometry->face_size, mu);
        if (mu < LQCD_FIRST_OVERLAPPED || !is_split(*x, mu) || index < 0 || index >= 2 * size) continue;
        const bool ahead = index >= size;
        counts = face_site(x, mu, ahead ? +1 : -1, index - ahead * size) && !on_a_face(*x, mu + 1);
    }
    return counts;
}

/* Whether this launch has work at x, which it may move. */
SITE_FN bool enter_region(site *x, lqcd_int region)
{
    if (!x->geometry->split || region == LQCD_EVERYWHERE) return true;
    return region == LQCD_INTERIOR ? !on_a_face(*x, LQCD_FIRST_OVERLAPPED) : enter_boundary(x);
}
