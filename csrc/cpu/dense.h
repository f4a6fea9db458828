/* Dense algebra on the CPU: see backend/dense.h. The items of a field often lie a power of two apart, and
 * would evict each other from the cache, so operands are copied into panels. */
#pragma once

#include "backend/dense.h"

enum { TASK_THREADS = 1, SUMS_IN_REGISTERS = VECTOR_BYTES == 64 ? 12 : 6, PACKS_OPERANDS = true };

SITE_FN real *record_at(const lqcd_view *field, site x, int item)
{
    return (real *)locate_rows(field, NATIVE, field->reals, &x, item).first;
}

SITE_FN void load_part(real *values, int first, int count, const lqcd_view *field, site x, int item)
{
    const real *record = record_at(field, x, item);
    UNROLLED (i, count) values[i] = record[first + i];
    align_reals(values, count, x);
}

SITE_FN void store_part(const lqcd_view *field, site x, int item, const real *values, int first, int count)
{
    real *record = record_at(field, x, item);
    UNROLLED (i, count) record[first + i] = values[i];
}

SITE_FN mask in_upper_half(site x, int mu)
{
    return ((lane_numbers() ^ x.lane) & along(x.geometry->lane_bit, mu)) != 0;
}

SITE_FN real by_half(mask upper, scalar below, scalar above)
{
    return choose(upper, above - (real){0}, below - (real){0});
}

enum { PANEL_ITEMS = 24, PANEL_REALS = LQCD_MAX_REALS, TILE_ROWS = SUMS_IN_REGISTERS / 3, TILE_COLUMNS = 3 };
typedef real panel_row[PANEL_REALS];

/* Whole tiles are read, so the rows beyond `items` are zeros. */
SITE_CALL void pack_panel(panel_row *panel, const lqcd_view *field, site x, int indices, int first, int items)
{
    const int reals = field->reals, step = reals * tile_lanes(x.geometry) / WIDTH;
    for (int i = 0; i < items; i++) {
        const real *record = record_at(field, x, first + i);
        for (real *to = panel[i]; to < panel[i] + (size_t)indices * reals; record += step)
            for (int k = 0; k < reals; k += 2, to += 2) {
                __builtin_prefetch(record + (size_t)indices * step + k, 0, 2);
                to[0] = record[k], to[1] = record[k + 1];
            }
    }
    for (int i = items; i < at_most(items + 3, PANEL_ITEMS); i++) memset(panel[i], 0, sizeof *panel);
}

SITE_FN void add_tile(double_lanes (*totals)[PANEL_ITEMS][2], int column, const panel_row *left,
                      const panel_row *right, int reals, int rows)
{
    real re[TILE_ROWS][TILE_COLUMNS], im[TILE_ROWS][TILE_COLUMNS];
    UNROLLED (i, rows)
        UNROLLED (j, TILE_COLUMNS) re[i][j] = im[i][j] = splat(0);
    for (int k = 0; k < reals; k += 2) {
        UNROLLED (j, TILE_COLUMNS)
            UNROLLED (i, rows) re[i][j] += left[i][k] * right[j][k], im[i][j] += left[i][k] * right[j][k + 1];
        __asm__("" ::: "memory"); /* loading again is cheaper than spilling a sum */
        UNROLLED (j, TILE_COLUMNS)
            UNROLLED (i, rows)
                re[i][j] += left[i][k + 1] * right[j][k + 1], im[i][j] -= left[i][k + 1] * right[j][k];
    }
    UNROLLED (i, rows)
        UNROLLED (j, TILE_COLUMNS) {
            totals[i][column + j][0] += CONVERT(re[i][j], double_lanes);
            totals[i][column + j][1] += CONVERT(im[i][j], double_lanes);
        }
}

/* A double's lanes take two visits, and the first one starts the sums. */
SITE_FN void sum_overlaps(const overlap_task *task, const lqcd_view *left, const lqcd_view *right, site x)
{
    const int rows = at_most(task->rows, left->items - task->first_row);
    const int columns = at_most(task->columns, right->items - task->first_column);
    panel_row lefts[PANEL_ITEMS], rights[PANEL_ITEMS];
    double_lanes totals[PANEL_ITEMS][PANEL_ITEMS][2];
    memset(totals, 0, at_most(rows + TILE_ROWS, PANEL_ITEMS) * sizeof *totals);
    for (x.index = task->first; x.index < task->last; x.index += PANEL_REALS / left->reals) {
        const int indices = at_most(PANEL_REALS / left->reals, task->last - x.index);
        pack_panel(lefts, left, x, indices, task->first_row, rows);
        pack_panel(rights, right, x, indices, task->first_column, columns);
        for (int j = 0; j < columns; j += TILE_COLUMNS) {
            if (rows == 1) add_tile(totals, j, lefts, rights + j, indices * left->reals, 1);
            for (int i = 0; i < rows && rows > 1; i += TILE_ROWS)
                add_tile(totals + i, j, lefts + i, rights + j, indices * left->reals, TILE_ROWS);
        }
    }
    const int time_bit = x.geometry->lane_bit[3], later = task->t + (time_bit ? x.geometry->extent[3] : 0);
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < columns; j++) {
            lqcd_complex *halves[2] = {overlap_at(task, left, right, task->t, i, j),
                                       overlap_at(task, left, right, later, i, j)};
            if (!x.lane) *halves[0] = *halves[1] = (lqcd_complex){0, 0};
            EACH_LANE (l) {
                lqcd_complex *sum = halves[((l ^ x.lane) & time_bit) != 0];
                sum->re += LANE(totals[i][j][0], l), sum->im += LANE(totals[i][j][1], l);
            }
        }
}
