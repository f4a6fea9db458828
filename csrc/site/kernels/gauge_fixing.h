/* Gauge transformations, and the search for the one that maximises the sum of Re tr U_mu. */

typedef struct {
    lqcd_view out, links, g;
} transform_links_args;

SITE_FN void transform_links(const transform_links_args *a, site x, real *sums)
{
    const su3 here = load_matrix(a->g, x, 0), ahead = load_matrix(a->g, neighbor(x, x.item, +1), 0);
    su3 link = load_matrix(a->links, x, x.item);
    link = su3_mul(&here, &link);
    link = su3_mul_adjoint(&link, &ahead);
    store_matrix(a->out, x, x.item, &link);
}

KERNEL(transform_links, TRAITS(.flops = 396, .tuned = true), OUT(out), IN(links), STENCIL(g))

/* Multiplies u from the left by ((a, b), (-conj b, conj a)) in rows i and j. */
SITE_FN void mix_rows(su3 *u, int i, int j, cplx a, cplx b)
{
    UNROLLED_ON_GPU (k, 3) {
        const cplx upper = ENTRY(*u, i, k), lower = ENTRY(*u, j, k);
        ENTRY(*u, i, k) = cfma(a, upper, cmul(b, lower));
        ENTRY(*u, j, k) = cfma(cconj(a), lower, cmul(cneg(cconj(b)), upper));
    }
}

/* Multiplies g and k by the r in one SU(2) subgroup that maximises Re tr(r k), over-relaxed to
 * 1 + omega (r - 1) and normalised. Where every r is as good, it takes 1. */
SITE_FN void relax_subgroup(su3 *g, su3 *k, int i, int j, real omega)
{
    cplx a = cadd(cconj(ENTRY(*k, i, i)), ENTRY(*k, j, j)), b = csub(cconj(ENTRY(*k, j, i)), ENTRY(*k, i, j));
    const real length = real_sqrt(cnorm2(a) + cnorm2(b));
    a = cfma_real(omega, a, creal_part(choose(length > 0, (1 - omega) * length, splat(1))));
    b = cscale(omega, b);
    const real shrink = 1 / real_sqrt(cnorm2(a) + cnorm2(b));
    a = cscale(shrink, a);
    b = cscale(shrink, b);
    mix_rows(g, i, j, a, b);
    mix_rows(k, i, j, a, b);
}

typedef struct {
    lqcd_view out, links, g;
    double omega;
    lqcd_int dimensions;
} relax_gauge_args;

/* Sums tr(d† d) for the links transformed by g, which themselves never change. If `out` is given, it
 * gets an improved g; on one parity it may be g itself. */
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
    if (!is_present(a->out)) return;
    UNROLLED_ON_GPU (subgroup, 3) relax_subgroup(&g, &k, subgroup / 2, 1 + (subgroup > 0), splat(a->omega));
    su3_reunitarize(&g);
    store_matrix(a->out, x, 0, &g);
}

KERNEL(relax_gauge, TRAITS(.flops = 2800, .sums = 1, .tuned = true), OUT(out), STENCIL(links), STENCIL(g),
       NUMBER(omega), INTEGER(dimensions))
