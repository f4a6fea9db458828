/* Sums over time slices. An index runs over one parity of a slice, and an item is (batch member, t). */

typedef struct {
    lqcd_view source;
} slice_sums_args;

/* The sums are those of the first number, real and imaginary, and of |z|^2 over all numbers. */
SITE_FN void slice_sums(const slice_sums_args *a, site x, real *sums)
{
    const int extent[4] = {local_extent(x, 0), local_extent(x, 1), local_extent(x, 2), local_extent(x, 3)};
    const int t = x.item % extent[3], count = a->source.reals / 2;
    int local[4];
    box_point(local, extent, x.index, x.parity + t);
    local[3] = t;
    cplx z[LQCD_MAX_REALS / 2];
    load_numbers(z, count, a->source, site_at(x, local), x.item / extent[3]);
    sums[0] = z[0].re;
    sums[1] = z[0].im;
    UNROLLED_ON_GPU (i, count) sums[2] += cnorm2(z[i]);
}

KERNEL(slice_sums, TRAITS(.flops = 48, .sums = 3, .ranged = true), IN(source))
