/* Fields in a GPU's memory. A record is a run of 32-bit words, with a HALF record's scale last. A tile
 * interleaves the records of a warp in pieces of four words, then of two, then of one.
 *
 * PRECISIONS and WIDTHS have a bit for each format among a kernel's fields. They let the compiler drop
 * the other formats before it inlines anything, which makes it several times faster. */
#pragma once

#include "backend/fixed_point.h"
#include "backend/sites.h"

#define STORED_AS(field, formats)                                                                            \
    ((PRECISIONS & (formats)) && (!(PRECISIONS & ~(formats)) || (field).precision & (formats)))
#define HAS_REALS(field, count) (((WIDTHS >> (count)) & 1) && (field).reals == (count))

/* Only crews mark fields so, and in their own code, where the compiler sees it. */
#ifdef CREW_SIZE
#define IS_STREAMED(field) (field).streaming
#else
#define IS_STREAMED(field) false
#endif

enum { MAX_WORDS = 2 * LQCD_MAX_REALS };

SITE_FN site unaligned(site x) { return x; }
SITE_FN void align_reals(real *, int, site) {}

SITE_FN real on_block_edge(site, int, int, bool leaves_block, double edge, double inside)
{
    return leaves_block ? splat(edge) : splat(inside);
}

SITE_FN char *tile_of(const lqcd_view &field, const site &x, int item, int words)
{
    const unsigned tile = (unsigned)x.index / LQCD_WARP;
    if (SPLIT && x.ghost)
        return field.ghost + tile * field.ghost_tile_stride + item * field.ghost_item_stride +
               x.parity * field.ghost_parity_stride;
    return field.data + item * field.item_stride + x.parity * field.parity_stride +
           (size_t)tile * (words * 4 * LQCD_WARP);
}

template <typename piece> SITE_FN piece *piece_of(char *tile, const site &x, int word)
{
    return (piece *)(tile + (unsigned)x.index % LQCD_WARP * (unsigned)sizeof(piece) + word * 4 * LQCD_WARP);
}

template <typename piece> SITE_FN piece load_piece(char *tile, const site &x, int word, bool once)
{
    const piece *from = piece_of<piece>(tile, x, word);
    return once ? __ldcs(from) : *from;
}

SITE_FN void load_words(unsigned *words, int count, const lqcd_view &field, const site &x, int item,
                        bool once)
{
    char *tile = tile_of(field, x, item, count);
    once |= IS_STREAMED(field);
    UNROLLED (k, count / 4) {
        const uint4 piece = load_piece<uint4>(tile, x, 4 * k, once);
        words[4 * k] = piece.x, words[4 * k + 1] = piece.y, words[4 * k + 2] = piece.z,
                  words[4 * k + 3] = piece.w;
    }
    if (count & 2) {
        const uint2 piece = load_piece<uint2>(tile, x, count & ~3, once);
        words[count & ~3] = piece.x, words[(count & ~3) + 1] = piece.y;
    }
    if (count & 1) words[count - 1] = load_piece<unsigned>(tile, x, count - 1, once);
}

template <typename piece>
SITE_FN void store_piece(char *tile, const site &x, int word, piece value, bool once)
{
    piece *to = piece_of<piece>(tile, x, word);
    if (once)
        __stcs(to, value);
    else
        *to = value;
}

SITE_FN void store_words(const lqcd_view &field, const site &x, int item, const unsigned *words, int count)
{
    char *tile = tile_of(field, x, item, count);
    const bool once = IS_STREAMED(field);
    UNROLLED (k, count / 4)
        store_piece(tile, x, 4 * k,
                    make_uint4(words[4 * k], words[4 * k + 1], words[4 * k + 2], words[4 * k + 3]), once);
    if (count & 2)
        store_piece(tile, x, count & ~3, make_uint2(words[count & ~3], words[(count & ~3) + 1]), once);
    if (count & 1) store_piece(tile, x, count - 1, words[count - 1], once);
}

/* The float 2^23 + n has n as the low bits of its mantissa, which saves the slow conversions. */
#define MANTISSA_OFFSET (8388608.0f + FIXED_ZERO)

SITE_FN void stream_reals(real *values, int count, const lqcd_view *view, const site &x, int item, bool once)
{
    const lqcd_view &field = *view;
    unsigned words[MAX_WORDS];
    if (STORED_AS(field, LQCD_DOUBLE)) {
        load_words(words, 2 * count, field, x, item, once);
        UNROLLED (i, count) values[i] = __hiloint2double(words[2 * i + 1], words[2 * i]);
    } else if (STORED_AS(field, LQCD_SINGLE)) {
        load_words(words, count, field, x, item, once);
        UNROLLED (i, count) values[i] = __uint_as_float(words[i]);
    } else if (PRECISIONS & (LQCD_HALF | LQCD_FIXED)) {
        const bool own_scale = field.precision == LQCD_HALF;
        load_words(words, count / 2 + own_scale, field, x, item, once);
        const float scale = own_scale ? __uint_as_float(words[count / 2]) : field.scale;
        UNROLLED (i, count)
            values[i] = fmaf(__uint_as_float(__byte_perm(words[i / 2], 0x4b000000, i % 2 ? 0x7432 : 0x7410)),
                             scale, -MANTISSA_OFFSET * scale);
    }
}

SITE_FN const real *view_reals(real *room, int count, const lqcd_view *field, const site &x, int item,
                               bool once)
{
    stream_reals(room, count, field, x, item, once);
    return room;
}

SITE_FN const real *view_reals_in_parts(real *room, int count, const lqcd_view *field, const site &x,
                                        int item)
{
    return view_reals(room, count, field, x, item, false);
}

SITE_FN void ask_for_part(const real *, int, int, int) {}

SITE_FN void store_reals(const lqcd_view &field, const site &x, int item, const real *values, int count)
{
    unsigned words[MAX_WORDS];
    if (STORED_AS(field, LQCD_DOUBLE)) {
        UNROLLED (i, count)
            words[2 * i] = __double2loint(values[i]), words[2 * i + 1] = __double2hiint(values[i]);
        store_words(field, x, item, words, 2 * count);
    } else if (STORED_AS(field, LQCD_SINGLE)) {
        UNROLLED (i, count) words[i] = __float_as_uint(values[i]);
        store_words(field, x, item, words, count);
    } else if (PRECISIONS & (LQCD_HALF | LQCD_FIXED)) {
        const bool own_scale = field.precision == LQCD_HALF;
        float scale = field.scale;
        if (own_scale) {
            float largest = SMALLEST_SCALE / UNIT_SCALE;
            UNROLLED (i, count) largest = real_max(largest, fabsf((float)values[i]));
            words[count / 2] =
                largest == largest ? SCALE_ROUNDED_UP(__float_as_uint(largest * UNIT_SCALE)) : 0x7fc00000;
            scale = __uint_as_float(words[count / 2]);
        }
        const float up = reciprocal(scale);
        UNROLLED (i, count / 2)
            words[i] =
                __byte_perm(__float_as_uint(fmaf((float)values[2 * i], up, MANTISSA_OFFSET)),
                            __float_as_uint(fmaf((float)values[2 * i + 1], up, MANTISSA_OFFSET)), 0x5410);
        store_words(field, x, item, words, count / 2 + own_scale);
    }
}
