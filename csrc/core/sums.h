/* The results of a kernel's sums. They stay on the device, where later kernels can read them. */
#pragma once

#include "core/lattice.h"
#include "core/pool.h"

typedef struct {
    lqcd_buffer *on_device, *on_host; /* [item][sum] */
    int count;
    bool watched; /* the host will call lqcd_sums_wait after each launch */
} lqcd_sums;

lqcd_status lqcd_sums_init(lqcd_sums *sums, const lqcd_lattice *lattice, int count, bool watched);
void lqcd_sums_clear(lqcd_sums *sums);

static inline double *lqcd_sums_on_device(const lqcd_sums *sums) { return (double *)sums->on_device->memory; }
static inline double *lqcd_sums_on_host(const lqcd_sums *sums) { return (double *)sums->on_host->memory; }

/* Returns when the host's copy is complete. Later launches may still be running. */
lqcd_status lqcd_sums_wait(const lqcd_sums *sums);

/* Turns this rank's sums into the whole lattice's, but for the items in `skip`. Collective; free for a
 * process alone. */
lqcd_status lqcd_sums_share(const lqcd_sums *sums, const lqcd_lattice *lattice, int items, lqcd_bits skip);
