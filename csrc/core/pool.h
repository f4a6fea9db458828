/* Memory, counted by reference and reused. A device works in order, so a buffer may be released as
 * soon as the last work on it has been requested. */
#pragma once

#include "backend/device.h"

/* What ghosts are a copy of: which part of a buffer, after how many writes, and how far. See ghosts.h. */
typedef struct {
    lqcd_bits writes;
    const char *data;
    lqcd_int item_stride;
    int items, parity, directions, depth;
} lqcd_ghost_label;

typedef struct lqcd_buffer {
    lqcd_device *device;
    lqcd_space space;
    size_t bytes;
    char *memory;
    int references;
    lqcd_bits writes;
    struct lqcd_buffer *ghosts; /* kept for a field in this buffer, or NULL */
    lqcd_ghost_label label;     /* if this buffer holds ghosts */
    struct lqcd_buffer *next;   /* among the idle ones */
} lqcd_buffer;

typedef struct {
    size_t in_use, idle, peak; /* `peak` is of their sum, since the pool was last emptied */
} lqcd_memory;

lqcd_status lqcd_buffer_new(lqcd_buffer **buffer, lqcd_device *device, lqcd_space space, size_t bytes);
lqcd_buffer *lqcd_buffer_share(lqcd_buffer *buffer);
/* Drops a reference, if there is one, and sets the pointer to NULL. */
void lqcd_buffer_clear(lqcd_buffer **reference);

/* Clears a variable of type `kind` when its block ends. */
#define LQCD_SCOPED(kind) __attribute__((cleanup(kind##_clear))) kind

/* Gives idle memory back to the system. */
void lqcd_pool_empty(lqcd_device *device);
lqcd_memory lqcd_pool_usage(lqcd_device *device);

/* For tests: new buffers are filled with NaN. */
void lqcd_pool_poison(bool poison);
