/* Complex numbers over `real`. */
#pragma once

typedef struct {
    real re, im;
} cplx;

SITE_FN cplx cmake(real re, real im)
{
    const cplx z = {re, im};
    return z;
}

SITE_FN cplx czero(void) { return cmake(splat(0), splat(0)); }
SITE_FN cplx creal_part(real re) { return cmake(re, splat(0)); }
SITE_FN cplx cconj(cplx a) { return cmake(a.re, -a.im); }
SITE_FN cplx cneg(cplx a) { return cmake(-a.re, -a.im); }
/* Adding to -0 compiles to nothing, unlike adding to 0. */
SITE_FN cplx empty_sum(void) { return cneg(czero()); }
SITE_FN cplx cadd(cplx a, cplx b) { return cmake(a.re + b.re, a.im + b.im); }
SITE_FN cplx csub(cplx a, cplx b) { return cmake(a.re - b.re, a.im - b.im); }
SITE_FN cplx cscale(real a, cplx b) { return cmake(a * b.re, a * b.im); }
SITE_FN cplx cmul(cplx a, cplx b) { return cmake(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re); }
SITE_FN real cnorm2(cplx a) { return a.re * a.re + a.im * a.im; }
SITE_FN cplx cinverse(cplx a) { return cscale(reciprocal(cnorm2(a)), cconj(a)); }
SITE_FN cplx cchoose(mask condition, cplx a, cplx b)
{
    return cmake(choose(condition, a.re, b.re), choose(condition, a.im, b.im));
}

/* a b + c */
SITE_FN cplx cfma(cplx a, cplx b, cplx c)
{
    return cmake(c.re + a.re * b.re - a.im * b.im, c.im + a.re * b.im + a.im * b.re);
}

/* a b + c with a real */
SITE_FN cplx cfma_real(real a, cplx b, cplx c) { return cmake(c.re + a * b.re, c.im + a * b.im); }

/* i^power a, where `power` is a constant once inlined. */
SITE_FN cplx crotate(cplx a, int power)
{
    const cplx turned = power & 1 ? cmake(-a.im, a.re) : a;
    return power & 2 ? cneg(turned) : turned;
}

/* Adds Re and Im of conj(a) b, and |b|^2, to sums[0], [1] and [2]. */
SITE_FN void add_products(real *sums, cplx a, cplx b)
{
    const cplx product = cfma(cconj(a), b, cmake(sums[0], sums[1]));
    sums[0] = product.re;
    sums[1] = product.im;
    sums[2] = sums[2] + b.re * b.re + b.im * b.im;
}
