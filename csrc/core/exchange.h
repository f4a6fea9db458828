/* Trading zones with neighbouring ranks: a hopping term's halo, a field's ghosts, a coarse level's faces.
 *
 * A kernel first fills each zone as if the block were periodic. What a zone then holds is exactly what
 * the opposite neighbour needs, so an exchange sends it there and replaces it with the near neighbour's.
 * What the zones hold, and how deep they are, is the caller's business. */
#pragma once

#include "core/field.h"
#include "site/rank_args.h"

/* Zones lie end to end: behind and ahead along x, then along y, and so on. */
typedef struct {
    size_t bytes[4]; /* of each of the two */
    size_t run[4];   /* 0, unless every other run of so many bytes is for this rank's own lanes, and stays */
} lqcd_zones;

/* What so many indices of a field's zones take, with all its items and parities. */
size_t lqcd_zone_bytes(const lqcd_lattice *lattice, const lqcd_format *format, int indices);
lqcd_zones lqcd_zones_of(const lqcd_lattice *lattice, const lqcd_format *format, const int indices[4]);

typedef struct {
    char *outgoing; /* the zones to fill */
    char *incoming; /* where they are afterwards, until the lattice's next exchange */

    lqcd_transport *transport;
    const lqcd_plan *plan; /* NULL if nothing travels */
    lqcd_zones zones;
    lqcd_buffer *own; /* holds the zones, if the transport cannot take them as they are */
} lqcd_exchange;

/* Only the directions in the bit mask travel. The others' zones stay periodic. */
lqcd_status lqcd_exchange_init(lqcd_exchange *exchange, const lqcd_lattice *lattice, lqcd_zones zones,
                               int directions);
void lqcd_exchange_clear(lqcd_exchange *exchange);

/* Launches the work of a region. */
typedef lqcd_status lqcd_region_launch(void *context, lqcd_region region);

/* Trades the zones along x. Then runs the interior while the others travel, and last the boundary. If no
 * others travel, it runs everywhere. */
lqcd_status lqcd_exchange_overlap(const lqcd_exchange *exchange, lqcd_region_launch *launch, void *context);

/* The exchange alone. */
lqcd_status lqcd_exchange_run(const lqcd_exchange *exchange);

/* A whole exchange of zones that are to outlast it, in the caller's memory. */
lqcd_status lqcd_exchange_in_place(const lqcd_lattice *lattice, lqcd_zones zones, char *memory);
