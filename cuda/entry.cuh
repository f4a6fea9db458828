/* The entry point of the kernel NAME in the header FAMILY. modules.c defines the macros in capitals. FIELDS
 * lists each field's precision and reals, and CONSTANTS each constant's value. They overwrite the members of
 * `args`, so that they fold away. */
#define PRECISION_BIT(name, precision, reals) | (precision)
#define WIDTH_BIT(name, precision, reals) | ((reals) < 64 ? 1ULL << (reals) % 64 : 0)
#define PRECISIONS (0 FIELDS(PRECISION_BIT))
#define WIDTHS (0ULL FIELDS(WIDTH_BIT))
#define SET_FORMAT(name, its_precision, its_reals)                                                           \
    args.name.precision = its_precision, args.name.reals = its_reals, args.name.streaming = false;
#define SET_CONSTANT(name, value) args.name = value;
#define JOINED(a, b) a##b
#define JOIN(a, b) JOINED(a, b)

#include "cuda/thread.cuh"

#include "cuda/storage.cuh"

#include "cuda/rows.cuh"
#include "cuda/staging.cuh"
#include "cuda/sums.cuh"
#include "cuda/tensor_cores.cuh"
#ifdef CREW_SIZE
#include "cuda/crew.cuh"
enum { ROWS_ARE_ITEMS = false };
#else
enum { ROWS_ARE_ITEMS = true };
#endif

#define DENSE_BACK_END "cuda/dense.cuh" /* only for the families that want it */
#define KERNEL(...)
#include FAMILY

extern "C" __global__ void __launch_bounds__(MAX_THREADS, 1)
    JOIN(kernel_, NAME)(const lqcd_frame given_frame, const lqcd_walk walk, const lqcd_totals given_totals,
                        const JOIN(NAME, _args) given_args)
{
    wait_for_previous_kernel();
    lqcd_frame frame = given_frame; /* copies fold early enough for loops to unroll */
    JOIN(NAME, _args) args = given_args;
    lqcd_totals totals = given_totals;
    FIELDS(SET_FORMAT);
    CONSTANTS(SET_CONSTANT);
#ifdef EXTENTS
    constexpr int extents[] = {EXTENTS};
    int *const extent = frame.geometry.extent;
    if (extents[0]) { /* a large lattice */
        extent[0] = extents[0], extent[1] = extents[1], extent[2] = extents[2], extent[3] = extents[3];
        totals.arrivals = 0;
    }
#endif
    frame.geometry.ghost_depth = GHOST_DEPTH;
    frame.geometry.split = SPLIT;
    int *const lane_bit = frame.geometry.lane_bit;
    lane_bit[0] = lane_bit[1] = lane_bit[2] = lane_bit[3] = 0;

    unsigned run = blockIdx.x, row = ROWS_ARE_ITEMS ? threadIdx.y : 0;
    if (walk.groups > 1) {
        run = blockIdx.x / walk.groups;
        row += (blockIdx.x - run * walk.groups) * (ROWS_ARE_ITEMS ? blockDim.y : 1);
    }
    const bool both = frame.parity == LQCD_BOTH;
    const unsigned in_slab = run * blockDim.x + threadIdx.x;
    site x = {&frame.geometry};
    x.index = blockIdx.z * walk.slab + blockIdx.y * walk.slice + in_slab;
    x.item = row >> both;
    x.parity = both ? row & 1 : frame.parity;
    /* Whole warps leave here, since slabs are whole tiles. */
    if (in_slab >= walk.slab || x.item >= frame.items || lqcd_skips(frame.skip, x.item)) return;

    real sums[LQCD_MAX_SUMS] = {};
    if (x.index < frame.indices) {
        if (!RANGED) box_point(x.coordinate, frame.geometry.extent, x.index, x.parity);
        NAME(&args, x, sums);
    }
    if (!ROWS_ARE_ITEMS && threadIdx.y) return; /* a crew's first member has its sums */
    if (SUMS) leave_sums(sums, frame, totals, x);
}
