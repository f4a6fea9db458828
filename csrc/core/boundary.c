#include "core/boundary.h"

lqcd_edges lqcd_edges_of(const lqcd_lattice *lattice, const lqcd_complex phases[4], int dropped)
{
    const lqcd_geometry *g = &lattice->geometry;
    const lqcd_complex one = {1, 0};
    lqcd_edges edges = {0};
    for (int mu = 0; mu < 4; mu++) {
        if (((dropped & g->split) >> mu) & 1) continue;
        const int end = g->origin[mu] + g->extent[mu] * (g->lane_bit[mu] ? 2 : 1);
        edges.behind[mu] = g->origin[mu] == 0 ? (lqcd_complex){phases[mu].re, -phases[mu].im} : one;
        edges.ahead[mu] = end == g->global[mu] ? phases[mu] : one;
    }
    return edges;
}
