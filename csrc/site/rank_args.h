/* What the core tells kernels about the work between ranks. */
#pragma once

#include "backend/types.h"

/* The interior sites need no halo, and so can run while it travels. */
typedef enum { LQCD_EVERYWHERE, LQCD_INTERIOR, LQCD_BOUNDARY } lqcd_region;

/* The faces along x count as interior. Their sites lie scattered through memory, so a launch over them would
 * cost more than waiting for their halo first. */
enum { LQCD_FIRST_OVERLAPPED = 1 };

/* Before its sums, each rank has a header: whether it wants to stop, and padding. */
enum { LQCD_SUMS_HEADER = 2 };

typedef struct {
    const double *all;   /* [rank][header and sums] */
    double *totals;      /* [header and sums] */
    double *host_totals; /* a copy, or NULL */
    lqcd_bits skip;      /* bit i: the sums of item i are totals already */
    int ranks, length, sums_an_item;
} add_ranks_args;
