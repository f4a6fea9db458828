/* `real` on the CPU: WIDTH sub-lattices in one vector. The build sets REAL_BYTES and VECTOR_BYTES,
 * which is 0 for the scalar build. */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define SITE_FN static inline __attribute__((always_inline, unused))
/* Called on the CPU, to keep the code small; inlined on a GPU. */
#define SITE_CALL static __attribute__((noinline, unused))
#define UNROLLED(i, count) _Pragma("GCC unroll 36") for (int i = 0; i < (count); i++)
/* For long bodies, and for counts that are constants only on a GPU. */
#define UNROLLED_ON_GPU(i, count) _Pragma("GCC unroll 1") for (int i = 0; i < (count); i++)
/* Calls function(flag, ...) through one copy for each value of the flag, which a GPU has compiled in. */
#define WITH_CONSTANT(flag, function, ...)                                                                   \
    ((flag) ? function(true, __VA_ARGS__) : function(false, __VA_ARGS__))
/* A statement for each of a record's complex numbers. Their count is a constant for a spinor. */
#define EACH_NUMBER(i, count, ...)                                                                           \
    if (__builtin_constant_p(count)) {                                                                       \
        UNROLLED (i, count) __VA_ARGS__;                                                                     \
    } else {                                                                                                 \
        UNROLLED_ON_GPU (i, count) __VA_ARGS__;                                                              \
    }
/* Calls function(count, ...) with the complex numbers in the field's records. Spinors get their own copy. */
#define WITH_SIZE_OF(field, function, ...)                                                                   \
    ((field).reals == 24 ? function(12, __VA_ARGS__) : function((field).reals / 2, __VA_ARGS__))
/* Over the items of a column. */
#define EACH_IN_GROUP(i, group) UNROLLED_ON_GPU (i, group)
#define EACH_LANE(l) for (int l = 0; l < WIDTH; l++)
/* Keeps the code for a condition out of the usual path. */
#define RARELY(condition) __builtin_expect(!!(condition), false)
/* What follows reads memory anew. The compiler would hold on to what it has read, and so spill it. */
#define FREE_REGISTERS() __asm__ volatile("" ::: "memory")

/* Whether the registers hold a spinor's sum beside the work on its next term. */
#define ROOM_FOR_SUMS 0
/* The size of site.kept. */
#define KEPT_REALS 256

#if REAL_BYTES == 8
typedef double scalar;
typedef int64_t scalar_bits;
#define SCALAR_SQRT __builtin_sqrt
#else
typedef float scalar;
typedef int32_t scalar_bits;
#define SCALAR_SQRT __builtin_sqrtf
#endif

#if VECTOR_BYTES
#define WIDTH (VECTOR_BYTES / REAL_BYTES)
#define LANES_OF(type) type __attribute__((vector_size(WIDTH * sizeof(type))))
#define CONVERT(value, type) __builtin_convertvector(value, type)
#define LANE(value, l) (value)[l]
#else
#define WIDTH 1
#define LANES_OF(type) type
#define CONVERT(value, type) ((type)(value))
#define LANE(value, l) (value)
#endif

typedef LANES_OF(scalar) real;
/* What comparing two reals gives. Combine masks with & and |. */
typedef LANES_OF(scalar_bits) mask;

/* A number in every lane. Site code mixes no other constants with reals, but small integers. */
SITE_FN real splat(double value) { return (scalar)value - (real){0}; }

SITE_FN real choose(mask condition, real yes, real no)
{
#if VECTOR_BYTES
    return (real)((condition & (mask)yes) | (~condition & (mask)no));
#else
    return condition ? yes : no;
#endif
}

SITE_FN bool any_lane(mask condition)
{
    scalar_bits any = 0;
    EACH_LANE (l) any |= LANE(condition, l);
    return any != 0;
}

/* By its bits, since arithmetic takes a subnormal number for 0. */
SITE_FN mask is_nonzero(real a)
{
    mask bits;
    memcpy(&bits, &a, sizeof bits);
    return (bits & (REAL_BYTES == 8 ? (scalar_bits)INT64_MAX : INT32_MAX)) != 0;
}

/* A NaN in either gives NaN. */
SITE_FN real real_max(real a, real b) { return choose((a > b) | (a != a), a, b); }
SITE_FN real real_abs(real a) { return choose(a < 0, -a, a); }
SITE_FN real reciprocal(real a) { return 1 / a; }

SITE_FN real real_sqrt(real a)
{
    EACH_LANE (l) LANE(a, l) = SCALAR_SQRT(LANE(a, l));
    return a;
}

SITE_CALL real real_log(real a)
{
    EACH_LANE (l) LANE(a, l) = (scalar)log(LANE(a, l));
    return a;
}

/* Lets the CPU skip work that a GPU does better without a branch. */
SITE_FN bool could_be(bool condition) { return condition; }

SITE_FN mask lane_numbers(void)
{
    mask numbers;
    UNROLLED (l, WIDTH) LANE(numbers, l) = l;
    return numbers;
}

/* Lane l of the result is lane l ^ bits of `a`. */
SITE_FN real swap_lanes(real a, int bits)
{
#if VECTOR_BYTES && !defined(__clang__)
    return __builtin_shuffle(a, lane_numbers() ^ bits);
#else
    real swapped = a;
    UNROLLED (l, WIDTH) LANE(swapped, l) = LANE(a, l ^ (bits & (WIDTH - 1)));
    (void)bits;
    return swapped;
#endif
}
