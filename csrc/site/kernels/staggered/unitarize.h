/* W = V (V† V)^(-1/2) and its derivative, from the singular value decomposition of V. */
#include "site/access.h"

#include "site/forces.h"

/* V = left† diag(values) right. */
typedef struct {
    su3 left, right;
    real values[3];
} decomposition;

/* (a, b) becomes (c a - conj(s) b, s a + c b). */
SITE_CALL void rotate_rows(color *a, color *b, real c, cplx s)
{
    UNROLLED (i, 3) {
        const cplx first = a->c[i], second = b->c[i];
        a->c[i] = cfma(cneg(cconj(s)), second, cscale(c, first));
        b->c[i] = cfma(s, first, cscale(c, second));
    }
}

/* Jacobi's method turns pairs of rows until all are orthogonal. It never forms V† V, so even the row of a
 * tiny singular value ends orthogonal to the others within its own rounding. */
SITE_FN void orthogonalise_rows(decomposition *d)
{
    enum { MOST_SWEEPS = 30 };
    bool turned = true;
    for (int sweep = 0; turned && sweep < MOST_SWEEPS; sweep++) {
        turned = false;
        UNROLLED_ON_GPU (i, 3) {
            const int j = (i + 1) % 3;
            color *a = &d->right.row[i], *b = &d->right.row[j];
            const real aa = color_dot(a, a).re, bb = color_dot(b, b).re;
            const cplx ab = color_dot(a, b);
            const mask skew = cnorm2(ab) > splat(2e-31) * aa * bb;
            if (!any_lane(skew)) continue;
            const real gap = splat(0.5) * (bb - aa), root = real_sqrt(gap * gap + cnorm2(ab));
            const cplx tangent = cscale(choose(skew, 1 / (gap + choose(gap < 0, -root, root)), splat(0)), ab);
            const real cosine = 1 / real_sqrt(1 + cnorm2(tangent));
            rotate_rows(a, b, cosine, cscale(cosine, tangent));
            rotate_rows(&d->left.row[i], &d->left.row[j], cosine, cscale(cosine, tangent));
            turned = true;
        }
    }
}

/* A V with a singular value of 0 has many decompositions. It gets that of a neighbour within rounding. */
SITE_CALL void decompose(decomposition *d, su3 v)
{
    enum { MOST_NUDGES = 4 };
    const real size = real_sqrt(su3_overlap(&v, &v)) + splat(1e-30);
    for (int nudges = 0; nudges <= MOST_NUDGES; nudges++) {
        d->left = su3_identity();
        d->right = v;
        orthogonalise_rows(d);
        real nudge = splat(0);
        UNROLLED (i, 3) {
            d->values[i] = real_sqrt(color_dot(&d->right.row[i], &d->right.row[i]).re);
            nudge = choose(d->values[i] < splat(1e-60) * size, splat(1e-15) * size, nudge);
        }
        if (!any_lane(nudge > 0)) break;
        UNROLLED (i, 3) ENTRY(v, i, i).re += nudge;
    }
    UNROLLED (i, 3) scale_numbers(3, d->right.row[i].c, 1 / d->values[i]);
}

typedef struct {
    lqcd_view out, source, gradient;
} unitarize_args;

/* W, or if given the `gradient` by W, that by V. */
SITE_FN void unitarize(const unitarize_args *a, site x, real *sums)
{
    decomposition d;
    decompose(&d, load_matrix_at(&a->source, &x, x.item));
    su3 result = d.right;
    if (is_present(a->gradient)) {
        result = load_matrix_at(&a->gradient, &x, x.item);
        result = su3_mul(&d.left, &result);
        result = su3_mul_adjoint(&result, &d.right);
        result = su3_antihermitian(&result);
        UNROLLED (i, 3)
            UNROLLED (j, 3)
                ENTRY(result, i, j) = cscale(2 / (d.values[i] + d.values[j]), ENTRY(result, i, j));
        result = su3_mul(&result, &d.right);
    }
    result = su3_adjoint_mul(&d.left, &result);
    store_matrix(a->out, x, x.item, &result);
}

KERNEL(unitarize, TRAITS(.flops = 3000, .in_double = true), OUT(out, REALS(18)), IN(source, REALS(18)),
       IN(gradient, REALS(18), OPTIONAL))
