#include "core/exchange.h"

#include "core/launch.h"
#include "site/field_args.h"

extern lqcd_kernel lqcd_kernel_fill_ghosts;

static lqcd_lanes foreign_lanes(const lqcd_geometry *geometry, const lqcd_format *format, int mu, int side,
                                char *zone, size_t bytes)
{
    const size_t bit = geometry->lane_bit[mu];
    if (!bit) return (lqcd_lanes){zone, bytes, bytes, 0};
    const bool whole_halves = format->precision == LQCD_DOUBLE && 2 * (int)bit == geometry->lanes;
    const size_t run = bit * lqcd_element_bytes(format->precision) * (whole_halves ? format->reals : 1);
    return (lqcd_lanes){zone, bytes, run, side * run};
}

lqcd_status lqcd_exchange_init(lqcd_exchange *exchange, const lqcd_lattice *lattice,
                               const lqcd_format *format, char *zones, const int start[4], const int size[4],
                               int directions)
{
    const size_t copies = (size_t)format->items * lqcd_parities(format->parity);
    size_t total = 0;
    exchange->lattice = lattice;
    for (int i = 0; i < 8 && lattice->transport.start && copies; i++) {
        const int mu = i / 2, side = i % 2;
        if (!(((directions & lattice->geometry.split) >> mu) & 1)) continue;
        char *zone = zones + copies * lqcd_stored_bytes(lattice, format, start[mu] + side * size[mu]);
        const lqcd_lanes lanes = foreign_lanes(&lattice->geometry, format, mu, side, zone,
                                               copies * lqcd_stored_bytes(lattice, format, size[mu]));
        const size_t bytes = lanes.run == lanes.bytes ? lanes.bytes : lanes.bytes / 2;
        exchange->lanes[exchange->count] = lanes;
        exchange->messages[exchange->count++] = (lqcd_message){.mu = mu, .side = side, .bytes = bytes};
        total += bytes;
    }
    if (!exchange->count) return LQCD_OK;

    const lqcd_space space = lattice->transport.reads_device_memory ? LQCD_ON_DEVICE : LQCD_ON_HOST;
    LQCD_TRY(lqcd_buffer_new(&exchange->sent, lattice->device, space, total));
    LQCD_TRY(lqcd_buffer_new(&exchange->received, lattice->device, space, total));
    size_t offset = 0;
    for (lqcd_message *message = exchange->messages; message < exchange->messages + exchange->count;
         message++) {
        message->sent = exchange->sent->memory + offset;
        message->received = exchange->received->memory + offset;
        offset += message->bytes;
    }
    return lattice->device->mark(lattice->device);
}

lqcd_status lqcd_exchange_start(lqcd_exchange *exchange)
{
    const lqcd_transport *transport = &exchange->lattice->transport;
    lqcd_device *device = exchange->lattice->device;
    for (int i = 0; i < exchange->count; i++)
        LQCD_TRY(device->gather(device, exchange->messages[i].sent, exchange->lanes[i]));
    return exchange->count ? transport->start(transport->context, exchange->messages, exchange->count)
                           : LQCD_OK;
}

lqcd_status lqcd_exchange_receive(lqcd_exchange *exchange)
{
    const lqcd_transport *transport = &exchange->lattice->transport;
    lqcd_device *device = exchange->lattice->device;
    if (exchange->count) LQCD_TRY(transport->wait(transport->context, false));
    for (int i = 0; i < exchange->count; i++)
        LQCD_TRY(device->scatter(device, exchange->lanes[i], exchange->messages[i].received));
    return LQCD_OK;
}

lqcd_status lqcd_exchange_finish(lqcd_exchange *exchange)
{
    const lqcd_transport *transport = &exchange->lattice->transport;
    return exchange->count ? transport->wait(transport->context, true) : LQCD_OK;
}

lqcd_status lqcd_exchange_run(lqcd_exchange *exchange)
{
    LQCD_TRY(lqcd_exchange_start(exchange));
    LQCD_TRY(lqcd_exchange_receive(exchange));
    return lqcd_exchange_finish(exchange);
}

void lqcd_exchange_clear(lqcd_exchange *exchange)
{
    lqcd_buffer_clear(&exchange->sent);
    lqcd_buffer_clear(&exchange->received);
}

/* Directions go in turn, so that each passes on the ghosts of those before it. */
lqcd_status lqcd_field_make_ghosts(lqcd_field *field, int directions)
{
    const lqcd_lattice *lattice = field->lattice;
    const lqcd_geometry *g = &lattice->geometry;
    const lqcd_format *format = &field->format;
    if (!(directions & g->split) || __atomic_load_n(&field->ghosts, __ATOMIC_ACQUIRE)) return LQCD_OK;

    LQCD_SCOPED(lqcd_buffer) *ghosts = NULL;
    const size_t copies = (size_t)format->items * lqcd_parities(format->parity);
    LQCD_TRY(lqcd_buffer_new(&ghosts, lattice->device, LQCD_ON_DEVICE,
                             copies * lqcd_stored_bytes(lattice, format, lattice->ghost_indices)));
    fill_ghosts_args args = {.field = lqcd_view_of(field)};
    lqcd_view_attach(&args.field, lattice, format, ghosts->memory);
    for (int mu = 0; mu < 4; mu++) {
        if (!(((directions & g->split) >> mu) & 1)) continue;
        args.mu = mu;
        const lqcd_work work = {
            .items = format->items, .parity = format->parity, .range = 2 * g->zone_size[mu]};
        LQCD_TRY(lqcd_launch(lattice, &lqcd_kernel_fill_ghosts, &args, work));
        LQCD_SCOPED(lqcd_exchange) exchange = {0};
        LQCD_TRY(lqcd_exchange_init(&exchange, lattice, format, ghosts->memory, g->zone_start, g->zone_size,
                                    1 << mu));
        LQCD_TRY(lqcd_exchange_run(&exchange));
    }
    lqcd_buffer *none = NULL; /* another thread may have been first */
    if (__atomic_compare_exchange_n(&field->ghosts, &none, ghosts, false, __ATOMIC_RELEASE, __ATOMIC_RELAXED))
        ghosts = NULL;
    return LQCD_OK;
}
