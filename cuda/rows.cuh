/* Rows on a GPU: one for each thread, or where there are few, for several threads of a warp. The
 * counterpart of cpu/rows.h. */
#pragma once

#define OVERLAPPED_LOADS _Pragma("unroll 4")

SITE_FN unsigned first_row(site x, int row_threads)
{
    const unsigned rows_a_warp = LQCD_WARP / row_threads;
    return (unsigned)x.index / LQCD_WARP * rows_a_warp + (unsigned)x.index % rows_a_warp;
}

SITE_FN int share_of_row(site x, int row_threads)
{
    return (unsigned)x.index % LQCD_WARP / (LQCD_WARP / row_threads);
}

/* Share 0 gets the sum. The whole warp must call this. */
SITE_FN real sum_over_row_threads(real value, int row_threads)
{
    UNROLLED (i, 5)
        if (1 << i < row_threads) value += __shfl_down_sync(0xffffffffu, value, 16 >> i);
    return value;
}

SITE_FN int place_in_group(int, int row, int column) { return row * LQCD_COLUMNS_AT_ONCE + column; }

SITE_FN real load_rows(const float *from) { return *from; }
SITE_FN void store_rows(float *to, real value) { *to = value; }

SITE_FN void load_group(real values[LQCD_COLUMNS_AT_ONCE], const float *from)
{
    const uint4 group = *(const uint4 *)from;
    const unsigned words[] = {group.x, group.y, group.z, group.w};
    UNROLLED (j, LQCD_COLUMNS_AT_ONCE) values[j] = __uint_as_float(words[j]);
}

SITE_FN void store_group(int *to, int, const int words[LQCD_COLUMNS_AT_ONCE])
{
    *(int4 *)to = make_int4(words[0], words[1], words[2], words[3]);
}

SITE_FN void load_entries(real entries[LQCD_COLUMNS_AT_ONCE][2], const int *from)
{
    const uint4 group = *(const uint4 *)from;
    const unsigned words[] = {group.x, group.y, group.z, group.w};
    UNROLLED (j, LQCD_COLUMNS_AT_ONCE) entries[j][0] = (int)(words[j] << 16), entries[j][1] = (int)words[j];
}

SITE_FN float max_over_row_threads(float value, int row_threads)
{
    UNROLLED (i, 5)
        if (1 << i < row_threads) value = fmaxf(value, __shfl_xor_sync(0xffffffffu, value, 16 >> i));
    return value;
}

/* A team is a warp. All of it must call these together, and all of it gets their results. */
enum { TEAM_ROWS = LQCD_WARP, TEAM_THREADS = LQCD_WARP };

SITE_FN int team_number(site x) { return (unsigned)x.index / LQCD_WARP; }
SITE_FN int team_member(site x) { return (unsigned)x.index % LQCD_WARP; }
SITE_FN void team_wait() { __syncwarp(); }
SITE_FN scalar first_lane(real value) { return value; }

SITE_FN int team_best(float merit, int choice)
{
    const unsigned best = __ballot_sync(0xffffffffu, merit == max_over_row_threads(merit, LQCD_WARP));
    return __shfl_sync(0xffffffffu, choice, __ffs(best) - 1);
}

SITE_FN scalar team_sum(real value)
{
    UNROLLED (i, 5) value += __shfl_xor_sync(0xffffffffu, value, 16 >> i);
    return value;
}
