/* A thread that walks its own run of an array wastes most of each memory transaction. So a warp moves all
 * its runs together, through shared memory. The counterpart of cpu/staging.h. */
#pragma once

enum { LONGEST_STAGED_RUN = 12 };

/* Runs lie an odd number of pieces apart, which spreads them over the banks. */
template <typename piece> SITE_FN piece *staged_run(int lane, int count)
{
    __shared__ uint4 areas[LQCD_UNTUNED_THREADS / LQCD_WARP][LQCD_WARP * (LONGEST_STAGED_RUN | 1)];
    return (piece *)areas[threadIdx.x / LQCD_WARP] + lane * (count | 1);
}

template <typename piece> SITE_FN void move_runs(char *run, int count, bool inwards)
{
    piece *in_array[LONGEST_STAGED_RUN], *staged[LONGEST_STAGED_RUN], values[LONGEST_STAGED_RUN];
    __syncwarp();
    UNROLLED (i, count) {
        const unsigned number = i * LQCD_WARP + threadIdx.x % LQCD_WARP, lane = number / count;
        in_array[i] =
            (piece *)(run + (__shfl_sync(0xffffffffu, (lqcd_int)run, lane) - (lqcd_int)run)) + number % count;
        staged[i] = staged_run<piece>(lane, count) + number % count;
        values[i] = inwards ? *in_array[i] : *staged[i];
    }
    UNROLLED (i, count) *(inwards ? staged[i] : in_array[i]) = values[i];
    __syncwarp();
}

SITE_FN char *open_run(char *run, int count, bool single, bool reading)
{
    if (count < 2 || count > LONGEST_STAGED_RUN || __activemask() != 0xffffffffu) return run;
    const int lane = threadIdx.x % LQCD_WARP;
    if (reading) single ? move_runs<uint2>(run, count, true) : move_runs<uint4>(run, count, true);
    return single ? (char *)staged_run<uint2>(lane, count) : (char *)staged_run<uint4>(lane, count);
}

SITE_FN void close_run(char *run, const char *opened, int count, bool single)
{
    if (count > LONGEST_STAGED_RUN || opened == run) return;
    single ? move_runs<uint2>(run, count, false) : move_runs<uint4>(run, count, false);
}
