#include "core/collect.h"

static lqcd_status collect_on_host(lqcd_transport *transport, void *all, const void *own, size_t bytes)
{
    lqcd_device *device = transport->device;
    LQCD_SCOPED(lqcd_buffer) *staged = NULL;
    LQCD_TRY(lqcd_buffer_new(&staged, device, LQCD_ON_HOST, (1 + transport->ranks) * bytes));
    LQCD_TRY(device->download(device, staged->memory, own, bytes));
    LQCD_TRY(transport->collect(transport, staged->memory + bytes, staged->memory, bytes));
    return device->upload(device, all, staged->memory + bytes, transport->ranks * bytes);
}

lqcd_status lqcd_collect(const lqcd_lattice *lattice, void *all, const void *own, size_t bytes)
{
    lqcd_transport *transport = lattice->transport;
    if (!transport) return lattice->device->copy(lattice->device, all, own, bytes);
    if (!transport->queued) return collect_on_host(transport, all, own, bytes);
    LQCD_ENTER(lattice->device);
    transport->signals->steps++;
    return transport->collect(transport, all, own, bytes);
}
