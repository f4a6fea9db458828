/* Keeps rounding from adding up over a long chain of link updates. */
#pragma once

#include "site/color.h"

/* Brings u back into SU(3) if it is within `drift` of it, and leaves any other matrix as it is. So close to
 * the group, Gram-Schmidt is needed only to first order, which takes no root and no division. */
SITE_CALL void su3_undo_drift(su3 *u, real drift)
{
    const real excess[2] = {color_dot(&u->row[0], &u->row[0]).re - 1,
                            color_dot(&u->row[1], &u->row[1]).re - 1};
    const cplx overlap = color_dot(&u->row[0], &u->row[1]);
    su3 mended;
    UNROLLED (j, 3) {
        UNROLLED (i, 2)
            ENTRY(mended, i, j) = cfma_real(splat(-0.5) * excess[i], ENTRY(*u, i, j), ENTRY(*u, i, j));
        ENTRY(mended, 1, j) = cfma(cneg(overlap), ENTRY(*u, 0, j), ENTRY(mended, 1, j));
    }
    su3_complete(&mended);

    real distance2 = excess[0] * excess[0] + excess[1] * excess[1] + cnorm2(overlap);
    UNROLLED (j, 3) distance2 += cnorm2(csub(ENTRY(mended, 2, j), ENTRY(*u, 2, j)));
    const mask is_rounding = distance2 < drift * drift;
    UNROLLED (i, 3)
        UNROLLED (j, 3) ENTRY(*u, i, j) = cchoose(is_rounding, ENTRY(mended, i, j), ENTRY(*u, i, j));
}

/* Stores the updated link of direction x.item. With a `drift` of 0 it is stored as computed. */
SITE_FN void store_updated_link(lqcd_view out, site x, su3 *link, double drift)
{
    if (drift > 0) su3_undo_drift(link, splat(drift));
    store_matrix(out, x, x.item, link);
}
