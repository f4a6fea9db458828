/* Linear operators on batches of columns, as the solvers see them. */
#pragma once

#include "core/field.h"
#include "core/sums.h"

/* out = A in, or A† in. `out` must not share memory with `in`. */
typedef struct {
    const lqcd_field *out, *in;
    int group; /* items in a column */
    bool dagger;
    lqcd_bits skip; /* columns that need not be computed */
    const lqcd_field *probe;
    const lqcd_sums *sums; /* if given: this rank's lqcd_products of `probe`, or else `out`, and `out` */
    bool only_expectation; /* `probe` is `in`, and of the products only the real part will be read */
} lqcd_application;

/* An operator refers to the part that it is made from, which its owner keeps alive. */
typedef struct lqcd_operator {
    lqcd_status (*apply)(const struct lqcd_operator *self, lqcd_application application);
    const void *part;
    double shift;
} lqcd_operator;

lqcd_operator lqcd_operator_adjoint(const lqcd_operator *a);
/* a† a */
lqcd_operator lqcd_operator_normal(const lqcd_operator *a);
lqcd_operator lqcd_operator_shifted(const lqcd_operator *a, double shift);

/* The sum of coefficients[j] (1 - S)^j for an even-odd operator S, which approximates its inverse. */
enum { LQCD_MAX_TERMS = 32 };
typedef struct {
    int terms; /* at least 2 */
    double coefficients[LQCD_MAX_TERMS];
} lqcd_polynomial;

/* For an operator that cannot take the products as it goes. */
lqcd_status lqcd_take_products(lqcd_application application);
