#include "core/nccl.h"

enum { NCCL_BYTE = 0 };

static lqcd_status status_of(const lqcd_nccl *nccl, int result, const char *action)
{
    if (!result) return LQCD_OK;
    const char *reason = nccl->communicator ? nccl->error_text(result) : "the communicator has been freed";
    return LQCD_FAIL(LQCD_DEVICE_FAILED, "NCCL failed to %s: %s", action, reason);
}

/* NCCL has no tags. Between two ranks, messages pair up in the order of the plan. */
static lqcd_status start(lqcd_transport *transport, const lqcd_plan *plan, int directions, void *stream)
{
    const lqcd_nccl *nccl = transport->library;
    int result = nccl->group_start();
    for (const lqcd_message *m = plan->messages; m < plan->messages + plan->count && !result; m++) {
        if (!((directions >> m->mu) & 1)) continue;
        result = nccl->send(m->sent, m->bytes, NCCL_BYTE, m->to, nccl->communicator, stream);
        if (!result)
            result = nccl->receive(m->received, m->bytes, NCCL_BYTE, m->from, nccl->communicator, stream);
    }
    const int at_end = nccl->group_end();
    return status_of(nccl, result ? result : at_end, "exchange faces");
}

static lqcd_status collect(lqcd_transport *transport, void *all, const void *own, size_t bytes)
{
    const lqcd_nccl *nccl = transport->library;
    const int result =
        nccl->all_gather(own, all, bytes, NCCL_BYTE, nccl->communicator, transport->device->queue);
    return status_of(nccl, result, "collect from all ranks");
}

void lqcd_use_nccl(lqcd_transport *transport, const lqcd_nccl *nccl)
{
    transport->library = nccl;
    transport->space = LQCD_ON_DEVICE;
    transport->queued = true;
    transport->start = start;
    transport->collect = collect;
}
