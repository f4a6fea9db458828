/* Giving every rank what each of them has. */
#pragma once

#include "core/lattice.h"

/* Lays every rank's `own` end to end in `all`, in the order of ranks. Both are on the device, and `bytes` is
 * a multiple of 8. Collective. With a queued transport the host does not wait. */
lqcd_status lqcd_collect(const lqcd_lattice *lattice, void *all, const void *own, size_t bytes);
