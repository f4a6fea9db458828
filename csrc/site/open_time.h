/* Open boundaries in time, as a kernel meets them. Absent links are zero, so loops through them drop out by
 * themselves. What remains is to tell the slices at and next to the boundaries from the others. */
#pragma once

#include "site/color.h"

/* The global time slice of the kernel's own site. */
SITE_FN real time_of(site x)
{
    const lqcd_geometry *g = x.geometry;
    const int lower = g->origin[3] + x.coordinate[3], upper = lower + (g->lane_bit[3] ? g->extent[3] : 0);
    return on_block_edge(x, 3, +1, true, upper, lower);
}

SITE_FN real last_slice(site x) { return splat(x.geometry->global[3] - 1); }

/* `there` on the two slices that lie `depth` from the ends of time, which for 0 are the boundaries. */
SITE_FN real at_depth(site x, int depth, double there, double elsewhere)
{
    const real t = time_of(x), early = splat(depth), late = last_slice(x) - early;
    return choose((t == early) | (t == late), splat(there), splat(elsewhere));
}

SITE_FN real on_boundary(site x, double there, double elsewhere) { return at_depth(x, 0, there, elsewhere); }

/* 0 if the link (x, mu) is absent, or else 1. */
SITE_FN real link_presence(site x, int mu, bool open_time)
{
    return open_time && mu == 3 ? choose(time_of(x) == last_slice(x), splat(0), splat(1)) : splat(1);
}

/* For a link that was worked out as if it were present, and so may be anything, even NaN. */
SITE_FN void clear_if_absent(su3 *link, site x, int mu, bool open_time)
{
    if (!open_time || mu != 3) return;
    const mask absent = link_presence(x, mu, open_time) == 0;
    UNROLLED (i, 3)
        UNROLLED (j, 3) ENTRY(*link, i, j) = cchoose(absent, czero(), ENTRY(*link, i, j));
}
