/* Matrices in fewer than 18 reals. */
#pragma once

#include "site/color.h"

/* A unit vector v in count + 1 dimensions becomes `count` numbers in [-1, 1]: the stereographic
 * projection of sign v from the far pole, sign being that of v[0]. The first number is squeezed into
 * (0, 1) to carry the sign. No vector is singular. The zero vector is all zeros, and decodes to sign 0. */
SITE_FN real sphere_encode(real *code, real *v, int count)
{
    const real sign = choose(v[0] < 0, splat(-1), splat(1));
    real size = splat(0);
    UNROLLED (i, count + 1) v[i] = sign * v[i], size += v[i] * v[i];
    const real shrink = 1 / (1 + v[0]);
    UNROLLED (i, count) code[i] = shrink * v[i + 1];
    code[0] = choose(size == 0, splat(0), sign * (code[0] * splat(7.0 / 16) + splat(0.5)));
    return sign;
}

/* Like sphere_encode, this leaves sign v in `v` and returns the sign. */
SITE_FN real sphere_decode(real *v, const real *code, int count)
{
    const real first = (real_abs(code[0]) - splat(0.5)) * splat(16.0 / 7);
    real denominator = splat(0.5) + splat(0.5) * first * first;
    UNROLLED (i, count - 1) denominator = denominator + splat(0.5) * code[i + 1] * code[i + 1];
    const real stretch = reciprocal(denominator);
    v[0] = stretch - 1;
    UNROLLED (i, count) v[i + 1] = stretch * (i == 0 ? first : code[i]);
    return choose(code[0] < 0, splat(-1), choose(code[0] > 0, splat(1), splat(0)));
}

/* SU(3) in 8 reals: 5 for the first row a, and 3 for the second row after the reflection
 * x -> x - v (v† x) / conj(v0), with v = a + (1, 0, 0), has taken it to (0, beta). With the sign of a
 * chosen as above, |v0| is at least 1. */
SITE_FN void su3_to_eight(real *code, const su3 *u)
{
    color a;
    set_color(&a, &u->row[0]);
    sphere_encode(code, (real *)&a, 5);
    const cplx k = cneg(cmul(ENTRY(*u, 1, 0), cinverse(cmake(1 + a.c[0].re, a.c[0].im))));
    cplx beta[2];
    UNROLLED (i, 2) beta[i] = cfma(a.c[i + 1], k, ENTRY(*u, 1, i + 1));
    sphere_encode(code + 5, (real *)beta, 3);
}

SITE_FN su3 su3_from_eight(const real *code)
{
    color a;
    cplx beta[2];
    const real a_sign = sphere_decode((real *)&a, code, 5),
               beta_sign = sphere_decode((real *)beta, code + 5, 3);
    UNROLLED (i, 2) beta[i] = cscale(beta_sign, beta[i]);
    const cplx v0 = cmake(1 + a.c[0].re, a.c[0].im);
    const cplx minus_k =
        cneg(cmul(cfma(cconj(a.c[1]), beta[0], cmul(cconj(a.c[2]), beta[1])), cinverse(cconj(v0))));
    su3 u;
    UNROLLED (i, 3) ENTRY(u, 0, i) = cscale(a_sign, a.c[i]);
    ENTRY(u, 1, 0) = cmul(v0, minus_k);
    UNROLLED (i, 2) ENTRY(u, 1, i + 1) = cfma(a.c[i + 1], minus_k, beta[i]);
    su3_complete(&u);
    return u;
}

/* An anti-Hermitian matrix: entries (1, 0), (2, 0) and (2, 1), the diagonal, and a spare. */
SITE_FN void antihermitian_to_ten(real *code, const su3 *a)
{
    UNROLLED (i, 3) {
        UNROLLED (j, i)
            code[2 * (i + j - 1)] = ENTRY(*a, i, j).re, code[2 * (i + j) - 1] = ENTRY(*a, i, j).im;
        code[6 + i] = ENTRY(*a, i, i).im;
    }
    code[9] = splat(0);
}

SITE_FN su3 antihermitian_from_ten(const real *code)
{
    su3 a;
    UNROLLED (i, 3) {
        UNROLLED (j, i) {
            ENTRY(a, i, j) = cmake(code[2 * (i + j - 1)], code[2 * (i + j) - 1]);
            ENTRY(a, j, i) = cneg(cconj(ENTRY(a, i, j)));
        }
        ENTRY(a, i, i) = cmake(splat(0), code[6 + i]);
    }
    return a;
}
