/* The flops and bytes of the Wilson kernels, which depend on their arguments. */
#pragma once

#include "core/launch.h"
#include "site/wilson_args.h"

/* Of `hop` in its region, or of `local_term` if there is no `in`. */
lqcd_cost lqcd_hop_cost(const lqcd_lattice *lattice, const hop_args *args, lqcd_work work);

/* Of `pack_halo`. With the hop's, its flops add up to those of a lattice that is not split. */
lqcd_cost lqcd_packing_cost(const lqcd_lattice *lattice, const hop_args *args);
