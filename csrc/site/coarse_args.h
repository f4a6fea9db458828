/* Multigrid's coarse fields and matrices, and the arguments of their kernels.
 *
 * A coarse lattice has few sites with many numbers each, so here a CPU lane and a GPU thread are a row of
 * a site's matrix, not a site. Neighbours come from tables. */
#pragma once

#include "backend/types.h"

/* Single-precision numbers as [site][real, imaginary][item][length], where `length` is a multiple of 16 and
 * has one chirality in each half. The view may leave out some items: `plane` counts the numbers of all. */
typedef struct {
    float *data;
    int sites, items, length, plane;
} lqcd_coarse;

/* For each site and point of a stencil, a `rows` x `columns` matrix that acts on the site
 * sources[site][point], or on none if that is negative. An entry is a word of two 16-bit integers, times its
 * row's scale. */
typedef struct {
    int *words;
    float *scales; /* [site][point][row] */
    const int *sources;
    int sites, points, rows, columns;
    int chiral; /* the two halves of the rows act on the two halves of a source of length 2 `columns` */
    int tile;   /* rows that are stored together */
} lqcd_matrices;

/* Site s of a field of blocks holds the finer sites members[s][slot], as [chirality][number][slot]. A
 * negative member stands for zeros. */
typedef struct {
    const int *members;
    int slots;
} lqcd_blocking;

enum { LQCD_ITEMS_AT_ONCE = 4, LQCD_THREADS_A_ROW = 8, LQCD_SITES_A_SUM = 8 };
enum { LQCD_TENSOR_TILE = 8, LQCD_TENSOR_ITEMS = 16 }; /* see cuda/tensor_cores.cuh */
enum { LQCD_PANEL = 8 };                               /* columns that dense algebra takes together */

/* out = y_factor y + factor matrices in; y may be absent. Sources past the sites of `in` lie in `halo`. */
typedef struct {
    lqcd_coarse out, in, y;
    lqcd_matrices matrices;
    const float *halo;
    double factor, y_factor;
    int items;
    int together;    /* items that share a load of the matrix */
    int row_threads; /* GPU threads that share a row */
    int row_tiles;   /* that a warp takes to the tensor cores, or 0 to do without them */
} coarse_multiply_args;

/* `basis` holds `count` fields like `v`, one after the other. The kernels say what else they use. */
typedef struct {
    lqcd_coarse out, v, basis;
    const lqcd_complex *weights; /* [count][item] */
    const double *norms2;
    double factor;
    int count;
} coarse_basis_args;

/* The matrices of one stencil point, whose columns are the items of `source`; with `adjoint`, their rows are.
 */
typedef struct {
    lqcd_matrices matrices;
    lqcd_coarse source;
    int point, adjoint;
    int row_threads; /* GPU threads that share a row */
} coarse_pack_args;

/* Between a finer field, of spinors or coarse, and its blocks. */
typedef struct {
    lqcd_coarse blocks, coarse;
    lqcd_view spinors;
    lqcd_blocking blocking;
    lqcd_bits absent; /* spinor columns that `blocks` leaves out */
    int group;
    int chiralities; /* 0 fills the blocks. Otherwise a mask: a coarse field gets zeros for the others. */
} regroup_args;

enum { LQCD_BOTH_CHIRALITIES = 3 };

/* Makes the items of `blocks` orthonormal in each block and chirality. Item j of `weights` gets the
 * coefficients that make the old item j from the new ones. */
typedef struct {
    lqcd_coarse blocks, weights;
    lqcd_blocking blocking;
} orthonormalise_blocks_args;

/* In the next two, a field holds square matrices whose columns are its items. If it has more items than a
 * site has numbers, then the rows of each matrix run through several sites. */

/* out = scale untwisted + 1 - scale + i twist gamma5 tau3 - flip tau1. `out` is twice as long as `untwisted`
 * for a doublet, and the unit matrix if that is absent. */
typedef struct {
    lqcd_coarse out, untwisted;
    double scale, twist, flip;
} coarse_local_term_args;

/* `matrices` is overwritten. */
typedef struct {
    lqcd_coarse inverses, matrices;
    int *pivots; /* two zeros for each column, at first */
    int first;   /* column of the panel */
} coarse_invert_args;
