/* The arguments of the Wilson kernels, which the core fills in. */
#pragma once

#include "backend/types.h"
#include "site/rank_args.h"

/* What P and Q can be: nothing, 1, A or its inverse. */
typedef enum { LQCD_FACTOR_NONE, LQCD_FACTOR_ONE, LQCD_FACTOR_LOCAL, LQCD_FACTOR_INVERSE } lqcd_factor;

/* Under open time A is 1 on the boundaries, so only the interior is twisted. */
typedef enum { LQCD_UNTWISTED, LQCD_TWISTED, LQCD_TWISTED_INTERIOR } lqcd_twisting;
enum { LQCD_TIME_WEIGHTED = 1 << 4 };

/* A = C + i twist gamma5 tau3 - flip tau1. */
typedef struct {
    lqcd_view clover;  /* C, absent for 1 */
    lqcd_view inverse; /* of C^2 + s, or of C itself without a twist */
    double twist, flip;
    double inverse_norm; /* 1 / (1 + s), in place of `inverse` */
    int twisted;         /* an lqcd_twisting */
    int flavours;
    int once; /* this launch reads each block once */
} lqcd_local_term;

/* out = a P (H in) + b Q y, or with H† if `dagger`. An item is a column: one spinor, or a doublet. */
typedef struct {
    lqcd_view out, in, y, links, halo;
    lqcd_view probe; /* the sums are <probe, out> and |out|^2; `out` stands in for an absent probe */
    lqcd_local_term local;
    double a, b;
    double time_weight; /* for the hops along time, if `phased` has the bit LQCD_TIME_WEIGHTED */
    lqcd_edges boundary;
    int p, q, dagger;
    int phased, complex_phases; /* bit mu: some phase is not 1; is not real */
    int links_once;             /* this launch reads each link once */
    int summed;
    lqcd_int region;
} hop_args;

typedef hop_args pack_halo_args;
typedef hop_args local_term_args;
