#include "core/boundary.h"

#include <math.h>

lqcd_complex lqcd_mirrored_phase(lqcd_complex phase)
{
    const double rounding = 1e-7; /* of a phase that was written in single precision */
    const double norm2 = phase.re * phase.re + phase.im * phase.im;
    if (norm2 == 0 || fabs(sqrt(norm2) - 1) <= rounding) return phase;
    return (lqcd_complex){phase.re / norm2, phase.im / norm2};
}

lqcd_edges lqcd_edges_of(const lqcd_lattice *lattice, const lqcd_complex phases[4], int dropped)
{
    const lqcd_geometry *g = &lattice->geometry;
    const lqcd_complex one = {1, 0};
    lqcd_edges edges = {0};
    for (int mu = 0; mu < 4; mu++) {
        if (((dropped & g->split) >> mu) & 1) continue;
        const int end = g->origin[mu] + g->extent[mu] * (g->lane_bit[mu] ? 2 : 1);
        const lqcd_complex mirrored = lqcd_mirrored_phase(phases[mu]);
        edges.behind[mu] = g->origin[mu] == 0 ? (lqcd_complex){mirrored.re, -mirrored.im} : one;
        edges.ahead[mu] = end == g->global[mu] ? phases[mu] : one;
    }
    return edges;
}
