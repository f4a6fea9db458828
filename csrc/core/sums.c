#include "core/sums.h"

#include <string.h>

lqcd_status lqcd_sums_init(lqcd_sums *sums, const lqcd_lattice *lattice, int count, bool watched)
{
    const size_t bytes = count * sizeof(double);
    *sums = (lqcd_sums){.count = count, .watched = watched || lattice->transport.sum};
    LQCD_TRY(lqcd_buffer_new(&sums->on_device, lattice->device, LQCD_ON_DEVICE, bytes));
    if (!sums->watched) return LQCD_OK;
    LQCD_TRY(lqcd_buffer_new(&sums->on_host, lattice->device, LQCD_ON_HOST, bytes));
    memset(sums->on_host->memory, 0, bytes);
    return LQCD_OK;
}

void lqcd_sums_clear(lqcd_sums *sums)
{
    if (sums->on_host) (void)lqcd_sums_wait(sums); /* the device may yet write there */
    lqcd_buffer_clear(&sums->on_device);
    lqcd_buffer_clear(&sums->on_host);
}

lqcd_status lqcd_sums_wait(const lqcd_sums *sums)
{
    lqcd_device *device = sums->on_host->device;
    for (int k = 0; k < sums->count; k++) LQCD_TRY(device->await(device, lqcd_sums_on_host(sums) + k));
    return LQCD_OK;
}

lqcd_status lqcd_sums_share(const lqcd_sums *sums, const lqcd_lattice *lattice, int items, lqcd_bits skip)
{
    const lqcd_transport *transport = &lattice->transport;
    if (!transport->sum) return LQCD_OK;
    LQCD_TRY(lqcd_sums_wait(sums));
    double *values = lqcd_sums_on_host(sums);
    const int *origin = lattice->geometry.origin;
    const bool first_rank = !(origin[0] | origin[1] | origin[2] | origin[3]);
    for (int k = 0; k < sums->count && !first_rank; k++) /* skipped sums are global already */
        if (lqcd_skips(skip, k / (sums->count / items))) values[k] = 0;
    LQCD_TRY(transport->sum(transport->context, values, sums->count));
    return lattice->device->upload(lattice->device, lqcd_sums_on_device(sums), values,
                                   sums->count * sizeof(double));
}
