/* The arguments of the domain-wall kernels, which the core fills in. An item is a column of Ls slices. */
#pragma once

#include "site/wilson_args.h"

enum { LQCD_MAX_SLICES = 48 };

/* A matrix along s, as site/sweep.h applies it. */
typedef struct {
    const void *steps; /* on the device, or NULL for the unit matrix */
    int slices;
    int kind;   /* an lqcd_sweep_kind */
    int dagger; /* the steps are those of an adjoint, which runs the other way along s */
} lqcd_sweep;

typedef enum { LQCD_NO_SWEEP, LQCD_REAL_SWEEP, LQCD_COMPLEX_SWEEP } lqcd_sweep_kind;

/* out = a F (H in) + b y for the sweep F, or with H† if `hop.dagger`. Of Wilson's arguments these take no
 * local term and no sums. Their flavours are neighbouring slices, which share the loads of their links. */
typedef struct {
    hop_args hop;
    lqcd_sweep sweep;
    int spares_cache; /* `y` and `out` only pass through it */
    int asks_early;   /* for the links, each member of the crew for one */
} moebius_hop_args;

/* The same without H. `out` may be `in`. */
typedef moebius_hop_args moebius_sweep_args;
