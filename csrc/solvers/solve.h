/* Solving A x = b for several columns together, in mixed precision.
 *
 * A method iterates in the sloppy precision on the residual, scaled to norm 1. Whenever a column's
 * residual has fallen by `update_factor`, or seems to have reached its target, a reliable update adds
 * the sloppy solution to x and puts the true residual in its place. Soon after an update little rounding has
 * gathered, and the residual may fall by `quick_update_factor`. */
#pragma once

#include "solvers/operator.h"

enum { LQCD_MAX_COLUMNS = 16, LQCD_MAX_RESTART = 32 };

typedef enum { LQCD_CG, LQCD_BICGSTAB, LQCD_GCR, LQCD_CRAIG } lqcd_method_name;
typedef enum { LQCD_RUNNING, LQCD_CONVERGED, LQCD_STALLED, LQCD_DIVERGED, LQCD_NOT_FINITE } lqcd_outcome;

/* Called after each iteration with the largest relative residual. It can end the solve by failing. */
typedef struct {
    lqcd_status (*observe)(void *context, double residual);
    void *context;
} lqcd_observer;

/* A solve has diverged when its residual is this many times that of its source and of its start. The peaks of
 * CG stay below the root of the condition number. */
#define LQCD_DIVERGENCE 1e8

typedef struct {
    lqcd_method_name method;
    const lqcd_operator *precise, *sloppy;
    /* For GCR it may change from call to call. For CG it is Hermitian and positive. */
    const lqcd_operator *preconditioner;
    int sloppy_precision, group, max_iterations;
    int restart;  /* GCR's number of directions */
    int patience; /* iterations without progress after which a column has stalled, or 0 */
    double update_factor, quick_update_factor;
    bool guessed;                     /* x is not zero */
    double norms[LQCD_MAX_COLUMNS];   /* of b, for the history */
    double targets[LQCD_MAX_COLUMNS]; /* for |b - A x| */
    lqcd_observer observer;
} lqcd_problem;

typedef struct {
    int iterations;
    lqcd_outcome outcomes[LQCD_MAX_COLUMNS];
    double residuals[LQCD_MAX_COLUMNS]; /* the true |b - A x| */
} lqcd_report;

/* Improves x in place. Failing to converge is an outcome, not an error. Collective. */
lqcd_status lqcd_solve(const lqcd_problem *problem, const lqcd_field *x, const lqcd_field *b,
                       lqcd_report *report);
