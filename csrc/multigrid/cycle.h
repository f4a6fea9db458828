/* The multigrid cycle (arXiv:1005.3043, 1303.1377). Every level works on its even-odd operator S. A cycle
 * approximates S^-1 r by a correction from the next level, followed by a polynomial in S as smoother. */
#pragma once

#include "multigrid/coarse.h"
#include "solvers/operator.h"

typedef struct lqcd_level lqcd_level;

/* The way from the even sites of one level to the next level, and back. */
typedef struct {
    lqcd_level *level;           /* NULL on the coarsest */
    const lqcd_lattice *lattice; /* of the finer level */
    lqcd_blocking blocking;
    lqcd_stencil restriction, prolongation;
    lqcd_gathering gathering; /* if each rank has the whole of the next level */
} lqcd_descent;

/* The coarse operator X + hop_factor Y. A level's even sites come first. If its extents do not allow two
 * parities then all sites count as even, and S = 1 + X^-1 Y. */
struct lqcd_level {
    const lqcd_lattice *lattice;
    int parities;
    lqcd_stencil hops[2], inverses[2]; /* Y and X^-1, by the parity of the result */
    lqcd_stencil local;                /* X on even sites */
    lqcd_stencil direct;               /* S^-1, if it is small enough to have */
    double hop_factor, tolerance;
    int max_iterations;
    lqcd_descent descent;
    lqcd_polynomial smoother;    /* if there is a descent */
    lqcd_int solves, iterations; /* so far */
};

/* out = S in, on even sites. To these functions a doublet's two flavours are one item. Both are collective.
 */
lqcd_status lqcd_level_schur(const lqcd_level *level, lqcd_coarse out, lqcd_coarse in);

/* Solves on all sites, to the level's tolerance. */
lqcd_status lqcd_level_solve(lqcd_level *level, lqcd_coarse x, lqcd_coarse b);

/* The fine level, for M = A - kappa H. */
typedef struct {
    const lqcd_operator *schur, *local; /* S and A, in the precision of the cycle's residuals */
    const lqcd_operator *smoother;      /* a rough S^-1, in a precision of its own */
    int smoother_precision;
    lqcd_descent descent;
} lqcd_cycle;

/* A preconditioner for the symmetric even-odd operator on even sites. It is not linear. */
lqcd_operator lqcd_operator_cycle(const lqcd_cycle *cycle);
