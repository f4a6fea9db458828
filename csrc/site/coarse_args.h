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

/* Site s of a field of blocks holds the finer sites members[s][slot], as [chirality][slot][number]. A
 * negative member stands for zeros. */
typedef struct {
    const int *members;
    int slots;
} lqcd_blocking;

enum { LQCD_ITEMS_AT_ONCE = 4, LQCD_THREADS_A_ROW = 8, LQCD_SITES_A_SUM = 8 };

/* out = y + factor matrices in; y may be absent. Sources past the sites of `in` lie in `halo`. */
typedef struct {
    lqcd_coarse out, in, y;
    lqcd_matrices matrices;
    const float *halo;
    double factor;
    int items;
    int together;    /* items that share a load of the matrix */
    int row_threads; /* GPU threads that share a row */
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
} coarse_pack_args;

enum { LQCD_BOTH_CHIRALITIES = 3 };

/* Between a finer field, of spinors or coarse, and its blocks. */
typedef struct {
    lqcd_coarse blocks, coarse;
    lqcd_view spinors;
    lqcd_blocking blocking;
    lqcd_bits absent; /* spinor columns that `blocks` leaves out */
    int group;
    int chiralities; /* 0 fills the blocks; otherwise the finer field gets those of this bit mask, and zeros
                      */
} regroup_args;
