/* Ghosts: copies of the sites just beyond a rank's block, with the corners, for kernels with STENCIL members.
 *
 * Ghosts that are kept hang on the buffer of their field, with a label that says what they are a copy of.
 * Each launch that writes to the buffer changes what the label should say, so they cannot be used stale. */
#pragma once

#include "core/field.h"

/* A new reference to the field's ghosts in those directions, laid out as `lattice` says. With `keep` they
 * serve later calls too. Collective, so a field that keeps ghosts must be written by all ranks or by none. */
lqcd_status lqcd_ghosts_of(lqcd_buffer **ghosts, const lqcd_field *field, const lqcd_lattice *lattice,
                           int directions, bool keep);
