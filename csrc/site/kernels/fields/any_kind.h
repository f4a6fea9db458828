/* Kernels that treat a field of any kind as so many complex numbers a site. */
#include "site/access.h"

#include "site/boundary.h"
#include "site/field_args.h"

SITE_FN void copy_site(lqcd_view out, site to, lqcd_view in, site from)
{
    real values[LQCD_MAX_REALS];
    load_reals(values, in.reals, in, from, from.item);
    store_reals(out, to, to.item, values, in.reals);
}

SITE_FN void copy(const copy_args *a, site x, real *sums) { copy_site(a->out, x, a->source, x); }

KERNEL(copy, TRAITS(.flops = 0, .items_apart = true), OUT(out, ANY_SIZE), IN(source, ANY_SIZE))

/* Fills both ghost zones of one direction as if the block were periodic. */
SITE_FN void fill_ghosts(const fill_ghosts_args *a, site x, real *sums)
{
    const int mu = (int)a->mu, size = along(x.geometry->zone_size, mu), side = x.index >= size;
    site original;
    if (zone_site(&x, &original, mu, side, x.index - side * size)) copy_site(a->field, x, a->field, original);
}

KERNEL(fill_ghosts, TRAITS(.ranged = true, .only_from_c = true), INOUT(field, ANY_SIZE))

SITE_FN void combine(const combine_args *a, site x, real *sums)
{
    const int count = a->x.reals / 2;
    cplx z[MAX_NUMBERS], y[MAX_NUMBERS];
    load_numbers(z, count, a->x, x, x.item);
    UNROLLED_ON_GPU (i, count) z[i] = cmul(complex_of(a->a), z[i]);
    if (is_present(a->y)) {
        load_numbers(y, count, a->y, x, x.item);
        UNROLLED_ON_GPU (i, count) z[i] = cfma(complex_of(a->b), y[i], z[i]);
    }
    store_numbers(a->out, x, x.item, z, count);
}

KERNEL(combine, TRAITS(.flops = 168, .items_apart = true), OUT(out, ANY_SIZE), IN(x, ANY_SIZE),
       IN(y, ANY_SIZE, OPTIONAL), NUMBER(a), NUMBER(b))

SITE_FN void products(const products_args *a, site x, real *sums)
{
    const int count = a->x.reals / 2;
    cplx left[MAX_NUMBERS], right[MAX_NUMBERS];
    load_numbers(left, count, a->x, x, x.item);
    load_numbers(right, count, a->y, x, x.item);
    UNROLLED_ON_GPU (i, count) add_products(sums, left[i], right[i]);
}

KERNEL(products, TRAITS(.flops = 144, .sums = 3, .in_double = true, .items_apart = true), IN(x, ANY_SIZE),
       IN(y, ANY_SIZE))

typedef struct {
    lqcd_view source;
} largest_args;

/* The largest stored real, or NaN if there is one. */
SITE_FN void largest(const largest_args *a, site x, real *maxima)
{
    real values[LQCD_MAX_REALS];
    load_reals(values, a->source.reals, a->source, x, x.item);
    UNROLLED_ON_GPU (i, a->source.reals) maxima[0] = real_max(maxima[0], real_abs(values[i]));
}

KERNEL(largest, TRAITS(.flops = 18, .sums = 1, .maxima = true), IN(source, ANY_SIZE))

typedef largest_args count_nonzero_args;

/* The stored reals that are not 0, subnormal ones included. */
SITE_FN void count_nonzero(const count_nonzero_args *a, site x, real *sums)
{
    real values[LQCD_MAX_REALS];
    load_reals(values, a->source.reals, a->source, x, x.item);
    UNROLLED_ON_GPU (i, a->source.reals) sums[0] += choose(is_nonzero(values[i]), splat(1), splat(0));
}

KERNEL(count_nonzero, TRAITS(.flops = 24, .sums = 1), IN(source, ANY_SIZE))

typedef struct {
    lqcd_view out, source;
    lqcd_int mu, steps;
    lqcd_edges boundary;
} shift_args;

/* out(x) = source(x + steps mu). No more steps than a sub-lattice is long, and a launch with more than one
 * must ask for ghosts that deep. */
SITE_FN void shift(const shift_args *a, site x, real *sums)
{
    const int count = a->source.reals / 2, mu = (int)a->mu, steps = (int)a->steps, step = steps > 0 ? 1 : -1;
    const bool leaves =
        (unsigned)(along(x.coordinate, mu) + steps) >= (unsigned)along(x.geometry->extent, mu);
    const cplx phase = edge_phase(&a->boundary, x, mu, step, leaves);
    site y = x;
    for (int i = 0; i < steps * step; i++) y = stepped(y, mu, step, !is_split(x, mu));
    cplx z[MAX_NUMBERS];
    load_numbers(z, count, a->source, located(y), x.item);
    UNROLLED_ON_GPU (i, count) z[i] = cmul(phase, z[i]);
    store_numbers(a->out, x, x.item, z, count);
}

KERNEL(shift, TRAITS(.flops = 72, .depth = 1, .items_apart = true), OUT(out, ANY_SIZE),
       STENCIL(source, ANY_SIZE), INTEGER(mu), INTEGER(steps), EDGES(boundary))

typedef struct {
    lqcd_view out;
    const lqcd_complex *numbers;
} fill_args;

/* The same numbers at every site. */
SITE_FN void fill(const fill_args *a, site x, real *sums)
{
    cplx z[MAX_NUMBERS];
    UNROLLED_ON_GPU (i, a->out.reals / 2) z[i] = complex_of(a->numbers[i]);
    store_numbers(a->out, x, x.item, z, a->out.reals / 2);
}

KERNEL(fill, TRAITS(.flops = 0), OUT(out, ANY_SIZE), TABLE(numbers))

typedef copy_args conjugate_args;

SITE_FN void conjugate(const conjugate_args *a, site x, real *sums)
{
    const int count = a->source.reals / 2;
    cplx z[MAX_NUMBERS];
    load_numbers(z, count, a->source, x, x.item);
    UNROLLED_ON_GPU (i, count) z[i] = cconj(z[i]);
    store_numbers(a->out, x, x.item, z, count);
}

KERNEL(conjugate, TRAITS(.flops = 12, .items_apart = true), OUT(out, ANY_SIZE), IN(source, ANY_SIZE))

typedef struct {
    lqcd_complex weight;
    lqcd_int item;
} weighted_item;

typedef struct {
    lqcd_view out, source;
    const weighted_item *table; /* [item of out][term] */
    lqcd_int terms;
} mix_items_args;

/* Each item of `out` is a sum of multiples of the source's items. */
SITE_FN void mix_items(const mix_items_args *a, site x, real *sums)
{
    const int count = a->source.reals / 2;
    const weighted_item *terms = a->table + x.item * a->terms;
    cplx sum[MAX_NUMBERS], z[MAX_NUMBERS];
    zero_numbers(count, sum);
    for (int k = 0; k < a->terms; k++) {
        load_numbers(z, count, a->source, x, (int)terms[k].item);
        add_multiple(count, sum, complex_of(terms[k].weight), z);
    }
    store_numbers(a->out, x, x.item, sum, count);
}

KERNEL(mix_items, TRAITS(.flops = 96), OUT(out, ANY_SIZE), IN(source, ANY_SIZE, ITEMS(1)), TABLE(table),
       INTEGER(terms))
