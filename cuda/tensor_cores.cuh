/* Products of small complex matrices on tensor cores, where the GPU has them for bfloat16.
 *
 * Each number is split into two bfloat16, and three of the four products are taken. That keeps the 16 bits of
 * the matrices, which a correction needs, as it can be a thousand times its residual.
 *
 * One instruction multiplies 16 x 16 reals by 16 x 8. The first factor has 8 items twice, as (re, -im) for
 * the real parts of the result and as (im, re) for the imaginary parts. The second has 8 rows of the matrix.
 * Both have 8 complex columns. Thread 4 g + t of a warp brings item g and row g, and gets rows 2 t and 2 t +
 * 1 of item g. */
#pragma once

#if __CUDA_ARCH__ >= 800
#define TENSOR_CORES

/* A complex number as high + low, each with its real part in the lower half. */
struct split_number {
    unsigned high, low;
};

SITE_FN unsigned two_bfloats(float lower, float upper)
{
    unsigned pair;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(upper), "f"(lower));
    return pair;
}

SITE_FN split_number split_up(float re, float im)
{
    const unsigned high = two_bfloats(re, im);
    return {high, two_bfloats(re - __uint_as_float(high << 16), im - __uint_as_float(high & 0xffff0000))};
}

/* sums += items rows, where the thread brings two columns of each. */
SITE_FN void add_tile_product(float sums[4], unsigned item0, unsigned item1, unsigned row0, unsigned row1)
{
    asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
        "{%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(item0 ^ 0x80000000), "r"(__byte_perm(item0, 0, 0x1032)), "r"(item1 ^ 0x80000000),
          "r"(__byte_perm(item1, 0, 0x1032)), "r"(row0), "r"(row1));
}

/* totals += scales items rows, over the warp's 16 columns. Tensor cores round towards zero, so they only get
 * short sums. */
SITE_FN void add_group_product(float totals[4], float2 scales, const split_number *item,
                               const split_number *row)
{
    float sums[4] = {};
    UNROLLED (pair, LQCD_COLUMNS_AT_ONCE / 2) {
        const split_number *v = item + 2 * pair, *m = row + 2 * pair;
        add_tile_product(sums, v[0].low, v[1].low, m[0].high, m[1].high);
        add_tile_product(sums, v[0].high, v[1].high, m[0].low, m[1].low);
        add_tile_product(sums, v[0].high, v[1].high, m[0].high, m[1].high);
    }
    UNROLLED (i, 4) totals[i] = fmaf(i % 2 ? scales.y : scales.x, sums[i], totals[i]);
}
#endif
