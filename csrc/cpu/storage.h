/* Fields in the CPU's memory: a tile holds one index of every lane, as [real][lane]. Doubles fill a
 * vector with half as many lanes, so their tile is [half][real][lane]. The scale of a HALF record
 * follows as two more rows of 16 bits. */
#pragma once

#include "backend/fixed_point.h"
#include "backend/sites.h"

#define HAS_REALS(field, count) ((field).reals == (count))

enum {
    NATIVE = REAL_BYTES == 8 ? LQCD_DOUBLE : LQCD_SINGLE,
    CACHE_LINE = 64,
    /* How far ahead a record is prefetched, if its size is a constant, and if not. */
    RECORDS_AHEAD = REAL_BYTES == 8 ? 2 : 4,
    REALS_AHEAD = 96
};

typedef LANES_OF(double) double_lanes;
typedef LANES_OF(float) float_lanes;
typedef LANES_OF(int32_t) int_lanes;
typedef LANES_OF(uint16_t) short_lanes;

SITE_FN int tile_lanes(const lqcd_geometry *geometry)
{
    return VECTOR_BYTES ? VECTOR_BYTES / 4 : geometry->lanes;
}

SITE_FN int lane_swap(site x) { return x.lane & (WIDTH - 1); }

/* x with its lanes as they lie in memory. Swapping fewer numbers later, with align_reals, is cheaper. */
SITE_FN site unaligned(site x)
{
    x.lane &= ~(WIDTH - 1);
    return x;
}

SITE_FN void align_reals(real *values, int count, site x)
{
    if (!lane_swap(x)) return;
    UNROLLED (i, count) values[i] = swap_lanes(values[i], lane_swap(x));
}

/* `edge` in the lanes where a step leaves the rank's block, and `inside` in the others. */
SITE_FN real on_block_edge(site x, int mu, int step, bool leaves_sub_lattice, double edge, double inside)
{
    const scalar_bits bit = along(x.geometry->lane_bit, mu), wanted = step > 0 ? bit : 0;
    if (!leaves_sub_lattice) return splat(inside);
    return choose(((lane_numbers() ^ x.lane) & bit) == wanted, splat(edge), splat(inside));
}

typedef struct {
    char *first;
    size_t stride; /* from one real to the next */
} rows;

SITE_FN rows locate_rows(const lqcd_view *field, int precision, int count, const site *x, int item)
{
    const size_t size = precision == LQCD_DOUBLE ? 8 : precision == LQCD_SINGLE ? 4 : 2;
    const int lanes = tile_lanes(x->geometry), lane = x->lane & (lanes - WIDTH);
    const int row = precision == LQCD_DOUBLE && lanes > 1 ? lanes / 2 : lanes;
    const size_t record = (count + (precision == LQCD_HALF ? 2 : 0)) * size;
    char *tile = x->ghost ? field->ghost + x->index * field->ghost_tile_stride +
                                (lqcd_int)item * field->ghost_item_stride +
                                (lqcd_int)x->parity * field->ghost_parity_stride
                          : field->data + item * field->item_stride + x->parity * field->parity_stride +
                                (size_t)x->index * lanes * record;
    return (rows){tile + (lane & row) * record + (lane & (row - 1)) * size, row * size};
}

SITE_FN bool is_native(const lqcd_view *field, const site *x)
{
    return field->precision == NATIVE && !lane_swap(*x) && (VECTOR_BYTES || x->geometry->lanes == 1);
}

/* Asks for `count` reals that lie `distance` reals further on, which the same load will want a little later.
 */
SITE_FN void prefetch_ahead(const void *reals, int count, int distance)
{
#if VECTOR_BYTES
    const char *later = (const char *)reals + (size_t)distance * VECTOR_BYTES;
    UNROLLED (line, (count * VECTOR_BYTES + CACHE_LINE - 1) / CACHE_LINE)
        __builtin_prefetch(later + (size_t)line * CACHE_LINE, 0, 2);
#else
    (void)reals, (void)count, (void)distance;
#endif
}

#define READ_ROW(type, place, i)                                                                             \
    __extension__({                                                                                          \
        type row_;                                                                                           \
        memcpy(&row_, (place).first + (i) * (place).stride, sizeof row_);                                    \
        row_;                                                                                                \
    })
#define WRITE_ROW(type, place, i, value)                                                                     \
    do {                                                                                                     \
        const type row_ = CONVERT(value, type);                                                              \
        memcpy((place).first + (i) * (place).stride, &row_, sizeof row_);                                    \
    } while (0)

SITE_CALL void decode_reals(real *values, int count, const lqcd_view *field, const site *x, int item)
{
    const rows place = locate_rows(field, field->precision, count, x, item);
    if (REAL_BYTES == 8 && field->precision == LQCD_DOUBLE) {
        for (int i = 0; i < count; i++) values[i] = CONVERT(READ_ROW(double_lanes, place, i), real);
    } else if (field->precision == LQCD_SINGLE) {
        for (int i = 0; i < count; i++) values[i] = CONVERT(READ_ROW(float_lanes, place, i), real);
    } else {
        real scale = splat(field->scale);
        if (field->precision == LQCD_HALF) {
            const int_lanes bits = CONVERT(READ_ROW(short_lanes, place, count), int_lanes) |
                                   CONVERT(READ_ROW(short_lanes, place, count + 1), int_lanes) << 16;
            float_lanes stored;
            memcpy(&stored, &bits, sizeof stored);
            scale = CONVERT(stored, real);
        }
        for (int i = 0; i < count; i++)
            values[i] =
                CONVERT(CONVERT(READ_ROW(short_lanes, place, i), int_lanes) - FIXED_ZERO, real) * scale;
    }
    if (!lane_swap(*x)) return;
    for (int i = 0; i < count; i++) values[i] = swap_lanes(values[i], lane_swap(*x));
}

/* Chooses and stores the scale of a HALF record. */
SITE_FN real store_scale(rows place, const real *values, int count)
{
    real largest = splat(0);
    for (int i = 0; i < count; i++) largest = real_max(largest, real_abs(values[i]));
    largest = choose(largest == largest, largest * UNIT_SCALE, splat(NAN));
    float_lanes scale = CONVERT(real_max(largest, splat(SMALLEST_SCALE)), float_lanes);
    int_lanes bits;
    memcpy(&bits, &scale, sizeof bits);
    bits = SCALE_ROUNDED_UP(bits);
    memcpy(&scale, &bits, sizeof bits);
    WRITE_ROW(short_lanes, place, count, bits);
    WRITE_ROW(short_lanes, place, count + 1, bits >> 16);
    return CONVERT(scale, real);
}

SITE_CALL void encode_reals(const lqcd_view *field, const site *x, int item, const real *values, int count)
{
    const rows place = locate_rows(field, field->precision, count, x, item);
    if (REAL_BYTES == 8 && field->precision == LQCD_DOUBLE) {
        for (int i = 0; i < count; i++) WRITE_ROW(double_lanes, place, i, values[i]);
    } else if (field->precision == LQCD_SINGLE) {
        for (int i = 0; i < count; i++) WRITE_ROW(float_lanes, place, i, values[i]);
    } else {
        const real up =
            1 / (field->precision == LQCD_HALF ? store_scale(place, values, count) : splat(field->scale));
        for (int i = 0; i < count; i++) {
            const real shifted = values[i] * up + (FIXED_ZERO + 0.5f);
            WRITE_ROW(short_lanes, place, i,
                      CONVERT(choose(shifted == shifted, shifted, splat(0)), int_lanes));
        }
    }
}

/* Out-of-line code gets copies, so that the caller's own variables can stay in registers. */
SITE_FN const real *view_reals(real *room, int count, const lqcd_view *field, site x, int item, bool once)
{
    if (__builtin_expect(is_native(field, &x), true)) {
        const char *record = locate_rows(field, NATIVE, count, &x, item).first;
        if (__builtin_constant_p(count)) prefetch_ahead(record, count, count * RECORDS_AHEAD);
        return (const real *)record;
    }
    const lqcd_view field_copy = *field;
    const site x_copy = x;
    decode_reals(room, count, &field_copy, &x_copy, item);
    return room;
}

/* view_reals for long arithmetic, which a burst of prefetches would stall. The caller spreads them over it
 * with ask_for_part. */
SITE_FN const real *view_reals_in_parts(real *room, int count, const lqcd_view *field, site x, int item)
{
    if (!is_native(field, &x)) return view_reals(room, count, field, x, item, false);
    return (const real *)locate_rows(field, NATIVE, count, &x, item).first;
}

/* Asks for `part` reals of a later record, from `first` on. The compiler may move no load across this. */
SITE_FN void ask_for_part(const real *record, int count, int first, int part)
{
    prefetch_ahead(record + first, part, count * RECORDS_AHEAD);
    __asm__ volatile("" ::: "memory");
}

SITE_FN void stream_reals(real *values, int count, const lqcd_view *field, site x, int item, bool once)
{
    real decoded[LQCD_MAX_REALS];
    const real *from = view_reals(decoded, count, field, x, item, once);
    if (__builtin_constant_p(count)) {
        UNROLLED (i, count) values[i] = from[i];
    } else {
        int i = 0;
        do { /* a record has at least one complex number */
            prefetch_ahead(from + i, 2, REALS_AHEAD);
            values[i] = from[i], values[i + 1] = from[i + 1];
        } while ((i += 2) < count);
    }
}

SITE_FN void store_past_cache(real *to, real value)
{
#if defined(__x86_64__) && VECTOR_BYTES >= 32
    /* The header of intrinsics would take as long to compile as a small family of kernels. */
    __asm__("vmovntpd %1, %0" : "=m"(*to) : "v"(value));
#else
    *to = value;
#endif
}

SITE_CALL void store_record(const lqcd_view *field, const site *x, int item, const real *values, int count)
{
    if (!is_native(field, x)) {
        encode_reals(field, x, item, values, count);
        return;
    }
    real *to = (real *)locate_rows(field, NATIVE, count, x, item).first;
    if (field->streaming) {
        for (int i = 0; i < count; i += 2)
            store_past_cache(to + i, values[i]), store_past_cache(to + i + 1, values[i + 1]);
    } else {
        for (int i = 0; i < count; i += 2) to[i] = values[i], to[i + 1] = values[i + 1];
    }
}

/* x must be the kernel's own site, or one whose lanes are not swapped. Spinors go straight from registers. */
SITE_FN void store_reals(lqcd_view field, site x, int item, const real *values, int count)
{
    enum { SPINOR = 24 };
    real spilled[SPINOR];
    if (__builtin_constant_p(count) && count == SPINOR) {
        const bool native = is_native(&field, &x);
        real *to = native ? (real *)locate_rows(&field, NATIVE, count, &x, item).first : spilled;
        if (native && field.streaming) {
            UNROLLED (i, SPINOR) store_past_cache(to + i, values[i]);
        } else {
            UNROLLED (i, SPINOR) to[i] = values[i];
        }
        if (native) return;
        values = spilled;
    }
    const lqcd_view field_copy = field;
    const site x_copy = x;
    store_record(&field_copy, &x_copy, item, values, count);
}
