/* Running totals for each kernel, kept while anyone is profiling. */
#pragma once

#include "core/cost.h"

typedef struct {
    const lqcd_kernel *kernel;
    int precision; /* of the kernel's first field */
    lqcd_int calls;
    double seconds;
    lqcd_cost cost;
} lqcd_profile_row;

enum { LQCD_MAX_PROFILE_ROWS = 512 };

/* +1 when a profile starts, -1 when it ends. */
void lqcd_profile_listen(int change);
bool lqcd_profiling(void);
void lqcd_profile_add(const lqcd_job *job, lqcd_cost cost, double seconds);
/* Copies the totals, and returns their number. */
int lqcd_profile_read(lqcd_profile_row rows[LQCD_MAX_PROFILE_ROWS]);

/* A monotonic clock. */
double lqcd_seconds(void);
