/* Fields of one complex number a site. */
#include "site/access.h"

typedef struct {
    lqcd_view out, factor, source;
} scale_sites_args;

SITE_FN void scale_record(int count, const scale_sites_args *a, site x)
{
    const cplx factor = load_scalar(a->factor, x, x.item);
    cplx z[MAX_NUMBERS];
    load_numbers(z, count, a->source, x, x.item);
    UNROLLED_ON_GPU (i, count) z[i] = cmul(factor, z[i]);
    store_numbers(a->out, x, x.item, z, count);
}

/* Multiplies any record by its site's factor. */
SITE_FN void scale_sites(const scale_sites_args *a, site x, real *sums)
{
    WITH_SIZE_OF(a->source, scale_record, a, x);
}

KERNEL(scale_sites, TRAITS(.flops = 72), OUT(out, ANY_SIZE), IN(factor, SCALARS), IN(source, ANY_SIZE))

typedef struct {
    lqcd_view out, source;
} diagonal_args;

/* Item i gets the scalar in its component i, such as 3 * spin + colour, and zero in the others. */
SITE_FN void diagonal(const diagonal_args *a, site x, real *sums)
{
    const cplx value = load_scalar(a->source, x, 0);
    cplx z[MAX_NUMBERS];
    UNROLLED_ON_GPU (i, a->out.reals / 2) z[i] = i == x.item ? value : czero();
    store_numbers(a->out, x, x.item, z, a->out.reals / 2);
}

KERNEL(diagonal, TRAITS(.flops = 0), OUT(out, ANY_SIZE), IN(source, SCALARS))

typedef struct {
    lqcd_view out, left, right;
} inner_args;

SITE_FN void inner(const inner_args *a, site x, real *sums)
{
    const int count = a->left.reals / 2;
    cplx left[MAX_NUMBERS], right[MAX_NUMBERS], sum = czero();
    load_numbers(left, count, a->left, x, x.item);
    load_numbers(right, count, a->right, x, x.item);
    UNROLLED_ON_GPU (i, count) sum = cfma(cconj(left[i]), right[i], sum);
    store_scalar(a->out, x, x.item, sum);
}

KERNEL(inner, TRAITS(.flops = 96), OUT(out, SCALARS), IN(left, ANY_SIZE), IN(right, ANY_SIZE))
