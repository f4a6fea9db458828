/* Loads and stores for kernels whose lanes and threads are the rows of small matrices.
 *
 * Matrices are stored as [site][tile of rows][point][group of columns]. Within a group, a CPU finds the rows
 * of one column together, and a GPU the columns of one row. */
#pragma once

#include "site/coarse_args.h"
#include "site/complex.h"

/* Where the columns of a row start. They go on in groups, `tile` * LQCD_COLUMNS_AT_ONCE words apart. */
SITE_FN int *row_words(const lqcd_matrices *m, int at, int point, int row)
{
    const lqcd_int tile = (lqcd_int)at * (m->rows / m->tile) + row / m->tile;
    return m->words + (tile * m->points + point) * m->columns * m->tile +
           place_in_group(m->tile, row % m->tile, 0);
}

SITE_FN float *row_scale(const lqcd_matrices *m, int at, int point, int row)
{
    return m->scales + ((lqcd_int)at * m->points + point) * m->rows + row;
}

/* The real part of a site's number. The imaginary part lies `plane` further on. */
SITE_FN float *coarse_number(const lqcd_coarse *field, int at, int number)
{
    return field->data + (lqcd_int)at * 2 * field->plane + number;
}

SITE_FN cplx load_coarse(const lqcd_coarse *field, int at, int number)
{
    const float *re = coarse_number(field, at, number);
    return cmake(load_rows(re), load_rows(re + field->plane));
}

SITE_FN void store_coarse(const lqcd_coarse *field, int at, int number, cplx z)
{
    float *re = coarse_number(field, at, number);
    store_rows(re, z.re);
    store_rows(re + field->plane, z.im);
}

/* The numbers of the first item that a row acts on at a point of the stencil, or NULL for none. */
SITE_FN const float *source_of(const coarse_multiply_args *a, int at, int point, int row)
{
    const lqcd_matrices *m = &a->matrices;
    const int from = m->sources ? m->sources[(lqcd_int)at * m->points + point] : at;
    const int offset = m->chiral && 2 * row >= m->rows ? m->columns : 0;
    if (from < 0) return 0;
    return from < a->in.sites ? coarse_number(&a->in, from, offset)
                              : a->halo + (lqcd_int)(from - a->in.sites) * 2 * a->in.plane + offset;
}
