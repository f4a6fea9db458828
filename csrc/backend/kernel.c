#include "backend/kernel.h"

static lqcd_kernel *first;

void lqcd_enrol(lqcd_kernel *kernel, const lqcd_member *members)
{
    kernel->members = members;
    for (const char *letter = kernel->name; *letter; letter++)
        kernel->name_hash = lqcd_mix(kernel->name_hash, (lqcd_bits)*letter);
    kernel->next = first;
    first = kernel;
}

const lqcd_kernel *lqcd_kernels(void) { return first; }
