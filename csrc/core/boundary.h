/* The one place where boundary conditions meet the decomposition. */
#pragma once

#include "core/lattice.h"

/* The factors at this rank's edges, for fields with psi(x + L_mu) = phases[mu] psi(x). A phase of 0 closes
 * the lattice's edge. Along the directions in `dropped` that are split, all of the rank's edges are closed.
 */
lqcd_edges lqcd_edges_of(const lqcd_lattice *lattice, const lqcd_complex phases[4], int dropped);
