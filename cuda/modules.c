#include "cuda/modules.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

__attribute__((format(printf, 2, 3))) static void append(char *source, const char *format, ...)
{
    const size_t used = strlen(source);
    va_list values;
    va_start(values, format);
    (void)vsnprintf(source + used, LQCD_MAX_SOURCE - used, format, values);
    va_end(values);
}

static lqcd_block block_of(const lqcd_job *job)
{
    const lqcd_geometry *g = &job->frame.geometry;
    lqcd_block block = {.has_sites = g->extent[0] > 0, .split = g->split};
    if (job->large) memcpy(block.extents, g->extent, sizeof block.extents);
    return block;
}

static void append_members(char *source, const lqcd_job *job)
{
    append(source, "#define FIELDS(F)");
    for (const lqcd_member *member = job->kernel->members; member->kind; member++) {
        if (!lqcd_is_field(member)) continue;
        const lqcd_view *view = lqcd_view_in(job->args, member);
        append(source, " F(%s, %d, %d)", member->name, view->precision, view->reals);
    }
    append(source, "\n#define CONSTANTS(C)");
    for (const lqcd_member *member = job->kernel->members; member->kind; member++)
        if (lqcd_is_compiled_in(job, member))
            append(source, " C(%s, %d)", member->name, lqcd_constant_in(job->args, member));
    append(source, "\n");
}

void lqcd_gpu_source(const lqcd_job *job, char source[LQCD_MAX_SOURCE])
{
    const lqcd_kernel *kernel = job->kernel;
    const lqcd_traits *traits = &kernel->traits;
    const lqcd_block block = block_of(job);
    const int *extents = block.extents, depth = job->frame.geometry.ghost_depth;
    source[0] = '\0';
    append(source, "#define NAME %s\n#define FAMILY \"%s\"\n", kernel->name, kernel->family);
    append_members(source, job);
    append(source, "#define REAL_BYTES %d\n#define RANGED %d\n", job->in_double ? 8 : 4, traits->ranged);
    append(source, "#define SUMS %d\n#define MAXIMA %d\n", job->sums ? traits->sums : 0, traits->maxima);
    append(source, "#define MAX_THREADS %d\n", lqcd_gpu_most_threads(job));
    if (job->crew.size)
        append(source, "#define CREW_SIZE %d\n#define CREW_BYTES %d\n", job->crew.size, job->crew.bytes);
    append(source, "#define GHOST_DEPTH %d\n#define SPLIT %d\n", depth > 2 ? depth : 2, block.split);
    if (traits->fixed_extent)
        append(source, "#define EXTENTS %d, %d, %d, %d\n", extents[0], extents[1], extents[2], extents[3]);
    append(source, "#include \"cuda/entry.cuh\"\n");
}

static lqcd_status load(lqcd_gpu *gpu, lqcd_bits key, const char *source, lqcd_block block, const char *name,
                        cu_handle *function)
{
    char symbol[128];
    void *image;
    cu_handle module;
    LQCD_TRY(gpu->services->compile(source, gpu->architecture, block, &image));
    const cu_result result = lqcd_cu.load_module(&module, image);
    free(image);
    LQCD_TRY(lqcd_cu_status(result, "load a kernel"));
    (void)snprintf(symbol, sizeof symbol, "kernel_%s", name);
    CU_TRY(function, function, module, symbol);
    lqcd_table_add(&gpu->functions, (lqcd_entry){.key = key, .pointer = *function});
    return LQCD_OK;
}

static bool find(lqcd_gpu *gpu, lqcd_bits key, cu_handle *function)
{
    const lqcd_entry *entry = lqcd_table_find(&gpu->functions, key);
    if (entry) *function = entry->pointer;
    return entry != NULL;
}

lqcd_status lqcd_gpu_function(lqcd_gpu *gpu, const lqcd_job *job, cu_handle *function)
{
    if (find(gpu, job->variant, function)) return LQCD_OK;
    char source[LQCD_MAX_SOURCE];
    lqcd_gpu_source(job, source);
    return load(gpu, job->variant, source, block_of(job), job->kernel->name, function);
}

lqcd_status lqcd_gpu_finish_function(lqcd_gpu *gpu, cu_handle *function)
{
    return find(gpu, 0, function)
               ? LQCD_OK
               : load(gpu, 0, "#include \"cuda/finish.cuh\"\n", (lqcd_block){0}, "finish", function);
}
