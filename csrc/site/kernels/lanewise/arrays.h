/* Copies between fields and arrays of any order, which strides describe. Index 0 is the first site of
 * time slice `first_slice`. */
#include "site/access.h"

/* In bytes. A site's x counts as x / 2 and x % 2; its numbers form rows of `columns`. */
typedef struct {
    lqcd_int item, parity, t, z, y, x_half, x_odd, row, column, imaginary;
} array_strides;

typedef struct {
    lqcd_view field;
    char *array;
    array_strides strides;
    lqcd_int first_slice;
    int columns;
    int single; /* the array holds floats, not doubles */
    int paired; /* each real part is aligned, with its imaginary part right after it */
} read_array_args;

typedef read_array_args write_array_args;

typedef struct {
    double re, im;
} __attribute__((aligned(16))) double_pair;

typedef struct {
    float re, im;
} __attribute__((aligned(8))) float_pair;

/* Turns an index into a site, and returns where the array has that site. The lowest bits of the index
 * choose among a CPU's spatial lanes, which share their cache lines. */
SITE_FN char *array_site(const read_array_args *a, site *x)
{
    const lqcd_geometry *g = x->geometry;
    const int lane_bits = (g->lane_bit[0] != 0) + (g->lane_bit[1] != 0) + (g->lane_bit[2] != 0);
    int local[4], halves = x->index;
    box_point(local, g->extent, x->index >> lane_bits, x->parity + (int)a->first_slice);
    UNROLLED (mu, 3) {
        if (!g->lane_bit[mu]) continue;
        local[mu] += (halves & 1) * g->extent[mu];
        halves >>= 1;
    }
    char *place = a->array + x->item * a->strides.item + x->parity * a->strides.parity +
                  local[3] * a->strides.t + local[2] * a->strides.z + local[1] * a->strides.y +
                  (local[0] >> 1) * a->strides.x_half + (local[0] & 1) * a->strides.x_odd;
    local[3] += (int)a->first_slice;
    *x = site_at(*x, local);
    return place;
}

/* How a site's numbers lie in the array. Unlike the arguments, a copy cannot be aliased by the array. */
typedef struct {
    lqcd_int row, column, imaginary;
    int rows, columns, single, paired;
} site_layout;

SITE_FN site_layout layout_of(const read_array_args *a)
{
    const array_strides *s = &a->strides;
    const int rows = a->field.reals / 2 / a->columns;
    const site_layout at = {s->row, s->column, s->imaginary, rows, a->columns, a->single, a->paired};
    return at;
}

/* Whether a site's numbers lie together, by rows or by columns. */
SITE_FN bool is_run(site_layout at)
{
    const lqcd_int size = at.single ? sizeof(float_pair) : sizeof(double_pair);
    const bool by_rows = at.column == size && (at.rows == 1 || at.row == at.columns * size);
    return at.paired && (by_rows || (at.row == size && at.column == at.rows * size));
}

/* False only on a CPU, for an array that holds each site as a plain cplx[]. */
SITE_FN bool needs_repacking(const read_array_args *a)
{
    const lqcd_int size = sizeof(cplx);
    return could_be(!a->paired || a->single || a->strides.column != size ||
                    a->strides.row != a->columns * size);
}

SITE_FN cplx read_number(site_layout at, const char *place)
{
    const char *second = place + at.imaginary;
    if (at.paired && at.single) {
        const float_pair z = *(const float_pair *)place;
        return cmake(z.re, z.im);
    }
    if (at.paired) {
        const double_pair z = *(const double_pair *)place;
        return cmake(z.re, z.im);
    }
    if (at.single) return cmake(*(const float *)place, *(const float *)second);
    return cmake(*(const double *)place, *(const double *)second);
}

SITE_FN void write_number(site_layout at, char *place, cplx z)
{
    char *second = place + at.imaginary;
    const float_pair narrow = {(float)z.re, (float)z.im};
    const double_pair wide = {z.re, z.im};
    if (at.paired && at.single)
        *(float_pair *)place = narrow;
    else if (at.paired)
        *(double_pair *)place = wide;
    else if (at.single)
        *(float *)place = narrow.re, *(float *)second = narrow.im;
    else
        *(double *)place = z.re, *(double *)second = z.im;
}

#define ARRAY_MEMBERS                                                                                        \
    TABLE(array), INTEGER(strides), INTEGER(first_slice), CONSTANT(columns), CONSTANT(single),               \
        CONSTANT(paired)

/* The sum is 0, or NaN if some number is not finite in the field's precision. */
SITE_FN void read_array(const read_array_args *a, site x, real *sums)
{
    char *place = array_site(a, &x);
    if (!needs_repacking(a) && a->field.precision == LQCD_DOUBLE) {
        const cplx *numbers = (const cplx *)place;
        for (int i = 0; i < a->field.reals / 2; i++) sums[0] += 0 * numbers[i].re + 0 * numbers[i].im;
        store_numbers(a->field, x, x.item, numbers, a->field.reals / 2);
        return;
    }
    const site_layout at = layout_of(a);
    if (is_run(at)) place = open_run(place, at.rows * at.columns, at.single, true);
    cplx z[LQCD_MAX_REALS / 2];
    UNROLLED_ON_GPU (i, at.rows)
        UNROLLED_ON_GPU (j, at.columns) {
            const cplx number = read_number(at, place + i * at.row + j * at.column);
            if (a->field.precision == LQCD_DOUBLE)
                sums[0] += 0 * number.re + 0 * number.im;
            else
                sums[0] += 0 * (float)number.re + 0 * (float)number.im;
            z[i * at.columns + j] = number;
        }
    store_numbers(a->field, x, x.item, z, a->field.reals / 2);
}

KERNEL(read_array, TRAITS(.sums = 1, .ranged = true), OUT(field, ANY_SIZE), ARRAY_MEMBERS)

SITE_FN void write_array(const write_array_args *a, site x, real *sums)
{
    char *place = array_site(a, &x);
    if (!needs_repacking(a)) {
        load_numbers((cplx *)place, a->field.reals / 2, a->field, x, x.item);
        return;
    }
    const site_layout at = layout_of(a);
    cplx z[LQCD_MAX_REALS / 2];
    load_numbers(z, a->field.reals / 2, a->field, x, x.item);
    char *opened = is_run(at) ? open_run(place, at.rows * at.columns, at.single, false) : place;
    UNROLLED_ON_GPU (i, at.rows)
        UNROLLED_ON_GPU (j, at.columns)
            write_number(at, opened + i * at.row + j * at.column, z[i * at.columns + j]);
    close_run(place, opened, at.rows * at.columns, at.single);
}

KERNEL(write_array, TRAITS(.ranged = true), IN(field, ANY_SIZE), ARRAY_MEMBERS)
