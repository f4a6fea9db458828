/* Products of links along time. An index runs over one parity of the first slice. */
#include "site/access.h"

typedef struct {
    lqcd_view out, links;
} time_lines_args;

/* Every site gets the product of all this block's time links at its place in space. */
SITE_FN void time_lines(const time_lines_args *a, site x, real *sums)
{
    const int extent[4] = {local_extent(x, 0), local_extent(x, 1), local_extent(x, 2), local_extent(x, 3)};
    int local[4];
    box_point(local, extent, x.index, x.parity);
    su3 line = su3_identity();
    for (local[3] = 0; local[3] < extent[3]; local[3]++) {
        const su3 link = load_matrix(a->links, site_at(x, local), 3);
        line = su3_mul(&line, &link);
    }
    for (local[3] = 0; local[3] < extent[3]; local[3]++) store_matrix(a->out, site_at(x, local), 0, &line);
}

KERNEL(time_lines, TRAITS(.ranged = true), OUT(out, MATRICES), IN(links, GAUGE_LINKS))
