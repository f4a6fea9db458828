/* Boundary conditions, as a kernel meets them. */
#pragma once

#include "site/complex.h"

/* The factor for what x gets from ahead (step > 0) or behind along mu. It is 1 unless that comes from across
 * the edge of the rank's block, for which the way must at least leave the sub-lattice. */
SITE_FN cplx edge_phase(const lqcd_edges *edges, site x, int mu, int step, bool leaves_sub_lattice)
{
    const lqcd_complex phase = step > 0 ? ALONG(edges->ahead, mu) : ALONG(edges->behind, mu);
    return cmake(on_block_edge(x, mu, step, leaves_sub_lattice, phase.re, 1),
                 on_block_edge(x, mu, step, leaves_sub_lattice, phase.im, 0));
}
