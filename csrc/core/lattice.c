#include "core/lattice.h"

enum { FEWEST_VECTOR_LANES = 4, MOST_SITES = 1 << 30 };

/* Halves directions into lanes, those that are not split first, and t first. A sub-lattice's extents
 * must stay even, so that all lanes have the same parity. */
static void choose_lanes(lqcd_geometry *geometry, int max_lanes)
{
    lqcd_geometry halved = *geometry;
    for (int split = 0; split < 2; split++) {
        for (int mu = 3; mu >= 0; mu--) {
            if (((halved.split >> mu) & 1) != split || halved.extent[mu] % 4 || halved.lanes == max_lanes)
                continue;
            halved.extent[mu] /= 2;
            halved.lane_bit[mu] = halved.lanes;
            halved.lanes *= 2;
        }
    }
    if (halved.lanes >= FEWEST_VECTOR_LANES) *geometry = halved;
}

static void lay_out_halo(lqcd_lattice *lattice)
{
    lqcd_geometry *g = &lattice->geometry;
    lattice->halo_indices = 0;
    for (int mu = 0; mu < 4; mu++) {
        g->face_start[mu] = lattice->halo_indices;
        if (!((g->split >> mu) & 1)) continue;
        g->face_size[mu] = lqcd_whole_tiles(lattice, lattice->indices / g->extent[mu]);
        lattice->halo_indices += 2 * g->face_size[mu];
    }
}

lqcd_status lqcd_lattice_init(lqcd_lattice *lattice, const int local[4], const int origin[4],
                              const int global[4], int split)
{
    lqcd_geometry *g = &lattice->geometry;
    double sites = 1;
    *g = (lqcd_geometry){.lanes = 1, .split = split};
    for (int mu = 0; mu < 4; mu++) {
        if (local[mu] < 2 || local[mu] % 2 || origin[mu] % 2)
            return LQCD_FAIL(LQCD_BAD_ARGUMENT, "a block's extents must be even");
        g->extent[mu] = local[mu];
        g->origin[mu] = origin[mu];
        g->global[mu] = global[mu];
        sites *= local[mu];
    }
    if (sites > MOST_SITES)
        return LQCD_FAIL(LQCD_BAD_ARGUMENT,
                         "a rank holds at most 2^30 sites, not %.3g; split the lattice over more ranks",
                         sites);
    choose_lanes(g, lattice->device->max_lanes);
    lattice->indices = g->extent[0] / 2 * g->extent[1] * g->extent[2] * g->extent[3];
    lay_out_halo(lattice);
    return LQCD_OK;
}

lqcd_status lqcd_lattice_lay_out_ghosts(lqcd_lattice *lattice, int depth)
{
    lqcd_geometry *g = &lattice->geometry;
    lqcd_int with_lower_ghosts = lattice->indices;
    g->ghost_depth = (depth + 1) / 2 * 2; /* so that a zone has as many even sites as odd ones */
    lattice->ghost_indices = 0;
    for (int mu = 0; mu < 4; mu++) {
        g->zone_start[mu] = lattice->ghost_indices;
        if (!((g->split >> mu) & 1)) continue;
        const lqcd_int zone = with_lower_ghosts / g->extent[mu] * g->ghost_depth;
        with_lower_ghosts += 2 * zone;
        if (2 * with_lower_ghosts * g->lanes > MOST_SITES)
            return LQCD_FAIL(LQCD_BAD_ARGUMENT,
                             "a rank holds at most 2^30 sites with their ghosts; split the "
                             "lattice over more ranks");
        g->zone_size[mu] = lqcd_whole_tiles(lattice, (int)zone);
        lattice->ghost_indices += 2 * g->zone_size[mu];
    }
    return LQCD_OK;
}
