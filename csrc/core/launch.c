#include "core/launch.h"

#include "core/field.h"
#include "core/profile.h"
#include "core/tuner.h"

enum { LARGE_BLOCK = 12 * 12 * 12 * 12 };

static _Thread_local lqcd_launch_listener *own_listener;

lqcd_launch_listener *lqcd_swap_listener(lqcd_launch_listener *listener)
{
    lqcd_launch_listener *before = own_listener;
    own_listener = listener;
    return before;
}

/* Up to about two warps for each of a GPU's processors, a launch takes as long as one thread does. Lattices
 * below 8^4 are mostly for tests, which are to run the kernels of large ones. */
static bool is_small(const lqcd_lattice *lattice, lqcd_work work)
{
    enum { FEWEST_WARPS = 64, MOST_WARPS = 256 };
    const lqcd_int sites = lqcd_sites_of_parity(lattice), rows = work.items << (work.parity == LQCD_BOTH);
    return !lattice->geometry.split && sites % LQCD_WARP == 0 && sites / LQCD_WARP >= FEWEST_WARPS &&
           sites / LQCD_WARP * rows <= MOST_WARPS;
}

lqcd_job lqcd_job_for(const lqcd_lattice *lattice, const lqcd_kernel *kernel, const void *args,
                      lqcd_work work)
{
    if (work.crew_if_small.size && is_small(lattice, work)) {
        work.crew = work.crew_if_small;
        work.registers = 128; /* so that a block holds one warp of crews */
    }
    lqcd_job job = {.kernel = kernel,
                    .args = args,
                    .frame = {.geometry = lattice->geometry,
                              .indices = kernel->traits.ranged || work.range ? work.range : lattice->indices,
                              .items = work.items,
                              .parity = work.parity,
                              .skip = work.skip},
                    .in_double = kernel->lanewise || kernel->traits.in_double,
                    .large = 2 * lqcd_sites_of_parity(lattice) >= LARGE_BLOCK,
                    .registers = work.registers ? work.registers : kernel->traits.registers,
                    .crew = work.crew,
                    .add_to_sums = work.add_to_sums};
    job.variant = lqcd_mix(kernel->name_hash, job.registers << 8 | lattice->geometry.ghost_depth << 5 |
                                                  lattice->geometry.split << 1 | (work.sums != NULL));
    if (work.crew.size) job.variant = lqcd_mix(job.variant, work.crew.size);
    for (const lqcd_member *member = kernel->members; member->kind; member++) {
        if (lqcd_is_compiled_in(&job, member))
            job.variant = lqcd_mix(job.variant, lqcd_constant_in(args, member));
        if (!lqcd_is_field(member)) continue;
        const lqcd_view *view = lqcd_view_in(args, member);
        job.variant = lqcd_mix(job.variant, view->precision << 8 | view->reals);
        job.in_double |= view->precision == LQCD_DOUBLE;
    }
    for (int mu = 0; mu < 4 && job.large && kernel->traits.fixed_extent; mu++)
        job.variant = lqcd_mix(job.variant, lattice->geometry.extent[mu]);
    return job;
}

/* Refuses fields that are missing, or hold something else than the KERNEL line says. */
static lqcd_status check_fields(const lqcd_lattice *lattice, const lqcd_kernel *kernel, const void *args)
{
    int common_reals = 0;
    for (const lqcd_member *member = kernel->members; member->kind; member++) {
        if (!lqcd_is_field(member)) continue;
        const lqcd_view *view = lqcd_view_in(args, member);
        if (view->precision == LQCD_ABSENT) {
            if (member->optional) continue;
            return LQCD_FAIL(LQCD_BAD_ARGUMENT, "the kernel %s needs '%s'", kernel->name, member->name);
        }
        if (!member->sizes && !common_reals) common_reals = view->reals;
        if (member->sizes ? !(member->sizes & LQCD_SIZE_BIT(view->reals)) : view->reals != common_reals)
            return LQCD_FAIL(LQCD_BAD_ARGUMENT, "the kernel %s cannot take %d reals a site as '%s'",
                             kernel->name, view->reals, member->name);
        if (view->items < member->items)
            return LQCD_FAIL(LQCD_BAD_ARGUMENT, "the kernel %s needs %d items in '%s', not %d", kernel->name,
                             member->items, member->name, view->items);
        if (member->kind == LQCD_STENCIL && lattice->geometry.split && !view->ghost)
            return LQCD_FAIL(LQCD_BAD_ARGUMENT, "the kernel %s needs ghosts for '%s'", kernel->name,
                             member->name);
    }
    return LQCD_OK;
}

static void count_writes(const lqcd_kernel *kernel, const void *args)
{
    for (const lqcd_member *member = kernel->members; member->kind; member++)
        if (lqcd_is_written(member) && lqcd_view_in(args, member)->writes)
            __atomic_add_fetch(lqcd_view_in(args, member)->writes, 1, __ATOMIC_RELEASE);
}

static lqcd_cost cost_of(const lqcd_job *job, lqcd_cost stated)
{
    return stated.flops || stated.bytes ? stated : lqcd_cost_of(job);
}

/* Whether running the job twice would differ from running it once. */
static bool updates_in_place(const lqcd_job *job)
{
    for (const lqcd_member *out = job->kernel->members; out->kind; out++) {
        if (out->kind == LQCD_INOUT) return true;
        for (const lqcd_member *in = job->kernel->members; out->kind == LQCD_OUT && in->kind; in++) {
            const char *written = lqcd_view_in(job->args, out)->data;
            if (in->kind < LQCD_OUT && written && lqcd_view_in(job->args, in)->data == written) return true;
        }
    }
    return job->add_to_sums;
}

/* A launch that fills half of the cache is not the only one to want it. */
static void mark_streaming_stores(const lqcd_job *job, void *args, lqcd_cost stated, size_t cache_bytes)
{
    if (!job->large || updates_in_place(job)) return;
    /* A stated cost may be that of one region, while all of the fields pass through the cache. */
    if (2 * stated.bytes < (double)cache_bytes && 2 * lqcd_cost_of(job).bytes < (double)cache_bytes) return;
    for (const lqcd_member *member = job->kernel->members; member->kind; member++)
        if (member->kind == LQCD_OUT) ((lqcd_view *)lqcd_view_in(args, member))->streaming = true;
}

static void expect_sums(const lqcd_job *job, double *slots, bool pending)
{
    const int sums = job->kernel->traits.sums;
    for (int k = 0; slots && k < job->frame.items * sums; k++)
        if (!lqcd_skips(job->frame.skip, k / sums))
            *(volatile lqcd_bits *)&slots[k] = pending ? LQCD_PENDING : 0;
}

static lqcd_status run_and_record(lqcd_device *device, const lqcd_job *job, lqcd_cost stated)
{
    if (!lqcd_profiling()) return device->run(device, job);
    LQCD_TRY(device->synchronize(device));
    const double start = lqcd_seconds();
    LQCD_TRY(device->run(device, job));
    LQCD_TRY(device->synchronize(device));
    const double seconds = lqcd_seconds() - start;
    lqcd_profile_add(job, cost_of(job, stated), seconds);
    return LQCD_OK;
}

lqcd_status lqcd_launch(const lqcd_lattice *lattice, const lqcd_kernel *kernel, void *args, lqcd_work work)
{
    lqcd_device *device = lattice->device;
    lqcd_job job = lqcd_job_for(lattice, kernel, args, work);
    if (!job.frame.items || !job.frame.indices) return LQCD_OK;
    LQCD_TRY(check_fields(lattice, kernel, args));
    count_writes(kernel, args);
    if (own_listener) own_listener->see(own_listener, &job, work);

    LQCD_SCOPED(lqcd_buffer) *partials = NULL;
    if (work.sums) {
        LQCD_TRY(lqcd_buffer_new(&partials, device, LQCD_ON_DEVICE, device->partials_bytes(&job)));
        job.frame.partials = (double *)partials->memory;
        job.sums = lqcd_sums_on_device(work.sums);
    }
    if (!device->shapes)
        mark_streaming_stores(&job, args, work.cost, device->cache_bytes);
    else if (job.large && kernel->traits.tuned)
        LQCD_TRY(lqcd_tune(lattice, &job, !updates_in_place(&job)));

    if (work.sums && work.sums->watched && !work.more_to_add) job.host_sums = lqcd_sums_on_host(work.sums);
    expect_sums(&job, job.host_sums, true);
    const lqcd_status status = run_and_record(device, &job, work.cost);
    if (status != LQCD_OK) expect_sums(&job, job.host_sums, false);
    return status;
}
