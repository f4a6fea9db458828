/* The second stage of a sum: one block adds up the tiles' partial sums for one result, in a fixed order. */
#define REAL_BYTES 8
#include "backend/types.h"
#include "cuda/thread.cuh"

extern "C" __global__ void __launch_bounds__(1024)
    kernel_finish(const double *partials, unsigned count, double *sums, double *host_sums, int sums_an_item,
                  lqcd_bits skip, int maxima, int add)
{
    __shared__ double of_warp[LQCD_WARP];
    wait_for_previous_kernel();
    if (lqcd_skips(skip, blockIdx.x / sums_an_item)) return;
    partials += (size_t)blockIdx.x * count;

    enum { IN_FLIGHT = 12 };
    double total = 0;
    for (unsigned first = threadIdx.x; first < count; first += IN_FLIGHT * blockDim.x) {
        double values[IN_FLIGHT];
        UNROLLED (i, IN_FLIGHT)
            values[i] = first + i * blockDim.x < count ? partials[first + i * blockDim.x] : 0;
        UNROLLED (i, IN_FLIGHT) total = maxima ? real_max(total, values[i]) : total + values[i];
    }
    total = over_warp(total, maxima);
    if (threadIdx.x % LQCD_WARP == 0) of_warp[threadIdx.x / LQCD_WARP] = total;
    __syncthreads();
    if (threadIdx.x >= LQCD_WARP) return;
    total = over_warp(threadIdx.x < blockDim.x / LQCD_WARP ? of_warp[threadIdx.x] : 0, maxima);
    if (threadIdx.x > 0) return;
    if (add) total += sums[blockIdx.x];
    sums[blockIdx.x] = total;
    if (host_sums) host_sums[blockIdx.x] = total;
}
