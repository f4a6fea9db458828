/* From a job to a loaded CUDA function. */
#pragma once

#include "cuda/gpu.h"

enum { LQCD_MAX_THREADS = 256, LQCD_MAX_SOURCE = 8192 };

/* Promising room for a larger block is how a thread's registers are limited. */
static inline int lqcd_gpu_most_threads(const lqcd_job *job)
{
    return job->registers ? 65536 / job->registers / 128 * 128 : LQCD_MAX_THREADS;
}

/* The source of a job's kernel: its formats and constants as macros, and entry.cuh. */
void lqcd_gpu_source(const lqcd_job *job, char source[LQCD_MAX_SOURCE]);

/* Both compile on first use, and need the GPU's context to be current. */
lqcd_status lqcd_gpu_function(lqcd_gpu *gpu, const lqcd_job *job, cu_handle *function);
lqcd_status lqcd_gpu_finish_function(lqcd_gpu *gpu, cu_handle *function);
