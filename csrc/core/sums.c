#include "core/sums.h"

#include <string.h>

#include "core/collect.h"
#include "core/launch.h"

extern lqcd_kernel lqcd_kernel_add_ranks;

enum { HEADER = LQCD_SUMS_HEADER };

/* A queued transport delivers the totals here, behind this rank's own sums. */
struct lqcd_delivery {
    lqcd_int expected; /* how many numbers are on their way, with the header */
    bool has_header;   /* the one on the device has been cleared */
    double totals[];
};

lqcd_status lqcd_sums_init(lqcd_sums *sums, const lqcd_lattice *lattice, int count, bool watched)
{
    lqcd_device *device = lattice->device;
    lqcd_transport *transport = lattice->transport;
    const bool queued = transport && transport->queued;
    const size_t bytes = count * sizeof(double), header = HEADER * sizeof(double);
    *sums = (lqcd_sums){.transport = transport, .count = count, .watched = watched || (transport && !queued)};
    LQCD_TRY(lqcd_buffer_new(&sums->on_device, device, LQCD_ON_DEVICE, header + bytes));
    if (!sums->watched) return LQCD_OK;
    const size_t delivered = queued ? sizeof(struct lqcd_delivery) + header + bytes : 0;
    LQCD_TRY(lqcd_buffer_new(&sums->on_host, device, LQCD_ON_HOST, bytes + delivered));
    memset(sums->on_host->memory, 0, bytes + delivered);
    if (queued) sums->delivery = (struct lqcd_delivery *)(sums->on_host->memory + bytes);
    return LQCD_OK;
}

static lqcd_status await_all(lqcd_device *device, const double *slots, lqcd_int count)
{
    for (int k = 0; k < count; k++) LQCD_TRY(device->await(device, slots + k));
    return LQCD_OK;
}

static lqcd_status await_writes(const lqcd_sums *sums)
{
    lqcd_device *device = sums->on_host->device;
    LQCD_TRY(await_all(device, lqcd_sums_on_host(sums), sums->count));
    return sums->delivery ? await_all(device, sums->delivery->totals, sums->delivery->expected) : LQCD_OK;
}

void lqcd_sums_clear(lqcd_sums *sums)
{
    if (sums->on_host) (void)await_writes(sums);
    lqcd_buffer_clear(&sums->on_device);
    lqcd_buffer_clear(&sums->on_host);
}

lqcd_status lqcd_sums_wait(const lqcd_sums *sums)
{
    LQCD_TRY(await_writes(sums));
    struct lqcd_delivery *delivery = sums->delivery;
    if (!delivery || !delivery->expected) return LQCD_OK;
    memcpy(lqcd_sums_on_host(sums), delivery->totals + HEADER,
           (delivery->expected - HEADER) * sizeof(double));
    delivery->expected = 0;
    return delivery->totals[0] != 0 ? sums->transport->stop(sums->transport) : LQCD_OK;
}

static lqcd_status share_on_host(const lqcd_sums *sums, const lqcd_lattice *lattice, int items,
                                 lqcd_bits skip)
{
    LQCD_TRY(lqcd_sums_wait(sums));
    double *values = lqcd_sums_on_host(sums);
    const int *origin = lattice->geometry.origin;
    const bool first_rank = !(origin[0] | origin[1] | origin[2] | origin[3]);
    for (int k = 0; k < sums->count && !first_rank; k++) /* skipped sums are global already */
        if (lqcd_skips(skip, k / (sums->count / items))) values[k] = 0;
    LQCD_TRY(lattice->transport->sum(lattice->transport, values, sums->count));
    return lattice->device->upload(lattice->device, lqcd_sums_on_device(sums), values,
                                   sums->count * sizeof(double));
}

/* Any number but 0 asks all ranks to stop. The kernel that adds leaves it cleared for the next time. */
static lqcd_status write_header(const lqcd_sums *sums, double *header)
{
    lqcd_device *device = sums->transport->device;
    const bool stop = sums->transport->signals->stop;
    if (!stop && sums->delivery->has_header) return LQCD_OK;
    sums->delivery->has_header = true;
    return device->fill(device, header, stop ? 0x3f : 0, HEADER * sizeof *header);
}

static void expect_delivery(struct lqcd_delivery *delivery, int length)
{
    delivery->expected = length;
    for (int k = 0; k < length; k++) *(volatile lqcd_bits *)&delivery->totals[k] = LQCD_PENDING;
}

static lqcd_status share_on_device(const lqcd_sums *sums, const lqcd_lattice *lattice, int items,
                                   lqcd_bits skip)
{
    lqcd_device *device = lattice->device;
    lqcd_transport *transport = lattice->transport;
    const int length = HEADER + sums->count;
    const size_t bytes = length * sizeof(double);
    double *own = lqcd_sums_on_device(sums) - HEADER;
    LQCD_SCOPED(lqcd_buffer) *all = NULL;
    LQCD_TRY(lqcd_buffer_new(&all, device, LQCD_ON_DEVICE, transport->ranks * bytes));
    if (sums->delivery) LQCD_TRY(write_header(sums, own));
    LQCD_TRY(lqcd_collect(lattice, all->memory, own, bytes));

    add_ranks_args args = {.all = (const double *)all->memory,
                           .totals = own,
                           .host_totals = sums->delivery ? sums->delivery->totals : NULL,
                           .skip = skip,
                           .ranks = transport->ranks,
                           .length = length,
                           .sums_an_item = sums->count / items};
    const lqcd_lattice no_sites = {.device = device, .services = lattice->services, .geometry = {.lanes = 1}};
    if (sums->delivery) expect_delivery(sums->delivery, length);
    const lqcd_status status =
        lqcd_launch(&no_sites, &lqcd_kernel_add_ranks, &args, (lqcd_work){.items = 1, .range = length});
    if (sums->delivery && status != LQCD_OK) expect_delivery(sums->delivery, 0);
    return status;
}

lqcd_status lqcd_sums_share(const lqcd_sums *sums, const lqcd_lattice *lattice, int items, lqcd_bits skip)
{
    if (!lattice->transport) return LQCD_OK;
    return (lattice->transport->queued ? share_on_device : share_on_host)(sums, lattice, items, skip);
}
