#include "cuda/launch.h"

#include "cuda/modules.h"

static unsigned divide_up(unsigned a, unsigned b) { return (a + b - 1) / b; }
static int parities(const lqcd_job *job) { return job->frame.parity == LQCD_BOTH ? 2 : 1; }
static int row_count(const lqcd_job *job) { return job->frame.items * parities(job); }
static unsigned tile_count(const lqcd_job *job) { return divide_up(job->frame.indices, LQCD_WARP); }
static unsigned plane_indices(const lqcd_job *job)
{
    return job->frame.geometry.extent[0] / 2 * job->frame.geometry.extent[1];
}

size_t lqcd_gpu_partials_bytes(const lqcd_job *job)
{
    return sizeof(double) * row_count(job) * job->kernel->traits.sums * tile_count(job);
}

/* A slab must be whole tiles, or a sum would depend on it. */
static bool slab_fits(const lqcd_job *job, int planes)
{
    const int *extent = job->frame.geometry.extent, depth = extent[2];
    const bool over_sites = job->frame.indices == (int)plane_indices(job) * depth * extent[3];
    return !job->kernel->traits.ranged && over_sites && planes < depth && depth % planes == 0 &&
           plane_indices(job) * planes % LQCD_WARP == 0;
}

/* A block of crews has one item, and as few as 4 sites. */
static bool crews_fit(const lqcd_job *job, int sites)
{
    enum { SHARED_BYTES = 48 << 10 };
    return sites * job->crew.size <= lqcd_gpu_most_threads(job) && sites * job->crew.bytes <= SHARED_BYTES;
}

static int most_crews(const lqcd_job *job)
{
    int sites = 2 * LQCD_WARP;
    while (!crews_fit(job, sites)) sites /= 2;
    return sites;
}

/* Rows of one block share their link loads, so kernels that read neighbours take several. */
static lqcd_shape default_shape(const lqcd_job *job)
{
    const int rows = row_count(job);
    const lqcd_traits *traits = &job->kernel->traits;
    enum { FEW_WARPS = 256 }; /* of a solver's kernel, which are spread over all processors */
    if (traits->only_from_c && !traits->tuned && !traits->ranged && tile_count(job) * rows <= FEW_WARPS)
        return (lqcd_shape){LQCD_WARP, 1, 0};
    if (!traits->tuned) return (lqcd_shape){LQCD_UNTUNED_THREADS / (job->large ? 1 : 2), 1, 0};
    const int slab = job->large && slab_fits(job, 4) ? 4 : 0;
    if (job->crew.size) return (lqcd_shape){most_crews(job), 1, slab};
    const int together = rows % 4 == 0 ? 4 : rows % 2 == 0 ? 2 : 1;
    return (lqcd_shape){job->large || together > 2 ? 128 / together : 64 / together, together, slab};
}

/* Adds a block's shape with each slab that fits, and returns the new count. */
static int add_shapes(const lqcd_job *job, lqcd_shape *shapes, int count, int sites, int rows)
{
    static const int slabs[] = {0, 2, 4, 8, 6, 12};
    const int choices =
        job->crew.size ? 6 : 4; /* a column's time slices are large, so its slab matters more */
    for (int i = 0; i < choices && count < LQCD_MAX_SHAPES; i++)
        if (!slabs[i] || slab_fits(job, slabs[i])) shapes[count++] = (lqcd_shape){sites, rows, slabs[i]};
    return count;
}

int lqcd_gpu_shapes(const lqcd_job *job, lqcd_shape *shapes)
{
    const int rows = row_count(job);
    int count = 0;
    shapes[count++] = default_shape(job);
    if (job->crew.size) {
        for (int halvings = 0; halvings < 3; halvings++)
            count = add_shapes(job, shapes, count, most_crews(job) >> halvings, 1);
        return count;
    }
    for (int together = 8; together >= 1; together--) {
        if (rows % together || (together == 1 && count > 1)) continue;
        for (int sites = LQCD_WARP; sites * together <= LQCD_MAX_THREADS; sites *= 2)
            if (sites * together >= 64) count = add_shapes(job, shapes, count, sites, together);
    }
    return count;
}

static lqcd_status start(lqcd_gpu *gpu, cu_handle function, cu_launch_config config, void **parameters)
{
    static const cu_launch_attribute early = {CU_LAUNCH_MAY_START_EARLY, {1}};
    config.stream = gpu->stream;
    config.attributes = &early;
    config.attribute_count = gpu->architecture >= 90;
    CU_TRY(launch, &config, function, parameters, NULL);
    return LQCD_OK;
}

/* Whether one warp adds up an item's sums sooner than a second kernel starts. */
static bool has_few_tiles(const lqcd_job *job)
{
    enum { FEW_TILES = 256 };
    return !job->large && tile_count(job) * parities(job) <= FEW_TILES &&
           job->frame.items <= LQCD_COUNTED_ITEMS;
}

static lqcd_status finish_sums(lqcd_gpu *gpu, const lqcd_job *job)
{
    cu_handle function;
    LQCD_TRY(lqcd_gpu_finish_function(gpu, &function));
    unsigned count = tile_count(job) * parities(job);
    int sums = job->kernel->traits.sums, maxima = job->kernel->traits.maxima, add = job->add_to_sums;
    void *parameters[] = {(void *)&job->frame.partials,
                          &count,
                          (void *)&job->sums,
                          (void *)&job->host_sums,
                          &sums,
                          (void *)&job->frame.skip,
                          &maxima,
                          &add};
    const cu_launch_config config = {.grid = {job->frame.items * sums, 1, 1},
                                     .block = {count > 1024 ? 1024 : 128, 1, 1}};
    return start(gpu, function, config, parameters);
}

lqcd_status lqcd_gpu_run(lqcd_device *device, const lqcd_job *job)
{
    lqcd_gpu *gpu = (lqcd_gpu *)device;
    LQCD_ON_GPU(gpu);
    cu_handle function;
    LQCD_TRY(lqcd_gpu_function(gpu, job, &function));

    const lqcd_shape shape = job->shape.sites ? job->shape : default_shape(job);
    const int *extent = job->frame.geometry.extent;
    lqcd_walk walk = {.slab = shape.slab ? plane_indices(job) * shape.slab : tile_count(job) * LQCD_WARP,
                      .slice = plane_indices(job) * extent[2],
                      .groups = divide_up(row_count(job), shape.rows)};
    const cu_launch_config config = {.grid = {divide_up(walk.slab, shape.sites) * walk.groups,
                                              shape.slab ? extent[3] : 1,
                                              shape.slab ? extent[2] / shape.slab : 1},
                                     .block = {shape.sites, job->crew.size ? job->crew.size : shape.rows, 1},
                                     .shared_bytes = shape.sites * job->crew.bytes};
    const bool few = has_few_tiles(job);
    lqcd_totals totals = {few ? gpu->arrivals : NULL, job->sums, job->host_sums, job->add_to_sums};
    void *parameters[] = {(void *)&job->frame, &walk, &totals, (void *)job->args};
    LQCD_TRY(start(gpu, function, config, parameters));
    return job->sums && !few ? finish_sums(gpu, job) : LQCD_OK;
}

lqcd_status lqcd_gpu_time(lqcd_device *device, const lqcd_job *job, int repeats, double *seconds)
{
    lqcd_gpu *gpu = (lqcd_gpu *)device;
    LQCD_ON_GPU(gpu);
    LQCD_TRY(lqcd_gpu_run(device, job));
    CU_TRY(record_event, gpu->started, gpu->stream);
    for (int i = 0; i < repeats; i++) LQCD_TRY(lqcd_gpu_run(device, job));
    CU_TRY(record_event, gpu->stopped, gpu->stream);
    CU_TRY(synchronize_stream, gpu->stream);
    float milliseconds;
    if (lqcd_cu.elapsed(&milliseconds, gpu->started, gpu->stopped))
        milliseconds = 1e9F; /* another thread is timing too */
    *seconds = 1e-3 * milliseconds / repeats;
    return LQCD_OK;
}
