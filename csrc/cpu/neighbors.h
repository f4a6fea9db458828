/* A site's nearest neighbours, for a kernel that reads their records where they lie. */
#pragma once

/* Whether the registers hold a whole link beside its product with a colour vector: 32 do, and 16 do not. */
#if defined(__AVX512F__) || defined(__aarch64__)
enum { ROOM_FOR_LINKS = true };
#else
enum { ROOM_FOR_LINKS = false };
#endif

typedef int each_axis __attribute__((vector_size(4 * sizeof(int))));

/* [0][mu] is about the neighbour ahead, and [1][mu] about the one behind. */
typedef struct {
    each_axis place[2];  /* place_of(periodic_neighbor()) */
    each_axis leaves[2]; /* at_edge() */
} neighbors;

/* Counts the records of one item and parity as they lie in memory, each a `real` wide. */
SITE_FN int place_of(site x) { return x.index * (tile_lanes(x.geometry) / WIDTH) + x.lane / WIDTH; }

/* All four axes at once. One by one, this would be a tenth of the hopping term's instructions. */
SITE_FN void find_neighbors(neighbors *around, site x)
{
    const int *c = x.coordinate, *e = x.geometry->extent, places = tile_lanes(x.geometry) / WIDTH;
    const each_axis from = {c[0], c[1], c[2], c[3]}, stride = {1, e[0], e[0] * e[1], e[0] * e[1] * e[2]};
    each_axis extent, lane_bit;
    memcpy(&extent, e, sizeof extent);
    memcpy(&lane_bit, x.geometry->lane_bit, sizeof lane_bit);
    UNROLLED (behind, 2) {
        const each_axis leaves = behind ? from == 0 : from == extent - 1;
        const each_axis distance = stride - (stride * extent & leaves);
        const each_axis index = (2 * x.index + (c[0] & 1) + (behind ? -distance : distance)) >> 1;
        const each_axis lane = x.lane ^ (lane_bit & leaves);
        around->place[behind] = index * places + (lane >> __builtin_ctz(WIDTH) & (places - 1));
        around->leaves[behind] = leaves;
    }
}

/* The directions along which the site is on an edge, a bit for each. */
SITE_FN int edges_at(const neighbors *around)
{
    const each_axis bits = {1, 2, 4, 8}, found = (around->leaves[0] | around->leaves[1]) & bits;
    return found[0] | found[1] | found[2] | found[3];
}

/* Only for a field that is_native(). */
SITE_FN const void *record_at(const lqcd_view *field, int place, int parity, int item)
{
    return field->data + item * field->item_stride + parity * field->parity_stride +
           (size_t)(unsigned)place * (field->reals * sizeof(real));
}

/* For any other field. */
SITE_CALL void decode_record(real *values, const lqcd_view *field, const lqcd_geometry *geometry, int place,
                             int parity, int item)
{
    const unsigned places = tile_lanes(geometry) / WIDTH;
    const site x = {.geometry = geometry,
                    .index = (int)(place / places),
                    .parity = parity,
                    .lane = (int)(place % places * WIDTH)};
    decode_reals(values, field->reals, field, &x, item);
}

/* x with the lanes of its neighbour beyond an edge along mu. */
SITE_FN site across_edge(site x, int mu)
{
    x.lane = unaligned(x).lane ^ x.geometry->lane_bit[mu];
    return x;
}

/* view_reals for a kernel that follows some thirty streams at once. They would push each other's prefetches
 * out of the cache, so it asks only for the next records, and for the nearest cache. */
SITE_FN const real *view_one_of_many(real *room, int count, const lqcd_view *field, site x, int item,
                                     bool once)
{
    if (RARELY(!is_native(field, &x))) return view_reals(room, count, field, x, item, once);
    const char *record = locate_rows(field, NATIVE, count, &x, item).first;
    const size_t bytes = count * sizeof(real), distance = count > 6 ? bytes : 2 * bytes;
    UNROLLED (line, (int)((bytes + CACHE_LINE - 1) / CACHE_LINE))
        __builtin_prefetch(record + distance + (size_t)line * CACHE_LINE);
    return (const real *)record;
}
