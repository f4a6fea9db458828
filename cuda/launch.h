/* Running jobs on a GPU: the members of its lqcd_device. */
#pragma once

#include "backend/device.h"

size_t lqcd_gpu_partials_bytes(const lqcd_job *job);
lqcd_status lqcd_gpu_run(lqcd_device *device, const lqcd_job *job);
int lqcd_gpu_shapes(const lqcd_job *job, lqcd_shape *shapes);
lqcd_status lqcd_gpu_time(lqcd_device *device, const lqcd_job *job, int repeats, double *seconds);
