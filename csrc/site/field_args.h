/* The arguments of the kernels on fields of any kind that C code launches too. */
#pragma once

#include "backend/types.h"

typedef struct {
    lqcd_view out, source;
} copy_args;

/* out = a x + b y; y may be absent. */
typedef struct {
    lqcd_view out, x, y;
    lqcd_complex a, b;
} combine_args;

/* The sums are Re <x, y>, Im <x, y> and |y|^2. */
typedef struct {
    lqcd_view x, y;
} products_args;

typedef struct {
    lqcd_view field;
    lqcd_int mu;
} fill_ghosts_args;
