#include "core/profile.h"

#include <string.h>
#include <time.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static lqcd_profile_row totals[LQCD_MAX_PROFILE_ROWS];
static int row_count, listeners;

static void before_fork(void) { pthread_mutex_lock(&lock); }
static void after_fork(void) { pthread_mutex_unlock(&lock); }

/* Otherwise a child could inherit the lock from a thread that it does not have. */
__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(before_fork, after_fork, after_fork);
}

void lqcd_profile_listen(int change) { __atomic_add_fetch(&listeners, change, __ATOMIC_RELAXED); }
bool lqcd_profiling(void) { return __atomic_load_n(&listeners, __ATOMIC_RELAXED) > 0; }

static int first_precision(const lqcd_job *job)
{
    for (const lqcd_member *member = job->kernel->members; member->kind; member++) {
        const int precision =
            lqcd_is_field(member) ? lqcd_view_in(job->args, member)->precision : LQCD_ABSENT;
        if (precision != LQCD_ABSENT) return precision == LQCD_FIXED ? LQCD_HALF : precision;
    }
    return job->kernel->traits.in_double ? LQCD_DOUBLE : LQCD_SINGLE;
}

void lqcd_profile_add(const lqcd_job *job, lqcd_cost cost, double seconds)
{
    const int precision = first_precision(job);
    pthread_mutex_lock(&lock);
    lqcd_profile_row *row = totals;
    while (row < totals + row_count &&
           (strcmp(row->kernel->name, job->kernel->name) != 0 || row->precision != precision))
        row++;
    if (row < totals + LQCD_MAX_PROFILE_ROWS) {
        if (row == totals + row_count)
            totals[row_count++] = (lqcd_profile_row){.kernel = job->kernel, .precision = precision};
        row->calls++;
        row->seconds += seconds;
        row->cost.flops += cost.flops;
        row->cost.bytes += cost.bytes;
    }
    pthread_mutex_unlock(&lock);
}

int lqcd_profile_read(lqcd_profile_row rows[LQCD_MAX_PROFILE_ROWS])
{
    pthread_mutex_lock(&lock);
    const int count = row_count;
    memcpy(rows, totals, count * sizeof *rows);
    pthread_mutex_unlock(&lock);
    return count;
}

double lqcd_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}
