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

void lqcd_gpu_source(const lqcd_job *job, char source[LQCD_MAX_SOURCE])
{
    const lqcd_kernel *kernel = job->kernel;
    const lqcd_traits *traits = &kernel->traits;
    int precisions = 0;
    lqcd_bits widths = 0;
    source[0] = '\0';
    append(source, "#define SPECIALISE");
    for (const lqcd_member *member = kernel->members; member->kind; member++) {
        if (member->kind == LQCD_CONSTANT)
            append(source, " args.%s = %d;", member->name, lqcd_constant_in(job->args, member));
        if (!lqcd_is_field(member)) continue;
        const lqcd_view *view = lqcd_view_in(job->args, member);
        append(source, " args.%s.precision = %d; args.%s.reals = %d;", member->name, view->precision,
               member->name, view->reals);
        precisions |= view->precision;
        if (view->reals < 64) widths |= 1ULL << view->reals;
    }
    for (int mu = 0; mu < 4 && job->large && traits->fixed_extent; mu++)
        append(source, " frame.geometry.extent[%d] = %d;", mu, job->frame.geometry.extent[mu]);

    if (job->frame.geometry.ghost_depth)
        append(source, " frame.geometry.ghost_depth = %d;", job->frame.geometry.ghost_depth);

    const int registers = job->registers;
    append(source, "\n#define NAME %s\n#define ARGS %s_args\n#define ENTRY_POINT kernel_%s\n", kernel->name,
           kernel->name, kernel->name);
    append(source, "#define FAMILY \"%s\"\n#define REAL_BYTES %d\n", kernel->family, job->in_double ? 8 : 4);
    append(source, "#define PRECISIONS %d\n#define WIDTHS %lluULL\n", precisions, widths);
    append(source, "#define SPLIT %d\n#define RANGED %d\n", job->frame.geometry.split, traits->ranged);
    append(source, "#define SUMS %d\n#define MAXIMA %d\n", job->sums ? traits->sums : 0, traits->maxima);
    /* Promising room for a larger block is how a thread's registers are limited. */
    append(source, "#define MAX_THREADS %d\n", registers ? 65536 / registers / 128 * 128 : LQCD_MAX_THREADS);
    append(source, "#include \"cuda/entry.cuh\"\n");
}

static lqcd_status load(lqcd_gpu *gpu, lqcd_bits key, const char *source, const char *name,
                        cu_handle *function)
{
    char symbol[128];
    void *image;
    cu_handle module;
    LQCD_TRY(gpu->services->compile(source, gpu->architecture, &image));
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
    return load(gpu, job->variant, source, job->kernel->name, function);
}

lqcd_status lqcd_gpu_finish_function(lqcd_gpu *gpu, cu_handle *function)
{
    return find(gpu, 0, function) ? LQCD_OK
                                  : load(gpu, 0, "#include \"cuda/finish.cuh\"\n", "finish", function);
}
