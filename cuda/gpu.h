/* The CUDA back end. */
#pragma once

#include "backend/device.h"
#include "backend/table.h"
#include "cuda/driver.h"

enum { LQCD_MAX_GPUS = 64 };
enum { LQCD_COUNTED_ITEMS = 1 << 14 }; /* the most items for which a kernel adds up its own sums */

typedef struct {
    lqcd_device device;
    const lqcd_services *services;
    char name[128], uuid[16];
    int architecture; /* 90 for sm_90 */
    cu_handle context, stream, message_stream, forked, joined, started, stopped;
    lqcd_table functions;
    unsigned *arrivals; /* on the device, a counter for each of those items: see lqcd_totals */
} lqcd_gpu;

lqcd_status lqcd_gpu_count(int *count);

/* The same object for each call with one ordinal. It lives as long as the process. */
lqcd_status lqcd_gpu_open(int ordinal, const lqcd_services *services, lqcd_gpu **gpu);

/* Waits for another library's stream, or with NULL for all work on the GPU. */
lqcd_status lqcd_gpu_wait_for(lqcd_gpu *gpu, cu_handle stream);

/* What the driver can still hand out. */
lqcd_status lqcd_gpu_free_bytes(lqcd_gpu *gpu, size_t *bytes);

/* Which GPU an address belongs to. */
lqcd_status lqcd_gpu_owning(const void *address, int *ordinal);

/* Fails if that memory runs past the end of the allocations that it starts in. */
lqcd_status lqcd_gpu_check_allocation(lqcd_gpu *gpu, const char *start, size_t bytes);

/* Makes the GPU's context current until the enclosing block ends. */
#define LQCD_ON_GPU(gpu) LQCD_ENTER(&(gpu)->device)
