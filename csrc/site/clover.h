/* One chirality of the clover term: a Hermitian 6x6 matrix, indexed by 3 * spin + colour. */
#pragma once

#include "site/color.h"

typedef struct {
    real diagonal[6];
    cplx lower[15]; /* the strictly lower triangle, by columns */
} clover_block;

SITE_FN int lower_index(int i, int j) { return j * (11 - j) / 2 + i - j - 1; }

SITE_FN cplx clover_entry(const clover_block *a, int i, int j)
{
    return i == j  ? creal_part(a->diagonal[i])
           : i > j ? a->lower[lower_index(i, j)]
                   : cconj(a->lower[lower_index(j, i)]);
}

/* Sets (i, j), and with it (j, i). */
SITE_FN void set_clover_entry(clover_block *a, int i, int j, cplx z)
{
    if (i == j)
        a->diagonal[i] = z.re;
    else if (i > j)
        a->lower[lower_index(i, j)] = cmake(z.re, z.im);
    else
        a->lower[lower_index(j, i)] = cconj(z);
}

/* A block made from links is unit + sum_k sigma_k h_k with Hermitian colour matrices h_k: in spin
 * space [[unit + h_3, mixing†], [mixing, unit - h_3]], where mixing = h_1 + i h_2. */
typedef struct {
    real unit, h3_diagonal[3];
    cplx h3_lower[3]; /* (1, 0), (2, 0), (2, 1) */
    su3 mixing;
} pauli_block;

SITE_FN void clover_from_pauli(clover_block *a, const pauli_block *p)
{
    UNROLLED (i, 3) {
        a->diagonal[i] = p->unit + p->h3_diagonal[i];
        a->diagonal[i + 3] = p->unit - p->h3_diagonal[i];
        UNROLLED (j, 3) {
            set_clover_entry(a, i + 3, j, ENTRY(p->mixing, i, j));
            if (j >= i) continue;
            set_clover_entry(a, i, j, p->h3_lower[i + j - 1]);
            set_clover_entry(a, i + 3, j + 3, cneg(p->h3_lower[i + j - 1]));
        }
    }
}

/* out = a v, for six components. `out` must not be `v`. */
SITE_FN void clover_apply(cplx *out, const clover_block *a, const cplx *v)
{
    UNROLLED (i, 6) {
        cplx sum = cscale(a->diagonal[i], v[i]);
        UNROLLED (j, 6)
            if (j != i) sum = cfma(clover_entry(a, i, j), v[j], sum);
        out[i] = sum;
    }
}

SITE_CALL void clover_set_multiple_of_one(clover_block *a, real diagonal)
{
    UNROLLED_ON_GPU (i, 36) ((real *)a)[i] = i < 6 ? diagonal : splat(0);
}

/* sum += factor a */
SITE_CALL void clover_add(clover_block *sum, real factor, const clover_block *a)
{
    UNROLLED_ON_GPU (i, 36) ((real *)sum)[i] += factor * ((const real *)a)[i];
}

/* sum += a b, in the lower triangle. That is all of it if the terms add up to a Hermitian matrix. */
SITE_CALL void clover_add_product(clover_block *sum, const clover_block *a, const clover_block *b)
{
    UNROLLED (i, 6)
        UNROLLED (j, 6) {
            if (j > i) continue;
            cplx entry = clover_entry(sum, i, j);
            UNROLLED (k, 6) entry = cfma(clover_entry(a, i, k), clover_entry(b, k, j), entry);
            set_clover_entry(sum, i, j, entry);
        }
}

/* a^2 + shift */
SITE_CALL clover_block clover_square(const clover_block *a, real shift)
{
    clover_block square;
    clover_set_multiple_of_one(&square, shift);
    clover_add_product(&square, a, a);
    return square;
}

/* Inverts `a` in place by symmetric Gauss-Jordan sweeps, and returns its determinant. Without pivoting
 * this is sound for a positive matrix only, so `smallest` gets the lowest pivot. */
SITE_FN real clover_invert_positive(clover_block *a, real *smallest)
{
    real determinant = splat(1);
    *smallest = a->diagonal[0];
    UNROLLED (k, 6) {
        const real pivot = a->diagonal[k], inverse = 1 / pivot;
        determinant = determinant * pivot;
        *smallest = -real_max(-*smallest, -pivot);
        cplx ratio[6];
        UNROLLED (i, 6) ratio[i] = cscale(inverse, clover_entry(a, i, k));
        UNROLLED (i, 6)
            UNROLLED (j, 6)
                if (j <= i && i != k && j != k)
                    set_clover_entry(a, i, j,
                                     cfma(cneg(ratio[i]), clover_entry(a, k, j), clover_entry(a, i, j)));
        UNROLLED (i, 6) set_clover_entry(a, i, k, i == k ? creal_part(-inverse) : ratio[i]);
    }
    UNROLLED (i, 6) a->diagonal[i] = -a->diagonal[i];
    UNROLLED (i, 15) a->lower[i] = cneg(a->lower[i]);
    return determinant;
}

/* The size of the terms that make up a, or a^2 + shift: what a pivot is small compared with. */
SITE_FN real clover_size(const clover_block *a, bool squared, real shift)
{
    real norm2 = splat(0);
    UNROLLED (i, 6) norm2 = norm2 + a->diagonal[i] * a->diagonal[i];
    UNROLLED (i, 15) norm2 = norm2 + 2 * cnorm2(a->lower[i]);
    return squared ? norm2 + real_abs(shift) : real_sqrt(norm2);
}
