/* Random numbers for lanewise kernels: Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011). The key is
 * the seed; the counter holds the global site, the item, the draw, and a count of calls. */
#pragma once

#include "site/color.h"

#define TWO_PI 6.283185307179586477

/* What a kernel is given: its args hold one as `INTEGER(key)`. */
typedef struct {
    lqcd_int seed, draw;
} random_key;

typedef struct {
    unsigned key[2], counter[4];
} random_stream;

/* Global sites have 48 bits, which leaves 16 for the calls. */
SITE_FN random_stream random_at(random_key key, site x, int item)
{
    const lqcd_bits index = global_index(x), seed = (lqcd_bits)key.seed;
    const random_stream stream = {
        {(unsigned)seed, (unsigned)(seed >> 32)},
        {(unsigned)index, (unsigned)(index >> 32), (unsigned)item, (unsigned)key.draw}};
    return stream;
}

SITE_FN void random_words(random_stream *stream, unsigned words[4])
{
    UNROLLED (i, 4) words[i] = stream->counter[i];
    UNROLLED (round, 10) {
        const lqcd_bits first = 0xD2511F53ULL * words[0], second = 0xCD9E8D57ULL * words[2];
        words[0] = (unsigned)(second >> 32) ^ words[1] ^ (stream->key[0] + round * 0x9E3779B9U);
        words[1] = (unsigned)second;
        words[2] = (unsigned)(first >> 32) ^ words[3] ^ (stream->key[1] + round * 0xBB67AE85U);
        words[3] = (unsigned)first;
    }
    stream->counter[1] += 1U << 16;
}

/* Two numbers, uniform in the open interval (0, 1). */
SITE_FN void random_uniforms(random_stream *stream, real uniform[2])
{
    unsigned words[4];
    random_words(stream, words);
    UNROLLED (i, 2)
        uniform[i] = ((real)((lqcd_bits)words[2 * i] << 20 | words[2 * i + 1] >> 12) + 0.5) * 0x1p-52;
}

/* Distributed as exp(-|z|^2), by Box and Muller's method. */
SITE_CALL cplx random_gaussian(random_stream *stream)
{
    real uniform[2];
    random_uniforms(stream, uniform);
    const real radius = sqrt(-log(uniform[0])), angle = TWO_PI * uniform[1];
    return cmake(radius * cos(angle), radius * sin(angle));
}
