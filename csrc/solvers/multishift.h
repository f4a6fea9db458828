/* Solving (A + shift) x = b for many shifts, in the Krylov space of A (Jegerlehner, hep-lat/9612014).
 *
 * The residuals of all shifts are multiples of the same vectors. These come from Lanczos's three-term
 * recurrence, which needs no search direction, and so takes one pass over the fields where CG's two terms
 * take two.
 *
 * No reliable update can serve all shifts at once. But what an iteration's rounding adds to the error is in
 * proportion to its residual. So the solve starts in the precision of b, and goes on in each lower one as
 * soon as that no longer matters to any shift. The true residuals are not computed. */
#pragma once

#include "solvers/solve.h"

enum { LQCD_MAX_SHIFTS = 65, LQCD_RUNGS = 3 };

typedef struct {
    /* The Hermitian positive A in double, single and half precision. NULL rules a precision out. */
    const lqcd_operator *operators[LQCD_RUNGS];
    double norm; /* of b, which is one column and not zero */
    int count, max_iterations;
    double shifts[LQCD_MAX_SHIFTS]; /* ascending, and not negative */
    double rtols[LQCD_MAX_SHIFTS];  /* for each running residual, relative to b */
    lqcd_observer observer;
} lqcd_multishift_problem;

/* A row of the tridiagonal form of A. For residuals v of norm 1, `diagonal` is <v, A v> and `beside` is
 * <the next v, A v>. */
typedef struct {
    double diagonal, beside;
} lqcd_lanczos_row;

typedef struct {
    lqcd_outcome outcome;
    int iterations;
    lqcd_lanczos_row *rows; /* one for each iteration */
} lqcd_multishift_report;

void lqcd_multishift_report_clear(lqcd_multishift_report *report);

/* x has a column for each shift, and is zero on entry, as is the report. Collective. */
lqcd_status lqcd_multishift(const lqcd_multishift_problem *problem, const lqcd_field *x, const lqcd_field *b,
                            lqcd_multishift_report *report);
