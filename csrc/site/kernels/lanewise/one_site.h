/* Kernels that run over one index, and touch the site with the block's coordinates `local`. */
#include "site/access.h"

SITE_FN site chosen_site(site x, const lqcd_int coordinates[4])
{
    int local[4];
    UNROLLED (mu, 4) local[mu] = (int)coordinates[mu];
    return site_at(x, local);
}

typedef struct {
    lqcd_view out;
    lqcd_int local[4];
} point_source_args;

/* An item is the component that is set, such as 3 * spin + colour. */
SITE_FN void point_source(const point_source_args *a, site x, real *sums)
{
    cplx z[MAX_NUMBERS];
    UNROLLED_ON_GPU (i, a->out.reals / 2) z[i] = creal_part(i == x.item);
    store_numbers(a->out, chosen_site(x, a->local), x.item, z, a->out.reals / 2);
}

KERNEL(point_source, TRAITS(.ranged = true), INOUT(out, ANY_SIZE), INTEGER(local))

typedef struct {
    lqcd_view source;
    real *out; /* [item][real] */
    lqcd_int local[4];
} read_site_args;

SITE_FN void read_site(const read_site_args *a, site x, real *sums)
{
    const int count = a->source.reals;
    load_reals(a->out + (size_t)x.item * count, count, a->source, chosen_site(x, a->local), x.item);
}

KERNEL(read_site, TRAITS(.ranged = true), IN(source, ANY_SIZE), TABLE(out), INTEGER(local))
