/* The exponential of a 3x3 matrix. */
#pragma once

#include "site/color.h"

/* By Cayley-Hamilton, x^3 = t x^2 - s x + d, so a Taylor series is three running coefficients. x is
 * halved until its norm is at most 1, and the result squared as often. `in_algebra` promises that x
 * is traceless and anti-Hermitian, which makes t zero, s real and d imaginary. */
SITE_FN su3 su3_exponential(const su3 *exponent, bool in_algebra)
{
    enum { TERMS = sizeof(scalar) == 8 ? 18 : 10, MOST_HALVINGS = 60 };
    const real norm2 = su3_overlap(exponent, exponent);
    real factor = splat(1);
    for (int n = 0; n < MOST_HALVINGS && any_lane(norm2 * factor * factor > 1); n++)
        factor = choose(norm2 * factor * factor > 1, factor * splat(0.5), factor);

    su3 x = *exponent;
    su3_scale(&x, factor);
    const su3 square = su3_mul(&x, &x);
    const cplx t = in_algebra ? czero() : su3_trace(&x), d = su3_determinant(&x);
    const cplx minus_s = cscale(splat(0.5), csub(su3_trace(&square), cmul(t, t)));
    cplx q0 = creal_part(splat(1)), q1 = czero(), q2 = czero();
    UNROLLED (k, TERMS) { /* Horner: q = 1 + x q / n */
        const cplx next0 = in_algebra ? crotate(cscale(d.im, q2), 1) : cmul(d, q2);
        const cplx next1 = in_algebra ? cfma_real(minus_s.re, q2, q0) : cfma(minus_s, q2, q0);
        const real weight = splat(1.0 / (TERMS - k));
        q2 = cscale(weight, in_algebra ? q1 : cfma(t, q2, q1));
        q1 = cscale(weight, next1);
        q0 = cmake(1 + weight * next0.re, weight * next0.im);
    }
    su3 u = su3_diagonal(q0);
    UNROLLED (i, 3)
        UNROLLED (j, 3)
            ENTRY(u, i, j) = cfma(q2, ENTRY(square, i, j), cfma(q1, ENTRY(x, i, j), ENTRY(u, i, j)));

    for (; any_lane(factor < 1); factor = factor + factor) {
        const su3 squared = su3_mul(&u, &u);
        UNROLLED (i, 3)
            UNROLLED (j, 3) ENTRY(u, i, j) = cchoose(factor < 1, ENTRY(squared, i, j), ENTRY(u, i, j));
    }
    return u;
}
