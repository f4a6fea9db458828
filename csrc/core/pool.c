#include "core/pool.h"

#include <stdlib.h>

enum { GRANULE = 512, SLACK = 64 << 20 };

typedef struct {
    lqcd_buffer *idle; /* the most recently used first */
    lqcd_memory usage;
    size_t peak_in_use;
} pool;

static bool poisoned;

void lqcd_pool_poison(bool poison) { poisoned = poison; }

/* Gives back the longest idle buffers until no more than `keep` bytes are left. */
static void trim(lqcd_device *device, size_t keep)
{
    pool *p = device->pool;
    size_t kept = 0;
    for (lqcd_buffer **link = &p->idle; *link;) {
        lqcd_buffer *buffer = *link;
        if (kept + buffer->bytes <= keep) {
            kept += buffer->bytes;
            link = &buffer->next;
            continue;
        }
        *link = buffer->next;
        device->release(device, buffer->space, buffer->memory, buffer->bytes);
        free(buffer);
    }
    p->usage.idle = kept;
}

static lqcd_buffer *take_idle(pool *p, lqcd_space space, size_t bytes)
{
    for (lqcd_buffer **link = &p->idle; *link; link = &(*link)->next) {
        lqcd_buffer *buffer = *link;
        if (buffer->bytes != bytes || buffer->space != space) continue;
        *link = buffer->next;
        p->usage.idle -= bytes;
        return buffer;
    }
    return NULL;
}

/* Idle memory is limited to what was once in use at the same time, so work that repeats soon stops
 * allocating. */
static lqcd_status take(lqcd_buffer **buffer, lqcd_device *device, lqcd_space space, size_t bytes)
{
    if (!device->pool) device->pool = calloc(1, sizeof(pool));
    pool *p = device->pool;
    if (!p) return LQCD_HOST_IS_FULL;
    *buffer = take_idle(p, space, bytes);
    if (!*buffer) {
        void *memory;
        trim(device, p->peak_in_use + SLACK);
        if (device->allocate(device, space, bytes, &memory) != LQCD_OK) {
            trim(device, 0);
            LQCD_TRY(device->allocate(device, space, bytes, &memory));
        }
        *buffer = malloc(sizeof **buffer);
        if (!*buffer) {
            device->release(device, space, memory, bytes);
            return LQCD_HOST_IS_FULL;
        }
        **buffer = (lqcd_buffer){.device = device, .space = space, .bytes = bytes, .memory = memory};
    }
    (*buffer)->references = 1;
    p->usage.in_use += bytes;
    if (p->usage.in_use > p->peak_in_use) p->peak_in_use = p->usage.in_use;
    if (p->usage.in_use + p->usage.idle > p->usage.peak) p->usage.peak = p->usage.in_use + p->usage.idle;
    return LQCD_OK;
}

lqcd_status lqcd_buffer_new(lqcd_buffer **buffer, lqcd_device *device, lqcd_space space, size_t bytes)
{
    pthread_mutex_lock(&device->lock);
    const lqcd_status status =
        take(buffer, device, space, bytes ? (bytes + GRANULE - 1) / GRANULE * GRANULE : GRANULE);
    pthread_mutex_unlock(&device->lock);
    if (status != LQCD_OK || !poisoned || space != LQCD_ON_DEVICE) return status;
    return device->fill(device, (*buffer)->memory, 0xff, (*buffer)->bytes);
}

lqcd_buffer *lqcd_buffer_share(lqcd_buffer *buffer)
{
    __atomic_add_fetch(&buffer->references, 1, __ATOMIC_RELAXED);
    return buffer;
}

void lqcd_buffer_clear(lqcd_buffer **reference)
{
    lqcd_buffer *buffer = *reference;
    *reference = NULL;
    if (!buffer || __atomic_sub_fetch(&buffer->references, 1, __ATOMIC_ACQ_REL)) return;
    lqcd_buffer_clear(&buffer->ghosts);
    lqcd_device *device = buffer->device;
    pool *p = device->pool;
    pthread_mutex_lock(&device->lock);
    buffer->next = p->idle;
    p->idle = buffer;
    p->usage.in_use -= buffer->bytes;
    p->usage.idle += buffer->bytes;
    pthread_mutex_unlock(&device->lock);
}

void lqcd_pool_empty(lqcd_device *device)
{
    pthread_mutex_lock(&device->lock);
    pool *p = device->pool;
    if (p) {
        trim(device, 0);
        p->usage.peak = p->peak_in_use = p->usage.in_use;
    }
    pthread_mutex_unlock(&device->lock);
}

lqcd_memory lqcd_pool_usage(lqcd_device *device)
{
    pthread_mutex_lock(&device->lock);
    const lqcd_memory usage = device->pool ? ((pool *)device->pool)->usage : (lqcd_memory){0};
    pthread_mutex_unlock(&device->lock);
    return usage;
}
