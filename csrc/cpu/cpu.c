#define _DEFAULT_SOURCE // NOLINT(bugprone-reserved-identifier): asks for madvise
#include "cpu/cpu.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef _OPENMP
#include <omp.h>
#endif

enum {
    HUGE_PAGE = 2 << 20,
    MAX_CHUNKS = 256,             /* a chunk is a thread's unit of work, and gives one partial sum */
    FLOPS_WORTH_THREADS = 300000, /* below this, waking threads costs more than they save */
};

static int thread_limit = INT_MAX;

void lqcd_cpu_limit_threads(int most) { thread_limit = most; }

int lqcd_cpu_threads(void)
{
#ifdef _OPENMP
    const int offered = omp_get_max_threads();
    return offered < thread_limit ? offered : thread_limit;
#else
    return 1;
#endif
}

static lqcd_status allocate(lqcd_device *device, lqcd_space space, size_t bytes, void **memory)
{
    const bool huge = bytes >= HUGE_PAGE;
    if (posix_memalign(memory, huge ? HUGE_PAGE : 128, bytes))
        return LQCD_FAIL(LQCD_OUT_OF_MEMORY, "the host has no room for %.3g GB more", (double)bytes / 1e9);
#ifdef MADV_HUGEPAGE
    if (huge) (void)madvise(*memory, bytes, MADV_HUGEPAGE);
#endif
    return LQCD_OK;
}

static void release(lqcd_device *device, lqcd_space space, void *memory, size_t bytes) { free(memory); }

static lqcd_status fill(lqcd_device *device, void *memory, int byte, size_t bytes)
{
    memset(memory, byte, bytes);
    return LQCD_OK;
}

static lqcd_status copy(lqcd_device *device, void *to, const void *from, size_t bytes)
{
    memcpy(to, from, bytes);
    return LQCD_OK;
}

static lqcd_status nothing_pending(lqcd_device *device) { return LQCD_OK; }
static void leave(lqcd_device *device) {}
static lqcd_status await(lqcd_device *device, const double *slot) { return LQCD_OK; }

/* Chunks follow from the lattice alone, so sums do not depend on the number of threads. */
static int chunk_length(const lqcd_job *job)
{
    const int shortest = 64 / job->frame.geometry.lanes,
              even = (job->frame.indices + MAX_CHUNKS - 1) / MAX_CHUNKS;
    return even > shortest ? even : shortest;
}

static int chunk_count(const lqcd_job *job)
{
    return (job->frame.indices + chunk_length(job) - 1) / chunk_length(job);
}
static size_t sum_count(const lqcd_job *job) { return (size_t)job->frame.items * job->kernel->traits.sums; }
static size_t partials_bytes(const lqcd_job *job)
{
    return chunk_count(job) * sum_count(job) * sizeof(double);
}

static void run_chunks(const lqcd_job *job, int first, int last)
{
#ifdef __x86_64__
    /* Far from a point source a solver meets subnormal numbers, which are slow. They count as 0. */
    enum { FLUSH_SUBNORMALS = 0x8040 };
    const unsigned callers_mode = __builtin_ia32_stmxcsr();
    __builtin_ia32_ldmxcsr(callers_mode | FLUSH_SUBNORMALS);
#endif
    const int lanes = job->frame.geometry.lanes, length = chunk_length(job), indices = job->frame.indices;
    const int build = lanes == 16  ? LQCD_AVX512
                      : lanes == 8 ? LQCD_AVX2
                      : lanes == 4 ? LQCD_BASELINE
                                   : LQCD_SCALAR;
    lqcd_cpu_loop *loop = job->kernel->loops[job->kernel->lanewise ? LQCD_SCALAR : build][!job->in_double];
    const int step = job->sums ? 1 : last - first;
    for (int chunk = first; chunk < last; chunk += step) {
        const long end = (long)(chunk + step) * length;
        double *sums = job->sums ? job->frame.partials + chunk * sum_count(job) : NULL;
        if (sums) memset(sums, 0, sum_count(job) * sizeof(double));
        loop(job->args, &job->frame, chunk * length, end < indices ? (int)end : indices, sums);
    }
#ifdef __x86_64__
    __builtin_ia32_ldmxcsr(callers_mode);
    __builtin_ia32_sfence(); /* for the stores that went past the cache */
#endif
}

static double combine_pairwise(const double *partials, size_t stride, int count, bool maxima)
{
    if (count == 1) return *partials;
    const double a = combine_pairwise(partials, stride, count / 2, maxima);
    const double b = combine_pairwise(partials + count / 2 * stride, stride, count - count / 2, maxima);
    return !maxima ? a + b : a > b || isnan(a) ? a : b;
}

static lqcd_status run(lqcd_device *device, const lqcd_job *job)
{
    const lqcd_traits *traits = &job->kernel->traits;
    const int chunks = chunk_count(job);
    const double sites = (double)job->frame.indices * job->frame.geometry.lanes * job->frame.items;
    const double work = sites * (traits->flops + 200) * (job->frame.parity == LQCD_BOTH ? 2 : 1);
    if (lqcd_cpu_threads() == 1 || work < FLOPS_WORTH_THREADS) {
        run_chunks(job, 0, chunks);
    } else {
#ifdef _OPENMP
#pragma omp parallel num_threads(lqcd_cpu_threads())
        run_chunks(job, chunks * omp_get_thread_num() / omp_get_num_threads(),
                   chunks * (omp_get_thread_num() + 1) / omp_get_num_threads());
#endif
    }
    for (size_t k = 0; job->sums && k < sum_count(job); k++) {
        if (lqcd_skips(job->frame.skip, k / traits->sums)) continue;
        const double sum = combine_pairwise(job->frame.partials + k, sum_count(job), chunks, traits->maxima);
        job->sums[k] = job->add_to_sums ? job->sums[k] + sum : sum;
        if (job->host_sums) job->host_sums[k] = job->sums[k];
    }
    return LQCD_OK;
}

/* Short runs get a copy of constant length, which is a single move. */
static void copy_runs(char *to, size_t to_stride, const char *from, size_t from_stride, size_t run,
                      size_t count)
{
#define COPY_RUNS(length)                                                                                    \
    for (size_t i = 0; i < count; i++) memcpy(to + i * to_stride, from + i * from_stride, length)
    switch (run) {
    case 4: COPY_RUNS(4); break;
    case 8: COPY_RUNS(8); break;
    case 16: COPY_RUNS(16); break;
    case 32: COPY_RUNS(32); break;
    default: COPY_RUNS(run);
    }
}

static size_t run_count(lqcd_zone_part part)
{
    return part.run == part.bytes ? 1 : part.bytes / (2 * part.run);
}

static lqcd_status gather(lqcd_device *device, void *message, lqcd_zone_part part)
{
    copy_runs(message, part.run, part.zone + part.offset, 2 * part.run, part.run, run_count(part));
    return LQCD_OK;
}

static lqcd_status scatter(lqcd_device *device, lqcd_zone_part part, const void *message)
{
    copy_runs(part.zone + part.offset, 2 * part.run, message, part.run, part.run, run_count(part));
    return LQCD_OK;
}

static lqcd_device cpu = {.ordinal = LQCD_HOST,
                          .tile_indices = 1,
                          .cache_bytes = 16 << 20,
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .allocate = allocate,
                          .release = release,
                          .fill = fill,
                          .copy = copy,
                          .upload = copy,
                          .download = copy,
                          .synchronize = nothing_pending,
                          .await = await,
                          .partials_bytes = partials_bytes,
                          .run = run,
                          .fork = nothing_pending,
                          .join = nothing_pending,
                          .drain = nothing_pending,
                          .gather = gather,
                          .scatter = scatter,
                          .enter = nothing_pending,
                          .leave = leave};

static void before_fork(void) { pthread_mutex_lock(&cpu.lock); }
static void after_fork(void) { pthread_mutex_unlock(&cpu.lock); }

/* OpenMP's threads do not survive a fork. */
static void after_fork_in_child(void)
{
    thread_limit = 1;
    after_fork();
}

/* From the start, since another library may set OpenMP's threads going before lqcd does. */
__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(before_fork, after_fork, after_fork_in_child);
}

int lqcd_cpu_hardware_lanes(void)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512vl"))
        return 16;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return 8;
#endif
    return 4;
}

static void detect(void)
{
    cpu.max_lanes = lqcd_cpu_hardware_lanes();
#ifdef WITHOUT_AVX512
    if (cpu.max_lanes > 8) cpu.max_lanes = 8;
#endif
#ifdef _SC_LEVEL3_CACHE_SIZE
    /* This is a whole socket's cache. On an EPYC, eight cores reach 32 MB of it. */
    const long socket = sysconf(_SC_LEVEL3_CACHE_SIZE),
               in_reach = (32L << 20) * ((lqcd_cpu_threads() + 7) / 8);
    if (socket > 0) cpu.cache_bytes = socket < in_reach ? socket : in_reach;
#endif
}

lqcd_device *lqcd_cpu(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, detect);
    return &cpu;
}

void lqcd_cpu_limit_lanes(int most)
{
    if (most < lqcd_cpu()->max_lanes) cpu.max_lanes = most;
}
