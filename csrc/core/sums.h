/* The results of a kernel's sums. They stay on the device, where later kernels can read them. */
#pragma once

#include "core/lattice.h"
#include "core/pool.h"
#include "site/rank_args.h"

typedef struct {
    lqcd_buffer *on_device, *on_host; /* [item][sum] */
    lqcd_transport *transport;
    struct lqcd_delivery *delivery; /* of the totals from other ranks, if the device makes them */
    int count;
    bool watched; /* the host will call lqcd_sums_wait after each launch */
} lqcd_sums;

lqcd_status lqcd_sums_init(lqcd_sums *sums, const lqcd_lattice *lattice, int count, bool watched);
void lqcd_sums_clear(lqcd_sums *sums);

static inline double *lqcd_sums_on_device(const lqcd_sums *sums)
{
    return (double *)sums->on_device->memory + LQCD_SUMS_HEADER;
}
static inline double *lqcd_sums_on_host(const lqcd_sums *sums) { return (double *)sums->on_host->memory; }

static inline void lqcd_swap_sums(lqcd_sums *a, lqcd_sums *b)
{
    const lqcd_sums kept = *a;
    *a = *b;
    *b = kept;
}

/* Returns when the host's copy is complete. Later launches may still be running. If a rank had been
 * interrupted when these sums were shared, all ranks fail here at the latest. */
lqcd_status lqcd_sums_wait(const lqcd_sums *sums);

/* Turns this rank's sums into the whole lattice's, but for the items in `skip`. Collective; free for a
 * process alone. With a queued transport the host does not wait. */
lqcd_status lqcd_sums_share(const lqcd_sums *sums, const lqcd_lattice *lattice, int items, lqcd_bits skip);
