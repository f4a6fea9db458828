/* Moving numbers into multigrid's layouts, and back. */
#include "site/access.h"

#include "site/blocks.h"

/* A row's scale lets the largest entry fill 16 bits. */
SITE_FN void coarse_pack(const coarse_pack_args *a, site x, real *sums)
{
    const lqcd_matrices *m = &a->matrices;
    const int number = (int)first_row(x, a->row_threads), at = number / m->rows, row = number % m->rows;
    const int length = a->source.length, half = m->rows / 2;
    const int first = share_of_row(x, a->row_threads) * LQCD_COLUMNS_AT_ONCE,
              step = a->row_threads * LQCD_COLUMNS_AT_ONCE;
    const float *re =
        coarse_number(&a->source, at, a->adjoint ? row % half * length + row / half * m->columns : row);
    const float *im = re + a->source.plane;
    const lqcd_int stride = a->adjoint ? 1 : length;
    float largest = 1e-25F;
    for (int k = first; k < m->columns; k += step) {
        UNROLLED (j, LQCD_COLUMNS_AT_ONCE) {
            const float real_size = fabsf(re[(k + j) * stride]), imaginary_size = fabsf(im[(k + j) * stride]);
            const float size = real_size > imaginary_size ? real_size : imaginary_size;
            largest = size > largest ? size : largest;
        }
    }
    largest = max_over_row_threads(largest, a->row_threads);
    const float up = 32766 / largest, up_imaginary = a->adjoint ? -up : up, offset = FIXED_ZERO + 0.5F;
    if (!first) *row_scale(m, at, a->point, row) = 1 / (up * 65536);
    int *words = row_words(m, at, a->point, row);
    for (int k = first; k < m->columns; k += step) {
        int group[LQCD_COLUMNS_AT_ONCE];
        UNROLLED (j, LQCD_COLUMNS_AT_ONCE) {
            /* The lower half will be read as part of the imaginary part, which allows for that. */
            const unsigned low = ((int)(re[(k + j) * stride] * up + offset) ^ FIXED_ZERO) & 0xffff;
            const unsigned high =
                (int)(im[(k + j) * stride] * up_imaginary - (float)low / 65536 + offset) ^ FIXED_ZERO;
            group[j] = (int)(high << 16 | low);
        }
        store_group(words + (lqcd_int)k * m->tile, m->tile, group);
    }
}

KERNEL(coarse_pack, TRAITS(.flops = 300, .ranged = true, .only_from_c = true), TABLE(source.data))

/* An index is a row, counted through all sites, and an item is a column. */
SITE_FN void coarse_local_term(const coarse_local_term_args *a, site x, real *sums)
{
    const int length = a->out.length, at = x.index / length, row = x.index % length, column = x.item;
    cplx z = creal_part(x.index % a->out.items == column);
    if (a->untwisted.data) {
        const int size = a->untwisted.length, flavour = row / size, i = row % size, j = column % size;
        const real unit = i == j, twist = (2 * i < size) == (flavour == 0) ? a->twist : -a->twist;
        z = flavour != column / size ? creal_part(-a->flip * unit)
                                     : cfma_real(a->scale, load_coarse(&a->untwisted, at, j * size + i),
                                                 cmake((1 - a->scale) * unit, twist * unit));
    }
    store_coarse(&a->out, at, column * length + row, z);
}

KERNEL(coarse_local_term, TRAITS(.flops = 4, .ranged = true, .only_from_c = true), TABLE(out.data))

typedef regroup_args regroup_coarse_args, regroup_spinors_args;

/* An index is a number of the blocks. */
SITE_FN void regroup_coarse(const regroup_args *a, site x, real *sums)
{
    const int slots = a->blocking.slots, block = x.index / a->blocks.length,
              place = x.index % a->blocks.length;
    const int member = a->blocking.members[block * slots + place % slots], number = place / slots;
    const int in_block = x.item * a->blocks.length + place, in_site = x.item * a->coarse.length + number;
    const bool kept = (a->chiralities >> (2 * number >= a->coarse.length)) & 1;
    if (!a->chiralities)
        store_coarse(&a->blocks, block, in_block,
                     member < 0 ? czero() : load_coarse(&a->coarse, member, in_site));
    else if (member >= 0)
        store_coarse(&a->coarse, member, in_site, kept ? load_coarse(&a->blocks, block, in_block) : czero());
}

KERNEL(regroup_coarse, TRAITS(.ranged = true, .only_from_c = true), TABLE(blocks.data))

SITE_FN int spinor_item(const regroup_args *a, int item)
{
    int column = item / a->group;
    for (int c = 0; c <= column && a->absent >> c; c++) column += (int)((a->absent >> c) & 1);
    return column * a->group + item % a->group;
}

/* An index is a slot of a block. */
SITE_FN void regroup_spinors(const regroup_args *a, site x, real *sums)
{
    const int item = spinor_item(a, x.item), member = a->blocking.members[x.index];
    const site y = member_site(x, member < 0 ? 0 : member);
    spinor psi = spinor_zero();
    if (!a->chiralities) {
        if (member >= 0) psi = load_spinor(a->spinors, y, item);
        store_in_block(&a->blocks, x.index, x.item, &psi);
    } else if (member >= 0) {
        load_from_block(&psi, &a->blocks, x.index, x.item);
        store_spinor(a->spinors, y, item, &psi);
    }
}

KERNEL(regroup_spinors, TRAITS(.ranged = true, .only_from_c = true), INOUT(spinors, SPINORS))
