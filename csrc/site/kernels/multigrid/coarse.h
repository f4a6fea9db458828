/* Multigrid's kernels. One product serves hops, local terms, restriction and prolongation. */
#include "site/access.h"

#include "site/coarse_tiles.h"
#include "site/rows.h"

/* Adds one point's product to each item's total. Only every `step`th group of columns is taken, from `first`.
 */
SITE_FN void add_row_products(cplx *totals, int together, int items, const lqcd_matrices *m, const int *words,
                              real scale, const float *source, int plane, int first, int step)
{
    cplx sums[LQCD_ITEMS_AT_ONCE]; /* for a single item they take the columns in turn, to overlap latencies */
    UNROLLED (i, LQCD_ITEMS_AT_ONCE) sums[i] = czero();
    OVERLAPPED_LOADS
    for (int k = first * LQCD_COLUMNS_AT_ONCE; k < m->columns; k += step * LQCD_COLUMNS_AT_ONCE) {
        real entries[LQCD_COLUMNS_AT_ONCE][2];
        load_entries(entries, words + (lqcd_int)k * m->tile);
        UNROLLED (i, LQCD_ITEMS_AT_ONCE) {
            if (i >= together) break;
            const float *numbers = source + (lqcd_int)(i < items ? i : 0) * (m->columns << m->chiral) + k;
            real re[LQCD_COLUMNS_AT_ONCE], im[LQCD_COLUMNS_AT_ONCE];
            load_group(re, numbers);
            load_group(im, numbers + plane);
            UNROLLED (j, LQCD_COLUMNS_AT_ONCE) {
                cplx *sum = &sums[together == 1 ? j : i];
                *sum = cfma(cmake(entries[j][0], entries[j][1]), cmake(re[j], im[j]), *sum);
            }
        }
    }
    UNROLLED (i, LQCD_ITEMS_AT_ONCE) {
        cplx *total = &totals[together == 1 ? 0 : i];
        *total = cfma_real(scale, sums[i], *total);
    }
}

SITE_FN void multiply_rows(const coarse_multiply_args *a, site x, int together)
{
    const lqcd_matrices *m = &a->matrices;
    const unsigned number = first_row(x, a->row_threads);
    const int at = (int)(number / m->rows), row = (int)(number % m->rows), item = x.item * together;
    const int offset = item * (m->columns << m->chiral);
    /* Threads share a row by points, which for a hop are the directions, or else by columns. */
    const int share = share_of_row(x, a->row_threads);
    const bool by_points = m->points % a->row_threads == 0;
    cplx totals[LQCD_ITEMS_AT_ONCE];
    UNROLLED (i, LQCD_ITEMS_AT_ONCE) totals[i] = czero();
    for (int point = by_points ? share : 0; point < m->points; point += by_points ? a->row_threads : 1) {
        const float *source = source_of(a, at, point, row);
        if (!source) continue;
        add_row_products(totals, together, a->items - item, m, row_words(m, at, point, row),
                         load_rows(row_scale(m, at, point, row)), source + offset, a->in.plane,
                         by_points ? 0 : share, by_points ? 1 : a->row_threads);
    }
    UNROLLED (i, LQCD_ITEMS_AT_ONCE) {
        if (i >= together) break;
        const cplx total = cmake(sum_over_row_threads(totals[i].re, a->row_threads),
                                 sum_over_row_threads(totals[i].im, a->row_threads));
        if (share || item + i >= a->items) continue;
        const int place = (item + i) * m->rows + row;
        const cplx y = a->y.data ? cscale(splat(a->y_factor), load_coarse(&a->y, at, place)) : czero();
        store_coarse(&a->out, at, place, cfma_real(splat(a->factor), total, y));
    }
}

SITE_FN void coarse_multiply(const coarse_multiply_args *a, site x, real *sums)
{
#ifdef TENSOR_CORES
    if (a->row_tiles) return multiply_tiles(a, x, a->row_tiles, a->together / LQCD_TENSOR_TILE);
#endif
    if (a->together == 1)
        multiply_rows(a, x, 1);
    else
        multiply_rows(a, x, LQCD_ITEMS_AT_ONCE);
}

KERNEL(coarse_multiply, TRAITS(.flops = 3000, .ranged = true, .tuned = true, .only_from_c = true),
       CONSTANT(together), CONSTANT(row_threads), CONSTANT(row_tiles))

typedef coarse_basis_args coarse_overlaps_args, coarse_combine_args;

/* Item j items + c sums <basis j, v> for v's item c. An index takes LQCD_SITES_A_SUM sites. */
SITE_FN void coarse_overlaps(const coarse_basis_args *a, site x, real *sums)
{
    const lqcd_coarse *v = &a->v;
    const int j = x.item / v->items, first = (int)(first_row(x, 1) / v->length) * LQCD_SITES_A_SUM;
    const int place = x.item % v->items * v->length + (int)(first_row(x, 1) % v->length);
    cplx sum = czero();
    OVERLAPPED_LOADS
    for (int at = first; at < (first + LQCD_SITES_A_SUM < v->sites ? first + LQCD_SITES_A_SUM : v->sites);
         at++)
        sum = cfma(cconj(load_coarse(&a->basis, j * v->sites + at, place)), load_coarse(v, at, place), sum);
    sums[0] = sum.re;
    sums[1] = sum.im;
}

KERNEL(coarse_overlaps, TRAITS(.flops = 64, .sums = 2, .ranged = true, .only_from_c = true), TABLE(v.data))

/* out = (v + factor sum_j weights_j basis_j) / sqrt(norms2), and the sum is its squared norm. An absent v is
 * 0, absent weights and norms2 are 1, and a norm of 0 gives 0. */
SITE_FN void coarse_combine(const coarse_basis_args *a, site x, real *sums)
{
    const lqcd_coarse *out = &a->out;
    const int at = (int)(first_row(x, 1) / out->length);
    const int place = x.item * out->length + (int)(first_row(x, 1) % out->length);
    const lqcd_complex one = {1, 0};
    cplx sum = czero();
    OVERLAPPED_LOADS
    for (int j = 0; j < a->count; j++)
        sum = cfma(complex_of(a->weights ? a->weights[j * out->items + x.item] : one),
                   load_coarse(&a->basis, j * out->sites + at, place), sum);
    sum = cfma_real(splat(a->factor), sum, a->v.data ? load_coarse(&a->v, at, place) : czero());
    if (a->norms2) sum = cscale(splat(a->norms2[x.item] > 0 ? 1 / sqrt(a->norms2[x.item]) : 0), sum);
    store_coarse(out, at, place, sum);
    sums[0] = cnorm2(sum);
}

KERNEL(coarse_combine, TRAITS(.flops = 100, .sums = 1, .ranged = true, .only_from_c = true), TABLE(out.data))
