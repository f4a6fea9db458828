/* The one place where boundary conditions meet the decomposition. */
#pragma once

#include "core/lattice.h"

/* 1 / conj(phase), which is what the adjoint of a hop has. Phases of modulus 0 or 1 are their own mirror. */
lqcd_complex lqcd_mirrored_phase(lqcd_complex phase);

/* The factors at this rank's edges, for fields with psi(x + L_mu) = phases[mu] psi(x). A phase of 0 closes
 * the lattice's edge. Along the directions in `dropped` that are split, all of the rank's edges are closed.
 */
lqcd_edges lqcd_edges_of(const lqcd_lattice *lattice, const lqcd_complex phases[4], int dropped);
