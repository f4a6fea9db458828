/* The exponential of a clover block K, and its derivative.
 *
 * By Cayley and Hamilton, exp(K) is a polynomial of degree 5 in K, whose coefficients follow from the traces
 * of powers of K. Every quantity carries its slope along some change of K; `varied` says whether that is
 * wanted. */
#pragma once

#include "site/clover.h"

typedef struct {
    real value, slope;
} sloped_real;

typedef struct {
    clover_block value, slope;
} sloped_block;

/* sum + a b */
SITE_FN sloped_real sloped_fma(sloped_real a, sloped_real b, sloped_real sum)
{
    const sloped_real result = {sum.value + a.value * b.value,
                                sum.slope + a.value * b.slope + a.slope * b.value};
    return result;
}

SITE_FN sloped_real sloped_scale(double factor, sloped_real a)
{
    const sloped_real result = {splat(factor) * a.value, splat(factor) * a.slope};
    return result;
}

SITE_FN real clover_trace(const clover_block *a)
{
    real trace = splat(0);
    UNROLLED (i, 6) trace += a->diagonal[i];
    return trace;
}

/* tr(a b) */
SITE_CALL real clover_overlap(const clover_block *a, const clover_block *b)
{
    real sum = splat(0);
    UNROLLED_ON_GPU (i, 36) sum += splat(i < 6 ? 1 : 2) * ((const real *)a)[i] * ((const real *)b)[i];
    return sum;
}

/* sum += a b, for two polynomials in K. */
SITE_FN void add_sloped_product(bool varied, sloped_block *sum, const sloped_block *a, const sloped_block *b)
{
    clover_add_product(&sum->value, &a->value, &b->value);
    if (!varied) return;
    clover_add_product(&sum->slope, &a->slope, &b->value);
    clover_add_product(&sum->slope, &a->value, &b->slope);
}

/* q[0] + q[1] K + q[2] K^2, from the `powers` K, K^2. */
SITE_FN void set_quadratic(bool varied, sloped_block *out, const sloped_real *q, const sloped_block *powers)
{
    clover_set_multiple_of_one(&out->value, q[0].value);
    UNROLLED (n, 2) clover_add(&out->value, q[n + 1].value, &powers[n].value);
    if (!varied) return;
    clover_set_multiple_of_one(&out->slope, q[0].slope);
    UNROLLED (n, 2) {
        clover_add(&out->slope, q[n + 1].slope, &powers[n].value);
        clover_add(&out->slope, q[n + 1].value, &powers[n].slope);
    }
}

/* The q with exp(K) = sum q[n] K^n, from traces[n] = tr K^(n + 1). */
SITE_CALL void exponential_coefficients(sloped_real *q, const sloped_real *traces)
{
    enum { MOST_TERMS = 400 };
    sloped_real p[6]; /* K^6 = sum p[n] K^(5 - n), by Newton's identities */
    UNROLLED_ON_GPU (n, 6) {
        p[n] = traces[n];
        UNROLLED_ON_GPU (i, n) p[n] = sloped_fma(sloped_scale(-1, p[n - 1 - i]), traces[i], p[n]);
        p[n] = sloped_scale(1.0 / (n + 1), p[n]);
    }
    const real norm = real_sqrt(traces[1].value);
    int terms = 1;
    for (real bound = splat(1); terms < MOST_TERMS && any_lane(bound > splat(1e-17)); terms++)
        bound = bound * norm * splat(1.0 / terms);

    const sloped_real zero = {splat(0), splat(0)}, one = {splat(1), splat(0)};
    UNROLLED (n, 6) q[n] = n ? zero : one;
    for (; terms > 0; terms--) { /* Horner's rule: q = 1 + K q / terms */
        const double factor = 1.0 / terms;
        const sloped_real highest = sloped_scale(factor, q[5]);
        UNROLLED (n, 5) q[5 - n] = sloped_fma(highest, p[n], sloped_scale(factor, q[4 - n]));
        q[0] = sloped_fma(highest, p[5], one);
    }
}

/* d exp(K), for linear = d + K with a traceless K. If there is a `change` of K, its slope along that. */
SITE_FN clover_block clover_exponential(bool varied, const clover_block *linear, const clover_block *change)
{
    const real diagonal = clover_trace(linear) * splat(1.0 / 6);
    sloped_block powers[3], low, high; /* K, K^2 and K^3; exp(K) = low + K^3 high */
    powers[0].value = *linear;
    UNROLLED (i, 6) powers[0].value.diagonal[i] -= diagonal;
    if (varied) powers[0].slope = *change;
    UNROLLED (n, 2) {
        clover_set_multiple_of_one(&powers[n + 1].value, splat(0));
        if (varied) clover_set_multiple_of_one(&powers[n + 1].slope, splat(0));
        add_sloped_product(varied, &powers[n + 1], &powers[n], &powers[0]);
    }
    sloped_real traces[6], q[6];
    traces[0].value = splat(0), traces[0].slope = varied ? clover_trace(change) : splat(0);
    UNROLLED (n, 5) {
        const sloped_block *a = &powers[n / 2], *b = &powers[(n + 1) / 2];
        traces[n + 1].value = clover_overlap(&a->value, &b->value);
        traces[n + 1].slope =
            varied ? clover_overlap(&a->slope, &b->value) + clover_overlap(&a->value, &b->slope) : splat(0);
    }
    exponential_coefficients(q, traces);
    set_quadratic(varied, &low, q, powers);
    set_quadratic(varied, &high, q + 3, powers);
    add_sloped_product(varied, &low, &powers[2], &high);
    clover_block result;
    clover_set_multiple_of_one(&result, splat(0));
    clover_add(&result, diagonal, varied ? &low.slope : &low.value);
    return result;
}
