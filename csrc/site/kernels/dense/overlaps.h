/* The inner products of two batches of vectors on each time slice. */
#include "site/access.h"

#include DENSE_BACK_END

typedef struct {
    lqcd_view left, right;
    void *partials; /* lqcd_complex [share][parity][t][left item][right item] */
    lqcd_int shares, parities;
    int rows, columns;
} slice_overlaps_args;

/* A task is a block of `rows` by `columns` products, over one of the `shares` of a slice. Blocks count
 * fastest, so that the tasks that read the same sites run together. */
SITE_FN void slice_overlaps(const slice_overlaps_args *a, site x, real *sums)
{
    const int *extent = x.geometry->extent;
    const int row_blocks = (a->left.items + a->rows - 1) / a->rows;
    const int column_blocks = (a->right.items + a->columns - 1) / a->columns;
    const int number = x.index / TASK_THREADS, block = number % (row_blocks * column_blocks);
    const int piece = number / (row_blocks * column_blocks), shares = (int)a->shares;
    const int share = piece % shares, t = piece / shares;
    const lqcd_int quads = extent[0] * extent[1] * extent[2] / 8; /* runs of 4 indices in a slice */
    const size_t partial = share * a->parities + (a->parities > 1 ? x.parity : 0);
    const overlap_task task = {block / column_blocks * a->rows,
                               block % column_blocks * a->columns,
                               a->rows,
                               a->columns,
                               t,
                               4 * (int)(quads * t + quads * share / shares),
                               4 * (int)(quads * t + quads * (share + 1) / shares),
                               (lqcd_complex *)a->partials +
                                   partial * local_extent(x, 3) * a->left.items * a->right.items};
    sum_overlaps(&task, &a->left, &a->right, x);
}

KERNEL(slice_overlaps, TRAITS(.flops = 1000000, .ranged = true), IN(left, ANY_SIZE, ITEMS(1)),
       IN(right, ANY_SIZE, ITEMS(1)), TABLE(partials), INTEGER(shares), INTEGER(parities), CONSTANT(rows),
       CONSTANT(columns))
