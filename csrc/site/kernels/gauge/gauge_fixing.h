/* Gauge transformations, and the search for the one that maximises the sum of Re tr U_mu. */
#include "site/access.h"

#include "site/drift.h"
#include "site/subgroups.h"

typedef struct {
    lqcd_view out, links, g;
    double drift;
} transform_links_args;

SITE_FN void transform_links(const transform_links_args *a, site x, real *sums)
{
    const su3 here = load_matrix(a->g, x, 0), ahead = load_matrix(a->g, neighbor(x, x.item, +1), 0);
    su3 link = load_matrix(a->links, x, x.item);
    link = su3_mul(&here, &link);
    link = su3_mul_adjoint(&link, &ahead);
    store_updated_link(a->out, x, &link, a->drift);
}

KERNEL(transform_links, TRAITS(.flops = 396, .tuned = true, .depth = 1), OUT(out, MATRICES),
       IN(links, GAUGE_LINKS), STENCIL(g, MATRICES), NUMBER(drift))

/* The r that maximises Re tr(r k) in each SU(2) subgroup in turn, over-relaxed to 1 + omega (r - 1). The
 * subgroups share their diagonals, and over-relaxing each on its own would cancel there. */
SITE_FN su3 relaxation(const su3 *k, real omega)
{
    const su3 one = su3_identity(), staples = su3_adjoint(k);
    su3 r = one;
    UNROLLED_ON_GPU (hit, 6) { /* one round overshoots by an eighth */
        real height;
        rotate_rows(&r, best_rotation(&r, &staples, hit % 3, &height), hit % 3);
    }
    omega = choose(su3_trace(&r).re > splat(2.5), omega, splat(1)); /* a long step could overshoot */
    su3_scale(&r, omega);
    su3_add(&r, 1 - omega, &one);
    return r;
}

typedef struct {
    lqcd_view out, violations, links, g;
    double omega;
    lqcd_int dimensions;
} relax_gauge_args;

/* Sums tr(d† d) for the links transformed by g, which themselves never change, and keeps each site's
 * in `violations` if that is given. If `out` is given, it gets an improved g; on one parity it may be g
 * itself. */
SITE_FN void relax_gauge(const relax_gauge_args *a, site x, real *sums)
{
    su3 k = su3_zero();
    for (int mu = 0; mu < a->dimensions; mu++) {
        UNROLLED_ON_GPU (backward, 2) {
            const site y = neighbor(x, mu, 1 - 2 * backward);
            const su3 link = load_matrix(a->links, backward ? y : x, mu), there = load_matrix(a->g, y, 0);
            const su3 term = backward ? su3_mul(&there, &link) : su3_mul_adjoint(&there, &link);
            su3_add(&k, splat(1), &term);
        }
    }
    su3 g = load_matrix(a->g, x, 0);
    k = su3_mul_adjoint(&g, &k); /* the transformed links that leave x */
    const su3 divergence = su3_traceless_antihermitian(&k);
    sums[0] = su3_overlap(&divergence, &divergence);
    if (is_present(a->violations)) store_scalar(a->violations, x, 0, creal_part(sums[0]));
    if (!is_present(a->out)) return;
    const su3 r = relaxation(&k, splat(a->omega));
    g = su3_mul(&r, &g);
    su3_reunitarize(&g);
    store_matrix(a->out, x, 0, &g);
}

KERNEL(relax_gauge, TRAITS(.flops = 3300, .sums = 1, .tuned = true, .depth = 1), OUT(out, MATRICES, OPTIONAL),
       OUT(violations, SCALARS, OPTIONAL), STENCIL(links, GAUGE_LINKS), STENCIL(g, MATRICES), NUMBER(omega),
       INTEGER(dimensions))
