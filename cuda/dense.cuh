/* Dense algebra on a GPU: see backend/dense.h. A warp sums overlaps on the tensor cores, always in double. */
#pragma once

#include "backend/dense.h"

enum { TASK_THREADS = LQCD_WARP, SUMS_IN_REGISTERS = 24, PACKS_OPERANDS = false };

#if REAL_BYTES == 8
typedef double2 stored_number;
#else
typedef float2 stored_number;
#endif

/* Two floats share their piece with two more, unless they are the last of an odd count. */
SITE_FN stored_number *number_at(const lqcd_view *field, site x, int item, int number)
{
    const int words = field->reals * REAL_BYTES / 4, word = number * REAL_BYTES / 2;
    char *tile = tile_of(*field, x, item, words);
    if (words % 4 && word == words - 2) return piece_of<stored_number>(tile, x, word);
    return (stored_number *)piece_of<uint4>(tile, x, word & ~3) + word % 4 / 2;
}

SITE_FN void load_part(real *values, int first, int count, const lqcd_view *field, site x, int item)
{
    UNROLLED (i, count / 2) {
        const stored_number z = *number_at(field, x, item, first / 2 + i);
        values[2 * i] = z.x, values[2 * i + 1] = z.y;
    }
}

SITE_FN void store_part(const lqcd_view *field, site x, int item, const real *values, int first, int count)
{
    UNROLLED (i, count / 2) *number_at(field, x, item, first / 2 + i) = {values[2 * i], values[2 * i + 1]};
}

SITE_FN mask in_upper_half(site, int) { return false; }
SITE_FN real by_half(mask, scalar below, scalar) { return below; }

/* Thread 4 i + k of a warp has entry (i, k) of the 8x4 matrices a and b, and entries (i, 2 k) and
 * (i, 2 k + 1) of the 8x8 matrix c. This adds a b^T to c. */
enum { TILE = 8, TILE_DEPTH = 4, MOST_TILES = 4 };

SITE_FN void add_real_tile(double c[2], double a, double b)
{
#if __CUDA_ARCH__ >= 800
    asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
        : "+d"(c[0]), "+d"(c[1])
        : "d"(a), "d"(b));
#else
    UNROLLED (k, TILE_DEPTH) {
        const double factor = __shfl_sync(0xffffffffu, a, k, TILE_DEPTH);
        UNROLLED (j, 2)
            c[j] +=
                factor * __shfl_sync(0xffffffffu, b, (2 * (threadIdx.x % TILE_DEPTH) + j) * TILE_DEPTH + k);
    }
#endif
}

/* The same for complex a and c, whose real parts come first. */
SITE_FN void add_tile(double c[4], double a_re, double a_im, double b)
{
#if __CUDA_ARCH__ >= 900
    asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
        : "+d"(c[0]), "+d"(c[1]), "+d"(c[2]), "+d"(c[3])
        : "d"(a_re), "d"(a_im), "d"(b));
#else
    add_real_tile(c, a_re, b);
    add_real_tile(c + 2, a_im, b);
#endif
}

SITE_FN void sum_overlaps(const overlap_task *task, const lqcd_view *left, const lqcd_view *right, site x)
{
    const int row = threadIdx.x % LQCD_WARP / TILE_DEPTH, k = threadIdx.x % TILE_DEPTH;
    const int rows = task->rows / TILE, columns = task->columns / TILE;
    double sums[MOST_TILES][MOST_TILES][4] = {};
    _Pragma("unroll (WIDTHS == 1 << 2 ? 4 : 1)") /* a scalar alone would leave too few loads in flight */
        for (int index = task->first; index < task->last; index += TILE_DEPTH)
    {
        x.index = index + k;
        _Pragma("unroll 3") for (int number = 0; number < left->reals / 2; number++)
        {
            stored_number a[MOST_TILES], b[MOST_TILES];
            UNROLLED (i, rows)
                a[i] =
                    *number_at(left, x, at_most(task->first_row + TILE * i + row, left->items - 1), number);
            UNROLLED (j, columns)
                b[j] = *number_at(right, x, at_most(task->first_column + TILE * j + row, right->items - 1),
                                  number);
            UNROLLED (i, rows)
                UNROLLED (j, columns) add_tile(sums[i][j], a[i].x, -a[i].y, b[j].x);
            UNROLLED (i, rows)
                UNROLLED (j, columns) add_tile(sums[i][j], a[i].y, a[i].x, b[j].y);
        }
    }
    UNROLLED (i, rows)
        UNROLLED (j, 2 * columns) {
            const int own_row = TILE * i + row, column = TILE * (j / 2) + 2 * k + j % 2;
            if (task->first_row + own_row < left->items && task->first_column + column < right->items)
                *overlap_at(task, left, right, task->t, own_row, column) = {sums[i][j / 2][j % 2],
                                                                            sums[i][j / 2][2 + j % 2]};
        }
}
