/* The plaquette and the field strength. */
#include "site/access.h"

#include "site/open_time.h"
#include "site/staples.h"

typedef struct {
    lqcd_view links;
    double boundary; /* the weight of spatial plaquettes in the first and the last slice */
} plaquette_args;

/* Sums Re tr over the spatial planes, and over the temporal ones. */
SITE_FN void plaquette(const plaquette_args *a, site x, real *sums)
{
    UNROLLED_ON_GPU (mu, 3) {
        const site along_mu = neighbor(x, mu, +1);
        const su3 first = load_matrix_at(&a->links, &x, mu);
        UNROLLED_ON_GPU (nu, 4) {
            if (nu <= mu) continue;
            const site along_nu = neighbor(x, nu, +1);
            const su3 second = load_matrix_at(&a->links, &along_mu, nu), one_way = su3_mul(&first, &second);
            const su3 fourth = load_matrix_at(&a->links, &x, nu),
                      third = load_matrix_at(&a->links, &along_nu, mu);
            const su3 other_way = su3_mul(&fourth, &third);
            sums[nu == 3] += su3_overlap(&other_way, &one_way);
        }
    }
    sums[0] *= on_boundary(x, a->boundary, 1);
}

KERNEL(plaquette, TRAITS(.flops = 2592, .sums = 2, .tuned = true, .in_double = true, .depth = 1),
       STENCIL(links, GAUGE_LINKS), NUMBER(boundary))

typedef struct {
    lqcd_view out, links;
} field_strength_args;

/* An item is a plane. */
SITE_FN void field_strength(const field_strength_args *a, site x, real *sums)
{
    const su3 f = clover_leaves(a->links, x, plane_mu(x.item), plane_nu(x.item));
    store_matrix(a->out, x, x.item, &f);
}

KERNEL(field_strength, TRAITS(.flops = 2070, .tuned = true, .registers = 168, .depth = 1), OUT(out, MATRICES),
       STENCIL(links, GAUGE_LINKS))
