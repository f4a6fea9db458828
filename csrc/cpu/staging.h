/* Access to a run of `count` aligned complex numbers in an array, for kernels that are not tuned.
 *
 * open_run() returns where to read or write them. After writing, close_run() puts them in their place. The
 * CPU works in the array itself; cuda/staging.cuh is the counterpart. */
#pragma once

SITE_FN char *open_run(char *run, int count, bool single, bool reading) { return run; }
SITE_FN void close_run(const char *run, const char *opened, int count, bool single) {}
