/* Trading ghost zones with neighbouring ranks.
 *
 * A kernel first fills each zone as if the block were periodic. What a zone then holds is exactly what
 * the opposite neighbour needs, so an exchange sends it there and replaces it with the near
 * neighbour's. On the CPU, half of a zone's lanes may come from this rank's other sub-lattices; they stay. */
#pragma once

#include "core/field.h"

typedef struct {
    const lqcd_lattice *lattice;
    int count;
    lqcd_zone_part parts[8];
    lqcd_message messages[8];
    lqcd_buffer *sent, *received;
} lqcd_exchange;

/* Plans to trade the zones of the directions in the bit mask, which begin at indices `start` and have
 * `size` indices a side. Call it right after the kernel that fills them. `count` is 0 if nothing travels. */
lqcd_status lqcd_exchange_init(lqcd_exchange *exchange, const lqcd_lattice *lattice,
                               const lqcd_format *format, char *zones, const int start[4], const int size[4],
                               int directions);
lqcd_status lqcd_exchange_start(lqcd_exchange *exchange);
/* After this the zones are complete. */
lqcd_status lqcd_exchange_receive(lqcd_exchange *exchange);
/* Waits until the neighbours have taken what was sent. Work done before this hides their delays. */
lqcd_status lqcd_exchange_finish(lqcd_exchange *exchange);
/* All three steps at once. */
lqcd_status lqcd_exchange_run(lqcd_exchange *exchange);
void lqcd_exchange_clear(lqcd_exchange *exchange);
