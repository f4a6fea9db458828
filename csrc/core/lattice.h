/* One rank's block of a lattice, on one device. */
#pragma once

#include "core/transport.h"

typedef struct {
    lqcd_device *device;
    const lqcd_services *services;
    lqcd_transport *transport; /* NULL if nothing travels */
    lqcd_geometry geometry;
    int indices, ghost_indices, halo_indices;
} lqcd_lattice;

/* `split` has a bit for each direction whose neighbours across the edge come through ghosts. */
lqcd_status lqcd_lattice_init(lqcd_lattice *lattice, const int local[4], const int origin[4],
                              const int global[4], int split);

/* Makes room for ghosts of at least that depth. A launch does this to its own copy of the lattice. */
lqcd_status lqcd_lattice_lay_out_ghosts(lqcd_lattice *lattice, int depth);

static inline lqcd_int lqcd_sites_of_parity(const lqcd_lattice *lattice)
{
    return (lqcd_int)lattice->indices * lattice->geometry.lanes;
}

static inline int lqcd_whole_tiles(const lqcd_lattice *lattice, int indices)
{
    const int tile = lattice->device->tile_indices;
    return (indices + tile - 1) / tile * tile;
}
