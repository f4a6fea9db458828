/* A record as so many complex numbers, whatever they mean. */
#pragma once

#include "backend/types.h"
#include "site/complex.h"

enum { MAX_NUMBERS = LQCD_MAX_REALS / 2 };

/* y += a x */
SITE_FN void add_multiple(int count, cplx *y, cplx a, const cplx *x)
{
    EACH_NUMBER(i, count, y[i] = cfma(a, x[i], y[i]));
}

SITE_FN void add_real_multiple(int count, cplx *y, real a, const cplx *x)
{
    EACH_NUMBER(i, count, y[i] = cfma_real(a, x[i], y[i]));
}

SITE_FN void scale_numbers(int count, cplx *y, real a) { EACH_NUMBER(i, count, y[i] = cscale(a, y[i])); }

SITE_FN void zero_numbers(int count, cplx *y) { EACH_NUMBER(i, count, y[i] = czero()); }

/* Adds <a, b> and |b|^2 to three sums. */
SITE_FN void sum_products(int count, real *sums, const cplx *a, const cplx *b)
{
    EACH_NUMBER(i, count, add_products(sums, a[i], b[i]));
}

/* The same with a = b. */
SITE_FN void sum_norm(int count, real *sums, const cplx *b)
{
    EACH_NUMBER(i, count, sums[2] += cnorm2(b[i]));
    sums[0] = sums[2];
}
