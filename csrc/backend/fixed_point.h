/* The 16-bit format: a value is (stored - 32768) * scale. */
#pragma once

enum { FIXED_ZERO = 32768 };

/* Scales keep 15 significant bits, rounded up, so that their product with 2^23 + 32768 is exact:
 * a GPU can then decode with a byte permute and one fused multiply-add. Takes a float's bits. */
#define SCALE_ROUNDED_UP(bits) (((bits) + 0x1ff) & ~0x1ff)

/* The scale, before that rounding, of numbers no larger than 1. */
#define UNIT_SCALE (1.0f / 32767)

/* Below this a scale has no reciprocal, and its numbers are stored as 0. */
#define SMALLEST_SCALE 1e-37f
