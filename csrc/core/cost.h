/* The work in a launch, which a profile turns into rates. */
#pragma once

#include "core/lattice.h"

/* The flops of the mathematics, without those that unpack a record, and the bytes that must move: each record
 * once if it is read and once if it is written, however many sites want it. */
typedef struct {
    double flops, bytes;
} lqcd_cost;

/* What the kernel's KERNEL line implies for this job:
 *
 * - The trait `flops` is for one site of one item. With ANY_SIZE members it is for a spinor, and scales.
 * - With a CONSTANT(group), each of the launch's items is that many of a field's.
 * - A member with ITEMS is used whole. Of any other, only the launch's items are used.
 * - A ranged kernel uses one record of each member for each index and item. */
lqcd_cost lqcd_cost_of(const lqcd_job *job);

/* The sites of one parity in an lqcd_region, for hops of up to `depth` sites. */
double lqcd_sites_in_region(const lqcd_lattice *lattice, lqcd_int region, int depth);

/* The launch's items that are not skipped. */
static inline int lqcd_active_items(int items, lqcd_bits skip)
{
    return items - __builtin_popcountll(items < 64 ? skip & ((1ULL << items) - 1) : skip);
}
