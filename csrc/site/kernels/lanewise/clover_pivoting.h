/* The clover term as a full matrix: to and from arrays, and its inverse when it is not positive. */
#include "site/access.h"

#include "site/open_time.h"

typedef struct {
    lqcd_view out, source;
} unfold_clover_args;

/* Writes all 36 entries of a block. */
SITE_FN void unfold_clover(const unfold_clover_args *a, site x, real *sums)
{
    const clover_block block = load_clover(a->source, x, x.item);
    cplx full[36];
    UNROLLED (i, 6)
        UNROLLED (j, 6) full[6 * i + j] = clover_entry(&block, i, j);
    store_numbers(a->out, x, x.item, full, 36);
}

KERNEL(unfold_clover, TRAITS(.flops = 0), OUT(out, REALS(72)), IN(source, CLOVER_BLOCKS))

typedef unfold_clover_args fold_clover_args;

/* The reverse. The maxima are of |C - C†|^2 and of |C|^2, entry by entry. */
SITE_FN void fold_clover(const fold_clover_args *a, site x, real *maxima)
{
    cplx full[36];
    clover_block block;
    load_numbers(full, 36, a->source, x, x.item);
    UNROLLED (i, 6)
        UNROLLED (j, 6) {
            if (j > i) continue;
            set_clover_entry(&block, i, j, full[6 * i + j]);
            maxima[0] = real_max(maxima[0], cnorm2(csub(full[6 * i + j], cconj(full[6 * j + i]))));
            maxima[1] = real_max(maxima[1], cnorm2(full[6 * i + j]));
        }
    store_clover(a->out, x, x.item, &block);
}

KERNEL(fold_clover, TRAITS(.sums = 2, .maxima = true), OUT(out, REALS(36), ITEMS(2)), IN(source, REALS(72)))

typedef struct {
    lqcd_view out, singular, source;
    double shift, boundary_shift, rounding;
    int squared;
} invert_any_clover_args;

/* Gauss-Jordan elimination with row pivoting on [m | 1]. Returns log |det|; `smallest` gets the least pivot.
 */
SITE_FN real eliminate(cplx m[6][12], real *smallest)
{
    real log_det = 0;
    for (int k = 0; k < 6; k++) {
        int best = k;
        for (int i = k + 1; i < 6; i++)
            if (cnorm2(m[i][k]) > cnorm2(m[best][k])) best = i;
        const real pivot = sqrt(cnorm2(m[best][k]));
        const cplx inverse = cinverse(m[best][k]);
        if (k == 0 || !(pivot > *smallest)) *smallest = pivot;
        log_det += log(pivot);
        for (int j = 0; j < 12; j++) {
            const cplx scaled = cmul(inverse, m[best][j]);
            m[best][j] = m[k][j];
            m[k][j] = scaled;
        }
        for (int i = 0; i < 6; i++) {
            const cplx factor = cneg(m[i][k]);
            for (int j = 0; i != k && j < 12; j++) m[i][j] = cfma(factor, m[k][j], m[i][j]);
        }
    }
    return log_det;
}

/* As invert_clover, for any signs. The last sum counts singular blocks, which `singular` marks with 1. */
SITE_FN void invert_any_clover(const invert_any_clover_args *a, site x, real *sums)
{
    clover_block block = load_clover(a->source, x, x.item);
    const real shift = on_boundary(x, a->boundary_shift, a->shift),
               size = clover_size(&block, a->squared, shift);
    if (a->squared) block = clover_square(&block, shift);
    cplx m[6][12];
    UNROLLED (i, 6)
        UNROLLED (j, 6) m[i][j] = clover_entry(&block, i, j), m[i][j + 6] = creal_part(i == j);
    real smallest = 0;
    const real log_det = eliminate(m, &smallest);
    UNROLLED (i, 6)
        UNROLLED (j, 6)
            if (j <= i) set_clover_entry(&block, i, j, cscale(0.5, cadd(m[i][j + 6], cconj(m[j][i + 6]))));
    store_clover(a->out, x, x.item, &block);
    sums[0] = x.parity == LQCD_EVEN ? log_det : 0;
    sums[1] = x.parity == LQCD_ODD ? log_det : 0;
    sums[2] = !(smallest > size * a->rounding);
    store_scalar(a->singular, x, x.item, creal_part(sums[2]));
}

KERNEL(invert_any_clover, TRAITS(.flops = 3000, .sums = 3), OUT(out, REALS(36), ITEMS(2)),
       OUT(singular, SCALARS), IN(source, CLOVER_BLOCKS), NUMBER(shift), NUMBER(boundary_shift),
       NUMBER(rounding), CONSTANT(squared))
