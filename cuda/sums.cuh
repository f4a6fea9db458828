/* How a kernel ends its sums. Each warp leaves those of its tile, and they are added up in a fixed order. */
#pragma once

/* Whether this warp is the last of `count` to come here. It then sees what the others have written. */
SITE_FN bool arrives_last(unsigned *arrivals, unsigned count)
{
    unsigned earlier = 0;
    if (threadIdx.x % LQCD_WARP == 0)
        asm volatile("atom.acq_rel.gpu.global.inc.u32 %0, [%1], %2;"
                     : "=r"(earlier)
                     : "l"(arrivals), "r"(count - 1)
                     : "memory");
    __syncwarp();
    return __shfl_sync(0xffffffffu, earlier, 0) == count - 1;
}

/* What finish.cuh does, by one warp and without a launch. */
SITE_FN void add_up_tiles(const lqcd_totals &totals, const double *partials, unsigned count, int item)
{
    const unsigned lane = threadIdx.x % LQCD_WARP;
    double values[LQCD_MAX_SUMS] = {}, own = 0;
#pragma unroll 4
    for (unsigned tile = lane; tile < count; tile += LQCD_WARP)
        UNROLLED (k, SUMS) {
            const double value = __ldcg(&partials[k * count + tile]);
            values[k] = MAXIMA ? real_max(values[k], value) : values[k] + value;
        }
    UNROLLED (k, SUMS) {
        const double total = __shfl_sync(0xffffffffu, over_warp(values[k], MAXIMA), 0);
        if (lane == k) own = total;
    }
    if (lane >= SUMS) return;
    const int place = item * SUMS + lane;
    if (totals.add) own += totals.sums[place];
    totals.sums[place] = own;
    if (totals.host_sums) totals.host_sums[place] = own;
}

SITE_FN void leave_sums(const real *sums, const lqcd_frame &frame, const lqcd_totals &totals, const site &x)
{
    const bool both = frame.parity == LQCD_BOTH;
    const unsigned tiles = (frame.indices + LQCD_WARP - 1) / LQCD_WARP, count = tiles << both;
    double *partials = frame.partials + (size_t)x.item * SUMS * count;
    UNROLLED (k, SUMS) {
        const double total = over_warp(sums[k], MAXIMA);
        if (threadIdx.x % LQCD_WARP == 0)
            partials[k * count + (both & x.parity) * tiles + (unsigned)x.index / LQCD_WARP] = total;
    }
    if (totals.arrivals && arrives_last(&totals.arrivals[x.item], count))
        add_up_tiles(totals, partials, count, x.item);
}
