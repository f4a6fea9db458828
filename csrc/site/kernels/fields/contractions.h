/* Contractions of quark fields at one site. A propagator's item is its column, 3 * spin + colour. */
#include "site/access.h"

SITE_CALL spinor load_column(const lqcd_view *propagator, const site *x, int item)
{
    return load_spinor(*propagator, *x, item);
}

typedef struct {
    lqcd_view out, forward, backward;
    const lqcd_complex *matrices; /* 4x4 A, then 4x4 B */
} meson_args;

/* tr(A forward B backward†), for the source colour `item`. Zeros of A and B cost nothing. */
SITE_FN void meson(const meson_args *a, site x, real *sums)
{
    cplx sum = czero();
    for (int entry = 0; entry < 16; entry++) {
        const lqcd_complex at_source = a->matrices[16 + entry];
        if (at_source.re == 0 && at_source.im == 0) continue;
        const spinor psi = load_column(&a->forward, &x, 3 * (entry / 4) + x.item);
        const spinor chi = load_column(&a->backward, &x, 3 * (entry % 4) + x.item);
        cplx term = czero();
        UNROLLED_ON_GPU (k, 16) {
            const lqcd_complex at_sink = a->matrices[k];
            if (could_be(at_sink.re != 0 || at_sink.im != 0))
                term = cfma(complex_of(at_sink), color_dot(&chi.s[k / 4], &psi.s[k % 4]), term);
        }
        sum = cfma(complex_of(at_source), term, sum);
    }
    store_scalar(a->out, x, x.item, sum);
}

KERNEL(meson, TRAITS(.flops = 512), OUT(out, SCALARS), IN(forward, SPINORS, ITEMS(12)),
       IN(backward, SPINORS, ITEMS(12)), TABLE(matrices))

/* C gamma5 has this entry in row s, at column s ^ 1. */
SITE_FN int diquark_sign(int s) { return s % 2 ? 1 : -1; }

/* eps_abc (u_a^T C gamma5 d_b) v_c */
SITE_FN cplx three_quarks(const spinor *u, const spinor *d, const color *v)
{
    cplx sum = czero();
    UNROLLED_ON_GPU (s, 4) {
        const color diquark = color_cross(&u->s[s], &d->s[s ^ 1]);
        cplx term = czero();
        UNROLLED (c, 3) term = cfma(diquark.c[c], v->c[c], term);
        sum = cfma_real(splat(diquark_sign(s)), term, sum);
    }
    return sum;
}

/* Adds `weight` times row r < 2 of (1 + gamma_t) psi, which rows r + 2 repeat. */
SITE_FN void add_positive_parity(color *sum, real weight, const spinor *psi, int r)
{
    UNROLLED (c, 3) sum->c[c] = cfma_real(weight, cadd(psi->s[r].c[c], psi->s[r + 2].c[c]), sum->c[c]);
}

typedef struct {
    lqcd_view out, up, down;
} nucleon_args;

/* The terms of the nucleon correlator in which the source's diquark has an up quark of spin item / 3,
 * and the source's third quark has colour item % 3. */
SITE_FN void nucleon(const nucleon_args *a, site x, real *sums)
{
    const int spin = x.item / 3, third = x.item % 3;
    /* The up quark that is not in the sink's diquark: from the source's third quark, or from its diquark. */
    color direct = {0}, exchanged[2] = {0};
    UNROLLED_ON_GPU (s, 4) {
        const spinor u = load_column(&a->up, &x, 3 * s + third);
        add_positive_parity(&direct, splat(1), &u, s % 2);
        UNROLLED_ON_GPU (r, 2) add_positive_parity(&exchanged[r], splat(s == spin), &u, r);
    }
    cplx sum = czero();
    for (int odd = 0; odd < 2; odd++) { /* the two permutations of the source's colours */
        const spinor d = load_column(&a->down, &x, 3 * (spin ^ 1) + (third + 2 - odd) % 3);
        UNROLLED_ON_GPU (s, 4) {
            const spinor u = load_column(&a->up, &x, 3 * s + (third + 1 + odd) % 3);
            color free_quark;
            UNROLLED (c, 3) free_quark.c[c] = cfma_real(splat(s == spin), direct.c[c], exchanged[s % 2].c[c]);
            sum = cfma_real(splat((0.5 - odd) * diquark_sign(spin)), three_quarks(&u, &d, &free_quark), sum);
        }
    }
    store_scalar(a->out, x, x.item, sum);
}

KERNEL(nucleon, TRAITS(.flops = 2600, .tuned = true), OUT(out, SCALARS), IN(up, SPINORS, ITEMS(12)),
       IN(down, SPINORS, ITEMS(12)))
