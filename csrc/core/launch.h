/* Running a kernel over a rank's block. Nothing here communicates. */
#pragma once

#include "core/cost.h"
#include "core/sums.h"
#include "site/rank_args.h"

typedef struct {
    int items, parity;
    int range;      /* the number of indices, for a ranged kernel or a launch over the faces */
    lqcd_bits skip; /* bit i: leave item i, and its sums, alone */
    int registers;  /* in place of the kernel's trait */
    lqcd_crew crew;
    lqcd_crew crew_if_small; /* for a launch of few, whole warps on an unsplit lattice */
    const lqcd_sums *sums;
    bool add_to_sums;
    bool more_to_add; /* the host need not see these sums yet */
    lqcd_cost cost;   /* of the whole launch; if zero, it follows from the KERNEL line */
} lqcd_work;

/* The share of a hopping term's work that falls to one region. The boundary comes after the interior. */
static inline lqcd_work lqcd_work_on(lqcd_region region, const lqcd_lattice *lattice, lqcd_work work)
{
    work.more_to_add = region == LQCD_INTERIOR;
    work.add_to_sums = region == LQCD_BOUNDARY;
    work.range = region == LQCD_BOUNDARY ? lattice->halo_indices : 0;
    return work;
}

/* `args` is the kernel's own struct. Arithmetic is in double if any of its fields is. */
lqcd_status lqcd_launch(const lqcd_lattice *lattice, const lqcd_kernel *kernel, void *args, lqcd_work work);

/* Told of each launch that its thread makes. */
typedef struct lqcd_launch_listener {
    void (*see)(struct lqcd_launch_listener *self, const lqcd_job *job, lqcd_work work);
} lqcd_launch_listener;

/* Sets the calling thread's listener, or with NULL none, and returns the one before. */
lqcd_launch_listener *lqcd_swap_listener(lqcd_launch_listener *listener);

/* What lqcd_launch would hand to the device, but for the sums. */
lqcd_job lqcd_job_for(const lqcd_lattice *lattice, const lqcd_kernel *kernel, const void *args,
                      lqcd_work work);
