/* Dense algebra on many small matrices. A team, which is a GPU's warp or a CPU's vector, takes one task and
 * shares out its rows. */
#include "site/rows.h"

enum { PANEL = LQCD_PANEL };

SITE_FN cplx load_at(const float *re, int plane) { return cmake(load_rows(re), load_rows(re + plane)); }

/* One number, for every row. */
SITE_FN cplx broadcast_at(const float *re, int plane) { return cmake(splat(re[0]), splat(re[plane])); }

SITE_FN void store_at(float *re, int plane, cplx z)
{
    store_rows(re, z.re);
    store_rows(re + plane, z.im);
}

/* One chirality of a block's vectors. */
typedef struct {
    float *first;
    int stride, plane, numbers;
} block_vectors;

/* Takes from vector j its parts along `count` vectors from `first` on, whose sizes `weights` gains unless it
 * is NULL. Returns the squared norm of what is left. */
SITE_FN scalar project_out(block_vectors v, site x, int j, int first, int count, float *weights, int plane)
{
    float *own = v.first + (lqcd_int)j * v.stride;
    const float *others = v.first + (lqcd_int)first * v.stride;
    cplx overlaps[PANEL];
    UNROLLED (i, PANEL) overlaps[i] = czero();
    for (int n = team_member(x); n < v.numbers && count; n += TEAM_ROWS) {
        const cplx z = load_at(own + n, v.plane);
        UNROLLED (i, PANEL) {
            const float *other = others + (lqcd_int)(i < count ? i : 0) * v.stride;
            overlaps[i] = cfma(cconj(load_at(other + n, v.plane)), z, overlaps[i]);
        }
    }
    UNROLLED (i, PANEL) {
        const scalar re = i < count ? team_sum(overlaps[i].re) : 0,
                     im = i < count ? team_sum(overlaps[i].im) : 0;
        overlaps[i] = cmake(splat(-re), splat(-im));
        if (weights && i < count && !team_member(x))
            weights[first + i] += re, weights[first + i + plane] += im;
    }
    real norm2 = splat(0);
    for (int n = team_member(x); n < v.numbers; n += TEAM_ROWS) {
        cplx z = load_at(own + n, v.plane);
        UNROLLED (i, PANEL) {
            const float *other = others + (lqcd_int)(i < count ? i : 0) * v.stride;
            z = cfma(overlaps[i], load_at(other + n, v.plane), z);
        }
        store_at(own + n, v.plane, z);
        norm2 += cnorm2(z);
    }
    return team_sum(norm2);
}

/* Makes vector j noise on the block's sites, and returns its squared norm. */
SITE_FN scalar fill_with_noise(block_vectors v, site x, int j, const int *members, int slots, unsigned seed)
{
    float *own = v.first + (lqcd_int)j * v.stride;
    for (int n = team_member(x); n < v.numbers; n += TEAM_THREADS) {
        unsigned bits = (seed * v.numbers + n + 1) * 0x9e3779b9U;
        UNROLLED (round, 2) bits = (bits ^ bits >> 15) * 0x85ebca6bU;
        own[n] = members[n % slots] < 0 ? 0 : (float)(int)bits / 2147483648.0F;
        own[n + v.plane] = 0;
    }
    return project_out(v, x, j, j, 0, 0, 0);
}

/* Gram-Schmidt, repeated on each vector until a pass leaves most of it (Daniel et al., 1976). A vector that
 * the earlier ones span is replaced by noise, so the result is orthonormal whatever came in. A team takes one
 * chirality of one block. */
SITE_FN void orthonormalise_blocks(const orthonormalise_blocks_args *a, site x, real *sums)
{
    enum { MOST_PASSES = 8 };
    const float underflowing = 1e-30F, only_rounding = 1e-11F; /* squared norms: absolute, and relative */
    const int at = team_number(x) / 2, chirality = team_number(x) % 2, count = a->blocks.items;
    const int half = a->blocks.length / 2, slots = a->blocking.slots, plane = a->weights.plane;
    const int *members = a->blocking.members + (lqcd_int)at * slots;
    const block_vectors v = {coarse_number(&a->blocks, at, chirality * half), a->blocks.length,
                             a->blocks.plane, half};
    for (int j = 0; j < count; j++) {
        float *weights = coarse_number(&a->weights, at, (2 * j + chirality) * count);
        for (int i = 0; i < count && !team_member(x); i++) weights[i] = weights[i + plane] = 0;
        scalar norm2 = project_out(v, x, j, j, 0, 0, 0), original = norm2;
        for (int pass = 0; pass < MOST_PASSES; pass++) {
            if (!(norm2 > underflowing && norm2 > only_rounding * original)) {
                norm2 = original = fill_with_noise(v, x, j, members, slots, j * MOST_PASSES + pass);
                weights = 0;
            }
            const scalar before = norm2;
            for (int first = 0; first < j; first += PANEL)
                norm2 = project_out(v, x, j, first, j - first < PANEL ? j - first : PANEL, weights, plane);
            if (2 * norm2 > before) break;
        }
        const float norm = sqrtf((float)norm2);
        if (weights && !team_member(x)) weights[j] = norm;
        float *own = v.first + (lqcd_int)j * v.stride;
        for (int n = team_member(x); n < half; n += TEAM_ROWS)
            store_at(own + n, v.plane, cscale(splat(1 / norm), load_at(own + n, v.plane)));
    }
}

KERNEL(orthonormalise_blocks, TRAITS(.flops = 100000, .registers = 96, .ranged = true, .only_from_c = true),
       TABLE(blocks.data))

/* Inversion by Gauss-Jordan elimination with partial pivoting. Rows stay in place until the end. */
typedef coarse_invert_args eliminate_panel_args, eliminate_others_args, unpivot_args;

SITE_FN int size_of(const coarse_invert_args *a) { return a->matrices.items; }

SITE_FN float *entry_of(const lqcd_coarse *field, int matrix, int row, int column)
{
    const unsigned length = field->length;
    const int span = (int)((unsigned)field->items / length), at = (int)((unsigned)row / length);
    return coarse_number(field, matrix * span + at, (column - at) * field->length + row);
}

/* The row of each column's pivot, followed by whether each row has had one. */
SITE_FN int *pivots_of(const coarse_invert_args *a, int matrix)
{
    return a->pivots + (lqcd_int)matrix * 2 * size_of(a);
}

SITE_FN int best_pivot(const coarse_invert_args *a, site x, int matrix, int column)
{
    const int *used = pivots_of(a, matrix) + size_of(a);
    float largest = -1;
    int pivot = 0;
    OVERLAPPED_LOADS
    for (int row = team_member(x); row < size_of(a); row += TEAM_THREADS) {
        const float *re = entry_of(&a->matrices, matrix, row, column);
        const float size = fabsf(re[0]) + fabsf(re[a->matrices.plane]), offered = used[row] ? -1 : size;
        if (offered > largest) largest = offered, pivot = row;
    }
    return team_best(largest, pivot);
}

/* Eliminates within the PANEL columns from `first` on. They end up as the columns of all these row operations
 * that belong to the pivots' rows. A team takes a matrix. */
SITE_FN void eliminate_panel(const coarse_invert_args *a, site x, real *sums)
{
    const int matrix = team_number(x), plane = a->matrices.plane;
    const lqcd_int length = a->matrices.length;
    for (int k = 0; k < PANEL; k++) {
        const int pivot = best_pivot(a, x, matrix, a->first + k);
        float *pivot_row = entry_of(&a->matrices, matrix, pivot, a->first);
        const cplx inverse = cinverse(broadcast_at(pivot_row + k * length, plane));
        cplx factors[PANEL];
        UNROLLED (j, PANEL)
            factors[j] = j == k ? inverse : cmul(broadcast_at(pivot_row + j * length, plane), inverse);
        team_wait();
        for (int row = team_member(x); row < size_of(a); row += TEAM_ROWS) {
            float *re = entry_of(&a->matrices, matrix, row, a->first);
            const cplx multiple = cneg(load_at(re + k * length, plane));
            cplx z[PANEL];
            UNROLLED (j, PANEL) z[j] = load_at(re + j * length, plane);
            UNROLLED (j, PANEL)
                store_at(re + j * length, plane, cfma(multiple, factors[j], j == k ? czero() : z[j]));
        }
        team_wait();
        if (!team_member(x)) {
            UNROLLED (j, PANEL) {
                pivot_row[j * length] = (float)first_lane(factors[j].re);
                pivot_row[j * length + plane] = (float)first_lane(factors[j].im);
            }
            pivots_of(a, matrix)[a->first + k] = pivot;
            pivots_of(a, matrix)[size_of(a) + pivot] = true;
        }
        team_wait();
    }
}

KERNEL(eliminate_panel, TRAITS(.flops = 2000, .ranged = true, .only_from_c = true), TABLE(matrices.data))

/* Applies the panel's row operations to the other columns. A team takes a column. */
SITE_FN void eliminate_others(const coarse_invert_args *a, site x, real *sums)
{
    const int matrix = team_number(x) / size_of(a), column = team_number(x) % size_of(a);
    if (column / PANEL == a->first / PANEL) return;
    const int plane = a->matrices.plane, *pivots = pivots_of(a, matrix) + a->first;
    const lqcd_int length = a->matrices.length;
    float *in_pivot_rows[PANEL];
    cplx factors[PANEL];
    UNROLLED (j, PANEL) {
        in_pivot_rows[j] = entry_of(&a->matrices, matrix, pivots[j], column);
        factors[j] = broadcast_at(in_pivot_rows[j], plane);
    }
    team_wait();
    UNROLLED (j, PANEL)
        if (!team_member(x)) in_pivot_rows[j][0] = in_pivot_rows[j][plane] = 0;
    team_wait();
    for (int row = team_member(x); row < size_of(a); row += TEAM_ROWS) {
        float *panel = entry_of(&a->matrices, matrix, row, a->first);
        float *own = panel + (column - a->first) * length;
        cplx z = load_at(own, plane);
        UNROLLED (j, PANEL) z = cfma(load_at(panel + j * length, plane), factors[j], z);
        store_at(own, plane, z);
    }
}

KERNEL(eliminate_others, TRAITS(.flops = 200, .ranged = true, .only_from_c = true), TABLE(matrices.data))

/* Puts the rows and columns of the inverses in order. The sum is finite if they all are. */
SITE_FN void unpivot(const coarse_invert_args *a, site x, real *sums)
{
    const int matrix = team_number(x) / size_of(a), column = team_number(x) % size_of(a);
    const int *pivots = pivots_of(a, matrix);
    float total = 0;
    for (int row = team_member(x); row < size_of(a); row += TEAM_THREADS) {
        const float *from = entry_of(&a->matrices, matrix, pivots[row], column);
        float *to = entry_of(&a->inverses, matrix, row, pivots[column]);
        const float re = from[0], im = from[a->matrices.plane];
        to[0] = re, to[a->inverses.plane] = im;
        total += re * re + im * im;
    }
    sums[0] = splat(total);
}

KERNEL(unpivot, TRAITS(.sums = 1, .ranged = true, .only_from_c = true), TABLE(matrices.data))
