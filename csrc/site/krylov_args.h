/* The arguments of the Krylov kernels, which the solvers fill in. An item is a column. */
#pragma once

#include "backend/types.h"

/* What each kernel and operator leaves for a column: <probe, v> and |v|^2. */
typedef struct {
    double re, im, norm2;
} lqcd_products;

/* Polak and Ribiere's, from cg_residual's sums; Fletcher and Reeves's if rounding has made that negative. */
#define CG_BETA_NUMERATOR(now) ((now).re > 0 ? (now).re : (now).norm2)

/* One struct serves all these kernels; each says which members it uses. */
typedef struct {
    lqcd_view x, r, p, v, t, probe;
    const lqcd_products *before, *now, *first, *second; /* of earlier kernels, on the device */
    const double *factors;
    int flavours;
} krylov_args;
