/* Solving A x = b for several columns together, in mixed precision.
 *
 * A method iterates in the sloppy precision on the residual, scaled to norm 1. Whenever a column's
 * residual has fallen by `update_factor`, or seems to have reached its target, a reliable update adds
 * the sloppy solution to x and puts the true residual in its place. */
#pragma once

#include "solvers/operator.h"

enum { LQCD_MAX_COLUMNS = 16, LQCD_MAX_SHIFTS = 64, LQCD_MAX_RESTART = 32 };

typedef enum { LQCD_CG, LQCD_BICGSTAB, LQCD_GCR, LQCD_MULTISHIFT_CG } lqcd_method_name;
typedef enum { LQCD_RUNNING, LQCD_CONVERGED, LQCD_STALLED, LQCD_DIVERGED, LQCD_NOT_FINITE } lqcd_outcome;

typedef struct {
    lqcd_method_name method;
    const lqcd_operator *precise, *sloppy;
    /* If given, `sloppy` stands for A R, and x gains R times the sloppy solution. R = A† makes CG solve any
     * system. */
    const lqcd_operator *right_factor;
    const lqcd_operator *preconditioner; /* for GCR; it may change from call to call */
    int sloppy_precision, group, max_iterations;
    int restart;  /* GCR's number of directions */
    int patience; /* iterations without progress after which a column has stalled, or 0 */
    double update_factor;
    bool guessed;                     /* x is not zero */
    double norms[LQCD_MAX_COLUMNS];   /* of b, for the history */
    double targets[LQCD_MAX_COLUMNS]; /* for |b - A x| */

    /* Multi-shift CG solves for one column, and also (A + shift) y = b. The shifts are positive and
     * ascending. */
    int shift_count;
    double shifts[LQCD_MAX_SHIFTS];
    const lqcd_field *shifted_solutions; /* zero on entry */

    /* Called after each iteration with the largest relative residual. It can end the solve by failing. */
    lqcd_status (*observe)(void *observer, double residual);
    void *observer;
} lqcd_problem;

typedef struct {
    int iterations;
    lqcd_outcome outcomes[LQCD_MAX_COLUMNS];
    double residuals[LQCD_MAX_COLUMNS]; /* the true |b - A x| */
} lqcd_report;

/* Improves x in place. Failing to converge is an outcome, not an error. Collective. */
lqcd_status lqcd_solve(const lqcd_problem *problem, const lqcd_field *x, const lqcd_field *b,
                       lqcd_report *report);
