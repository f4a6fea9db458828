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
} conjugate_args;

SITE_FN void conjugate(const conjugate_args *a, site x, real *sums)
{
    store_scalar(a->out, x, x.item, cconj(load_scalar(a->source, x, x.item)));
}

KERNEL(conjugate, TRAITS(.flops = 1), OUT(out, SCALARS), IN(source, SCALARS))

typedef conjugate_args diagonal_spinors_args;

/* Item i gets the scalar in its component i = 3 * spin + colour, and zero in the others. */
SITE_FN void diagonal_spinors(const diagonal_spinors_args *a, site x, real *sums)
{
    const cplx value = load_scalar(a->source, x, 0);
    spinor psi;
    UNROLLED_ON_GPU (i, 12) COMPONENT(psi, i) = i == x.item ? value : czero();
    store_spinor(a->out, x, x.item, &psi);
}

KERNEL(diagonal_spinors, TRAITS(.flops = 0), OUT(out, SPINORS), IN(source, SCALARS))
