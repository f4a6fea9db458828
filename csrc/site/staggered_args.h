/* The arguments of the staggered hopping kernels, which the core fills in. */
#pragma once

#include "site/rank_args.h"

enum { LQCD_LONG_HOP = 3, LQCD_MOST_COLUMNS_TOGETHER = 4 };

/* out = a D in + b y. The links are pairs, as site/link_pairs.h describes them. */
typedef struct {
    lqcd_view out, y;
    lqcd_view in;    /* its ghosts are the halo */
    lqcd_view probe; /* the sums are <probe, out> and |out|^2; `out` stands in for an absent probe */
    lqcd_view short_links, long_links;
    double a, b;
    double long_weight;
    int together;   /* the columns in an item, which share the work of unpacking links */
    int links_once; /* this launch reads each link once */
    int summed;
    lqcd_int region;
} staggered_hop_args;

typedef struct {
    lqcd_view halo, in;
    lqcd_view nearer; /* an earlier halo, for the planes that a thin block does not have itself */
    int depth;
} staggered_halo_args;
