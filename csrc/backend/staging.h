/* Access to a run of `count` aligned complex numbers in an array, for kernels that are not tuned.
 *
 * open_run() returns where to read or write them. After writing, close_run() puts them in their place. */
#pragma once

#include "backend/types.h"

#ifdef __CUDACC__
#include "cuda/staging.cuh"
#else
SITE_FN char *open_run(char *run, int count, bool single, bool reading) { return run; }
SITE_FN void close_run(const char *run, const char *opened, int count, bool single) {}
#endif
