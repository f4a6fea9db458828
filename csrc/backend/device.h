/* What the core asks of a back end. A device works through its requests in order, possibly later. */
#pragma once

#include <pthread.h>

#include "backend/kernel.h"
#include "backend/status.h"

typedef enum { LQCD_ON_DEVICE, LQCD_ON_HOST, LQCD_SPACES } lqcd_space; /* a GPU's host memory is pinned */

/* A GPU block is `sites` x `rows` threads; `slab` counts z planes, 0 for all. */
typedef struct {
    int sites, rows, slab;
} lqcd_shape;

/* The threads of a GPU that share an item of a site, and the bytes of their room: see site/crew.h. */
typedef struct {
    int size, bytes;
} lqcd_crew;

enum { LQCD_MAX_SHAPES = 32, LQCD_SHAPE_UNKNOWN = -1, LQCD_DO_NOT_TUNE = -2 };
enum { LQCD_HOST = -1 }; /* the ordinal of the CPU */

typedef struct {
    const lqcd_kernel *kernel;
    const void *args;
    lqcd_frame frame;
    bool in_double;
    bool large;        /* worth a kernel of its own extents, and tuning */
    int registers;     /* a GPU thread's limit, or 0 */
    lqcd_crew crew;    /* zero for a kernel without crews */
    lqcd_bits variant; /* a hash of all that a GPU compiles in */
    lqcd_shape shape;  /* zero for the default */
    double *sums;      /* on the device, [item][sum]; NULL for none */
    double *host_sums; /* a copy in host space, or NULL */
    bool add_to_sums;
} lqcd_job;

static inline bool lqcd_is_compiled_in(const lqcd_job *job, const lqcd_member *member)
{
    return member->kind == LQCD_CONSTANT && !(member->crews_read_it && job->crew.size);
}

/* The lanes of a ghost zone that belong to another rank: one of every two runs of `run` bytes,
 * the first at `offset`. A run as long as the zone stands for all of it. */
typedef struct {
    char *zone;
    size_t bytes, run, offset;
} lqcd_zone_part;

typedef struct lqcd_device lqcd_device;
struct lqcd_device {
    int ordinal;           /* of the GPU, or LQCD_HOST */
    int tile_indices;      /* consecutive indices whose records are interleaved */
    int max_lanes;         /* sub-lattices that it can run together */
    size_t cache_bytes;    /* of the last level */
    bool has_tensor_cores; /* for bfloat16 */
    pthread_mutex_t lock;
    void *pool; /* the core's */

    lqcd_status (*allocate)(lqcd_device *, lqcd_space, size_t bytes, void **memory);
    void (*release)(lqcd_device *, lqcd_space, void *memory, size_t bytes);
    lqcd_status (*fill)(lqcd_device *, void *memory, int byte, size_t bytes);
    lqcd_status (*copy)(lqcd_device *, void *to, const void *from, size_t bytes);
    /* Both have finished with the host's memory on return. */
    lqcd_status (*upload)(lqcd_device *, void *to, const void *from, size_t bytes);
    lqcd_status (*download)(lqcd_device *, void *to, const void *from, size_t bytes);
    lqcd_status (*synchronize)(lqcd_device *);
    /* Returns once the device has overwritten `*slot`, which was LQCD_PENDING. */
    lqcd_status (*await)(lqcd_device *, const double *slot);

    size_t (*partials_bytes)(const lqcd_job *);
    lqcd_status (*run)(lqcd_device *, const lqcd_job *);
    /* Lists shapes worth timing, and times one. NULL where there is nothing to tune. */
    int (*shapes)(const lqcd_job *, lqcd_shape *shapes);
    lqcd_status (*time)(lqcd_device *, const lqcd_job *, int repeats, double *seconds);

    /* Messages have a queue of their own. It waits for the work so far at `fork`. Later work waits for it
     * at `join`, and the host at `drain`. `gather` and `scatter` go on it. */
    lqcd_status (*fork)(lqcd_device *);
    lqcd_status (*join)(lqcd_device *);
    lqcd_status (*drain)(lqcd_device *);
    lqcd_status (*gather)(lqcd_device *, void *message, lqcd_zone_part);
    lqcd_status (*scatter)(lqcd_device *, lqcd_zone_part, const void *message);

    /* Between these, the calling thread may hand the device's memory and queues to another library. */
    lqcd_status (*enter)(lqcd_device *);
    void (*leave)(lqcd_device *);
    void *queue, *message_queue; /* a GPU's streams */
};

static inline bool lqcd_is_gpu(const lqcd_device *device) { return device->ordinal != LQCD_HOST; }

static inline void lqcd_device_leave(lqcd_device *const *device)
{
    if (*device) (*device)->leave(*device);
}

/* Enters the device until the enclosing block ends. */
#define LQCD_ENTER(device)                                                                                   \
    __attribute__((cleanup(lqcd_device_leave))) lqcd_device *entered_ = NULL;                                \
    LQCD_TRY((device)->enter(device));                                                                       \
    entered_ = (device)

/* A NaN that no arithmetic makes. */
#define LQCD_PENDING 0x7ff4c0dec0dec0deULL

/* What a lattice puts into the source of its kernels. The extents are 0 unless it is large. */
typedef struct {
    bool has_sites; /* coarse kernels run on none */
    int split, extents[4];
} lqcd_block;

/* What the embedding program does for the back ends. Nothing here is called under a device's lock. */
typedef struct {
    /* Turns CUDA source into a module image, which the caller frees. `block` is for compiling ahead. */
    lqcd_status (*compile)(const char *source, int architecture, lqcd_block block, void **image);
    /* The shape that an earlier run chose: its number, LQCD_SHAPE_UNKNOWN or LQCD_DO_NOT_TUNE. */
    lqcd_status (*recall)(int ordinal, lqcd_bits key, int *choice);
    lqcd_status (*remember)(int ordinal, lqcd_bits key, int choice);
} lqcd_services;
