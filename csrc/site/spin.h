/* Spinors in the DeGrand-Rossi basis. */
#pragma once

#include "site/color.h"

typedef struct {
    color s[4];
} spinor;

typedef struct {
    color s[2];
} half_spinor;

/* Component 3 * spin + colour. */
#define COMPONENT(psi, i) (psi).s[(i) / 3].c[(i) % 3]

SITE_FN spinor spinor_zero(void)
{
    spinor psi;
    UNROLLED (i, 12) COMPONENT(psi, i) = czero();
    return psi;
}

/* y += a x */
SITE_FN void spinor_add_real(spinor *y, real a, const spinor *x)
{
    UNROLLED (i, 12) COMPONENT(*y, i) = cfma_real(a, COMPONENT(*x, i), COMPONENT(*y, i));
}

/* y = a x */
SITE_FN void spinor_scale(spinor *y, real a, const spinor *x)
{
    UNROLLED (i, 12) COMPONENT(*y, i) = cscale(a, COMPONENT(*x, i));
}

/* Adds <a, b> and |b|^2 to three sums. */
SITE_FN void add_spinor_products(real *sums, const spinor *a, const spinor *b)
{
    UNROLLED (i, 12) add_products(sums, COMPONENT(*a, i), COMPONENT(*b, i));
}

/* The same with a = b. */
SITE_FN void add_spinor_norm(real *sums, const spinor *b)
{
    UNROLLED (s, 4) sums[2] += color_dot(&b->s[s], &b->s[s]).re;
    sums[0] = sums[2];
}

/* Row s < 2 of gamma_mu holds i^gamma_power in column gamma_column. */
SITE_FN int gamma_column(int mu, int s) { return mu < 2 ? 3 - s : 2 + s; }
SITE_FN int gamma_power(int mu, int s) { return mu == 0 ? 1 : mu == 1 ? 2 - 2 * s : mu == 2 ? 1 + 2 * s : 0; }

/* Spin s < 2 of (1 + sign gamma_mu) psi. These two determine the others. mu must be a constant. */
SITE_FN color projected_spin(const spinor *psi, int s, int mu, real sign)
{
    color v;
    UNROLLED (c, 3)
        v.c[c] =
            cfma_real(sign, crotate(psi->s[gamma_column(mu, s)].c[c], gamma_power(mu, s)), psi->s[s].c[c]);
    return v;
}

SITE_FN half_spinor spin_project(const spinor *psi, int mu, real sign)
{
    half_spinor h;
    UNROLLED (s, 2) h.s[s] = projected_spin(psi, s, mu, sign);
    return h;
}

/* The number h in spin s of a half spinor stands for one in spin s of the spinor, and one in its
 * gamma_column. */
SITE_FN void add_reconstructed_entry(cplx *upper, cplx *lower, cplx h, int s, int mu, real sign)
{
    *upper = cadd(*upper, h);
    *lower = cfma_real(sign, crotate(h, 4 - gamma_power(mu, s)), *lower);
}

/* Adds the spinor that spin_project gave the upper half of. */
SITE_FN void add_reconstructed(spinor *sum, const half_spinor *h, int mu, real sign)
{
    UNROLLED (s, 2)
        UNROLLED (c, 3)
            add_reconstructed_entry(&sum->s[s].c[c], &sum->s[gamma_column(mu, s)].c[c], h->s[s].c[c], s, mu,
                                    sign);
}
