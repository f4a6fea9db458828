/* The exponential of a 3x3 matrix. */
#pragma once

#include "site/color.h"

enum { EXPONENTIAL_TERMS = sizeof(scalar) == 8 ? 18 : 10 };

/* The power of 1/2 that brings the norm to at most 1. */
SITE_FN real halving_factor(const su3 *exponent)
{
    enum { MOST_HALVINGS = 60 };
    const real norm2 = su3_overlap(exponent, exponent);
    real factor = splat(1);
    for (int n = 0; n < MOST_HALVINGS && any_lane(norm2 * factor * factor > 1); n++)
        factor = choose(norm2 * factor * factor > 1, factor * splat(0.5), factor);
    return factor;
}

/* q0 + q1 x + q2 square */
SITE_FN su3 quadratic(cplx q0, cplx q1, cplx q2, const su3 *x, const su3 *square)
{
    su3 u = su3_diagonal(q0);
    UNROLLED (i, 3)
        UNROLLED (j, 3)
            ENTRY(u, i, j) = cfma(q2, ENTRY(*square, i, j), cfma(q1, ENTRY(*x, i, j), ENTRY(u, i, j)));
    return u;
}

SITE_FN void replace_where(mask condition, su3 *u, const su3 *other)
{
    UNROLLED (i, 3)
        UNROLLED (j, 3) ENTRY(*u, i, j) = cchoose(condition, ENTRY(*other, i, j), ENTRY(*u, i, j));
}

/* By Cayley-Hamilton, x^3 = t x^2 - s x + d, so a Taylor series is three running coefficients. x is
 * halved until its norm is at most 1, and the result squared as often. `in_algebra` promises that x
 * is traceless and anti-Hermitian, which makes t zero, s real and d imaginary. */
SITE_FN su3 su3_exponential(const su3 *exponent, bool in_algebra)
{
    real factor = halving_factor(exponent);
    su3 x = *exponent;
    su3_scale(&x, factor);
    const su3 square = su3_mul(&x, &x);
    const cplx t = in_algebra ? czero() : su3_trace(&x), d = su3_determinant(&x);
    const cplx minus_s = cscale(splat(0.5), csub(su3_trace(&square), cmul(t, t)));
    cplx q0 = creal_part(splat(1)), q1 = czero(), q2 = czero();
    UNROLLED (k, EXPONENTIAL_TERMS) { /* Horner: q = 1 + x q / n */
        const cplx next0 = in_algebra ? crotate(cscale(d.im, q2), 1) : cmul(d, q2);
        const cplx next1 = in_algebra ? cfma_real(minus_s.re, q2, q0) : cfma(minus_s, q2, q0);
        const real weight = splat(1.0 / (EXPONENTIAL_TERMS - k));
        q2 = cscale(weight, in_algebra ? q1 : cfma(t, q2, q1));
        q1 = cscale(weight, next1);
        q0 = cmake(1 + weight * next0.re, weight * next0.im);
    }
    su3 u = quadratic(q0, q1, q2, &x, &square);

    for (; any_lane(factor < 1); factor = factor + factor) {
        const su3 squared = su3_mul(&u, &u);
        replace_where(factor < 1, &u, &squared);
    }
    return u;
}

/* The derivative of exp(x + h change) by h at 0: each line of su3_exponential, with its own derivative. */
SITE_FN su3 su3_exponential_change(const su3 *exponent, const su3 *change)
{
    const real first_factor = halving_factor(exponent);
    su3 x = *exponent, dx = *change;
    su3_scale(&x, first_factor);
    su3_scale(&dx, first_factor);
    const su3 square = su3_mul(&x, &x), x_dx = su3_mul(&x, &dx), square_dx = su3_mul(&square, &dx);
    const cplx t = su3_trace(&x), d = su3_determinant(&x), dt = su3_trace(&dx);
    const cplx minus_s = cscale(splat(0.5), csub(su3_trace(&square), cmul(t, t)));
    const cplx minus_ds = csub(su3_trace(&x_dx), cmul(t, dt));
    const cplx dd = csub(csub(su3_trace(&square_dx), cmul(t, su3_trace(&x_dx))), cmul(minus_s, dt));
    cplx q[3] = {creal_part(splat(1)), czero(), czero()}, dq[3] = {czero(), czero(), czero()};
    UNROLLED_ON_GPU (k, EXPONENTIAL_TERMS) {
        const cplx next[3] = {cmul(d, q[2]), cfma(minus_s, q[2], q[0]), cfma(t, q[2], q[1])};
        const cplx next_change[3] = {cfma(dd, q[2], cmul(d, dq[2])),
                                     cfma(minus_ds, q[2], cfma(minus_s, dq[2], dq[0])),
                                     cfma(dt, q[2], cfma(t, dq[2], dq[1]))};
        const real weight = splat(1.0 / (EXPONENTIAL_TERMS - k));
        UNROLLED (i, 3) q[i] = cscale(weight, next[i]), dq[i] = cscale(weight, next_change[i]);
        q[0].re += 1;
    }
    su3 u = quadratic(q[0], q[1], q[2], &x, &square), d_square = su3_mul(&dx, &x);
    su3_add(&d_square, splat(1), &x_dx);
    const su3 by_matrices = quadratic(czero(), q[1], q[2], &dx, &d_square);
    su3 du = quadratic(dq[0], dq[1], dq[2], &x, &square);
    su3_add(&du, splat(1), &by_matrices);

    for (real factor = first_factor; any_lane(factor < 1); factor = factor + factor) {
        su3 doubled = su3_mul(&u, &du);
        const su3 other_order = su3_mul(&du, &u), squared = su3_mul(&u, &u);
        su3_add(&doubled, splat(1), &other_order);
        replace_where(factor < 1, &du, &doubled);
        replace_where(factor < 1, &u, &squared);
    }
    return du;
}
