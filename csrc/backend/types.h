/* What the host hands to a kernel. Freestanding: NVRTC compiles this too. */
#pragma once

typedef long long lqcd_int;
typedef unsigned long long lqcd_bits;
typedef struct {
    double re, im;
} lqcd_complex;

enum { LQCD_EVEN, LQCD_ODD, LQCD_BOTH };
enum { LQCD_ALL_DIRECTIONS = 15 }; /* a set of directions has bit mu for each */
enum { LQCD_MAX_GHOST_DEPTH = 4, LQCD_MAX_REALS = 72, LQCD_MAX_SUMS = 8, LQCD_WARP = 32 };
enum { LQCD_COLUMNS_AT_ONCE = 4 };   /* of a small matrix, in the kernels that work on rows */
enum { LQCD_UNTUNED_THREADS = 128 }; /* the most in a GPU's block, unless the kernel is tuned */

/* HALF is 16-bit fixed point with a scale in each site's record; FIXED has one scale for the field. */
enum { LQCD_ABSENT = 0, LQCD_DOUBLE = 1, LQCD_SINGLE = 2, LQCD_HALF = 4, LQCD_FIXED = 8 };

/* A rank's block. On the CPU it is cut into `lanes` sub-lattices, which advance together; on a GPU
 * there is one. An "index" counts the sites of one parity in a sub-lattice. */
typedef struct {
    int extent[4];   /* of a sub-lattice */
    int lane_bit[4]; /* the bit of the lane number that says which half along mu, or 0 */
    int origin[4], global[4];
    int lanes;
    int split;                       /* bit mu: neighbours across that edge come from ghosts */
    int ghost_depth;                 /* of this launch's ghost zones; even */
    int zone_start[4], zone_size[4]; /* indices of the ghost zones: behind, then ahead */
    int face_start[4], face_size[4]; /* the same for the hopping term's halo */
} lqcd_geometry;

/* A field as kernels see it: `reals` numbers for each item (batch member or direction) and site.
 * Strides are in bytes, and 0 where there is one item or one parity. */
typedef struct {
    char *data, *ghost;
    lqcd_bits *writes; /* on the host: counts the launches that wrote to this memory */
    lqcd_int item_stride, parity_stride;
    lqcd_int ghost_tile_stride;
    int ghost_item_stride, ghost_parity_stride;
    int items, precision, reals;
    float scale;   /* of a FIXED field */
    int streaming; /* too large to stay in cache */
} lqcd_view;

/* The factors for what comes from across each edge of a rank's block. core/boundary.h works them out. */
typedef struct {
    lqcd_complex behind[4], ahead[4];
} lqcd_edges;

/* What one launch covers. */
typedef struct {
    lqcd_geometry geometry;
    int indices, items, parity;
    lqcd_bits skip;   /* bit i: leave out item i */
    double *partials; /* [item][sum][parity][tile] */
} lqcd_frame;

#define lqcd_skips(skip, item) ((item) < 64 && ((skip) >> (item)) & 1)

/* How a GPU launch walks its frame: `slab` indices of each time slice, through all times, then the
 * next slab. Each run of sites is visited by `groups` blocks, which share out items and parities. */
typedef struct {
    unsigned slab, slice, groups;
} lqcd_walk;

/* Where a GPU launch of few tiles adds up its partial sums itself. Without `arrivals`, a second kernel does.
 */
typedef struct {
    unsigned *arrivals; /* for each item, the tiles that are done; 0 between launches */
    double *sums, *host_sums;
    int add;
} lqcd_totals;
