/* sum_hops(hopped, a, x) sets hopped[f] = H in, or H† in, for each flavour f of the column x->item. A GPU has
 * the registers to add each hop as it comes, and a CPU works in stages. */
#pragma once

#if ROOM_FOR_SUMS
#include "site/hops_at_once.h"
#else
#include "site/hops_in_stages.h"
#endif
