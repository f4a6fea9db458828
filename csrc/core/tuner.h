/* Choosing a launch shape by timing. Shapes never change arithmetic, so tuning never changes a result. */
#pragma once

#include "core/lattice.h"

/* Sets job->shape to what is known for such a job. If nothing is, and the job may be repeated, finds out. */
lqcd_status lqcd_tune(const lqcd_lattice *lattice, lqcd_job *job, bool repeatable);
