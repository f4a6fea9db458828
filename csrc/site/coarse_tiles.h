/* coarse_multiply for a batch, as matrix products. cuda/tensor_cores.cuh says which thread holds what. */
#pragma once

#include "site/rows.h"

#ifdef TENSOR_CORES
enum { TILE = LQCD_TENSOR_TILE, ITEM_TILES = LQCD_TENSOR_ITEMS / TILE, MOST_ROW_TILES = 3 };

/* A warp takes `row_tiles` tiles of rows, and `item_tiles` tiles of items. */
SITE_FN void multiply_tiles(const coarse_multiply_args *a, site x, int row_tiles, int item_tiles)
{
    const lqcd_matrices *m = &a->matrices;
    const unsigned number = (unsigned)x.index / LQCD_WARP * TILE * row_tiles;
    const int at = number / m->rows, row = number % m->rows, g = x.index % LQCD_WARP / 4, t = x.index % 4;
    const int first_item = x.item * TILE * item_tiles + g, length = m->columns << m->chiral;
    float totals[ITEM_TILES][MOST_ROW_TILES][4] = {};
    for (int point = 0; point < m->points; point++) {
        const float *source = source_of(a, at, point, row);
        if (!source) continue;
        const int *words[MOST_ROW_TILES];
        float2 scales[MOST_ROW_TILES];
        UNROLLED (r, row_tiles) {
            words[r] = row_words(m, at, point, row + r * TILE + g);
            scales[r] = *(const float2 *)row_scale(m, at, point, row + r * TILE + 2 * t);
        }
#pragma unroll 1
        for (int start = 0; start < m->columns; start += 4 * LQCD_COLUMNS_AT_ONCE) {
            const bool inside = start + t * LQCD_COLUMNS_AT_ONCE < m->columns;
            const int k = inside ? start + t * LQCD_COLUMNS_AT_ONCE : 0;
            split_number rows[MOST_ROW_TILES][LQCD_COLUMNS_AT_ONCE], item[LQCD_COLUMNS_AT_ONCE];
            UNROLLED (r, row_tiles) {
                real entries[LQCD_COLUMNS_AT_ONCE][2] = {};
                if (inside) load_entries(entries, words[r] + k * m->tile);
                UNROLLED (j, LQCD_COLUMNS_AT_ONCE) rows[r][j] = split_up(entries[j][0], entries[j][1]);
            }
            UNROLLED (i, item_tiles) {
                const float *numbers = source + min(first_item + i * TILE, a->items - 1) * length + k;
                real re[LQCD_COLUMNS_AT_ONCE], im[LQCD_COLUMNS_AT_ONCE];
                load_group(re, numbers);
                load_group(im, numbers + a->in.plane);
                UNROLLED (j, LQCD_COLUMNS_AT_ONCE) item[j] = split_up(re[j], im[j]);
                UNROLLED (r, row_tiles) add_group_product(totals[i][r], scales[r], item, rows[r]);
            }
        }
    }
    UNROLLED (i, item_tiles) {
        if (first_item + i * TILE >= a->items) break;
        UNROLLED (r, row_tiles)
            UNROLLED (part, 2) {
                const int place = (first_item + i * TILE) * m->rows + row + r * TILE + 2 * t;
                float2 z = {};
                if (a->y.data) z = *(const float2 *)coarse_number(&a->y, at, place + part * a->y.plane);
                z.x = (float)a->y_factor * z.x + (float)a->factor * totals[i][r][2 * part];
                z.y = (float)a->y_factor * z.y + (float)a->factor * totals[i][r][2 * part + 1];
                *(float2 *)coarse_number(&a->out, at, place + part * a->out.plane) = z;
            }
    }
}
#endif
