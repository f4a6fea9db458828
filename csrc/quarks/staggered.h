/* The staggered hopping term D, and the operators that solvers take. */
#pragma once

#include "solvers/operator.h"

/* The views look into fields that the owner keeps alive. Without long links it is the naive action. */
typedef struct {
    const lqcd_lattice *lattice;
    lqcd_view short_links, long_links;
    double long_weight;
} lqcd_staggered;

/* out = a D in + b y on the sites of `out`, with the application's products. `y` may be NULL, or `out`.
 * Collective when the lattice is split. */
lqcd_status lqcd_staggered_hop(const lqcd_staggered *hopping, lqcd_application application, double a,
                               double b, const lqcd_field *y);

/* a D + b on whole fields, or a D^2 + b on those of either parity. */
typedef struct {
    const lqcd_staggered *hopping;
    double a, b;
    bool squared;
} lqcd_staggered_form;

lqcd_operator lqcd_staggered_operator(const lqcd_staggered_form *form);
