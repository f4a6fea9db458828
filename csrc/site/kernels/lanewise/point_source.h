/* A point source. An item is the component 3 * spin + colour that is set. */
#include "site/access.h"

typedef struct {
    lqcd_view out;
    lqcd_int local[4];
} point_source_args;

/* Runs over one index, and writes one site. */
SITE_FN void point_source(const point_source_args *a, site x, real *sums)
{
    const int local[4] = {(int)a->local[0], (int)a->local[1], (int)a->local[2], (int)a->local[3]};
    spinor psi;
    UNROLLED (i, 12) COMPONENT(psi, i) = creal_part(i == x.item);
    store_spinor(a->out, site_at(x, local), x.item, &psi);
}

KERNEL(point_source, TRAITS(.ranged = true), INOUT(out, SPINORS), INTEGER(local))
