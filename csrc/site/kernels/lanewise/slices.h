/* Work by time slice. An index runs over one parity of a slice, and an item is (batch member, t). */
#include "site/access.h"

#include "site/codes.h"

/* The site that x stands for, with its batch member as the item. */
SITE_FN site site_in_slice(site x)
{
    const int extent[4] = {local_extent(x, 0), local_extent(x, 1), local_extent(x, 2), local_extent(x, 3)};
    const int t = x.item % extent[3];
    int local[4];
    box_point(local, extent, x.index, x.parity + t);
    local[3] = t;
    x.item /= extent[3];
    return site_at(x, local);
}

typedef struct {
    lqcd_view source;
} slice_sums_args;

/* The sums are those of the first number, real and imaginary, and of |z|^2 over all numbers. */
SITE_FN void slice_sums(const slice_sums_args *a, site x, real *sums)
{
    const site y = site_in_slice(x);
    cplx z[MAX_NUMBERS];
    load_numbers(z, a->source.reals / 2, a->source, y, y.item);
    sums[0] = z[0].re;
    sums[1] = z[0].im;
    UNROLLED_ON_GPU (i, a->source.reals / 2) sums[2] += cnorm2(z[i]);
}

KERNEL(slice_sums, TRAITS(.flops = 48, .sums = 3, .ranged = true), IN(source, ANY_SIZE, ITEMS(1)))

typedef slice_sums_args slice_norms_args;

/* The sum of |z|^2, and the same for magnified numbers, which may overflow. */
SITE_FN void slice_norms(const slice_norms_args *a, site x, real *sums)
{
    const site y = site_in_slice(x);
    const real magnification = ldexp(1.0, LQCD_MAGNIFICATION_BITS);
    cplx z[MAX_NUMBERS];
    load_numbers(z, a->source.reals / 2, a->source, y, y.item);
    UNROLLED_ON_GPU (i, a->source.reals / 2) {
        sums[0] += cnorm2(z[i]);
        sums[1] += cnorm2(cscale(magnification, z[i]));
    }
}

KERNEL(slice_norms, TRAITS(.flops = 120, .sums = 2, .ranged = true), IN(source, ANY_SIZE, ITEMS(1)))

typedef struct {
    lqcd_view field;
    const double *factors; /* for each item */
} scale_slices_args;

SITE_FN void scale_slices(const scale_slices_args *a, site x, real *sums)
{
    const site y = site_in_slice(x);
    const int count = a->field.reals / 2;
    cplx z[MAX_NUMBERS];
    load_numbers(z, count, a->field, y, y.item);
    UNROLLED_ON_GPU (i, count) z[i] = cscale(a->factors[x.item], z[i]);
    store_numbers(a->field, y, y.item, z, count);
}

KERNEL(scale_slices, TRAITS(.flops = 24, .ranged = true), INOUT(field, ANY_SIZE, ITEMS(1)), TABLE(factors))

typedef struct {
    double *out;            /* [entry][t], of complex numbers */
    const double *partials; /* [share][t][entry] */
    lqcd_int shares, entries;
} add_shares_args;

/* The second stage of slice_overlaps. An index is (t, entry). */
SITE_FN void add_shares(const add_shares_args *a, site x, real *sums)
{
    const size_t slices = local_extent(x, 3), place = x.index % a->entries * slices + x.index / a->entries;
    cplx sum = czero();
    for (int share = 0; share < a->shares; share++)
        sum = cadd(sum, ((const cplx *)a->partials)[share * slices * a->entries + x.index]);
    ((cplx *)a->out)[place] = sum;
}

KERNEL(add_shares, TRAITS(.ranged = true), TABLE(out), TABLE(partials), INTEGER(shares), INTEGER(entries))
