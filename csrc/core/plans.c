#include "core/plans.h"

#include <string.h>

void lqcd_forget_plans(lqcd_transport *transport)
{
    lqcd_device *device = transport->device;
    if (transport->received && transport->space == LQCD_ON_HOST)
        (void)device->drain(device); /* the host would not wait for the device to use this memory again */
    lqcd_buffer_clear(&transport->sent);
    lqcd_buffer_clear(&transport->received);
    memset(transport->plans, 0, sizeof transport->plans);
    transport->plans_made = 0;
}

static lqcd_status make_room(lqcd_transport *transport, size_t bytes)
{
    if (transport->received && transport->received->bytes >= bytes) return LQCD_OK;
    lqcd_forget_plans(transport);
    LQCD_TRY(lqcd_buffer_new(&transport->sent, transport->device, transport->space, bytes));
    return lqcd_buffer_new(&transport->received, transport->device, transport->space, bytes);
}

/* Where one rank is the neighbour on both sides, as with two ranks along mu, one message holds both faces. */
static void list_messages(lqcd_plan *plan, const lqcd_transport *transport)
{
    size_t offset = 0;
    for (int mu = 0; mu < 4; mu++) {
        const int *neighbors = transport->neighbors[mu], sides = neighbors[0] == neighbors[1] ? 1 : 2;
        const size_t bytes = 2 * plan->bytes[mu] / sides;
        for (int side = 0; side < sides && bytes; side++, offset += bytes)
            plan->messages[plan->count++] = (lqcd_message){.mu = mu,
                                                           .to = neighbors[1 - side],
                                                           .from = neighbors[side],
                                                           .tag = 2 * mu + side,
                                                           .sent = transport->sent->memory + offset,
                                                           .received = transport->received->memory + offset,
                                                           .bytes = bytes};
    }
}

lqcd_status lqcd_plan_for(const lqcd_plan **plan, lqcd_transport *transport, const size_t bytes[4])
{
    for (int i = 0; i < LQCD_MAX_PLANS; i++) {
        *plan = &transport->plans[i];
        if (memcmp((*plan)->bytes, bytes, sizeof(*plan)->bytes) == 0) return LQCD_OK;
    }
    LQCD_TRY(make_room(transport, lqcd_bytes_of_faces(bytes)));
    lqcd_plan made = {.number = (int)(transport->plans_made++ % LQCD_MAX_PLANS)};
    transport->plans[made.number] = made;
    memcpy(made.bytes, bytes, sizeof made.bytes);
    list_messages(&made, transport);
    LQCD_ENTER(transport->device);
    if (!transport->queued) LQCD_TRY(transport->prepare(transport, &made));
    transport->plans[made.number] = made;
    *plan = &transport->plans[made.number];
    return LQCD_OK;
}
