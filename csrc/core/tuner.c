#include "core/tuner.h"

#include <math.h>

#include "backend/table.h"

static lqcd_table chosen;

static lqcd_bits key_of(const lqcd_job *job)
{
    lqcd_bits key =
        lqcd_mix(job->variant, (lqcd_bits)job->frame.items << 1 | (job->frame.parity == LQCD_BOTH));
    for (int mu = 0; mu < 4; mu++) key = lqcd_mix(key, job->frame.geometry.extent[mu]);
    return lqcd_mix(key, job->frame.indices);
}

/* A long kernel is timed well enough by one launch. */
static int repeats_for(double seconds) { return seconds < 100e-6 ? 4 : seconds < 250e-6 ? 2 : 1; }

/* Times every shape, then the close contenders again, since one timing can be unlucky or lucky. */
static lqcd_status fastest(lqcd_device *device, lqcd_job job, const lqcd_shape *shapes, int count,
                           int *choice)
{
    double seconds[LQCD_MAX_SHAPES] = {0}, best = INFINITY, time = 0;
    for (int round = 1; round <= 2; round++) {
        const double contender = 1.03 * best;
        best = INFINITY;
        for (int i = 0; i < count; i++) {
            if (seconds[i] > contender) continue;
            job.shape = shapes[i];
            LQCD_TRY(device->time(device, &job, repeats_for(time), &time));
            seconds[i] += time;
            if (seconds[i] < best) best = seconds[i], *choice = i;
        }
    }
    return LQCD_OK;
}

lqcd_status lqcd_tune(const lqcd_lattice *lattice, lqcd_job *job, bool repeatable)
{
    lqcd_device *device = lattice->device;
    const lqcd_bits key = key_of(job), device_key = lqcd_mix(key, device->ordinal);
    const lqcd_entry *entry = lqcd_table_find(&chosen, device_key);
    if (entry) {
        job->shape = (lqcd_shape){entry->numbers[0], entry->numbers[1], entry->numbers[2]};
        return LQCD_OK;
    }
    if (!repeatable || job->frame.skip) return LQCD_OK;

    lqcd_shape shapes[LQCD_MAX_SHAPES];
    const int count = device->shapes(job, shapes);
    int choice;
    LQCD_TRY(lattice->services->recall(device->ordinal, key, &choice));
    if (choice == LQCD_SHAPE_UNKNOWN || choice >= count) {
        choice = 0;
        LQCD_TRY(fastest(device, *job, shapes, count, &choice));
        LQCD_TRY(lattice->services->remember(device->ordinal, key, choice));
    }
    job->shape = shapes[choice < 0 ? 0 : choice];
    lqcd_table_add(&chosen, (lqcd_entry){.key = device_key,
                                         .numbers = {job->shape.sites, job->shape.rows, job->shape.slab}});
    return LQCD_OK;
}
