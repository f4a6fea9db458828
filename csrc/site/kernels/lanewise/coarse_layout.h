/* Moving numbers into multigrid's layouts, and back. */
#include "site/access.h"

#include "site/rows.h"

/* An index is a row, counted through all sites. Its scale lets the largest entry fill 16 bits. */
SITE_FN void coarse_pack(const coarse_pack_args *a, site x, real *sums)
{
    const lqcd_matrices *m = &a->matrices;
    const int at = x.index / m->rows, row = x.index % m->rows, length = a->source.length, half = m->rows / 2;
    const float *re =
        coarse_number(&a->source, at, a->adjoint ? row % half * length + row / half * m->columns : row);
    const float *im = re + a->source.plane;
    const lqcd_int stride = a->adjoint ? 1 : length;
    float largest = 1e-25F;
    for (int k = 0; k < m->columns; k++) {
        const float size =
            fabsf(re[k * stride]) > fabsf(im[k * stride]) ? fabsf(re[k * stride]) : fabsf(im[k * stride]);
        largest = size > largest ? size : largest;
    }
    const float up = 32766 / largest, up_imaginary = a->adjoint ? -up : up, offset = FIXED_ZERO + 0.5F;
    *row_scale(m, at, a->point, row) = 1 / (up * 65536);
    int *words = row_words(m, at, a->point, row);
    for (int k = 0; k < m->columns; k += LQCD_COLUMNS_AT_ONCE) {
        UNROLLED (j, LQCD_COLUMNS_AT_ONCE) {
            /* The lower half will be read as part of the imaginary part, which allows for that. */
            const unsigned low = ((int)(re[(k + j) * stride] * up + offset) ^ FIXED_ZERO) & 0xffff;
            const unsigned high =
                (int)(im[(k + j) * stride] * up_imaginary - (float)low / 65536 + offset) ^ FIXED_ZERO;
            words[(lqcd_int)k * m->tile + place_in_group(m->tile, 0, j)] = (int)(high << 16 | low);
        }
    }
}

KERNEL(coarse_pack, TRAITS(.flops = 300, .ranged = true, .only_from_c = true), TABLE(source.data))

typedef regroup_args regroup_coarse_args, regroup_spinors_args;

SITE_FN bool keeps(const regroup_args *a, int chirality) { return (a->chiralities >> chirality) & 1; }

/* An index is a number of the blocks. */
SITE_FN void regroup_coarse(const regroup_args *a, site x, real *sums)
{
    const int half = a->coarse.length / 2, slots = a->blocking.slots, run = x.index / half;
    const int block = run / (2 * slots), chirality = run / slots % 2;
    const int member = a->blocking.members[block * slots + run % slots];
    const int in_block = x.item * a->blocks.length + x.index % a->blocks.length;
    const int in_site = x.item * a->coarse.length + chirality * half + x.index % half;
    if (!a->chiralities)
        store_coarse(&a->blocks, block, in_block,
                     member < 0 ? czero() : load_coarse(&a->coarse, member, in_site));
    else if (member >= 0)
        store_coarse(&a->coarse, member, in_site,
                     keeps(a, chirality) ? load_coarse(&a->blocks, block, in_block) : czero());
}

KERNEL(regroup_coarse, TRAITS(.ranged = true, .only_from_c = true), TABLE(blocks.data))

SITE_FN int spinor_item(const regroup_args *a, int item)
{
    int column = item / a->group;
    for (int c = 0; c <= column && a->absent >> c; c++) column += (int)((a->absent >> c) & 1);
    return column * a->group + item % a->group;
}

/* An index is a slot of a block. Members are sites in the lexicographic order of the rank's block. */
SITE_FN void regroup_spinors(const regroup_args *a, site x, real *sums)
{
    const int slots = a->blocking.slots, block = x.index / slots, item = spinor_item(a, x.item);
    const int first = x.item * a->blocks.length + x.index % slots * 6, member = a->blocking.members[x.index];
    int local[4];
    unsigned rest = member < 0 ? 0 : member;
    UNROLLED (mu, 4) local[mu] = (int)(rest % local_extent(x, mu)), rest /= local_extent(x, mu);
    const site y = site_at(x, local);
    spinor psi = spinor_zero();
    if (!a->chiralities) {
        if (member >= 0) psi = load_spinor(a->spinors, y, item);
        UNROLLED (i, 12)
            store_coarse(&a->blocks, block, first + i / 6 * 6 * slots + i % 6, COMPONENT(psi, i));
    } else if (member >= 0) {
        UNROLLED (i, 12)
            if (keeps(a, i / 6))
                COMPONENT(psi, i) = load_coarse(&a->blocks, block, first + i / 6 * 6 * slots + i % 6);
        store_spinor(a->spinors, y, item, &psi);
    }
}

KERNEL(regroup_spinors, TRAITS(.ranged = true, .only_from_c = true), INOUT(spinors, SPINORS))
