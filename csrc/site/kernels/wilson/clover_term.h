/* Making, squaring and inverting the clover term. An item is a chirality. */
#include "site/access.h"

#include "site/open_time.h"

typedef struct {
    lqcd_view out, strength;
    double coefficient;
    double spatial, temporal; /* the weights of the planes */
    double diagonal;          /* in place of 1, next to the first and the last slice */
} make_clover_args;

/* i (F_first + sign F_second) times `factor`, which is Hermitian. The first plane is the spatial one. */
SITE_FN su3 dual_planes(const make_clover_args *a, site x, int first, int second, real sign, real factor)
{
    su3 h = load_matrix(a->strength, x, first);
    const su3 other = load_matrix(a->strength, x, second);
    su3_scale(&h, splat(a->spatial));
    su3_add(&h, sign * splat(a->temporal), &other);
    UNROLLED (i, 3)
        UNROLLED (j, 3) ENTRY(h, i, j) = cscale(factor, crotate(ENTRY(h, i, j), 1));
    return h;
}

/* Where gamma5 = g, C = 1 - i c [sigma1 (F_zy - g F_tx) + sigma2 (F_zx + g F_ty) + sigma3 (F_yx - g F_tz)].
 */
SITE_FN void make_clover(const make_clover_args *a, site x, real *sums)
{
    const real g = splat(1 - 2 * x.item), factor = splat(-a->coefficient);
    const su3 h1 = dual_planes(a, x, 2, 3, -g, factor), h2 = dual_planes(a, x, 1, 4, g, factor);
    const su3 h3 = dual_planes(a, x, 0, 5, -g, factor);
    pauli_block block;
    block.unit = at_depth(x, 1, a->diagonal, 1);
    UNROLLED (i, 3) {
        block.h3_diagonal[i] = ENTRY(h3, i, i).re;
        UNROLLED (j, 3) {
            ENTRY(block.mixing, i, j) = cadd(ENTRY(h1, i, j), crotate(ENTRY(h2, i, j), 1));
            if (j < i) block.h3_lower[i + j - 1] = ENTRY(h3, i, j);
        }
    }
    store_pauli_block(a->out, x, x.item, &block);
}

KERNEL(make_clover, TRAITS(.flops = 72), OUT(out, REALS(28)), IN(strength, MATRICES, ITEMS(6)),
       NUMBER(coefficient), NUMBER(spatial), NUMBER(temporal), NUMBER(diagonal))

typedef struct {
    lqcd_view out, source;
    double shift, boundary_shift; /* the second is for the first and the last slice, when inverting */
    int squared;
} square_clover_args;

/* C^2 + shift if `squared`, or else C, in 36 reals. */
SITE_FN void square_clover(const square_clover_args *a, site x, real *sums)
{
    clover_block block = load_clover(a->source, x, x.item);
    if (a->squared) block = clover_square(&block, splat(a->shift));
    store_clover(a->out, x, x.item, &block);
}

KERNEL(square_clover, TRAITS(.flops = 900), OUT(out, REALS(36), ITEMS(2)), IN(source, CLOVER_BLOCKS),
       NUMBER(shift), CONSTANT(squared))

typedef square_clover_args invert_clover_args;

/* Inverts the same. The sums are log det on even and on odd sites, and the number of blocks that are not
 * safely positive, for which the results are void. */
SITE_FN void invert_clover(const invert_clover_args *a, site x, real *sums)
{
    clover_block block = load_clover(a->source, x, x.item);
    const real shift = on_boundary(x, a->boundary_shift, a->shift),
               size = clover_size(&block, a->squared, shift);
    if (a->squared) block = clover_square(&block, shift);
    real smallest;
    const real log_det = real_log(clover_invert_positive(&block, &smallest));
    store_clover(a->out, x, x.item, &block);
    sums[0] = x.parity == LQCD_EVEN ? log_det : splat(0);
    sums[1] = x.parity == LQCD_ODD ? log_det : splat(0);
    sums[2] = choose(smallest > size * splat(1e-4), splat(0), splat(1));
}

KERNEL(invert_clover, TRAITS(.flops = 750, .sums = 3, .in_double = true), OUT(out, REALS(36), ITEMS(2)),
       IN(source, CLOVER_BLOCKS), NUMBER(shift), NUMBER(boundary_shift), CONSTANT(squared))

typedef struct {
    lqcd_view out, clover, source;
} multiply_clover_args;

/* Here an item is a spinor. */
SITE_FN void multiply_clover(const multiply_clover_args *a, site x, real *sums)
{
    const spinor psi = load_spinor(a->source, x, x.item);
    spinor out;
    UNROLLED_ON_GPU (chirality, 2) {
        const clover_block block = load_clover(a->clover, x, chirality);
        clover_apply((cplx *)&out + 6 * chirality, &block, (const cplx *)&psi + 6 * chirality);
    }
    store_spinor(a->out, x, x.item, &out);
}

KERNEL(multiply_clover, TRAITS(.flops = 504), OUT(out, SPINORS), IN(clover, CLOVER_BLOCKS),
       IN(source, SPINORS))
