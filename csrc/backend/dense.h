/* The interface of dense algebra, which cpu/dense.h and cuda/dense.cuh fill in. Its fields are stored in the
 * precision of `real`. A back end supplies
 *
 *     load_part(), store_part()   some of a record's reals
 *     by_half()                   one of two numbers, by the half of the block that a site lies in
 *     sum_overlaps()              a block of a matrix of inner products, by TASK_THREADS indices together
 *     SUMS_IN_REGISTERS           how many complex sums an index can work on
 *     PACKS_OPERANDS              whether what is read repeatedly should first be copied side by side */
#pragma once

#include "backend/sites.h"

/* sums[t][i][j] = <left_i, right_j> over the indices from `first` to `last` of one parity, which are
 * multiples of 4 within one time slice of a sub-lattice. The block has `rows` items i and `columns` items j
 * from the first ones on, as far as the fields have them. */
typedef struct {
    int first_row, first_column, rows, columns;
    int t, first, last;
    lqcd_complex *sums;
} overlap_task;

SITE_FN int at_most(int value, int limit) { return value < limit ? value : limit; }

SITE_FN lqcd_complex *overlap_at(const overlap_task *task, const lqcd_view *left, const lqcd_view *right,
                                 int t, int row, int column)
{
    return task->sums + ((size_t)t * left->items + task->first_row + row) * right->items +
           task->first_column + column;
}
