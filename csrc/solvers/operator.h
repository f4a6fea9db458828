/* Linear operators on batches of spinors, as the solvers see them. */
#pragma once

#include "core/dirac.h"

/* out = A in, or A† in. `out` must not share memory with `in`. */
typedef struct {
    const lqcd_field *out, *in;
    int flavours; /* items in a column */
    bool dagger;
    lqcd_bits skip; /* columns that need not be computed */
    const lqcd_field *probe;
    const lqcd_sums *sums; /* if given: this rank's lqcd_products of `probe` and `out` */
} lqcd_application;

/* An operator refers to the part that it is made from, which its owner keeps alive. */
typedef struct lqcd_operator {
    lqcd_status (*apply)(const struct lqcd_operator *self, lqcd_application application);
    const void *part;
    double shift;
} lqcd_operator;

/* M on whole fields, and its even-odd forms on fields of either parity. */
lqcd_operator lqcd_operator_dirac(const lqcd_dirac *dirac);
lqcd_operator lqcd_operator_schur(const lqcd_dirac *dirac, bool symmetric);

lqcd_operator lqcd_operator_adjoint(const lqcd_operator *a);
/* a† a. With probe == in it leaves only the first of the products, as |a in|^2. */
lqcd_operator lqcd_operator_normal(const lqcd_operator *a);
lqcd_operator lqcd_operator_shifted(const lqcd_operator *a, double shift);

/* For an operator that cannot take the products as it goes. */
lqcd_status lqcd_take_products(lqcd_application application);
