/* The last stage of a global sum on the device. */
#include "site/access.h"

#include "site/rank_args.h"

/* Runs over the header and the sums. Every rank adds in the same order, and so gets the same bits. */
SITE_FN void add_ranks(const add_ranks_args *a, site x, real *sums)
{
    const int k = x.index - LQCD_SUMS_HEADER;
    double total = a->totals[x.index];
    if (k < 0 || !lqcd_skips(a->skip, k / a->sums_an_item)) {
        total = a->all[x.index];
        for (int rank = 1; rank < a->ranks; rank++) total += a->all[(lqcd_int)rank * a->length + x.index];
    }
    a->totals[x.index] = k < 0 ? 0 : total;
    if (a->host_totals) a->host_totals[x.index] = total;
}

KERNEL(add_ranks, TRAITS(.in_double = true, .ranged = true, .only_from_c = true), TABLE(all))
