#include "core/exchange.h"

#include "core/plans.h"

size_t lqcd_zone_bytes(const lqcd_lattice *lattice, const lqcd_format *format, int indices)
{
    return (size_t)format->items * lqcd_parities(format->parity) *
           lqcd_stored_bytes(lattice, format, indices);
}

lqcd_zones lqcd_zones_of(const lqcd_lattice *lattice, const lqcd_format *format, const int indices[4])
{
    lqcd_zones zones;
    for (int mu = 0; mu < 4; mu++) {
        const size_t bit = lattice->geometry.lane_bit[mu];
        const bool whole_halves = format->precision == LQCD_DOUBLE && 2 * (int)bit == lattice->geometry.lanes;
        zones.bytes[mu] = lqcd_zone_bytes(lattice, format, indices[mu]);
        zones.run[mu] = bit * lqcd_element_bytes(format->precision) * (whole_halves ? format->reals : 1);
    }
    return zones;
}

static lqcd_status choose_plan(lqcd_exchange *exchange, const lqcd_lattice *lattice, lqcd_zones zones,
                               int directions)
{
    *exchange = (lqcd_exchange){.transport = lattice->transport, .zones = zones};
    size_t bytes[4];
    for (int mu = 0; mu < 4; mu++)
        bytes[mu] = (directions >> mu) & 1 ? zones.bytes[mu] >> (zones.run[mu] > 0) : 0;
    if (!lattice->transport || !lqcd_bytes_of_faces(bytes)) return LQCD_OK;
    return lqcd_plan_for(&exchange->plan, lattice->transport, bytes);
}

lqcd_status lqcd_exchange_init(lqcd_exchange *exchange, const lqcd_lattice *lattice, lqcd_zones zones,
                               int directions)
{
    LQCD_TRY(choose_plan(exchange, lattice, zones, directions));
    const lqcd_transport *transport = lattice->transport;
    const size_t bytes = lqcd_bytes_of_faces(zones.bytes);
    if (exchange->plan && transport->space == LQCD_ON_DEVICE &&
        lqcd_bytes_of_faces(exchange->plan->bytes) == bytes) {
        exchange->outgoing = transport->sent->memory;
        exchange->incoming = transport->received->memory;
    } else if (bytes) {
        LQCD_TRY(lqcd_buffer_new(&exchange->own, lattice->device, LQCD_ON_DEVICE, bytes));
        exchange->outgoing = exchange->incoming = exchange->own->memory;
    }
    return LQCD_OK;
}

void lqcd_exchange_clear(lqcd_exchange *exchange) { lqcd_buffer_clear(&exchange->own); }

static bool is_staged(const lqcd_exchange *exchange) { return exchange->outgoing == exchange->incoming; }

/* Copies what travels out of the zones, or back into them, unless they are the messages themselves. */
static lqcd_status stage(const lqcd_exchange *exchange, int directions, bool arriving)
{
    const lqcd_transport *transport = exchange->transport;
    lqcd_device *device = transport->device;
    if (!is_staged(exchange)) return LQCD_OK;
    char *zone = exchange->outgoing, *message = (arriving ? transport->received : transport->sent)->memory;
    for (int i = 0; i < 8; i++) {
        const int mu = i / 2, side = i % 2;
        const size_t bytes = exchange->zones.bytes[mu], run = exchange->zones.run[mu];
        const lqcd_zone_part part = {zone, bytes, run ? run : bytes, side * run};
        if ((directions >> mu) & 1)
            LQCD_TRY(arriving ? device->scatter(device, part, message)
                              : device->gather(device, message, part));
        zone += bytes;
        message += exchange->plan->bytes[mu];
    }
    return LQCD_OK;
}

static lqcd_status start(const lqcd_exchange *exchange, int directions, void *queue)
{
    lqcd_transport *transport = exchange->transport;
    LQCD_ENTER(transport->device);
    transport->signals->steps++; /* twice: starting may wait for a neighbour, and may fail halfway */
    LQCD_TRY(transport->start(transport, exchange->plan, directions, queue));
    transport->signals->steps++;
    return LQCD_OK;
}

static lqcd_status send_zones(const lqcd_exchange *exchange, int directions)
{
    lqcd_device *device = exchange->transport->device;
    LQCD_TRY(stage(exchange, directions, false));
    if (!exchange->transport->queued) LQCD_TRY(device->drain(device));
    return start(exchange, directions, device->message_queue);
}

static lqcd_status wait_on_host(lqcd_transport *transport, bool for_sends)
{
    if (transport->queued) return LQCD_OK;
    LQCD_ENTER(transport->device);
    return transport->wait(transport, for_sends);
}

static lqcd_status run_beside(const lqcd_exchange *exchange, int directions, lqcd_region_launch *launch,
                              void *context)
{
    lqcd_device *device = exchange->transport->device;
    LQCD_TRY(device->fork(device));
    /* A GPU runs the interior while the host sends. The CPU must send first. */
    const bool launch_returns_early = lqcd_is_gpu(device);
    if (launch_returns_early) LQCD_TRY(launch(context, LQCD_INTERIOR));
    LQCD_TRY(send_zones(exchange, directions));
    if (!launch_returns_early) LQCD_TRY(launch(context, LQCD_INTERIOR));
    LQCD_TRY(wait_on_host(exchange->transport, false));
    LQCD_TRY(stage(exchange, directions, true));
    LQCD_TRY(device->join(device));
    LQCD_TRY(launch(context, LQCD_BOUNDARY));
    return wait_on_host(exchange->transport, true); /* last, as the work before hides a neighbour's delay */
}

static lqcd_status no_work(void *context, lqcd_region region) { return LQCD_OK; }

static lqcd_status run_alone(const lqcd_exchange *exchange, int directions)
{
    if (!directions) return LQCD_OK;
    if (exchange->transport->queued && !is_staged(exchange))
        return start(exchange, directions, exchange->transport->device->queue);
    return run_beside(exchange, directions, no_work, NULL);
}

static int directions_of(const lqcd_plan *plan)
{
    int directions = 0;
    for (int mu = 0; plan && mu < 4; mu++) directions |= (plan->bytes[mu] > 0) << mu;
    return directions;
}

lqcd_status lqcd_exchange_overlap(const lqcd_exchange *exchange, lqcd_region_launch *launch, void *context)
{
    const int all = directions_of(exchange->plan), first = all & ((1 << LQCD_FIRST_OVERLAPPED) - 1);
    LQCD_TRY(run_alone(exchange, first));
    if (first == all) return launch(context, LQCD_EVERYWHERE);
    return run_beside(exchange, all & ~first, launch, context);
}

lqcd_status lqcd_exchange_run(const lqcd_exchange *exchange)
{
    return run_alone(exchange, directions_of(exchange->plan));
}

lqcd_status lqcd_exchange_in_place(const lqcd_lattice *lattice, lqcd_zones zones, char *memory)
{
    lqcd_exchange exchange;
    LQCD_TRY(choose_plan(&exchange, lattice, zones, LQCD_ALL_DIRECTIONS));
    exchange.outgoing = exchange.incoming = memory;
    return lqcd_exchange_run(&exchange);
}
