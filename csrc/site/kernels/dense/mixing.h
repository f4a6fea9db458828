/* Small dense matrices that mix records: those of a site's items, or those of the sites along a line. */
#include "site/access.h"

#include DENSE_BACK_END

/* A group of `outputs` records is a combination of `terms` records. The factors are in the precision of the
 * fields, as [group][term][output], with a second such matrix for the upper half of a halved direction. */
typedef struct {
    lqcd_view out, source;
    const void *factors;
    lqcd_int terms, add; /* whether to add to `out` */
    int outputs;
    const int *places; /* only along a line: [group][the terms, then the outputs] */
    lqcd_int groups, mu;
} mixing;

typedef mixing slice_combinations_args, mix_along_args;

typedef struct {
    scalar re, im;
} __attribute__((aligned(2 * sizeof(scalar)))) factor;

typedef struct {
    const factor *factors[2];
    mask upper;
    const int *places; /* or none, for items */
    int mu, stride;
} mixing_group;

/* Member k of a group. A place counts along the line from x; past the end it goes on in the other half of the
 * block. An output of item -1 is padding. */
SITE_FN site member_site(const mixing *a, const mixing_group *group, bool on_line, site x, int k, bool output)
{
    if (!on_line) {
        x.item = output ? x.item * a->outputs + k : k;
        x.item = output && x.item >= a->out.items ? -1 : x.item;
        return x;
    }
    const int length = along(x.geometry->extent, group->mu),
              lane_bit = along(x.geometry->lane_bit, group->mu);
    int place = group->places[k + (output ? a->terms : 0)];
    if (output && place < 0) x.item = -1;
    if (!output && lane_bit && place >= length) place -= length, x.lane ^= lane_bit;
    x.index += group->mu ? place * group->stride : place >> 1;
    x.parity ^= place & 1;
    return x;
}

enum { WIDEST = 3, MOST_AT_ONCE = 8, MOST_TERMS = 256 };

/* Works on `width` of the records' numbers, from `number` on. */
SITE_FN void mix_numbers(int width, const mixing *a, const mixing_group *group, bool on_line, site x,
                         int number)
{
    const int terms = (int)a->terms, outputs = a->outputs;
    const int at_once = at_most(SUMS_IN_REGISTERS / width, PACKS_OPERANDS ? 4 : MOST_AT_ONCE);
    cplx panel[PACKS_OPERANDS ? MOST_TERMS : 1][WIDEST];
    for (int j = 0; PACKS_OPERANDS && j < terms; j++) {
        const site y = member_site(a, group, on_line, x, j, false);
        load_part((real *)panel[j], 2 * number, 2 * width, &a->source, y, y.item);
    }
    for (int first = 0; first < outputs; first += at_once) {
        cplx sums[MOST_AT_ONCE][WIDEST];
        UNROLLED (k, at_once)
            UNROLLED (n, width) sums[k][n] = czero();
        OVERLAPPED_LOADS
        for (int j = 0; j < terms; j++) {
            if (!PACKS_OPERANDS) {
                const site y = member_site(a, group, on_line, x, j, false);
                load_part((real *)*panel, 2 * number, 2 * width, &a->source, y, y.item);
            }
            UNROLLED (k, at_once) {
                const int entry = j * outputs + at_most(first + k, outputs - 1);
                const factor below = group->factors[0][entry], above = group->factors[1][entry];
                const cplx f = cmake(by_half(group->upper, below.re, above.re),
                                     by_half(group->upper, below.im, above.im));
                UNROLLED (n, width) sums[k][n] = cfma(f, panel[PACKS_OPERANDS ? j : 0][n], sums[k][n]);
            }
        }
        UNROLLED (k, at_once) {
            if (first + k >= outputs) continue;
            const site y = member_site(a, group, on_line, x, first + k, true);
            if (y.item < 0) continue;
            if (a->add) {
                cplx before[WIDEST];
                load_part((real *)before, 2 * number, 2 * width, &a->out, y, y.item);
                UNROLLED (n, width) sums[k][n] = cadd(sums[k][n], before[n]);
            }
            store_part(&a->out, y, y.item, (const real *)sums[k], 2 * number, 2 * width);
        }
    }
}

SITE_FN void mix(const mixing *a, int matrix, mixing_group group, bool on_line, site x)
{
    const size_t size = a->terms * a->outputs, halves = along(x.geometry->lane_bit, group.mu) ? 2 : 1;
    group.factors[0] = (const factor *)a->factors + matrix * halves * size;
    group.factors[1] = group.factors[0] + (halves - 1) * size;
    group.upper = in_upper_half(x, group.mu);
    const int count = a->source.reals / 2, whole = count - count % WIDEST;
    for (int number = 0; number < whole; number += WIDEST) mix_numbers(WIDEST, a, &group, on_line, x, number);
    for (int number = whole; number < count; number++) mix_numbers(1, a, &group, on_line, x, number);
}

/* The terms are the source's items. An item of the launch is a group of those of `out`, with a matrix for
 * each time slice. */
SITE_FN void slice_combinations(const slice_combinations_args *a, site x, real *sums)
{
    mixing_group group = {};
    group.mu = 3;
    mix(a, x.item * x.geometry->extent[3] + x.coordinate[3], group, false, x);
}

#define MIXING_MEMBERS TABLE(factors), INTEGER(terms), INTEGER(add), CONSTANT(outputs)

KERNEL(slice_combinations, TRAITS(.flops = 10000), OUT(out, ANY_SIZE, ITEMS(1)),
       IN(source, ANY_SIZE, ITEMS(1)), MIXING_MEMBERS)

/* The indices run as those of a sub-lattice that is `groups` long in direction mu. A line along x holds both
 * parities at each index, so there the launch's parity chooses half of the lines. */
SITE_FN void mix_along(const mix_along_args *a, site x, real *sums)
{
    const int *extent = x.geometry->extent, mu = (int)a->mu, groups = (int)a->groups;
    mixing_group group = {};
    group.mu = mu;
    group.stride = mu ? extent[0] / 2 * (mu > 1 ? extent[1] : 1) * (mu > 2 ? extent[2] : 1) : 1;
    const int within = x.index % group.stride, number = x.index / group.stride % groups;
    const int beyond = x.index / group.stride / groups;
    if (mu) {
        x.index = beyond * along(extent, mu) * group.stride + within;
    } else {
        x.index = (beyond + x.parity * (extent[1] * extent[2] * extent[3] / 2)) * (extent[0] / 2);
        box_point(x.coordinate, extent, x.index, LQCD_EVEN);
        x.parity = x.coordinate[0];
    }
    group.places = a->places + number * (a->terms + a->outputs);
    mix(a, number, group, true, x);
}

KERNEL(mix_along, TRAITS(.flops = 3000, .ranged = true), OUT(out, ANY_SIZE), IN(source, ANY_SIZE),
       MIXING_MEMBERS, TABLE(places), INTEGER(groups), INTEGER(mu))
