#include "core/nccl.h"

enum { NCCL_BYTE = 0, NCCL_SUM = 0, MOST_BYTES_FOR_A_TREE = 1024 };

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

/* An all-gather goes round a ring, a step for each rank, but an all-reduce can use a tree. Each rank adds its
 * own bytes to the others' zeros, which changes no bit. */
static lqcd_status collect_in_a_tree(lqcd_transport *transport, char *all, const void *own, size_t bytes)
{
    const lqcd_nccl *nccl = transport->library;
    lqcd_device *device = transport->device;
    const size_t total = transport->ranks * bytes;
    LQCD_TRY(device->fill(device, all, 0, total));
    LQCD_TRY(device->copy(device, all + nccl->rank * bytes, own, bytes));
    const int result =
        nccl->all_reduce(all, all, total, NCCL_BYTE, NCCL_SUM, nccl->communicator, device->queue);
    return status_of(nccl, result, "collect from all ranks");
}

static lqcd_status collect(lqcd_transport *transport, void *all, const void *own, size_t bytes)
{
    const lqcd_nccl *nccl = transport->library;
    if (transport->ranks >= nccl->ranks_for_a_tree && bytes <= MOST_BYTES_FOR_A_TREE)
        return collect_in_a_tree(transport, all, own, bytes);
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
