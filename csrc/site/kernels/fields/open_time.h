/* Work on the time slices outside [first, last], for fields of any kind. */
#include "site/access.h"

#include "site/open_time.h"

typedef struct {
    lqcd_view field;
    lqcd_int first, last;
    lqcd_int ones;
} clear_outside_args;

SITE_FN mask is_outside(const clear_outside_args *a, site x)
{
    const real t = time_of(x);
    const mask before = t < splat((double)a->first);
    const mask after = t > splat((double)a->last);
    return before | after;
}

/* Sets the first `ones` reals of those records to 1, and their others to 0. */
SITE_FN void clear_outside(const clear_outside_args *a, site x, real *sums)
{
    const mask outside = is_outside(a, x);
    if (!any_lane(outside)) return;
    real values[LQCD_MAX_REALS];
    load_reals(values, a->field.reals, a->field, x, x.item);
    UNROLLED_ON_GPU (i, a->field.reals) values[i] = choose(outside, splat(i < a->ones), values[i]);
    store_reals(a->field, x, x.item, values, a->field.reals);
}

KERNEL(clear_outside, TRAITS(.flops = 0), INOUT(field, ANY_SIZE), INTEGER(first), INTEGER(last),
       INTEGER(ones))

typedef clear_outside_args largest_outside_args;

/* The largest modulus of a real in those records. */
SITE_FN void largest_outside(const largest_outside_args *a, site x, real *maxima)
{
    const mask outside = is_outside(a, x);
    if (!any_lane(outside)) return;
    real values[LQCD_MAX_REALS];
    load_reals(values, a->field.reals, a->field, x, x.item);
    UNROLLED_ON_GPU (i, a->field.reals)
        maxima[0] = real_max(maxima[0], choose(outside, real_abs(values[i]), splat(0)));
}

KERNEL(largest_outside, TRAITS(.sums = 1, .maxima = true), IN(field, ANY_SIZE), INTEGER(first), INTEGER(last))
