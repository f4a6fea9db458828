/* The CPU back end. */
#pragma once

#include "backend/device.h"

lqcd_device *lqcd_cpu(void);

/* The floats in this CPU's widest vectors, whether or not the build has kernels for them. */
int lqcd_cpu_hardware_lanes(void);

/* Keeps to vectors of that many floats, if the CPU has wider ones. Call it before any lattice is made. */
void lqcd_cpu_limit_lanes(int most);

/* The threads that a large kernel runs on: 1 in a forked child, or without OpenMP. */
int lqcd_cpu_threads(void);

/* Keeps lqcd's kernels to that many threads, without changing OpenMP for other libraries. */
void lqcd_cpu_limit_threads(int most);
