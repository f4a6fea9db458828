/* Flexible GMRES on coarse fields (Saad, 1993): one cycle from x = 0, with all items in step. */
#pragma once

#include "multigrid/coarse.h"

typedef lqcd_status lqcd_coarse_map(const void *context, lqcd_coarse out, lqcd_coarse in);

typedef struct {
    const lqcd_lattice *lattice;
    const void *context;
    lqcd_coarse_map *apply, *precondition; /* the second may be NULL */
    double tolerance;                      /* for each item's relative residual */
    int max_iterations;
} lqcd_gmres;

/* Adds the number of iterations to `*iterations`. Collective. */
lqcd_status lqcd_gmres_solve(const lqcd_gmres *gmres, lqcd_coarse x, lqcd_coarse b, lqcd_int *iterations);
