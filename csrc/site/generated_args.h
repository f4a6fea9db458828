/* The arguments that all generated kernels take. lqcd/_expressions/site_code.py writes their code. */
#pragma once

#include "backend/types.h"

enum { LQCD_GENERATED_FIELDS = 11 }; /* as many as fit in a kernel's arguments */

typedef struct {
    lqcd_view out, in[LQCD_GENERATED_FIELDS];
    const lqcd_complex *numbers;
    const int *table;   /* which items, offsets and numbers each term takes */
    lqcd_int first_row; /* where the table has the record of the launch's first item */
} generated_args;
