/* Domain-wall operators M = A - kappa H B, where A and B are matrices along s and H is Wilson's hopping term.
 */
#pragma once

#include "quarks/wilson.h"
#include "site/moebius_args.h"
#include "solvers/operator.h"

/* 1, A, A^-1, B and B A^-1. */
typedef enum {
    LQCD_SWEEP_ONE,
    LQCD_SWEEP_A,
    LQCD_SWEEP_INVERSE,
    LQCD_SWEEP_B,
    LQCD_SWEEP_B_OVER_A,
    LQCD_SWEEPS
} lqcd_sweep_name;

typedef struct {
    const lqcd_wilson *wilson;         /* for its links, boundary and kappa */
    lqcd_sweep sweeps[LQCD_SWEEPS][2]; /* each, and its adjoint */
} lqcd_moebius;

/* out = a F (H in) + b y, on the sites of `out`. */
typedef struct {
    const lqcd_field *out, *in, *y; /* there is a second term only with `y` */
    double a, b;
    lqcd_sweep_name sweep; /* F */
    bool hops;             /* or else H is left out, and `out` may be `in` */
    bool dagger;           /* H and F become their adjoints */
    lqcd_bits skip;        /* bit i: leave column i alone */
} lqcd_moebius_step;

/* Collective when it hops on a split lattice. */
lqcd_status lqcd_moebius_apply(const lqcd_moebius *moebius, lqcd_moebius_step step);

/* A - kappa^2 H B A^-1 H B on fields of either parity, or if symmetric A^-1 times that. */
lqcd_operator lqcd_moebius_schur(const lqcd_moebius *moebius, bool symmetric);
