/* Spinors in multigrid's fields of blocks, for lanewise kernels. */
#pragma once

#include "site/rows.h"

/* A block's members are sites in the lexicographic order of the rank's own. */
SITE_FN site member_site(site x, unsigned member)
{
    int local[4];
    UNROLLED (mu, 4) local[mu] = (int)(member % local_extent(x, mu)), member /= local_extent(x, mu);
    return site_at(x, local);
}

/* `index` counts the slots of all blocks. */
SITE_FN void store_in_block(const lqcd_coarse *blocks, int index, int item, const spinor *psi)
{
    const int slots = blocks->length / 12, first = item * blocks->length + index % slots;
    UNROLLED (i, 12) store_coarse(blocks, index / slots, first + i * slots, COMPONENT(*psi, i));
}

SITE_FN void load_from_block(spinor *psi, const lqcd_coarse *blocks, int index, int item)
{
    const int slots = blocks->length / 12, first = item * blocks->length + index % slots;
    UNROLLED (i, 12) COMPONENT(*psi, i) = load_coarse(blocks, index / slots, first + i * slots);
}
