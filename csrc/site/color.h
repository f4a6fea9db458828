/* Colour vectors and 3x3 matrices. The type is called su3, but holds any complex matrix. */
#pragma once

#include "site/complex.h"

typedef struct {
    cplx c[3];
} color;

typedef struct {
    color row[3];
} su3;

#define ENTRY(m, i, j) (m).row[i].c[j]

/* Assigning a whole struct would keep it out of registers. */
SITE_FN void set_color(color *to, const color *from)
{
    UNROLLED (i, 3) to->c[i] = cmake(from->c[i].re, from->c[i].im);
}

/* conj(a) . b */
SITE_FN cplx color_dot(const color *a, const color *b)
{
    cplx sum = cmul(cconj(a->c[0]), b->c[0]);
    UNROLLED (i, 2) sum = cfma(cconj(a->c[i + 1]), b->c[i + 1], sum);
    return sum;
}

/* Entry (i, j) of u, or of its adjoint. */
SITE_FN cplx su3_entry(const su3 *u, int i, int j, bool adjoint)
{
    return adjoint ? cconj(ENTRY(*u, j, i)) : ENTRY(*u, i, j);
}

/* w = u v or u† v, where the third row of u may lie apart from the upper two. `w` must not be `v`. */
SITE_FN void apply_rows(color *w, const color *upper, const color *third, bool adjoint, const color *v)
{
    UNROLLED (i, 3) {
        cplx sum;
        UNROLLED (j, 3) {
            const int row = adjoint ? j : i;
            const cplx stored = (row < 2 ? &upper[row] : third)->c[adjoint ? i : j];
            const cplx entry = adjoint ? cconj(stored) : stored;
            sum = j ? cfma(entry, v->c[j], sum) : cmul(entry, v->c[j]);
        }
        w->c[i] = cmake(sum.re, sum.im);
    }
}

SITE_FN color su3_apply(const su3 *u, bool adjoint, const color *v)
{
    color w;
    apply_rows(&w, u->row, &u->row[2], adjoint, v);
    return w;
}

SITE_FN su3 su3_product(const su3 *a, bool a_adjoint, const su3 *b, bool b_adjoint)
{
    su3 product;
    UNROLLED (j, 3) {
        color column;
        UNROLLED (k, 3) column.c[k] = su3_entry(b, k, j, b_adjoint);
        column = su3_apply(a, a_adjoint, &column);
        UNROLLED (i, 3) ENTRY(product, i, j) = column.c[i];
    }
    return product;
}

/* a b, a† b and a b† */
SITE_CALL su3 su3_mul(const su3 *a, const su3 *b) { return su3_product(a, false, b, false); }
SITE_CALL su3 su3_adjoint_mul(const su3 *a, const su3 *b) { return su3_product(a, true, b, false); }
SITE_CALL su3 su3_mul_adjoint(const su3 *a, const su3 *b) { return su3_product(a, false, b, true); }

SITE_FN su3 su3_diagonal(cplx z)
{
    su3 u;
    UNROLLED (i, 3)
        UNROLLED (j, 3) ENTRY(u, i, j) = i == j ? z : czero();
    return u;
}

SITE_FN su3 su3_zero(void) { return su3_diagonal(czero()); }
SITE_FN su3 su3_identity(void) { return su3_diagonal(creal_part(splat(1))); }

SITE_FN su3 su3_adjoint(const su3 *u)
{
    su3 adjoint;
    UNROLLED (i, 3)
        UNROLLED (j, 3) ENTRY(adjoint, i, j) = su3_entry(u, i, j, true);
    return adjoint;
}

SITE_FN void su3_scale(su3 *u, real factor)
{
    UNROLLED (i, 3)
        UNROLLED (j, 3) ENTRY(*u, i, j) = cscale(factor, ENTRY(*u, i, j));
}

SITE_CALL void su3_turn(su3 *u, cplx phase)
{
    UNROLLED (i, 3)
        UNROLLED (j, 3) ENTRY(*u, i, j) = cmul(phase, ENTRY(*u, i, j));
}

/* sum += factor u */
SITE_FN void su3_add(su3 *sum, real factor, const su3 *u)
{
    UNROLLED (i, 3)
        UNROLLED (j, 3) ENTRY(*sum, i, j) = cfma_real(factor, ENTRY(*u, i, j), ENTRY(*sum, i, j));
}

/* sum += a b†, for two colour vectors. */
SITE_FN void su3_add_outer(su3 *sum, const cplx *a, const cplx *b)
{
    UNROLLED (i, 3)
        UNROLLED (j, 3) ENTRY(*sum, i, j) = cfma(a[i], cconj(b[j]), ENTRY(*sum, i, j));
}

SITE_FN cplx su3_trace(const su3 *u) { return cadd(cadd(ENTRY(*u, 0, 0), ENTRY(*u, 1, 1)), ENTRY(*u, 2, 2)); }

/* Re tr(a† b) */
SITE_FN real su3_overlap(const su3 *a, const su3 *b)
{
    return color_dot(&a->row[0], &b->row[0]).re + color_dot(&a->row[1], &b->row[1]).re +
           color_dot(&a->row[2], &b->row[2]).re;
}

SITE_FN color color_cross(const color *a, const color *b)
{
    color cross;
    UNROLLED (i, 3) {
        const int j = (i + 1) % 3, k = (i + 2) % 3;
        cross.c[i] = cfma(cneg(a->c[k]), b->c[j], cmul(a->c[j], b->c[k]));
    }
    return cross;
}

SITE_FN cplx su3_determinant(const su3 *u)
{
    const color minors = color_cross(&u->row[0], &u->row[1]);
    cplx determinant = czero();
    UNROLLED (i, 3) determinant = cfma(minors.c[i], ENTRY(*u, 2, i), determinant);
    return determinant;
}

/* The third row of an SU(3) matrix is the conjugate cross product of the first two. */
SITE_FN void third_row(color *third, const color *upper)
{
    const color cross = color_cross(&upper[0], &upper[1]);
    UNROLLED (i, 3) third->c[i] = cconj(cross.c[i]);
}

SITE_FN void su3_complete(su3 *u) { third_row(&u->row[2], u->row); }

/* (u - u†) / 2 */
SITE_FN su3 su3_antihermitian(const su3 *u)
{
    su3 a;
    UNROLLED (i, 3)
        UNROLLED (j, 3) ENTRY(a, i, j) = cscale(splat(0.5), csub(ENTRY(*u, i, j), su3_entry(u, i, j, true)));
    return a;
}

SITE_FN su3 su3_traceless_antihermitian(const su3 *u)
{
    su3 a = su3_antihermitian(u);
    const real mean = su3_trace(&a).im * splat(1.0 / 3);
    UNROLLED (i, 3) ENTRY(a, i, i).im -= mean;
    return a;
}

SITE_FN void color_normalise(color *v)
{
    const real factor = 1 / real_sqrt(color_dot(v, v).re);
    UNROLLED (i, 3) v->c[i] = cscale(factor, v->c[i]);
}

/* Brings u into SU(3) by Gram-Schmidt on its first two rows. */
SITE_CALL void su3_reunitarize(su3 *u)
{
    color_normalise(&u->row[0]);
    UNROLLED_ON_GPU (pass, 2) { /* twice, as the rows of a random matrix can be nearly parallel */
        const cplx overlap = cneg(color_dot(&u->row[0], &u->row[1]));
        UNROLLED (i, 3) ENTRY(*u, 1, i) = cfma(overlap, ENTRY(*u, 0, i), ENTRY(*u, 1, i));
    }
    color_normalise(&u->row[1]);
    su3_complete(u);
}
