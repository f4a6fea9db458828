#include "core/exchange.h"

static lqcd_zone_part foreign_part(const lqcd_geometry *geometry, const lqcd_format *format, int mu, int side,
                                   char *zone, size_t bytes)
{
    const size_t bit = geometry->lane_bit[mu];
    if (!bit) return (lqcd_zone_part){zone, bytes, bytes, 0};
    const bool whole_halves = format->precision == LQCD_DOUBLE && 2 * (int)bit == geometry->lanes;
    const size_t run = bit * lqcd_element_bytes(format->precision) * (whole_halves ? format->reals : 1);
    return (lqcd_zone_part){zone, bytes, run, side * run};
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
        const lqcd_zone_part part = foreign_part(&lattice->geometry, format, mu, side, zone,
                                                 copies * lqcd_stored_bytes(lattice, format, size[mu]));
        const size_t bytes = part.run == part.bytes ? part.bytes : part.bytes / 2;
        exchange->parts[exchange->count] = part;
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
        LQCD_TRY(device->gather(device, exchange->messages[i].sent, exchange->parts[i]));
    return exchange->count ? transport->start(transport->context, exchange->messages, exchange->count)
                           : LQCD_OK;
}

lqcd_status lqcd_exchange_receive(lqcd_exchange *exchange)
{
    const lqcd_transport *transport = &exchange->lattice->transport;
    lqcd_device *device = exchange->lattice->device;
    if (exchange->count) LQCD_TRY(transport->wait(transport->context, false));
    for (int i = 0; i < exchange->count; i++)
        LQCD_TRY(device->scatter(device, exchange->parts[i], exchange->messages[i].received));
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
