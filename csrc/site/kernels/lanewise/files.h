/* What gauge files need beyond plain copies. */
#include "site/access.h"

#include "site/open_time.h"
#include "site/staples.h"

typedef struct {
    lqcd_view links;
} exact_plaquette_args;

/* Sums Re tr over the plane `item`, as three fixed-point digits. Up to 2^32 sites these add without
 * rounding, so the total depends neither on the vector width nor on how the lattice is split. */
SITE_FN void exact_plaquette(const exact_plaquette_args *a, site x, real *sums)
{
    const su3 link = load_matrix(a->links, x, plane_mu(x.item));
    const su3 around = staple(a->links, x, plane_mu(x.item), plane_nu(x.item), +1);
    real rest = su3_overlap(&link, &around), scale = 1 << 16;
    UNROLLED (digit, 3) {
        sums[digit] = rint(rest * scale) / scale;
        rest -= sums[digit];
        scale *= 1 << 22;
    }
}

KERNEL(exact_plaquette, TRAITS(.flops = 432, .sums = 3, .depth = 1), STENCIL(links, GAUGE_LINKS))

typedef struct {
    lqcd_view links;
    lqcd_int open_time;
} unitarity_defect_args;

/* The largest entry of U U† - 1, squared, for the links that are present. */
SITE_FN void unitarity_defect(const unitarity_defect_args *a, site x, real *maxima)
{
    const su3 u = load_matrix(a->links, x, x.item), one = su3_identity();
    su3 excess = su3_mul_adjoint(&u, &u);
    su3_add(&excess, -link_presence(x, x.item, a->open_time), &one);
    UNROLLED (i, 9) maxima[0] = real_max(maxima[0], cnorm2(ENTRY(excess, i / 3, i % 3)));
}

KERNEL(unitarity_defect, TRAITS(.flops = 260, .sums = 1, .maxima = true), IN(links, GAUGE_LINKS),
       INTEGER(open_time))

typedef struct {
    lqcd_view links;
    void *array;
    lqcd_int first_slice;
} openqcd_links_args;

/* Fills the array in openQCD's order. An index counts the odd sites from `first_slice` on, with z fastest
 * and then y, x, t; the items are U_mu(x) and U_mu(x - mu) for mu = t, x, y, z. */
SITE_FN void openqcd_links(const openqcd_links_args *a, site x, real *sums)
{
    const int extent[4] = {local_extent(x, 2), local_extent(x, 1), local_extent(x, 0), 1};
    int point[4];
    box_point(point, extent, x.index, x.parity + (int)a->first_slice);
    const int local[4] = {point[2], point[1], point[0], point[3] + (int)a->first_slice};
    const int mu = (x.item / 2 + 3) % 4;
    site start = site_at(x, local);
    if (x.item % 2) start = neighbor(start, mu, -1);
    ((su3 *)a->array)[8 * (lqcd_int)x.index + x.item] = load_matrix(a->links, start, mu);
}

KERNEL(openqcd_links, TRAITS(.ranged = true, .depth = 1), STENCIL(links, GAUGE_LINKS), TABLE(array),
       INTEGER(first_slice))
