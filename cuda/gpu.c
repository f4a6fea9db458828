/* Opening a GPU, its memory and its copies. */
#include "cuda/gpu.h"

#include "cuda/launch.h"

static lqcd_status enter(lqcd_device *device)
{
    LQCD_TRY(lqcd_cu_check_fork());
    CU_TRY(push_context, ((lqcd_gpu *)device)->context);
    return LQCD_OK;
}

static void leave(lqcd_device *device)
{
    cu_handle context;
    lqcd_cu.pop_context(&context);
}

static lqcd_status allocate(lqcd_device *device, lqcd_space space, size_t bytes, void **memory)
{
    LQCD_ENTER(device);
    const cu_result result = space == LQCD_ON_HOST
                                 ? lqcd_cu.allocate_host(memory, bytes, CU_HOST_PORTABLE_AND_MAPPED)
                                 : lqcd_cu.allocate(memory, bytes);
    if (result == CU_OUT_OF_MEMORY)
        return LQCD_FAIL(LQCD_OUT_OF_MEMORY, "cuda:%d has no room for %.3g GB more", device->ordinal,
                         (double)bytes / 1e9);
    return lqcd_cu_status(result, "allocate");
}

static lqcd_status try_release(lqcd_gpu *gpu, lqcd_space space, void *memory)
{
    LQCD_ON_GPU(gpu);
    CU_TRY(synchronize_stream, gpu->stream);
    return lqcd_cu_status(space == LQCD_ON_HOST ? lqcd_cu.release_host(memory) : lqcd_cu.release(memory),
                          "release");
}

static void release(lqcd_device *device, lqcd_space space, void *memory, size_t bytes)
{
    (void)try_release((lqcd_gpu *)device, space, memory);
}

static lqcd_status fill(lqcd_device *device, void *memory, int byte, size_t bytes)
{
    lqcd_gpu *gpu = (lqcd_gpu *)device;
    LQCD_ON_GPU(gpu);
    CU_TRY(fill, memory, (unsigned char)byte, bytes, gpu->stream);
    return LQCD_OK;
}

static lqcd_status copy(lqcd_device *device, void *to, const void *from, size_t bytes)
{
    lqcd_gpu *gpu = (lqcd_gpu *)device;
    LQCD_ON_GPU(gpu);
    CU_TRY(copy, to, from, bytes, gpu->stream);
    return LQCD_OK;
}

static lqcd_status copy_and_wait(lqcd_device *device, void *to, const void *from, size_t bytes)
{
    LQCD_TRY(copy(device, to, from, bytes));
    return device->synchronize(device);
}

/* The driver takes a copy of pageable memory before it returns, so a small table needs no wait. */
static lqcd_status upload(lqcd_device *device, void *to, const void *from, size_t bytes)
{
    enum { SMALL = 4096 };
    if (bytes > SMALL) return copy_and_wait(device, to, from, bytes);
    char pageable[SMALL];
    __builtin_memcpy(pageable, from, bytes);
    return copy(device, to, pageable, bytes);
}

lqcd_status lqcd_gpu_wait_for(lqcd_gpu *gpu, cu_handle stream)
{
    LQCD_ON_GPU(gpu);
    return lqcd_cu_status(stream ? lqcd_cu.synchronize_stream(stream) : lqcd_cu.synchronize_context(),
                          "finish its work");
}

static lqcd_status synchronize(lqcd_device *device)
{
    return lqcd_gpu_wait_for((lqcd_gpu *)device, ((lqcd_gpu *)device)->stream);
}

/* Watching the slot is quicker than the driver's waits, and does not wait for later kernels. */
static lqcd_status await(lqcd_device *device, const double *slot)
{
    enum { SPINS_BETWEEN_CHECKS = 1 << 20 };
    lqcd_gpu *gpu = (lqcd_gpu *)device;
    for (unsigned spins = 1; __atomic_load_n((const lqcd_bits *)slot, __ATOMIC_ACQUIRE) == LQCD_PENDING;
         spins++) {
        if (spins % SPINS_BETWEEN_CHECKS) continue;
        LQCD_ON_GPU(gpu);
        const cu_result result = lqcd_cu.query_stream(gpu->stream);
        if (result != CU_NOT_READY) return lqcd_cu_status(result, "finish its work");
    }
    return LQCD_OK;
}

static lqcd_status order_streams(lqcd_gpu *gpu, cu_handle earlier, cu_handle event, cu_handle later)
{
    LQCD_ON_GPU(gpu);
    CU_TRY(record_event, event, earlier);
    CU_TRY(stream_waits, later, event, 0);
    return LQCD_OK;
}

static lqcd_status fork_messages(lqcd_device *device)
{
    lqcd_gpu *gpu = (lqcd_gpu *)device;
    return order_streams(gpu, gpu->stream, gpu->forked, gpu->message_stream);
}

static lqcd_status join_messages(lqcd_device *device)
{
    lqcd_gpu *gpu = (lqcd_gpu *)device;
    return order_streams(gpu, gpu->message_stream, gpu->joined, gpu->stream);
}

static lqcd_status drain_messages(lqcd_device *device)
{
    return lqcd_gpu_wait_for((lqcd_gpu *)device, device->message_queue);
}

static lqcd_status gather(lqcd_device *device, void *message, lqcd_zone_part part)
{
    LQCD_ENTER(device);
    CU_TRY(copy, message, part.zone, part.bytes, device->message_queue);
    return LQCD_OK;
}

static lqcd_status scatter(lqcd_device *device, lqcd_zone_part part, const void *message)
{
    LQCD_ENTER(device);
    CU_TRY(copy, part.zone, message, part.bytes, device->message_queue);
    return LQCD_OK;
}

/* Messages come first, or NCCL's kernels would get their turn only when the interior sites are done. */
static lqcd_status create_streams(lqcd_gpu *gpu)
{
    LQCD_ON_GPU(gpu);
    int least, greatest;
    CU_TRY(priorities, &least, &greatest);
    CU_TRY(create_stream, &gpu->stream, CU_STREAM_NON_BLOCKING, least);
    CU_TRY(create_stream, &gpu->message_stream, CU_STREAM_NON_BLOCKING, greatest);
    CU_TRY(create_event, &gpu->forked, CU_EVENT_WITHOUT_TIMING);
    CU_TRY(create_event, &gpu->joined, CU_EVENT_WITHOUT_TIMING);
    CU_TRY(create_event, &gpu->started, 0);
    CU_TRY(create_event, &gpu->stopped, 0);
    gpu->device.queue = gpu->stream;
    gpu->device.message_queue = gpu->message_stream;
    return LQCD_OK;
}

static lqcd_status start(lqcd_gpu *gpu, int ordinal, const lqcd_services *services)
{
    int handle, major, minor, cache_bytes;
    CU_TRY(device, &handle, ordinal);
    CU_TRY(device_name, gpu->name, sizeof gpu->name, handle);
    CU_TRY(device_uuid, gpu->uuid, handle);
    CU_TRY(device_attribute, &major, CU_MAJOR_VERSION, handle);
    CU_TRY(device_attribute, &minor, CU_MINOR_VERSION, handle);
    CU_TRY(device_attribute, &cache_bytes, CU_L2_BYTES, handle);
    CU_TRY(primary_context, &gpu->context, handle);
    gpu->architecture = 10 * major + minor;
    gpu->device = (lqcd_device){.ordinal = ordinal,
                                .tile_indices = LQCD_WARP,
                                .max_lanes = 1,
                                .cache_bytes = cache_bytes,
                                .has_tensor_cores = gpu->architecture >= 80,
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .allocate = allocate,
                                .release = release,
                                .fill = fill,
                                .copy = copy,
                                .upload = upload,
                                .download = copy_and_wait,
                                .synchronize = synchronize,
                                .await = await,
                                .partials_bytes = lqcd_gpu_partials_bytes,
                                .run = lqcd_gpu_run,
                                .shapes = lqcd_gpu_shapes,
                                .time = lqcd_gpu_time,
                                .fork = fork_messages,
                                .join = join_messages,
                                .drain = drain_messages,
                                .gather = gather,
                                .scatter = scatter,
                                .enter = enter,
                                .leave = leave};
    LQCD_TRY(create_streams(gpu));
    const size_t bytes = LQCD_COUNTED_ITEMS * sizeof *gpu->arrivals;
    LQCD_TRY(allocate(&gpu->device, LQCD_ON_DEVICE, bytes, (void **)&gpu->arrivals));
    LQCD_TRY(fill(&gpu->device, gpu->arrivals, 0, bytes));
    gpu->services = services;
    return LQCD_OK;
}

static lqcd_gpu gpus[LQCD_MAX_GPUS];

/* A forked child cannot use a GPU, but it takes the pool's lock to drop the fields that it inherited. */
static void renew_locks(void)
{
    for (int i = 0; i < LQCD_MAX_GPUS; i++) pthread_mutex_init(&gpus[i].device.lock, NULL);
}

__attribute__((constructor)) static void watch_forks(void) { pthread_atfork(NULL, NULL, renew_locks); }

lqcd_status lqcd_gpu_count(int *count)
{
    LQCD_TRY(lqcd_cu_load());
    CU_TRY(device_count, count);
    return LQCD_OK;
}

lqcd_status lqcd_gpu_open(int ordinal, const lqcd_services *services, lqcd_gpu **gpu)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    int count;
    LQCD_TRY(lqcd_gpu_count(&count));
    if (ordinal < 0 || ordinal >= count || ordinal >= LQCD_MAX_GPUS)
        return LQCD_FAIL(LQCD_DEVICE_FAILED, "there is no cuda:%d; this machine shows %d GPUs", ordinal,
                         count);
    *gpu = &gpus[ordinal];
    pthread_mutex_lock(&lock);
    const lqcd_status status = (*gpu)->services ? LQCD_OK : start(*gpu, ordinal, services);
    pthread_mutex_unlock(&lock);
    return status;
}

lqcd_status lqcd_gpu_free_bytes(lqcd_gpu *gpu, size_t *bytes)
{
    size_t total;
    LQCD_ON_GPU(gpu);
    CU_TRY(memory, bytes, &total);
    return LQCD_OK;
}

lqcd_status lqcd_gpu_owning(const void *address, int *ordinal)
{
    LQCD_TRY(lqcd_cu_load());
    if (lqcd_cu.pointer_attribute(ordinal, CU_POINTER_ORDINAL, address))
        return LQCD_FAIL(LQCD_BAD_ARGUMENT, "%p is not an address on any GPU", address);
    return LQCD_OK;
}

/* A virtual range may be backed by several allocations in a row. */
lqcd_status lqcd_gpu_check_allocation(lqcd_gpu *gpu, const char *start, size_t bytes)
{
    LQCD_ON_GPU(gpu);
    for (const char *next = start; next < start + bytes;) {
        char *base;
        size_t size;
        if (lqcd_cu.allocation(&base, &size, next))
            return LQCD_FAIL(LQCD_BAD_ARGUMENT,
                             "the array's shape needs %zu bytes, but its memory ends after %td", bytes,
                             next - start);
        next = base + size;
    }
    return LQCD_OK;
}
