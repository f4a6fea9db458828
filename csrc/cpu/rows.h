/* Rows on the CPU: one in each lane. See site/rows.h. */
#pragma once

#define OVERLAPPED_LOADS _Pragma("GCC unroll 1")

/* The first row that an index works on, counted through all sites, and its share of that row. */
SITE_FN unsigned first_row(site x, int row_threads) { return (unsigned)x.index * WIDTH; }
SITE_FN int share_of_row(site x, int row_threads) { return 0; }
SITE_FN real sum_over_row_threads(real value, int row_threads) { return value; }

SITE_FN int place_in_group(int tile, int row, int column) { return column * tile + row; }

SITE_FN real load_rows(const float *from)
{
    float_lanes values;
    memcpy(&values, from, sizeof values);
    return CONVERT(values, real);
}

SITE_FN void store_rows(float *to, real value)
{
    const float_lanes values = CONVERT(value, float_lanes);
    memcpy(to, &values, sizeof values);
}

/* Consecutive numbers, each for every row. */
SITE_FN void load_group(real values[LQCD_COLUMNS_AT_ONCE], const float *from)
{
    UNROLLED (j, LQCD_COLUMNS_AT_ONCE) values[j] = (scalar)from[j] - (real){0};
}

/* The words of one row. */
SITE_FN void store_group(int *to, int tile, const int words[LQCD_COLUMNS_AT_ONCE])
{
    UNROLLED (j, LQCD_COLUMNS_AT_ONCE) to[place_in_group(tile, 0, j)] = words[j];
}

/* The imaginary part is the whole word, and the real part its lower half moved up. */
SITE_FN void load_entries(real entries[LQCD_COLUMNS_AT_ONCE][2], const int *words)
{
    typedef LANES_OF(uint32_t) word_lanes;
    enum { AHEAD = 1024 };
    UNROLLED (j, LQCD_COLUMNS_AT_ONCE) {
        word_lanes word;
        memcpy(&word, words + (size_t)j * WIDTH, sizeof word);
        if (j * sizeof word % CACHE_LINE == 0) __builtin_prefetch(words + (size_t)j * WIDTH + AHEAD, 0, 3);
        entries[j][0] = CONVERT((int_lanes)(word << 16), real);
        entries[j][1] = CONVERT((int_lanes)word, real);
    }
}

SITE_FN float max_over_row_threads(float value, int row_threads) { return value; }

/* A team is one thread, whose vectors take TEAM_ROWS rows at a time. */
enum { TEAM_ROWS = WIDTH, TEAM_THREADS = 1 };

SITE_FN int team_number(site x) { return x.index; }
SITE_FN int team_member(site x) { return 0; }
SITE_FN void team_wait(void) {}
SITE_FN scalar first_lane(real value) { return LANE(value, 0); }

/* The `choice` of the member with the largest `merit`. */
SITE_FN int team_best(float merit, int choice) { return choice; }

SITE_FN scalar team_sum(real value)
{
    scalar sum = 0;
    EACH_LANE (l) sum += LANE(value, l);
    return sum;
}
